-- NULL for a file that was stored without one.
ALTER TABLE version_files ADD COLUMN digest TEXT;

-- How long after `next_slot` it is due.
ALTER TABLE pipelines ADD COLUMN delay BIGINT NOT NULL DEFAULT 0;
-- Where the period of `next_slot` starts, if an edit of the schedule has moved that.
ALTER TABLE pipelines ADD COLUMN period_start BIGINT;

-- Missed slots that have been decided on, and are still to get their runs.
CREATE TABLE backlog (
    pipeline TEXT NOT NULL,
    first_slot BIGINT NOT NULL,
    last_slot BIGINT NOT NULL,
    period_start BIGINT NOT NULL,
    -- The version whose schedule has these slots.
    version_id TEXT NOT NULL,
    -- Why they are skipped. NULL if they run.
    reason TEXT,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (pipeline, first_slot)
);

-- One row: the latest time that a daemon has seen, and the last stretch that none saw pass.
CREATE TABLE clock (
    seen_at BIGINT NOT NULL,
    leap_from BIGINT NOT NULL,
    leap_to BIGINT NOT NULL
);
INSERT INTO clock VALUES (0, 0, 0);

-- `run_id` starts only while `first_id` stands as a success.
CREATE TABLE run_order (
    run_id TEXT NOT NULL,
    first_id TEXT NOT NULL,
    PRIMARY KEY (run_id, first_id)
);
INSERT INTO run_order SELECT id, after_run FROM runs WHERE after_run IS NOT NULL;
ALTER TABLE runs DROP COLUMN after_run;

-- It stops early, or was kept from publishing, so its success does not stand for its slot.
ALTER TABLE runs ADD COLUMN is_partial BIGINT NOT NULL DEFAULT 0;
UPDATE runs SET is_partial = 1 WHERE details LIKE '%,"until":"%","withhold_results":%';

-- 'failed' or 'succeeded': the last word on its slot, which stays while it is redone.
ALTER TABLE runs ADD COLUMN verdict TEXT;
UPDATE runs SET verdict = state WHERE state = 'failed' OR state = 'succeeded' AND is_partial = 0;
UPDATE runs SET verdict = 'failed'
WHERE state IN ('waiting', 'running', 'cancelled') AND details LIKE '%,"has_failed":true,%';
CREATE INDEX runs_by_verdict ON runs (pipeline, slot, updated_at) WHERE verdict IS NOT NULL;

-- Its failure has been told, and no recovery since.
ALTER TABLE runs ADD COLUMN is_alerted BIGINT NOT NULL DEFAULT 0;
UPDATE runs SET is_alerted = 1 WHERE verdict = 'failed' AND NOT EXISTS (
    SELECT 1 FROM runs later
    WHERE later.pipeline = runs.pipeline AND later.slot >= runs.slot
      AND later.verdict = 'succeeded' AND later.finished_at > runs.updated_at
);
CREATE INDEX runs_by_alert ON runs (pipeline) WHERE is_alerted = 1;

-- It was missed and is caught up, so `overlap` leaves it alone.
ALTER TABLE runs ADD COLUMN is_caught_up BIGINT NOT NULL DEFAULT 0;
-- Why it does no work just now.
ALTER TABLE runs ADD COLUMN idle_reason TEXT;
-- The requester and their key, so that a repeated request finds its run.
ALTER TABLE runs ADD COLUMN request_key TEXT;
CREATE UNIQUE INDEX runs_by_request ON runs (request_key) WHERE request_key IS NOT NULL;

-- Results that one rollback held share it, and are released together.
ALTER TABLE results ADD COLUMN hold_id TEXT;
UPDATE results SET hold_id = pipeline || ' ' || held_by WHERE held_by IS NOT NULL;
