//! Has Hive write a query's rows to HDFS, through a temporary table, where that keeps them exact.
//!
//! Before 4.0, Hive's Parquet writer moves a timestamp from the server's zone to UTC, which loses
//! the hour that the clocks skip. So there the query's plan is read first, for its column types.

use futures::StreamExt;
use howdah_common::{
    Column, ColumnType, Dataset, Error, Format, Result, StorePath, hive_parquet::GREGORIAN_KEY,
};
use howdah_engine::RowStream;
use howdah_hiveql::quote_text;
use howdah_store::IfExists;
use parquet::file::metadata::ParquetMetaData;
use uuid::Uuid;

use crate::{
    access,
    client::HiveAnswer,
    old_hive, parquet_file,
    run::{ScriptRun, SettingsTaken},
};

/// Hive gives a failure of its Parquet writer no code, only a stack trace through this package.
const PARQUET_WRITER: &str = "hive.ql.io.parquet.write";
/// Times and dates as they are printed. Only Hive 4 heeds these, though an older one may take them.
const PLAIN_TIMES: [&str; 3] = [
    "hive.parquet.write.int64.timestamp=true",
    "hive.parquet.timestamp.time.unit=micros",
    "hive.parquet.date.proleptic.gregorian=true",
];

/// Hive 2.3 fails when it merges small Parquet files.
const NO_MERGING: [&str; 3] =
    ["hive.merge.mapfiles=false", "hive.merge.mapredfiles=false", "hive.merge.tezfiles=false"];

/// How to come by a query's rows.
pub enum QueryRows {
    /// They are in this folder, as Parquet.
    Written { folder: StorePath, columns: Vec<Column> },
    /// Hive wrote them in another format.
    Read(RowStream),
    /// By running this. A query as it stands also gives its errors in the user's own terms.
    Fetch(String),
}

struct ResultTable<'a> {
    name: String,
    folder: StorePath,
    query: &'a str,
}

/// `scratch` is a new folder's name.
pub async fn have_hive_write(
    run: &ScriptRun<'_>,
    query: &str,
    scratch: &StorePath,
) -> Result<QueryRows> {
    let name = format!("howdah_result_{}", Uuid::new_v4().simple());
    let table = ResultTable { name, folder: scratch.join("written")?, query };
    let as_it_stands = || QueryRows::Fetch(query.into());
    let Some(format) = table.exact_format(run).await? else { return Ok(as_it_stands()) };
    let Some(columns) = table.create(run, format).await? else { return Ok(as_it_stands()) };
    let job = run.job;

    if format == Format::Orc {
        let data = Dataset { path: table.take_files(run).await?, format, columns };
        let RowStream { schema, batches } = run.tables.read(&job.caller, &data).await?;
        let checked = batches.map(move |batch| match batch {
            Ok(batch) if old_hive::has_first_second(&batch)? => {
                Err(inexact("times within a second of the start of 1970"))
            }
            batch => batch,
        });
        return Ok(QueryRows::Read(RowStream { schema, batches: checked.boxed() }));
    }
    let version = run.session.version();
    // It writes Gregorian days, in files that most readers take to hold Julian ones.
    let mislabels_days = version.is_hive_from(3, 0) && version.is_hive_before(4, 0);
    if mislabels_days
        && columns.iter().any(|column| column.column_type.to_string().contains("date"))
        && parquet_file::any_footer(job, &table.folder, has_unlabelled_old_dates).await?
    {
        if columns.iter().any(|column| is_nested(&column.column_type)) {
            return Err(inexact("dates before October 1582"));
        }
        return Ok(QueryRows::Fetch(format!("SELECT * FROM {}", table.name)));
    }
    let mut folder = table.take_files(run).await?;
    if run.account.is_some() {
        folder = access::as_callers_own(job, &folder).await?;
    }
    Ok(QueryRows::Written { folder, columns })
}

impl ResultTable<'_> {
    /// `None` if the rows are better fetched.
    async fn exact_format(&self, run: &ScriptRun<'_>) -> Result<Option<Format>> {
        let version = run.session.version();
        if version.is_hive_from(4, 0) && run.try_set(&PLAIN_TIMES).await? == SettingsTaken::All {
            return Ok(Some(Format::Parquet));
        }
        if version.is_hive_before(3, 0) {
            run.try_set(&NO_MERGING).await?;
        }
        let explain = format!("EXPLAIN FORMATTED {}", self.statement(run, Format::Parquet));
        let plan = run.try_ask(&explain).await?.ok().unwrap_or_default();
        Ok(planned_types(&plan.concat().concat()).and_then(|types| format_for(&types)))
    }

    fn statement(&self, run: &ScriptRun<'_>, format: Format) -> String {
        format!(
            "CREATE TEMPORARY TABLE {} {} LOCATION {} \
             TBLPROPERTIES ('transactional'='false', 'parquet.compression'='SNAPPY') AS {}",
            self.name,
            format.facts().in_hive.unwrap_or_default(),
            quote_text(&run.job.store.uri(&self.folder)),
            self.query
        )
    }

    /// Moves them out of the table, which Hive empties when its session ends.
    async fn take_files(&self, run: &ScriptRun<'_>) -> Result<StorePath> {
        let job = run.job;
        let taken = StorePath::parse(&format!("{}-taken", self.folder))?;
        let moved = job.store.commit(&job.caller, &self.folder, &taken, IfExists::Refuse).await;
        // Any answer shows that the session outlived the move. Without one, the query runs again.
        let _ = run.try_ask("SET hive.session.id").await?;
        moved.map_err(|error| error.context("cannot take the rows that Hive wrote"))?;
        Ok(taken)
    }

    /// The columns that Hive wrote, if it could.
    async fn create(&self, run: &ScriptRun<'_>, format: Format) -> Result<Option<Vec<Column>>> {
        match run.execute(&self.statement(run, format)).await? {
            HiveAnswer::Refused(refusal) if refusal.in_compiling => return Ok(None),
            // Such as for a column with a space in its name.
            HiveAnswer::Refused(refusal) if refusal.message.contains(PARQUET_WRITER) => {
                run.job
                    .log("Hive cannot write these rows as Parquet, so they are fetched instead.");
                return Ok(None);
            }
            answer => answer.accepted()?,
        };
        let column = |row: &Vec<String>| {
            let [name, spelt, ..] = &row[..] else { return None };
            Some(Column::new(name.trim_end(), spelt.parse().ok()?))
        };
        Ok(run.ask(&format!("DESCRIBE {}", self.name)).await?.iter().map(column).collect())
    }
}

/// The new table's types, from a plan in JSON. `None` if one is not Howdah's, or a name not plain.
fn planned_types(plan: &str) -> Option<Vec<ColumnType>> {
    fn columns_in(node: &serde_json::Value) -> Option<&Vec<serde_json::Value>> {
        let fields = node.as_object()?;
        let own = fields.get("Create Table").and_then(|table| table["columns:"].as_array());
        own.or_else(|| fields.values().find_map(columns_in))
    }
    let plan = serde_json::from_str(plan).ok()?;
    let of_column = |column: &serde_json::Value| column.as_str()?.split_once(' ')?.1.parse().ok();
    columns_in(&plan)?.iter().map(of_column).collect()
}

/// Fetched timestamps are exact, but a fetched array, map or struct is only text.
fn format_for(types: &[ColumnType]) -> Option<Format> {
    if !types.iter().any(holds_timestamp) {
        return Some(Format::Parquet);
    }
    types.iter().any(is_nested).then_some(Format::Orc)
}

pub fn holds_timestamp(column_type: &ColumnType) -> bool {
    match column_type {
        ColumnType::Array(item) => holds_timestamp(item),
        ColumnType::Map(key, value) => holds_timestamp(key) || holds_timestamp(value),
        ColumnType::Struct(fields) => fields.iter().any(|it| holds_timestamp(&it.column_type)),
        flat => *flat == ColumnType::Timestamp,
    }
}

fn is_nested(column_type: &ColumnType) -> bool {
    matches!(column_type, ColumnType::Array(_) | ColumnType::Map(..) | ColumnType::Struct(_))
}

fn has_unlabelled_old_dates(footer: &ParquetMetaData) -> bool {
    let mut notes = footer.file_metadata().key_value_metadata().into_iter().flatten();
    old_hive::has_old_dates(footer) && !notes.any(|note| note.key == GREGORIAN_KEY)
}

fn inexact(values: &str) -> Error {
    let message =
        format!("this Hive cannot give {values} exactly, beside an array, a map or a struct");
    Error::unsupported(message).hint("cast them to STRING, or give the step `engine: embedded`")
}
