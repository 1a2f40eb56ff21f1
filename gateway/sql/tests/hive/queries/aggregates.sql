-- case: counts
SELECT count(*), count(1), count(team), count(DISTINCT team), count(DISTINCT team, active) FROM staff;

-- case: sums
SELECT sum(id), sum(pay), sum(score), sum(DISTINCT pay) FROM staff;

-- case: averages
SELECT avg(id), avg(pay), avg(score), avg(DISTINCT score) FROM staff;

-- case: extremes
SELECT min(name), max(name), min(hired), max(pay), min(score), max(active) FROM staff;

-- case: no_rows
SELECT count(*), sum(id), avg(pay), max(name), collect_list(name) FROM staff WHERE id > 99;

-- case: no_groups
SELECT team, count(*) FROM staff WHERE id > 99 GROUP BY team;

-- case: sum_of_text
SELECT sum(s), avg(s), max(s) FROM edges WHERE id IN (1, 4, 5);

-- case: small_integers_widen
SELECT sum(t), sum(i), avg(t) FROM edges;

-- case: null_is_a_group
SELECT team, count(*), sum(pay) FROM staff GROUP BY team;

-- case: two_keys
SELECT region, item, sum(qty), sum(qty * price) FROM orders GROUP BY region, item;

-- case: by_expression
SELECT substr(CAST(placed AS STRING), 1, 7), count(*) FROM orders GROUP BY substr(CAST(placed AS STRING), 1, 7);

-- case: by_day
SELECT to_date(placed) AS d, max(price) FROM orders GROUP BY to_date(placed);

-- case: having
SELECT item FROM orders GROUP BY item HAVING sum(qty) > 5 AND count(*) > 1;

-- case: having_alias
SELECT seller, count(*) AS n FROM orders GROUP BY seller HAVING n >= 2;

-- case: conditional
SELECT region, sum(CASE WHEN item = 'tea' THEN qty ELSE 0 END), count(if(price > 4, 1, NULL)), count(DISTINCT if(qty > 1, item, NULL)) FROM orders GROUP BY region;

-- case: ratio
SELECT team, round(100 * sum(if(active, 1, 0)) / count(*), 1), round(avg(pay), 2) FROM staff GROUP BY team;

-- case: ordered_by_count
SELECT item, count(*) AS n FROM orders GROUP BY item ORDER BY n DESC, item LIMIT 3;

-- case: collected
SELECT region, sort_array(collect_list(item)), sort_array(collect_set(item)), size(collect_list(qty)) FROM orders GROUP BY region;

-- case: joined_text
SELECT team, concat_ws(',', sort_array(collect_set(name))) FROM staff GROUP BY team;

-- case: spread
SELECT round(variance(score), 8), round(var_pop(score), 8), round(var_samp(score), 8), round(stddev(score), 8), round(stddev_pop(score), 8), round(stddev_samp(score), 8) FROM staff;

-- case: spread_of_one_row
SELECT var_pop(score), var_samp(score), stddev_samp(score) FROM staff WHERE id = 1;

-- case: correlation
SELECT round(corr(id, score), 8), round(covar_pop(id, score), 8), round(covar_samp(id, score), 8) FROM staff;

-- case: percentiles
SELECT percentile(qty, 0.5), percentile(qty, array(0.25, 0.75)) FROM orders;

-- case: percentile_approx
SELECT percentile_approx(score, 0.5) FROM staff;

-- case: max_of_struct
SELECT team, max(named_struct('pay', pay, 'id', id)).id FROM staff WHERE pay IS NOT NULL GROUP BY team;

-- case: with_rollup
SELECT region, item, sum(qty) FROM orders GROUP BY region, item WITH ROLLUP;

-- case: with_cube
SELECT region, item, count(*) FROM orders GROUP BY region, item WITH CUBE;

-- case: rollup_function
SELECT team, active, count(*) FROM staff GROUP BY ROLLUP (team, active);

-- case: cube_function
SELECT team, active, max(id) FROM staff GROUP BY CUBE (team, active);

-- case: grouping_sets
SELECT region, item, sum(qty) FROM orders GROUP BY region, item GROUPING SETS ((region, item), region, ());

-- case: grouping_sets_alone
SELECT region, item, count(*) FROM orders GROUP BY GROUPING SETS ((region), (item));

-- case: grouping_id
SELECT region, item, GROUPING__ID, count(*) FROM orders GROUP BY region, item WITH CUBE;

-- case: grouping_function
SELECT region, grouping(region), count(*) FROM orders GROUP BY ROLLUP (region);

-- case: ungrouped_column
SELECT name, count(*) FROM staff GROUP BY team;

-- case: sum_of_text
SELECT id, sum(s), avg(s), variance(s) FROM edges GROUP BY id;

-- case: sum_of_distinct_text
SELECT k, sum(DISTINCT s), avg(DISTINCT s) FROM (SELECT stack(6, 1, '5', 1, '5.0', 1, '5', 1, '2', 2, 'x', 3, CAST(NULL AS STRING)) AS (k, s)) t GROUP BY k;

-- case: repeated_grouping_sets
SELECT team, active, count(*) FROM staff GROUP BY team, active GROUPING SETS ((team), (team, team), (team, active), (active, team), (), ());

-- case: repeated_key_in_rollup
SELECT team, count(*) FROM staff GROUP BY team, team WITH ROLLUP;

-- case: distinct_key_in_rollup
SELECT team, count(DISTINCT team) FROM staff GROUP BY team WITH ROLLUP;

-- case: distinct_value_in_rollup
SELECT team, count(DISTINCT boss) FROM staff GROUP BY team WITH ROLLUP;

-- case: combinations_among_distinct_counts
SELECT count(DISTINCT team, boss), count(DISTINCT name) FROM staff;

-- case: combinations_beside_a_plain_count
SELECT count(DISTINCT team, boss), count(DISTINCT name), count(*) FROM staff;
