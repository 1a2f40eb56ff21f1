-- case: keywords_that_are_not_reserved
WITH t (
  abort, activate, active, add, admin, after, alloc_fraction, analyze, archive, asc, ast, at,
  autocommit, before, branch, bucket, buckets, cache, cascade, cbo, change, check, cluster,
  clustered, clusterstatus, collection, columns, comment, compact, compactions, compute,
  concatenate, continue, cost, cron, data, databases, datetime, day, dayofweek, days, dbproperties,
  dcproperties, debug, default, deferred, defined, delimited, dependency, desc, detail, directories,
  directory, disable, disabled, distribute, distributed, do, dump, enable, enabled, enforced,
  escaped, every, exclusive, execute, executed, expire_snapshots, explain, export, expression,
  fields, file, fileformat, first, format, formatted, functions, hour, hours, idxproperties, ignore,
  index, indexes, inpath, inputdriver, inputformat, isolation, items, jar, joincost, key, keys,
  kill, last, level, limit, lines, load, location, lock, locks, logical, long, managed,
  managedlocation, management, mapjoin, mapping, matched, materialized, metadata, minute, minutes,
  month, months, move, msck, norely, noscan, novalidate, nulls, offset, operator, optimize, option,
  outputdriver, outputformat, overwrite, owner, partitioned, partitions, path, plan, plans, plus,
  pool, principals, purge, quarter, query, query_parallelism, read, rebuild, recordreader,
  recordwriter, reload, rely, remote, rename, reoptimization, repair, repl, replace, replication,
  resource, respect, restrict, retain, retention, rewrite, role, roles, scheduled,
  scheduling_policy, schema, schemas, second, seconds, semi, serde, serdeproperties, server,
  set_current_snapshot, sets, shared, show, show_database, skewed, snapshot, snapshots, sort,
  sorted, spec, ssl, statistics, status, stored, streamtable, string, struct, summary, system_time,
  system_version, tables, tag, tblproperties, temporary, terminated, tinyint, touch, transaction,
  transactional, transactions, trim, type, unarchive, undo, uniontype, unknown, unlock, unmanaged,
  unset, unsigned, uri, url, use, utc, utc_tmestamp, validate, vectorization, view, views, wait,
  week, weeks, while, within, work, workload, write, year, years, zone
) AS (SELECT
  1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
  1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
  1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
  1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
  1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
  1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
  1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
  1, 1, 1
) SELECT zone FROM t;

-- case: reserved_column
CREATE TABLE reserved_column (date STRING);

-- case: reserved_table
SELECT 1 FROM staff user;

-- case: reserved_after_a_dot
SELECT t.time FROM (SELECT 1 AS `time`) t;

-- case: unnamed_column
SELECT _c0 FROM (SELECT 1) t;

-- case: unnamed_column_in_backticks
SELECT `_c0` FROM (SELECT 1) t;

-- case: columns_after_a_subquery
SELECT * FROM (SELECT 1) t (n);

-- case: columns_after_values
SELECT * FROM (VALUES (1), (2)) t (n);

-- case: columns_after_with
WITH t (n) AS (VALUES (1), (2)) SELECT n FROM t;

-- case: with_in_a_value
SELECT (WITH t AS (SELECT 1 AS n) SELECT n FROM t);

-- case: with_after_in
SELECT id FROM staff WHERE id IN (WITH t AS (SELECT 1 AS n) SELECT n FROM t);

-- case: with_in_brackets
SELECT 1 UNION ALL (WITH t AS (SELECT 1 AS n) SELECT n FROM t);

-- case: from_first_in_brackets
(FROM staff SELECT id);

-- case: from_first_on_the_right
SELECT 1 UNION ALL FROM staff SELECT id;

-- case: from_first_on_the_left
FROM staff SELECT id UNION ALL SELECT 1;

-- case: from_first_on_both_sides
FROM staff SELECT id UNION ALL FROM edges SELECT id;

-- case: comma_with_on
SELECT id FROM staff s, teams t ON s.team = t.team;

-- case: join_in_brackets_on_the_right
SELECT s.id FROM staff s JOIN (teams t JOIN teams u ON t.city = u.city) ON s.team = t.team;

-- case: using_with_no_keys
SELECT id FROM staff JOIN teams USING;

-- case: distribute_then_order
SELECT id FROM staff DISTRIBUTE BY id ORDER BY id;

-- case: cluster_descending
SELECT id FROM staff CLUSTER BY id DESC;

-- case: exists_as_an_operand
SELECT id FROM staff WHERE 'a' || EXISTS (SELECT 1 FROM teams) = 'aTRUE';

-- case: nulls_with_no_window
SELECT sum(id) RESPECT NULLS FROM staff;

-- case: partition_with_sort
SELECT sum(id) OVER (PARTITION BY team SORT BY id) FROM staff;

-- case: distribute_with_order
SELECT sum(id) OVER (DISTRIBUTE BY team ORDER BY id) FROM staff;

-- case: hint
SELECT /*+ MAPJOIN(t) */ id FROM staff s JOIN teams t ON s.team = t.team;

-- case: unknown_hint
SELECT /*+ BROADCAST(t) */ id FROM staff s JOIN teams t ON s.team = t.team;

-- case: misplaced_hint
SELECT id /*+ MAPJOIN(staff) */ FROM staff;

-- case: overwrite_with_columns
CREATE TABLE listed (a INT, b INT);
INSERT OVERWRITE TABLE listed (a) SELECT 1;

-- case: into_if_not_exists
CREATE TABLE unless (a INT) PARTITIONED BY (p INT);
INSERT INTO unless PARTITION (p = 1) IF NOT EXISTS SELECT 1;

-- case: signed_partition
CREATE TABLE signed (a INT) PARTITIONED BY (p INT);
ALTER TABLE signed ADD PARTITION (p = -1);

-- case: dot_in_a_column
CREATE TABLE dotted (`a.b` INT);

-- case: escape_with_no_delimiter
CREATE TABLE only_escaped (a INT) ROW FORMAT DELIMITED ESCAPED BY '!';

-- case: two_comments
CREATE TABLE commented (a INT) COMMENT 'a' 'b';

-- case: databases_with_no_like
SHOW DATABASES 'a*';

-- case: purged_view
DROP VIEW IF EXISTS absent PURGE;

-- case: replaced_if_absent
CREATE OR REPLACE VIEW IF NOT EXISTS either AS SELECT 1 AS n;

-- case: double_brackets
SELECT * FROM ((SELECT 1)) t;
