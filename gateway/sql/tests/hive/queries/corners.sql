-- case: decimal_with_constant
SELECT id, price * 2, price / 100, 1 - price, price * qty, price % 2, price * 1.5, price + 1L FROM orders;

-- case: decimal_choices
SELECT id, if(qty > 2, price, 0), coalesce(price, 0.125), greatest(price, qty), concat(price, '') FROM orders;

-- case: float_columns
SELECT id, f + 1, f * m, f / 2, f = 0.1, f > 0.1, round(f, 1), CAST(f AS DECIMAL(13,9)) FROM edges;

-- case: narrowing_columns
SELECT id, CAST(b AS INT), CAST(i AS TINYINT), CAST(d AS INT), CAST(m AS TINYINT), CAST(d * d * d AS BIGINT) FROM edges;

-- case: boolean_as_text
SELECT id, CAST(active AS STRING), concat(active, ''), CAST(active AS INT) FROM staff;

-- case: negative_zero
SELECT d * 0 = 0, count(*) FROM edges GROUP BY d * 0 = 0;

-- case: string_against_date
SELECT v.id, seen = DATE '2024-05-01', seen > TIMESTAMP '2024-05-01 05:00:00', to_date(seen) >= '2024-05-01 10:00:00' FROM visits v;

-- case: in_with_mixed_types
SELECT id, s IN (12, 7), i IN ('7', '100'), d IN (2.5, 0), m IN (0.005, -2.5) FROM edges;

-- case: std
SELECT round(std(score), 8), stddev_pop(score), round(var_samp(pay), 4) FROM staff;

-- case: rollup_of_nothing
SELECT team, count(*) FROM staff WHERE id > 99 GROUP BY team WITH ROLLUP;

-- case: rollup_of_expression
SELECT upper(team), grouping(upper(team)), count(team), count(DISTINCT active) FROM staff GROUP BY ROLLUP (upper(team));

-- case: grouping_sets_out_of_order
SELECT region, item, GROUPING__ID, grouping(item, region), count(*) FROM orders GROUP BY region, item GROUPING SETS (item, (item, region));

-- case: group_by_position
SET hive.groupby.position.alias=true;
CREATE TABLE corner_position AS SELECT upper(team) AS t, count(*) AS n FROM staff GROUP BY 1;
SET hive.groupby.position.alias=false;
SELECT * FROM corner_position;

-- case: group_by_number
SELECT upper(team), count(*) FROM staff GROUP BY 1;

-- case: group_by_constant
SELECT 'all', count(*) FROM staff WHERE id > 99 GROUP BY 'all';

-- case: having_alone
SELECT count(*) FROM staff HAVING max(id) > 3;

-- case: alias_shadows_column
SELECT team, sum(id) AS id FROM staff GROUP BY team HAVING id > 6 ORDER BY id, team;

-- case: order_by_shadowing_alias
SELECT -id AS id, name FROM staff ORDER BY id + 0;

-- case: order_by_aggregate
SELECT item FROM orders GROUP BY item ORDER BY sum(qty) DESC, item;

-- case: distinct_ordered
SELECT DISTINCT upper(item) FROM orders ORDER BY upper(item) DESC;

-- case: collect_structs
SELECT seller, sort_array(collect_list(named_struct('q', qty, 'i', item))) FROM orders WHERE qty > 0 GROUP BY seller;

-- case: running_collect
SELECT id, collect_list(qty) OVER (PARTITION BY item ORDER BY id) FROM orders;

-- case: lag_with_column_default
SELECT id, lag(qty, 1, qty) OVER (PARTITION BY item ORDER BY id), lead(price, 1, 0) OVER (ORDER BY id) FROM orders;

-- case: sliding_decimals
SELECT id, sum(price) OVER w, avg(price) OVER w, count(price) OVER w FROM orders WINDOW w AS (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING);

-- case: range_of_days
SELECT id, count(*) OVER (ORDER BY hired RANGE BETWEEN 365 PRECEDING AND CURRENT ROW) FROM staff WHERE hired IS NOT NULL;

-- case: ranks_with_ties
SELECT id, percent_rank() OVER (ORDER BY item), cume_dist() OVER (ORDER BY item), ntile(4) OVER (ORDER BY id), rank() OVER (PARTITION BY item) FROM orders;

-- case: qualify
SELECT id FROM orders QUALIFY row_number() OVER (PARTITION BY item ORDER BY id) = 1;

-- case: not_in_under_or
SELECT id FROM staff WHERE id = 1 OR id NOT IN (SELECT seller FROM orders);

-- case: in_as_a_value
SELECT id, boss IN (SELECT seller FROM orders WHERE id > 106) FROM staff;

-- case: correlated_not_in
SELECT id FROM staff s WHERE id NOT IN (SELECT boss FROM staff b WHERE b.team = s.team);

-- case: correlated_maximum
SELECT id FROM orders o WHERE price = (SELECT max(price) FROM orders p WHERE p.item = o.item);

-- case: subquery_of_many_rows
SELECT (SELECT id FROM staff);

-- case: having_with_subquery
SELECT item FROM orders GROUP BY item HAVING count(*) > (SELECT count(*) FROM teams WHERE city = 'Oslo');

-- case: all_copies
SELECT 'i', * FROM (SELECT item FROM orders INTERSECT ALL SELECT item FROM orders WHERE id > 104) a UNION ALL SELECT 'e', * FROM (SELECT item FROM orders EXCEPT ALL SELECT item FROM orders WHERE id > 104) b;

-- case: set_precedence
SELECT 1 AS n UNION ALL SELECT 2 AS n INTERSECT SELECT 2 AS n;

-- case: union_of_text_and_number
SELECT id FROM staff WHERE id = 1 UNION ALL SELECT city FROM teams;

-- case: union_ordered
SELECT id, NULL AS x FROM staff UNION ALL SELECT id, price FROM orders ORDER BY id DESC LIMIT 12;

-- case: full_join_using
SELECT * FROM (SELECT id, team FROM staff) s FULL JOIN teams t USING (team);

-- case: anti_join
SELECT s.id FROM staff s LEFT ANTI JOIN orders o ON s.id = o.seller;

-- case: with_used_twice
WITH t AS (SELECT team, count(*) AS n FROM staff GROUP BY team) SELECT a.team, b.team FROM t a JOIN t b ON a.n = b.n + 1;

-- case: group_by_collection
SELECT split(item, 'a'), count(*) FROM orders GROUP BY split(item, 'a');

-- case: null_collections
SELECT id, map_keys(if(id = 1, attrs, NULL)), sort_array(words), array_contains(words, 'a'), concat_ws('-', words) FROM bags;

-- case: default_partition_in_a_string
CREATE TABLE corner_blank (n INT) PARTITIONED BY (k STRING);
INSERT INTO corner_blank PARTITION (k) VALUES (1, ''), (2, NULL), (3, 'a');
SELECT n, k, k IS NULL FROM corner_blank;

-- case: default_partition_filtered
CREATE TABLE corner_null (n INT) PARTITIONED BY (k STRING);
INSERT INTO corner_null PARTITION (k) VALUES (2, NULL), (3, 'a');
SELECT 'null', n FROM corner_null WHERE k IS NULL UNION ALL SELECT 'other', n FROM corner_null WHERE k <> 'a';

-- case: describe_partitioned
CREATE TABLE corner_parts (n INT) PARTITIONED BY (k STRING COMMENT 'why');
DESCRIBE corner_parts;

-- case: text_read_as_other_types
CREATE EXTERNAL TABLE corner_raw (a STRING, b STRING, c STRING, d STRING, e STRING) LOCATION '/tmp/corpus/corner_raw';
INSERT OVERWRITE TABLE corner_raw VALUES (' 1', '2024-01-02T03:04:05', '2024-01-02 03:04:05', 'TRUE', ' 1.5'), ('1.9', '2024-01-02', '2024-1-2', '1', '1e2'), ('+1', '2024-01-02 03:04', ' 2024-01-02', 'yes', '1,5'), ('1e2', '2024-01-02T03:04:05Z', '2024-02-30', '', '');
CREATE EXTERNAL TABLE corner_typed (a INT, b TIMESTAMP, c DATE, d BOOLEAN, e DECIMAL(5,1)) LOCATION '/tmp/corpus/corner_raw';
SELECT * FROM corner_typed;

-- case: values_of_mixed_types
CREATE TABLE corner_mixed (s STRING, n INT, t STRING);
INSERT INTO corner_mixed VALUES (1, '2', true), (1.50, 3.9, false), ('x', NULL, NULL);
SELECT * FROM corner_mixed;

-- case: in_another_zone
SET hive.local.time.zone=Asia/Shanghai;
CREATE TABLE corner_zone AS SELECT from_unixtime(0) AS a, unix_timestamp('1970-01-01 08:00:00') AS b, date_format('2024-01-01 10:00:00', 'HH Z') AS c;
SET hive.local.time.zone=LOCAL;
SELECT * FROM corner_zone;

-- case: decimal_beside_whole_constants
SELECT id, nvl(price, 0), coalesce(price, 123456789), CASE WHEN qty > 2 THEN price ELSE 0 END, coalesce(price, qty), coalesce(price, 1L) FROM orders;

-- case: distinct_items
SELECT id, array_distinct(words), array_distinct(array('b', 'a', 'c', 'a')) FROM bags;

-- case: alias_of_a_key_in_having
SELECT id + 1 AS id, count(*) FROM staff GROUP BY id + 1 HAVING id + 1 > 7;

-- case: alias_over_a_key_in_having
SELECT upper(team) AS team, count(*) FROM staff GROUP BY team HAVING team = 'ops';

-- case: number_not_in_text
SELECT id FROM staff WHERE id NOT IN (SELECT s FROM edges WHERE s IS NOT NULL);

-- case: number_not_in_text_with_null
SELECT id FROM staff WHERE id NOT IN (SELECT s FROM edges);

-- case: text_not_in_numbers
SELECT id FROM edges WHERE s NOT IN (SELECT id FROM staff);

-- case: number_not_in_correlated_text
SELECT id FROM staff o WHERE id NOT IN (SELECT s FROM edges e WHERE e.id = o.id);

-- case: date_not_in_text
SELECT id FROM staff WHERE hired NOT IN (SELECT item FROM orders);

-- case: text_not_in_timestamps
SELECT id FROM staff WHERE team NOT IN (SELECT placed FROM orders WHERE placed IS NOT NULL);

-- case: number_in_a_list_of_text
SELECT id, boss IN ('x', '1'), boss NOT IN ('x', '1'), boss IN ('x'), score NOT IN ('x', '2'), pay IN ('x', 'y'), boss NOT IN ('x', NULL), hired IN ('x', '2021-01-01') FROM staff;

-- case: time_zone
SET TIME ZONE Asia/Tokyo;
CREATE TABLE in_tokyo AS SELECT from_unixtime(0) AS t;
SET time  zone -03:30;
INSERT INTO in_tokyo SELECT from_unixtime(0);
SET TIME ZONE LOCAL;
SELECT t FROM in_tokyo;
