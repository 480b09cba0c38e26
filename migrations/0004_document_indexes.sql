-- Each document's index: its passages' terms and vectors. All of it can be made again from the text.

ALTER TABLE jobs RENAME COLUMN milestone TO resume_point;

-- When a document of this owner last had a turn at being indexed.
ALTER TABLE owners ADD COLUMN indexed_at BIGINT NOT NULL DEFAULT 0;

-- A kind is the version of the index and, after a slash, the embedder's fingerprint. Replicas that differ in either,
-- as during an upgrade, each keep their own indexes.
CREATE TABLE index_kinds (
    kind    TEXT   NOT NULL PRIMARY KEY,
    -- When a server of this kind last said that it runs.
    used_at BIGINT NOT NULL
);

-- How far each index has come. It changes often, so the large values are in tables of their own.
CREATE TABLE document_indexes (
    owner       TEXT   NOT NULL,
    document_id TEXT   NOT NULL,
    kind        TEXT   NOT NULL,
    -- Null until the terms are stored.
    passages    BIGINT,
    -- Passages that still lack a vector, or 1 until the terms are stored. At 0 the index is ready.
    remaining   BIGINT NOT NULL DEFAULT 1,
    -- Nobody takes the index up before this.
    lease_until BIGINT NOT NULL DEFAULT 0,
    -- Turns in a row that stored nothing.
    attempts    BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (owner, document_id, kind),
    FOREIGN KEY (owner, document_id) REFERENCES documents (owner, id) ON DELETE CASCADE
);
CREATE INDEX pending_indexes ON document_indexes (kind, owner, remaining) WHERE remaining > 0;

CREATE TABLE document_terms (
    owner       TEXT   NOT NULL,
    document_id TEXT   NOT NULL,
    kind        TEXT   NOT NULL,
    -- With their own version and checksum.
    terms       BYTEA  NOT NULL,
    PRIMARY KEY (owner, document_id, kind),
    FOREIGN KEY (owner, document_id, kind) REFERENCES document_indexes (owner, document_id, kind) ON DELETE CASCADE
);

-- A row for each run of passages that was embedded in one turn.
CREATE TABLE document_vectors (
    owner         TEXT   NOT NULL,
    document_id   TEXT   NOT NULL,
    kind          TEXT   NOT NULL,
    first_passage BIGINT NOT NULL,
    passages      BIGINT NOT NULL,
    -- CRC-32 of `vectors`.
    checksum      BIGINT NOT NULL,
    vectors       BYTEA  NOT NULL,
    PRIMARY KEY (owner, document_id, kind, first_passage),
    FOREIGN KEY (owner, document_id, kind) REFERENCES document_indexes (owner, document_id, kind) ON DELETE CASCADE
);
