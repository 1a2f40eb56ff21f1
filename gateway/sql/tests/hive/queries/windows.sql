-- case: row_number
SELECT id, row_number() OVER (PARTITION BY team ORDER BY pay DESC, id) FROM staff;

-- case: ranks
SELECT id, rank() OVER (ORDER BY score), dense_rank() OVER (ORDER BY score) FROM staff;

-- case: ranks_descending
SELECT id, rank() OVER (ORDER BY score DESC) FROM staff;

-- case: distributions
SELECT id, percent_rank() OVER (ORDER BY id), cume_dist() OVER (ORDER BY id), ntile(3) OVER (ORDER BY id) FROM staff;

-- case: lag_and_lead
SELECT id, lag(qty) OVER (ORDER BY id), lead(qty, 2) OVER (ORDER BY id), lag(item, 1, 'none') OVER (ORDER BY id) FROM orders;

-- case: first_and_last
SELECT id, first_value(item) OVER (PARTITION BY region ORDER BY id), last_value(item) OVER (PARTITION BY region ORDER BY id) FROM orders;

-- case: last_skipping_nulls
SELECT id, last_value(qty, true) OVER (ORDER BY id) FROM orders;

-- case: running_total
SELECT id, sum(qty) OVER (PARTITION BY region ORDER BY id) FROM orders;

-- case: ties_share_a_total
SELECT id, sum(qty) OVER (ORDER BY item) FROM orders;

-- case: whole_partition
SELECT id, count(*) OVER (PARTITION BY item), max(price) OVER (PARTITION BY item), sum(price) OVER (PARTITION BY item) FROM orders;

-- case: whole_table
SELECT id, round(qty / sum(qty) OVER (), 4) FROM orders;

-- case: moving_average
SELECT id, avg(qty) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) FROM orders;

-- case: decimal_average
SELECT id, avg(price) OVER (PARTITION BY item) FROM orders;

-- case: rows_following
SELECT id, min(qty) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) FROM orders;

-- case: range_frame
SELECT id, count(*) OVER (ORDER BY qty RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM orders WHERE qty IS NOT NULL;

-- case: named_window
SELECT id, sum(qty) OVER w, row_number() OVER w FROM orders WINDOW w AS (PARTITION BY item ORDER BY id);

-- case: distribute_and_sort
SELECT id, row_number() OVER (DISTRIBUTE BY item SORT BY id DESC) FROM orders;

-- case: count_distinct
SELECT id, count(DISTINCT item) OVER (PARTITION BY region) FROM orders;

-- case: latest_of_each
SELECT seller, id FROM (SELECT *, row_number() OVER (PARTITION BY seller ORDER BY placed DESC) AS n FROM orders) t WHERE n = 1;

-- case: over_groups
SELECT item, sum(qty), rank() OVER (ORDER BY sum(qty) DESC) FROM orders GROUP BY item;

-- case: days_between_rows
SELECT id, datediff(placed, lag(placed) OVER (PARTITION BY seller ORDER BY id)) FROM orders;

-- case: sum_of_text
SELECT id, sum(s) OVER (PARTITION BY id), sum(s) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM edges;

-- case: range_after_the_row
SELECT id, sum(id) OVER (ORDER BY qty RANGE BETWEEN 1 FOLLOWING AND 3 FOLLOWING) FROM orders;

-- case: range_before_the_row
SELECT id, sum(id) OVER (ORDER BY qty RANGE BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) FROM orders;

-- case: range_of_decimals
SELECT id, sum(id) OVER (ORDER BY price RANGE BETWEEN 2 PRECEDING AND CURRENT ROW), sum(id) OVER (ORDER BY price RANGE BETWEEN CURRENT ROW AND 8 FOLLOWING) FROM orders;

-- case: range_with_nulls_last
SELECT id, sum(id) OVER (ORDER BY qty RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING), sum(id) OVER (ORDER BY qty DESC NULLS LAST RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM orders;

-- case: range_back_to_nulls_first
SELECT id, sum(id) OVER (ORDER BY qty DESC RANGE BETWEEN 1 PRECEDING AND CURRENT ROW), sum(id) OVER (ORDER BY qty NULLS FIRST RANGE BETWEEN 1 PRECEDING AND CURRENT ROW) FROM orders;

-- case: range_on_from_nulls_first
SELECT id, sum(id) OVER (ORDER BY qty DESC RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM orders;

-- case: range_descending_with_no_null
SELECT id, sum(id) OVER (ORDER BY qty DESC RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM orders WHERE qty > 0;

-- case: moving_sum_of_doubles
SELECT id, sum(CAST(price AS DOUBLE)) OVER w, avg(CAST(price AS DOUBLE)) OVER w FROM orders WINDOW w AS (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING);

-- case: moving_sum_beside_the_row
SELECT id, sum(score) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING), sum(score) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING), sum(score) OVER (ORDER BY id ROWS CURRENT ROW) FROM staff;

-- case: rank_with_a_frame
SELECT rank() OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) FROM staff;

-- case: row_number_with_a_frame
SELECT row_number() OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM staff;

-- case: row_number_with_a_running_frame
SELECT row_number() OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) FROM staff;

-- case: ntile_with_a_frame
SELECT ntile(2) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM staff;

-- case: lag_with_a_named_frame
SELECT lag(id) OVER w FROM staff WINDOW w AS (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW);

-- case: rank_with_the_whole_frame
SELECT rank() OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) FROM staff;

-- case: first_value_in_a_range
SELECT id, first_value(id) OVER (ORDER BY id RANGE BETWEEN 1 PRECEDING AND CURRENT ROW) FROM staff;

-- case: doubles_are_added_one_by_one
SELECT id, sum(id * 0.1D + 1000) OVER w, sum(id * 0.1D + 1000) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) FROM orders WINDOW w AS (ORDER BY id ROWS BETWEEN 3 PRECEDING AND 3 FOLLOWING);

-- case: many_functions_over_one_window
SELECT id, sum(boss) OVER w, sum(boss) OVER w, avg(boss) OVER w, variance(boss) OVER w, var_samp(boss) OVER w, stddev(id) OVER w, stddev_samp(id) OVER w, variance(score) OVER w, avg(score) OVER w, min(id) OVER w, max(id) OVER w, rank() OVER (ORDER BY id) FROM staff WINDOW w AS (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING);
