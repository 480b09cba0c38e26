-- Texts get a table of their own, because SQLite reads through a text to reach the columns after it.
CREATE TABLE document_texts (
    owner       TEXT  NOT NULL,
    document_id TEXT  NOT NULL,
    -- UTF-8. Bytes, because PostgreSQL's TEXT cannot hold U+0000.
    content     BYTEA NOT NULL,
    PRIMARY KEY (owner, document_id),
    FOREIGN KEY (owner, document_id) REFERENCES documents (owner, id) ON DELETE CASCADE
);
INSERT INTO document_texts (owner, document_id, content) SELECT owner, id, content FROM documents;
-- PostgreSQL would keep the bytes of a dropped column.
UPDATE documents SET content = '';
ALTER TABLE documents DROP COLUMN content;

-- 1 if it came only with questions, and so goes with their last answer. Those from before count as uploaded.
ALTER TABLE documents ADD COLUMN is_inline BIGINT NOT NULL DEFAULT 0;

-- 1 from a restore, after which it is not known whether the key was revoked, until `keys resume`.
ALTER TABLE api_keys ADD COLUMN is_suspended BIGINT NOT NULL DEFAULT 0;

-- At most one row, by which a database knows that it is a restored backup.
CREATE TABLE database_identity (
    only_row    BIGINT NOT NULL PRIMARY KEY CHECK (only_row = 1),
    -- The same in all of its backups.
    id          TEXT   NOT NULL,
    -- Where it was last opened. Any other place means a restore.
    place       TEXT   NOT NULL,
    -- In a SQLite backup, the path of the original's list of revoked keys.
    revocations TEXT
);
