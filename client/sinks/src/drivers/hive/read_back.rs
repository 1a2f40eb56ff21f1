//! Has the engine count and digest the source's rows and the staged ones, and compares the two.
//!
//! A column's digest is the sum of its values' CRC-32s, so the order of rows does not matter.

use howdah_common::{Column, ColumnType, Error, Kind, Result};
use howdah_hiveql::{Description, quote_name};

use crate::columns::is_numeric;

pub struct ReadBack {
    /// The first reads whole rows. Each array and map adds one, which reads its items.
    scans: Vec<DigestScan>,
    partition_columns: Vec<String>,
    skips_lines: bool,
}

struct DigestScan {
    lateral_views: String,
    probes: Vec<ColumnProbe>,
}

struct ColumnProbe {
    column: String,
    /// An expression that is to be the same on both sides.
    text: String,
}

impl ReadBack {
    pub fn new(table: &Description, data: &[Column]) -> Self {
        let is_counted = |name: &str| table.properties.get(name).is_some_and(|count| count != "0");
        let mut plan = Self {
            scans: vec![DigestScan { lateral_views: String::new(), probes: Vec::new() }],
            partition_columns: table.partition_columns.clone(),
            skips_lines: is_counted("skip.header.line.count")
                || is_counted("skip.footer.line.count"),
        };
        for Column { name, column_type } in data {
            let mut value = format!("t.{}", quote_name(name));
            // A wider number may be spelt otherwise, as 1.5 is 1.50.
            let declared =
                table.columns.iter().find(|(column, _)| column.eq_ignore_ascii_case(name));
            if let Some((_, declared)) = declared.filter(|_| is_numeric(column_type)) {
                value = format!("CAST({value} AS {declared})");
            }
            plan.probe(0, name, &value, column_type);
        }
        plan
    }

    fn probe(&mut self, scan: usize, column: &str, value: &str, of: &ColumnType) {
        let text = match of {
            ColumnType::Binary => format!("hex({value})"),
            ColumnType::Array(_) | ColumnType::Map(..) => format!("CAST(size({value}) AS STRING)"),
            ColumnType::Struct(_) => format!("CASE WHEN {value} IS NULL THEN '' END"),
            _ => format!("CAST({value} AS STRING)"),
        };
        self.scans[scan].probes.push(ColumnProbe { column: column.into(), text });
        match of {
            ColumnType::Struct(fields) => {
                for Column { name, column_type } in fields {
                    self.probe(scan, column, &format!("{value}.{}", quote_name(name)), column_type);
                }
            }
            ColumnType::Array(item) => {
                self.probe_items(
                    scan,
                    column,
                    &format!("posexplode({value})"),
                    [&ColumnType::Int, item],
                );
            }
            ColumnType::Map(key, item) => {
                self.probe_items(scan, column, &format!("explode({value})"), [key, item]);
            }
            _ => {}
        }
    }

    fn probe_items(
        &mut self,
        outer: usize,
        column: &str,
        exploded: &str,
        [key, item]: [&ColumnType; 2],
    ) {
        let scan = self.scans.len();
        let outer = &self.scans[outer].lateral_views;
        let view = format!("howdah_{scan}");
        let lateral_views =
            format!("{outer} LATERAL VIEW {exploded} {view} AS {view}_key, {view}_item");
        self.scans.push(DigestScan { lateral_views, probes: Vec::new() });
        self.probe(scan, column, &format!("{view}_key"), key);
        self.probe(scan, column, &format!("{view}_item"), item);
    }

    /// One for each scan, since Tez limits what a statement may count. Each gives a row for each
    /// side: its place among all of them, and its figures with commas between.
    pub fn queries(&self, source: &str, staged: &str, filter: &str) -> Vec<String> {
        let query = |(at, DigestScan { lateral_views, probes }): (usize, &DigestScan)| {
            let digest = |ColumnProbe { text, .. }: &ColumnProbe| {
                format!(", CAST(coalesce(sum(crc32(concat('v', {text}))), 0) AS STRING)")
            };
            let digests: String = probes.iter().map(digest).collect();
            let select = |place: usize, table: &str| {
                format!(
                    "SELECT {place} AS place, \
                     concat_ws(',', CAST(count(*) AS STRING){digests}) AS figures \
                     FROM {table} t{lateral_views}"
                )
            };
            let written = select(2 * at, source);
            let read = select(2 * at + 1, staged);
            format!(
                "SELECT place, figures FROM ({written} UNION ALL {read} WHERE {filter}) compared"
            )
        };
        self.scans.iter().enumerate().map(query).collect()
    }

    /// The number of rows, if both sides agree.
    pub fn judge(&self, answer: &[Vec<String>]) -> Result<u64> {
        let figures = |place: usize| -> Result<Vec<&str>> {
            match answer
                .iter()
                .find(|row| row.first() == Some(&place.to_string()))
                .map(Vec::as_slice)
            {
                Some([_, figures]) => Ok(figures.split(',').collect()),
                _ => Err(Error::internal("the staged rows were not read back")),
            }
        };
        let count = figures(0)?[0];
        let read = figures(1)?[0];
        if count != read {
            let message =
                format!("{count} rows were written in the table's format, but {read} read back");
            let hint = if self.skips_lines {
                "Hive writes no header or footer; unset the table's `skip.…line.count`"
            } else {
                "a text table cannot hold line breaks; store the table as Parquet"
            };
            return Err(Error::new(Kind::JobFailed, message).hint(hint));
        }
        for (at, scan) in self.scans.iter().enumerate() {
            let written = figures(2 * at)?;
            let read = figures(2 * at + 1)?;
            // The count comes first.
            for (figure, probe) in (1..).zip(&scan.probes) {
                if written.get(figure) != read.get(figure) {
                    return Err(self.changed(&probe.column));
                }
            }
        }
        count.parse().map_err(Error::internal)
    }

    fn changed(&self, column: &str) -> Error {
        let message =
            format!("readers of the table would get other values of `{column}` than the data has");
        let hint = if self.partition_columns.contains(&column.to_lowercase()) {
            "every row takes the partition's value; select only such rows, or leave the column out"
        } else {
            "look for a value that does not fit the column's type, or a time that the server's \
             clocks skipped; in a text table, also for its delimiter, its spelling of NULL or an \
             encoding other than UTF-8, none of which troubles Parquet"
        };
        Error::new(Kind::JobFailed, message).hint(hint)
    }
}
