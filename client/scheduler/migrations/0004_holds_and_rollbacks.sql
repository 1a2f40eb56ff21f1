-- A hold covers the whole result, partitions that are still to come included.
ALTER TABLE results ADD COLUMN held_by TEXT;
UPDATE results SET held_by = (SELECT MAX(held_by) FROM result_partitions p WHERE p.name = results.name);
ALTER TABLE result_partitions DROP COLUMN held_by;

-- 1 once a person has gone back past it. Only `rollback --to` shows it again.
ALTER TABLE result_versions ADD COLUMN rolled_back BIGINT NOT NULL DEFAULT 0;
UPDATE result_versions SET rolled_back = 1 WHERE EXISTS (
    SELECT 1 FROM result_versions older
    WHERE older.name = result_versions.name AND older.part = result_versions.part
      AND older.number < result_versions.number AND older.live_at > result_versions.live_at
);
