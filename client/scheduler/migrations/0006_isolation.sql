-- Whose `upstream` was meant. Another user who takes that name later does not stand in for it.
ALTER TABLE links ADD COLUMN upstream_owner TEXT NOT NULL DEFAULT '';
UPDATE links SET upstream_owner =
    COALESCE((SELECT owner FROM pipelines WHERE pipelines.name = links.upstream), '');

-- Each user's alerts are sent apart. Those that were queued earlier share the empty name.
ALTER TABLE alerts ADD COLUMN owner TEXT NOT NULL DEFAULT '';

-- The roles of the token that stored it, as a JSON list. NULL from before these were kept, which
-- leaves its runs all that their owner has.
ALTER TABLE versions ADD COLUMN roles TEXT;
