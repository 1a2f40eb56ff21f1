-- For a token that was revoked before this was kept, the time of its making stands in.
ALTER TABLE tokens ADD COLUMN revoked_ms INTEGER;
UPDATE tokens SET revoked_ms = created_ms WHERE revoked;
ALTER TABLE tokens DROP COLUMN revoked;

-- How many gateways in a row have died while it ran.
ALTER TABLE jobs ADD COLUMN crashes INTEGER NOT NULL DEFAULT 0;

UPDATE jobs SET finished_ms = unixepoch() * 1000 WHERE holder IS NULL AND finished_ms IS NULL;
CREATE INDEX expired_jobs ON jobs (finished_ms) WHERE request IS NULL;

-- All that is kept of a job whose row has been deleted, so that its key cannot run it again.
CREATE TABLE spent_keys (
  owner TEXT NOT NULL,
  request_key TEXT NOT NULL,
  removed_ms INTEGER NOT NULL,
  PRIMARY KEY (owner, request_key)
) STRICT, WITHOUT ROWID;
