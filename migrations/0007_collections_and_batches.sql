-- A JSON object of strings, numbers and booleans.
ALTER TABLE documents ADD COLUMN metadata TEXT NOT NULL DEFAULT '{}';

CREATE TABLE collections (
    owner      TEXT   NOT NULL,
    name       TEXT   NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (owner, name)
);

CREATE TABLE collection_documents (
    owner       TEXT NOT NULL,
    collection  TEXT NOT NULL,
    document_id TEXT NOT NULL,
    -- Both null unless it came as a folder's file, whose next version takes its place.
    file_name   TEXT,
    file_digest TEXT,
    PRIMARY KEY (owner, collection, document_id),
    FOREIGN KEY (owner, collection) REFERENCES collections (owner, name) ON DELETE CASCADE,
    FOREIGN KEY (owner, document_id) REFERENCES documents (owner, id) ON DELETE CASCADE
);
CREATE INDEX collection_documents_by_document ON collection_documents (owner, document_id);
CREATE INDEX collection_documents_by_file ON collection_documents (owner, collection, file_name);

-- A pair is one question on one document. Pairs are numbered document by document, and become jobs one at a time.
CREATE TABLE batches (
    owner          TEXT   NOT NULL,
    id             TEXT   NOT NULL,
    created_at     BIGINT NOT NULL,
    -- A JSON array of jobs' requests with no documents, their version, and what they count for in `stored_bytes`.
    questions      TEXT   NOT NULL,
    request_format BIGINT NOT NULL,
    bytes          BIGINT NOT NULL,
    -- The pairs from `next_pair` up to `end_pair` are still to be started.
    next_pair      BIGINT NOT NULL DEFAULT 0,
    end_pair       BIGINT NOT NULL,
    -- When its last pair was started.
    served_at      BIGINT NOT NULL DEFAULT 0,
    is_cancelled   BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (owner, id)
);
CREATE INDEX open_batches ON batches (owner) WHERE next_pair < end_pair;

CREATE TABLE batch_documents (
    owner           TEXT   NOT NULL,
    batch_id        TEXT   NOT NULL,
    document_number BIGINT NOT NULL,
    document_id     TEXT   NOT NULL,
    PRIMARY KEY (owner, batch_id, document_number),
    FOREIGN KEY (owner, batch_id) REFERENCES batches (owner, id) ON DELETE CASCADE,
    FOREIGN KEY (owner, document_id) REFERENCES documents (owner, id) ON DELETE CASCADE
);
CREATE INDEX batch_documents_by_document ON batch_documents (owner, document_id);

-- The pairs that were started. A row outlasts its answer, so that results can say that it was deleted.
CREATE TABLE batch_answers (
    owner           TEXT   NOT NULL,
    batch_id        TEXT   NOT NULL,
    document_number BIGINT NOT NULL,
    question_index  BIGINT NOT NULL,
    answer_id       TEXT   NOT NULL,
    -- Null where an earlier batch's answer was taken.
    started_at      BIGINT,
    PRIMARY KEY (owner, batch_id, document_number, question_index),
    FOREIGN KEY (owner, batch_id, document_number) REFERENCES batch_documents (owner, batch_id, document_number)
        ON DELETE CASCADE
);
CREATE INDEX batch_answers_by_answer ON batch_answers (owner, answer_id);

ALTER TABLE jobs ADD COLUMN batch_id TEXT;

-- Null outside batches. SHA-256 of the document, the request and the model, by which a later batch finds the answer.
ALTER TABLE answers ADD COLUMN pair_key TEXT;
CREATE INDEX answers_by_pair ON answers (owner, pair_key) WHERE pair_key IS NOT NULL;
CREATE INDEX answers_outside_batches ON answers (owner, created_at, id) WHERE pair_key IS NULL;

-- 1 if the reply holds a user's feedback.
ALTER TABLE answers ADD COLUMN has_feedback BIGINT NOT NULL DEFAULT 0;
CREATE INDEX answers_with_feedback ON answers (owner, id) WHERE has_feedback = 1;
