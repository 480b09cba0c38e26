-- The file that a document was read from. Documents from before have none.
CREATE TABLE document_files (
    owner       TEXT  NOT NULL,
    document_id TEXT  NOT NULL,
    -- Null where the file is the text, byte for byte.
    content     BYTEA,
    PRIMARY KEY (owner, document_id),
    FOREIGN KEY (owner, document_id) REFERENCES documents (owner, id) ON DELETE CASCADE
);

-- Where in the file each word or cell of the text is. A table of its own spares rewriting the text.
CREATE TABLE document_layouts (
    owner       TEXT  NOT NULL,
    document_id TEXT  NOT NULL,
    content     BYTEA NOT NULL,
    PRIMARY KEY (owner, document_id),
    FOREIGN KEY (owner, document_id) REFERENCES documents (owner, id) ON DELETE CASCADE
);

-- Of those two together. They count against the owner's limit, as `bytes` do.
ALTER TABLE documents ADD COLUMN source_bytes BIGINT NOT NULL DEFAULT 0;
