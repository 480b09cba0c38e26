-- How each document's text was got from its file. Documents from before were all UTF-8 text.

ALTER TABLE documents ADD COLUMN format TEXT NOT NULL DEFAULT 'text';
-- Null where the text came as JSON, or from a PDF or DOCX file, or from before.
ALTER TABLE documents ADD COLUMN encoding TEXT;
-- Null where the text came as JSON, or from before.
ALTER TABLE documents ADD COLUMN extractor_version BIGINT;
-- A JSON array: the byte of `content` at which each page starts.
ALTER TABLE documents ADD COLUMN page_starts TEXT NOT NULL DEFAULT '[]';
