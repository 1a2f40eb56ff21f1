//! The one pass over the data that a step's checks share.
//!
//! A `unique` needs the rows grouped by its key. Where every other measure is a count, which can be
//! added up over groups, the pass groups by the first such key and so answers that check too.

use std::collections::BTreeMap;

use super::{
    judge::Measure,
    plan::{Check, Test, UniqueKey},
};

pub(crate) struct SharedScan {
    /// Names its job. Each shape has its own, since a resumed attempt finds its jobs by label.
    pub label: &'static str,
    /// It gives one row.
    pub query: String,
    /// For each column of that row, the position of the check that it measures.
    measured: Vec<usize>,
}

struct Aggregate {
    check: usize,
    sql: String,
    is_count: bool,
}

impl SharedScan {
    /// `table` is quoted already. `None` if no check has a use for it.
    pub fn plan(checks: &[Check], table: &str) -> Option<Self> {
        let aggregates: Vec<_> = checks
            .iter()
            .enumerate()
            .filter_map(|(at, check)| aggregate(at, &check.test))
            .collect();
        if aggregates.is_empty() {
            return None;
        }
        if aggregates.iter().all(|aggregate| aggregate.is_count) {
            for (at, check) in checks.iter().enumerate() {
                if let Test::NoRows { key: Some(key), .. } = &check.test {
                    return Some(Self::grouped(&aggregates, at, key, table));
                }
            }
        }
        Some(Self::plain(&aggregates, table))
    }

    fn plain(aggregates: &[Aggregate], table: &str) -> Self {
        let columns: Vec<_> =
            aggregates.iter().enumerate().map(|(at, it)| format!("{} AS m{at}", it.sql)).collect();
        Self {
            label: "scan",
            // The count makes it one row, whatever an `overall` holds.
            query: format!("SELECT {}, count(*) AS n FROM {table}", columns.join(",\n")),
            measured: aggregates.iter().map(|aggregate| aggregate.check).collect(),
        }
    }

    fn grouped(aggregates: &[Aggregate], unique: usize, key: &UniqueKey, table: &str) -> Self {
        let mut by_group = Vec::new();
        let mut totals = Vec::new();
        for (at, aggregate) in aggregates.iter().enumerate() {
            by_group.push(format!("{} AS howdah_m{at}", aggregate.sql));
            totals.push(format!("sum(howdah_m{at}) AS m{at}"));
        }
        by_group.push(format!("sum(CASE WHEN {} THEN 1 ELSE 0 END) AS howdah_n", key.is_present));
        totals.push("sum(CASE WHEN howdah_n > 1 THEN 1 ELSE 0 END) AS repeated".into());
        let groups =
            format!("SELECT {} FROM {table} GROUP BY {}", by_group.join(",\n"), key.columns);
        Self {
            label: "grouped-scan",
            query: format!("SELECT {} FROM ({groups}) howdah_groups", totals.join(", ")),
            measured: aggregates.iter().map(|aggregate| aggregate.check).chain([unique]).collect(),
        }
    }

    /// Reads the query's row, into measures by their check's position. A sum of no rows is 0.
    pub fn measures(&self, row: &[Option<String>]) -> BTreeMap<usize, Measure> {
        let measures = row.iter().map(|cell| cell.as_deref().map_or(0.into(), Measure::parse));
        self.measured.iter().copied().zip(measures).collect()
    }
}

fn aggregate(check: usize, test: &Test) -> Option<Aggregate> {
    const ROWS: &str = "count(*)";
    let of = |sql: &str, is_count| Some(Aggregate { check, sql: sql.into(), is_count });
    match test {
        Test::Rows { .. } => of(ROWS, true),
        Test::EachRow(offends) => of(&format!("sum({offends})"), true),
        Test::Change { aggregate, .. } => of(aggregate, aggregate == ROWS),
        Test::Overall(aggregate) => of(aggregate, false),
        Test::Known { .. } | Test::NoRows { .. } => None,
    }
}

#[cfg(test)]
mod tests {
    use howdah_common::{Column, ColumnType};
    use serde_json::{Value, json};

    use super::*;

    fn scan(mut keys: Value) -> Option<SharedScan> {
        keys["data"] = "t".into();
        let columns = [
            Column::new("word", ColumnType::String),
            Column::new("total", ColumnType::BigInt),
            Column::new("tags", ColumnType::Array(ColumnType::String.into())),
        ];
        let checks = crate::checks::plan(&serde_json::from_value(keys).unwrap(), "t", &columns);
        SharedScan::plan(&checks, "t")
    }

    #[test]
    fn counts_and_a_unique_key_share_one_pass() {
        let keys = json!({ "rows": { "min": "1" }, "unique": ["word"], "not_null": ["total"] });
        let scan = scan(keys).unwrap();
        assert_eq!(
            scan.query,
            "SELECT sum(howdah_m0) AS m0, sum(howdah_m1) AS m1, \
             sum(CASE WHEN howdah_n > 1 THEN 1 ELSE 0 END) AS repeated FROM (\
             SELECT count(*) AS howdah_m0,\n\
             sum(CASE WHEN `total` IS NOT NULL THEN 0 ELSE 1 END) AS howdah_m1,\n\
             sum(CASE WHEN `word` IS NOT NULL THEN 1 ELSE 0 END) AS howdah_n \
             FROM t GROUP BY `word`) howdah_groups"
        );
        let measures = scan.measures(&[Some("9".into()), None, Some("2".into())]);
        assert_eq!(measures, [(0, 9.into()), (1, 2.into()), (2, 0.into())].into());
    }

    #[test]
    fn what_cannot_be_added_up_or_grouped_keeps_the_plain_scan() {
        for keys in [
            json!({ "unique": ["word"], "assert": [{ "overall": "max(total) > 1" }] }),
            json!({ "unique": ["word"], "change": { "sum": { "total": "5%" } } }),
            json!({ "unique": ["tags"], "not_null": ["total"] }),
        ] {
            let scan = scan(keys).unwrap();
            assert!(!scan.query.contains("GROUP BY"), "{}", scan.query);
            assert_eq!(scan.measured, [1]);
        }
        assert!(scan(json!({ "unique": ["word"] })).is_none());
    }
}
