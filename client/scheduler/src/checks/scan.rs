//! The pass over the data that a step's checks share.
//!
//! A `unique` needs the rows grouped by its key. That pass can also count the rows and tell whether
//! any row offends, which answers the other checks unless one fails. It keeps only two numbers for
//! each group, since there may be as many groups as rows.

use std::collections::BTreeMap;

use super::{
    judge::Measure,
    plan::{Check, CheckTest, UniqueKey},
};

const COUNT_ROWS: &str = "count(*)";
/// Their sum is one expression, and engines limit how deep that may be.
const MAX_GROUPED_ROW_CHECKS: usize = 32;

/// By the position of each check.
pub(crate) type Measures = BTreeMap<usize, Measure>;

/// A query that gives one row. Checks are named by their positions.
pub(crate) struct SharedScan {
    pub query: String,
    shape: ScanShape,
}

enum ScanShape {
    /// A column for each of these checks.
    Plain { checks: Vec<usize> },
    /// The rows, the repeated keys, and 0 unless some row offends.
    Grouped { row_counts: Vec<usize>, unique: usize, row_checks: Vec<usize> },
}

impl SharedScan {
    /// The scans to run, in order, each only if it [is needed](Self::is_needed). `table` is quoted.
    pub fn plan(checks: &[Check], table: &str) -> Vec<Self> {
        let Some(plain) = Self::plain(checks, table) else { return Vec::new() };
        Self::grouped(checks, table).into_iter().chain([plain]).collect()
    }

    fn plain(checks: &[Check], table: &str) -> Option<Self> {
        let mut measured = Vec::new();
        let mut columns = Vec::new();
        for (at, check) in checks.iter().enumerate() {
            let aggregate = match &check.test {
                CheckTest::Rows { .. } => COUNT_ROWS.into(),
                CheckTest::EachRow(offends) => format!("sum({offends})"),
                CheckTest::Overall(aggregate) | CheckTest::Change { aggregate, .. } => {
                    aggregate.clone()
                }
                CheckTest::Known { .. } | CheckTest::NoRows { .. } => continue,
            };
            columns.push(format!("{aggregate} AS m{}", measured.len()));
            measured.push(at);
        }
        if measured.is_empty() {
            return None;
        }
        // The count makes it one row, whatever an `overall` holds.
        let query = format!("SELECT {}, count(*) AS n FROM {table}", columns.join(",\n"));
        Some(Self { query, shape: ScanShape::Plain { checks: measured } })
    }

    /// `None` if there is no key to group by, or if some check would need the plain scan anyway.
    fn grouped(checks: &[Check], table: &str) -> Option<Self> {
        let mut row_counts = Vec::new();
        let mut row_checks = Vec::new();
        let mut offences = vec!["0"];
        let mut first_key = None;
        for (at, check) in checks.iter().enumerate() {
            match &check.test {
                CheckTest::Rows { .. } => row_counts.push(at),
                CheckTest::Change { aggregate, .. } if aggregate == COUNT_ROWS => {
                    row_counts.push(at)
                }
                CheckTest::Change { .. } | CheckTest::Overall(_) => return None,
                CheckTest::EachRow(offends) => {
                    row_checks.push(at);
                    offences.push(offends);
                }
                CheckTest::NoRows { key: Some(key), .. } => {
                    first_key = first_key.or(Some((at, key)))
                }
                CheckTest::NoRows { key: None, .. } | CheckTest::Known { .. } => {}
            }
        }
        let (unique, UniqueKey { columns, is_present }) = first_key?;
        if row_checks.len() > MAX_GROUPED_ROW_CHECKS {
            return None;
        }
        let query = format!(
            "SELECT sum(howdah_rows) AS n, \
             sum(CASE WHEN howdah_rows > 1 AND howdah_has_key = 1 THEN 1 ELSE 0 END) AS repeated, \
             max(howdah_offences) AS offences FROM (\
             SELECT count(*) AS howdah_rows, \
             CASE WHEN {is_present} THEN 1 ELSE 0 END AS howdah_has_key, \
             max({}) AS howdah_offences FROM {table} GROUP BY {columns}) howdah_groups",
            offences.join(" +\n")
        );
        Some(Self { query, shape: ScanShape::Grouped { row_counts, unique, row_checks } })
    }

    /// Names its job. Each shape has its own, since a resumed attempt finds its jobs by label.
    pub fn label(&self) -> &'static str {
        match self.shape {
            ScanShape::Plain { .. } => "scan",
            ScanShape::Grouped { .. } => "grouped-scan",
        }
    }

    /// The check that the scan groups by, and so the one to blame if it fails.
    pub fn grouped_check(&self) -> Option<usize> {
        match self.shape {
            ScanShape::Plain { .. } => None,
            ScanShape::Grouped { unique, .. } => Some(unique),
        }
    }

    pub fn is_needed(&self, known: &Measures) -> bool {
        match &self.shape {
            ScanShape::Plain { checks } => checks.iter().any(|at| !known.contains_key(at)),
            ScanShape::Grouped { .. } => true,
        }
    }

    /// What the query's row tells. A sum of no rows is 0.
    pub fn measures(&self, row: &[Option<String>]) -> Measures {
        let cell =
            |at: usize| row.get(at).and_then(Option::as_deref).map_or(0.into(), Measure::parse);
        match &self.shape {
            ScanShape::Plain { checks } => {
                checks.iter().enumerate().map(|(column, &check)| (check, cell(column))).collect()
            }
            ScanShape::Grouped { row_counts, unique, row_checks } => {
                let mut measures: Measures = row_counts.iter().map(|&at| (at, cell(0))).collect();
                measures.insert(*unique, cell(1));
                if cell(2) == 0.into() {
                    measures.extend(row_checks.iter().map(|&at| (at, 0.into())));
                }
                measures
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use howdah_common::{Column, ColumnType};
    use serde_json::{Value, json};

    use super::*;

    fn scans(mut keys: Value) -> Vec<SharedScan> {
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
    fn a_second_pass_is_needed_only_to_count_offending_rows() {
        let keys = json!({ "rows": { "min": "1" }, "unique": ["word"], "not_null": ["total"] });
        let [grouped, plain] = &scans(keys)[..] else { panic!("there are not two scans") };
        let row = |offences: &str| ["9", "2", offences].map(|cell| Some(cell.to_owned()));

        let clean = grouped.measures(&row("0"));
        assert_eq!(clean, [(0, 9.into()), (1, 2.into()), (2, 0.into())].into());
        assert!(!plain.is_needed(&clean));
        assert!(!plain.is_needed(&grouped.measures(&[None, None, None])));

        assert!(plain.is_needed(&grouped.measures(&row("1"))));
        let counted = plain.measures(&["9", "4", "9"].map(|cell| Some(cell.to_owned())));
        assert_eq!(counted, [(0, 9.into()), (2, 4.into())].into());
    }

    #[test]
    fn rows_are_grouped_only_where_that_can_save_a_pass() {
        let labels = |keys| scans(keys).iter().map(SharedScan::label).collect::<Vec<_>>();
        for keys in [
            json!({ "unique": ["word"], "assert": [{ "overall": "max(total) > 1" }] }),
            json!({ "unique": ["word"], "change": { "sum": { "total": "5%" } } }),
            json!({ "unique": ["tags"], "not_null": ["total"] }),
        ] {
            assert_eq!(labels(keys), ["scan"]);
        }
        assert_eq!(labels(json!({ "unique": ["word"] })), [""; 0]);
    }
}
