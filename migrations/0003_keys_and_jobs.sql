-- API keys, what each owner stores, background jobs and idempotency keys.

CREATE TABLE api_keys (
    -- SHA-256 of the key, which is random, so that a slow hash would add nothing.
    hash        TEXT   NOT NULL PRIMARY KEY,
    name        TEXT   NOT NULL,
    owner       TEXT   NOT NULL,
    created_at  BIGINT NOT NULL,
    -- A revoked key keeps its row, so that revoking the last one does not open the server.
    revoked_at  BIGINT,
    -- Requests a minute, per cent of the queue, and MiB.
    rate        BIGINT NOT NULL,
    queue_share BIGINT NOT NULL,
    storage     BIGINT NOT NULL
);
CREATE UNIQUE INDEX api_keys_by_name ON api_keys (name) WHERE revoked_at IS NULL;

-- What the answer counts for in `owners.stored_bytes`.
ALTER TABLE answers ADD COLUMN bytes BIGINT NOT NULL DEFAULT 0;
-- JSON: why a background answer failed.
ALTER TABLE answers ADD COLUMN failure TEXT;
-- SHA-256 of the request's Idempotency-Key, and of its route and body.
ALTER TABLE answers ADD COLUMN retry_key TEXT;
ALTER TABLE answers ADD COLUMN retry_request TEXT;
CREATE UNIQUE INDEX answers_by_retry_key ON answers (owner, retry_key) WHERE retry_key IS NOT NULL;
UPDATE answers SET bytes = length(reply);

-- When it was last uploaded again.
ALTER TABLE documents ADD COLUMN renewed_at BIGINT;

-- Every change to an owner's rows locks the owner's row here first.
CREATE TABLE owners (
    owner        TEXT   NOT NULL PRIMARY KEY,
    stored_bytes BIGINT NOT NULL DEFAULT 0,
    -- When a job of this owner was last claimed.
    served_at    BIGINT NOT NULL DEFAULT 0
);
INSERT INTO owners (owner, stored_bytes)
SELECT owner, SUM(bytes) FROM (SELECT owner, bytes FROM documents UNION ALL SELECT owner, bytes FROM answers) AS kept
GROUP BY owner;

-- A row for each background answer that is not finished.
CREATE TABLE jobs (
    owner          TEXT   NOT NULL,
    id             TEXT   NOT NULL,
    created_at     BIGINT NOT NULL,
    -- Names the attempt that holds the job; null while none does.
    lease          TEXT,
    -- Nobody may claim the job before this.
    lease_until    BIGINT NOT NULL DEFAULT 0,
    -- Attempts in a row that broke off with no new milestone.
    crashes        BIGINT NOT NULL DEFAULT 0,
    -- The version of the JSON in `request`.
    request_format BIGINT NOT NULL,
    request        TEXT   NOT NULL,
    milestone      TEXT,
    PRIMARY KEY (owner, id),
    FOREIGN KEY (owner, id) REFERENCES answers (owner, id) ON DELETE CASCADE
);
