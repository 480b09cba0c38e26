-- Written for SQLite and PostgreSQL alike. Times are milliseconds since 1970.

CREATE TABLE documents (
    owner      TEXT   NOT NULL,
    id         TEXT   NOT NULL,
    created_at BIGINT NOT NULL,
    title      TEXT,
    bytes      BIGINT NOT NULL,
    characters BIGINT NOT NULL,
    tokens     BIGINT NOT NULL,
    -- The fingerprint of the tokenizer that counted `tokens`.
    tokenizer  TEXT   NOT NULL,
    -- A JSON array of strings.
    warnings   TEXT   NOT NULL,
    -- UTF-8. Bytes, because PostgreSQL's TEXT cannot hold U+0000.
    content    BYTEA  NOT NULL,
    PRIMARY KEY (owner, id)
);
CREATE INDEX documents_by_age ON documents (owner, created_at, id);

CREATE TABLE answers (
    owner        TEXT   NOT NULL,
    id           TEXT   NOT NULL,
    created_at   BIGINT NOT NULL,
    status       TEXT   NOT NULL,
    -- The version of the JSON in `reply`.
    reply_format BIGINT NOT NULL,
    reply        TEXT   NOT NULL,
    PRIMARY KEY (owner, id)
);
CREATE INDEX answers_by_age ON answers (owner, created_at, id);

CREATE TABLE answer_documents (
    owner       TEXT NOT NULL,
    answer_id   TEXT NOT NULL,
    document_id TEXT NOT NULL,
    PRIMARY KEY (owner, answer_id, document_id),
    FOREIGN KEY (owner, answer_id) REFERENCES answers (owner, id) ON DELETE CASCADE,
    FOREIGN KEY (owner, document_id) REFERENCES documents (owner, id)
);
CREATE INDEX answer_documents_by_document ON answer_documents (owner, document_id);
