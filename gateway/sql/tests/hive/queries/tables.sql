-- case: insert_appends
CREATE TABLE appended (n INT, s STRING);
INSERT INTO appended VALUES (1, 'a');
INSERT INTO TABLE appended VALUES (2, NULL), (3, '');
SELECT * FROM appended;

-- case: overwrite_from_itself
CREATE TABLE doubled AS SELECT id FROM staff WHERE id < 4;
INSERT OVERWRITE TABLE doubled SELECT id * 2 FROM doubled;
SELECT * FROM doubled;

-- case: overwrite_with_nothing
CREATE TABLE emptied AS SELECT id FROM staff;
INSERT OVERWRITE TABLE emptied SELECT id FROM staff WHERE id > 99;
SELECT * FROM emptied;

-- case: insert_named_columns
CREATE TABLE partial (a INT, b STRING, c DOUBLE);
INSERT INTO partial (c, a) VALUES (1.5, 2);
SELECT * FROM partial;

-- case: insert_casts
CREATE TABLE converted (n INT, s STRING, m DECIMAL(4,1));
INSERT INTO converted SELECT s, i, d FROM edges;
SELECT * FROM converted;

-- case: insert_too_few_columns
CREATE TABLE narrow (a INT, b INT);
INSERT INTO narrow SELECT id FROM staff;

-- case: with_before_insert
CREATE TABLE chosen (id INT);
WITH t AS (SELECT id FROM staff WHERE active) INSERT OVERWRITE TABLE chosen SELECT id FROM t;
SELECT * FROM chosen;

-- case: multi_insert
CREATE TABLE low (id INT);
CREATE TABLE high (id INT);
FROM staff INSERT OVERWRITE TABLE low SELECT id WHERE id < 3 INSERT INTO TABLE high SELECT id WHERE id > 6;
SELECT 'low', id FROM low UNION ALL SELECT 'high', id FROM high;

-- case: static_partitions
CREATE TABLE daily (n INT) PARTITIONED BY (dt STRING);
INSERT INTO daily PARTITION (dt = '2024-01-01') VALUES (1);
INSERT INTO daily PARTITION (dt = '2024-01-02') VALUES (2);
INSERT OVERWRITE TABLE daily PARTITION (dt = '2024-01-01') VALUES (3);
SELECT * FROM daily;

-- case: dynamic_overwrite_keeps_other_partitions
SET hive.exec.dynamic.partition.mode=nonstrict;
CREATE TABLE by_item (id BIGINT) PARTITIONED BY (item STRING) STORED AS PARQUET;
INSERT OVERWRITE TABLE by_item PARTITION (item) SELECT id, item FROM orders;
INSERT OVERWRITE TABLE by_item PARTITION (item) SELECT 1, 'tea';
SELECT * FROM by_item;

-- case: static_and_dynamic
CREATE TABLE mixed (id BIGINT) PARTITIONED BY (y INT, region STRING);
INSERT INTO mixed PARTITION (y = 2024, region) SELECT id, region FROM orders;
SHOW PARTITIONS mixed;

-- case: partition_values_are_escaped
CREATE TABLE odd (n INT) PARTITIONED BY (k STRING);
INSERT INTO odd PARTITION (k) VALUES (1, 'a/b'), (2, 'c d'), (3, '10:30'), (4, '5%'), (5, 'x=y');
SHOW PARTITIONS odd;

-- case: null_partition_is_rediscovered
CREATE EXTERNAL TABLE dated (n INT) PARTITIONED BY (d DATE);
INSERT OVERWRITE TABLE dated PARTITION (d) VALUES (1, DATE '2024-01-02'), (2, NULL);
ALTER TABLE dated DROP PARTITION (d = '2024-01-02');
MSCK REPAIR TABLE dated;
SELECT count(*), count(if(d IS NULL, 1, NULL)) FROM dated;

-- case: null_partition_name
CREATE TABLE undated (n INT) PARTITIONED BY (d DATE);
INSERT INTO undated PARTITION (d) VALUES (1, DATE '2024-01-02'), (2, NULL);
SHOW PARTITIONS undated;

-- case: header_in_each_partition
CREATE TABLE headed (s STRING) PARTITIONED BY (p INT);
INSERT INTO headed PARTITION (p = 1) SELECT explode(array('header', 'one'));
INSERT INTO headed PARTITION (p = 2) SELECT explode(array('header', 'two'));
ALTER TABLE headed SET TBLPROPERTIES ('skip.header.line.count' = '1');
SELECT * FROM headed;

-- case: add_and_drop_partitions
CREATE TABLE slots (n INT) PARTITIONED BY (dt STRING, h INT);
ALTER TABLE slots ADD PARTITION (dt = 'a', h = 1) PARTITION (dt = 'a', h = 2) PARTITION (dt = 'b', h = 1);
ALTER TABLE slots ADD IF NOT EXISTS PARTITION (dt = 'b', h = 1);
ALTER TABLE slots DROP IF EXISTS PARTITION (dt = 'a');
SHOW PARTITIONS slots;

-- case: drop_partition_range
CREATE TABLE aged (n INT) PARTITIONED BY (dt STRING);
ALTER TABLE aged ADD PARTITION (dt = '2024-01-01') PARTITION (dt = '2024-02-01');
ALTER TABLE aged DROP PARTITION (dt < '2024-01-15');
SHOW PARTITIONS aged;

-- case: parquet_keeps_types
CREATE TABLE staff_parquet STORED AS PARQUET AS SELECT * FROM staff;
SELECT * FROM staff_parquet;

-- case: parquet_keeps_timestamps
CREATE TABLE orders_parquet STORED AS PARQUET AS SELECT id, qty, placed FROM orders;
SELECT * FROM orders_parquet;

-- case: parquet_keeps_collections
CREATE TABLE bags_parquet STORED AS PARQUET AS SELECT * FROM bags WHERE id = 1;
SELECT * FROM bags_parquet;

-- case: delimiter_in_a_value
CREATE TABLE commas (a STRING, b STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' STORED AS TEXTFILE;
INSERT INTO commas VALUES ('x,y', 'z');
SELECT * FROM commas;

-- case: escaped_delimiter
CREATE TABLE escaped (a STRING, b STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\';
INSERT INTO escaped VALUES ('x,y', 'z');
SELECT * FROM escaped;

-- case: null_defined_as
CREATE TABLE blanks (a STRING, n INT) ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' NULL DEFINED AS '';
INSERT INTO blanks VALUES ('', 1), (NULL, NULL), ('x', 2);
SELECT * FROM blanks;

-- case: collection_delimiters
CREATE TABLE nested (a ARRAY<INT>, m MAP<STRING,INT>) ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' COLLECTION ITEMS TERMINATED BY '|' MAP KEYS TERMINATED BY '=';
INSERT INTO nested SELECT nums, attrs FROM bags;
SELECT * FROM nested;

-- case: csv_serde
CREATE TABLE quoted (a STRING, n INT) ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde';
INSERT INTO quoted VALUES ('x,"y"', 1), ('', 2);
SELECT * FROM quoted;

-- case: json_serde
CREATE TABLE documents (id INT, nums ARRAY<INT>, spot STRUCT<x:INT,label:STRING>) ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.JsonSerDe';
INSERT INTO documents SELECT id, nums, spot FROM bags;
SELECT * FROM documents;

-- case: varchar_and_char
CREATE TABLE short (v VARCHAR(3), c CHAR(4));
INSERT INTO short VALUES ('abcdef', 'ab');
SELECT v, length(c), c = 'ab' FROM short;

-- case: create_like
CREATE TABLE teams_copy LIKE teams;
INSERT INTO teams_copy SELECT * FROM teams WHERE city = 'Oslo';
SELECT * FROM teams_copy;

-- case: create_if_not_exists
CREATE TABLE IF NOT EXISTS teams (other INT);
SELECT count(city) FROM teams;

-- case: create_twice
CREATE TABLE teams (other INT);

-- case: describe
CREATE TABLE described (id BIGINT COMMENT 'the key', m DECIMAL(5,2), tags ARRAY<STRING>) COMMENT 'a table';
DESCRIBE described;

-- case: add_columns
CREATE TABLE grown AS SELECT 1 AS a;
ALTER TABLE grown ADD COLUMNS (b STRING);
SELECT * FROM grown;

-- case: rename
CREATE TABLE old_name AS SELECT 1 AS a;
ALTER TABLE old_name RENAME TO new_name;
SELECT * FROM new_name;

-- case: dropped_table
CREATE TABLE gone (a INT);
DROP TABLE gone;
DROP TABLE IF EXISTS gone;
SELECT * FROM gone;

-- case: temporary_table
CREATE TEMPORARY TABLE passing AS SELECT id FROM staff WHERE id > 6;
SELECT * FROM passing;

-- case: view
CREATE VIEW payroll AS SELECT team, sum(pay) AS total FROM staff GROUP BY team;
SELECT * FROM payroll WHERE total > 8000;

-- case: view_with_column_names
CREATE VIEW places (label, town) AS SELECT upper(team), city FROM teams;
SELECT label FROM places WHERE town = 'Oslo';

-- case: show_tables
CREATE TABLE listed_b (a INT);
CREATE TABLE listed_a (a INT);
SHOW TABLES LIKE 'listed_a';

-- case: other_database
CREATE DATABASE IF NOT EXISTS corpus_annex;
DROP TABLE IF EXISTS corpus_annex.notes;
CREATE TABLE corpus_annex.notes (n INT);
SELECT count(*) FROM corpus_annex.notes;

-- case: field_case_from_parquet
CREATE TABLE cased (p STRUCT<firstName:STRING,Kids:ARRAY<STRUCT<Age:INT>>>) STORED AS PARQUET;
INSERT INTO cased SELECT named_struct('firstName', 'Ann', 'KIDS', array(named_struct('age', 3)));
SELECT p, p.kids, p.FIRSTNAME, array(p) FROM cased WHERE p.firstname = 'Ann';

-- case: field_case_after_a_sort
CREATE TABLE cased_sorted (n INT, p STRUCT<firstName:STRING>) STORED AS PARQUET;
INSERT INTO cased_sorted SELECT 1, named_struct('firstName', 'Ann');
SELECT n, p FROM cased_sorted ORDER BY n;

-- case: field_case_from_text
CREATE TABLE cased_text (p STRUCT<firstName:STRING>);
INSERT INTO cased_text SELECT named_struct('firstName', 'Ann');
SELECT p FROM cased_text;

-- case: field_case_described
CREATE TABLE cased_described (p STRUCT<firstName:STRING>);
DESCRIBE cased_described;

-- case: add_columns_past_old_partitions
CREATE TABLE outgrown (a INT) PARTITIONED BY (p INT);
ALTER TABLE outgrown ADD PARTITION (p = 1) PARTITION (p = 2) PARTITION (p = 3);
ALTER TABLE outgrown ADD COLUMNS (b INT);
ALTER TABLE outgrown DROP PARTITION (p = 2);
ALTER TABLE outgrown PARTITION (p = 3) ADD COLUMNS (b INT);
INSERT INTO outgrown PARTITION (p) SELECT id, id * 10, id FROM staff WHERE id < 5;
SELECT * FROM outgrown;

-- case: add_columns_then_cascade
CREATE TABLE caught_up (a INT) PARTITIONED BY (p INT);
ALTER TABLE caught_up ADD PARTITION (p = 1);
ALTER TABLE caught_up ADD COLUMNS (b INT);
INSERT INTO caught_up PARTITION (p = 1) VALUES (1, 2);
ALTER TABLE caught_up ADD COLUMNS (c INT) CASCADE;
SELECT * FROM caught_up WHERE p = 1;

-- case: insert_under_a_header
CREATE TABLE beheaded (n INT) TBLPROPERTIES ('skip.header.line.count' = '1');
INSERT INTO beheaded VALUES (1), (2);
SELECT * FROM beheaded;

-- case: rename_with_a_location
CREATE TABLE placed (n INT) LOCATION '/tmp/corpus-placed';
INSERT INTO placed VALUES (1);
ALTER TABLE placed RENAME TO moved_away;
CREATE TABLE placed (n INT) LOCATION '/tmp/corpus-placed';
SELECT count(*) FROM placed;

-- case: add_columns_to_parquet
CREATE TABLE evolved (a INT) PARTITIONED BY (p INT) STORED AS PARQUET;
INSERT INTO evolved PARTITION (p = 1) VALUES (1);
ALTER TABLE evolved ADD COLUMNS (b INT);
INSERT INTO evolved PARTITION (p = 2) VALUES (2, 20);
SELECT * FROM evolved;

-- case: late_values_in_parquet
CREATE TABLE belated (a INT) PARTITIONED BY (p INT) STORED AS PARQUET;
ALTER TABLE belated ADD PARTITION (p = 1);
ALTER TABLE belated ADD COLUMNS (b INT);
INSERT INTO belated PARTITION (p = 1) VALUES (1, 10);
SELECT * FROM belated;
