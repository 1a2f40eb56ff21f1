//! Stages a version through the SQL engine, and points the partition at it.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use howdah_client::{Client, Info};
use howdah_common::{
    Dataset, Error, JobSpec, JobState, Kind, Result, SqlJob, StorePath, Work, versions,
};
use howdah_hiveql::{Description, quote_name, quote_table, quote_text};
use howdah_pipeline::{Destination, HiveDestination, Literal};
use tokio::sync::OnceCell;

use super::{
    columns,
    read_back::ReadBack,
    shape::{self, TableShape},
};
use crate::{
    driver::{SinkBackend, SinkDriver},
    fail_points::FailPoint,
    files::{SinkFiles, VersionLedger, nonce, unless_missing},
    rows::ResultRows,
    sink::{
        Sink, SinkState, StoreFootprint, SwitchOutcome, TableHandover, TrialOutcome, VersionPointer,
    },
    target::SinkTarget,
};

const SOURCE: &str = "howdah_published_rows";
/// Begins the name of the empty file that records a staging job, and ends in that job's nonce.
const STAGING_JOB: &str = "job-";
const MAX_DESCRIPTION_ROWS: u32 = 10_000;

/// What follows `vN.` in the name of the file that holds a version's [`TableShape`].
const SHAPE: &str = "shape";
const MAX_SHAPE_BYTES: u32 = 8 << 20;
/// Holds the location that the partition had before it was first switched.
const FORMER_LOCATION: &str = "former-location";

/// With NULL as an empty string.
type TextRows = Vec<Vec<String>>;

pub(crate) const DRIVER: SinkDriver =
    SinkDriver { kind: "hive", backend: SinkBackend::Store(open) };

fn open(target: &SinkTarget, gateway: &Client) -> Result<Box<dyn Sink>> {
    let Destination::Hive(hive) = &target.destination else {
        return Err(target.wrong_kind());
    };
    Ok(Box::new(HiveSink {
        hive: hive.clone(),
        gateway: gateway.clone(),
        partition: target.partition.clone(),
        table: OnceCell::new(),
    }))
}

struct HiveSink {
    hive: HiveDestination,
    gateway: Client,
    partition: String,
    table: OnceCell<CatalogTable>,
}

struct CatalogTable {
    description: Description,
    folder: StorePath,
    ledger: VersionLedger,
    /// What comes before a store path in the catalog's locations.
    root: String,
}

impl HiveSink {
    async fn run(&self, key: &str, script: String, source: Option<&Dataset>) -> Result<TextRows> {
        let tables: BTreeMap<_, _> =
            source.map(|data| (SOURCE.into(), data.clone())).into_iter().collect();
        let work = Work::Sql(SqlJob { script, tables, ..SqlJob::default() });
        let job = JobSpec::new(format!("publish {}", self.hive.name), work);
        let job = self.gateway.submit(&request_key(key), &job, None).await?;
        let job = self.gateway.wait_until_finished(&job.id).await?;
        if job.state != JobState::Succeeded {
            return Err(job
                .error
                .unwrap_or_else(|| Error::new(Kind::Cancelled, "its SQL job was killed")));
        }
        let Some(data) = job.result.data else { return Ok(Vec::new()) };
        let rows = self.gateway.fetch_rows(&data, 0, MAX_DESCRIPTION_ROWS).await?.rows;
        let as_text =
            |row: Vec<Option<String>>| row.into_iter().map(Option::unwrap_or_default).collect();
        self.gateway.remove(&data.path).await?;
        Ok(rows.into_iter().map(as_text).collect())
    }

    /// Afterwards the job with this key has ended, or can never start. Returns whether its statement
    /// may still take effect.
    async fn stop(&self, key: &str) -> Result<bool> {
        let job = self.gateway.kill_by_key(&request_key(key), None).await?;
        let job = self.gateway.wait_until_finished(&job.id).await?;
        Ok(job.error.is_some_and(|it| it.details.as_deref() == Some(SqlJob::MAY_STILL_RUN)))
    }

    async fn table(&self) -> Result<&CatalogTable> {
        self.table.get_or_try_init(|| self.describe()).await
    }

    async fn describe(&self) -> Result<CatalogTable> {
        let name = &self.hive.table;
        let rows =
            self.run(&nonce(), format!("DESCRIBE FORMATTED {}", quote_table(name)), None).await?;
        // Hive's labels end in a colon.
        if rows.iter().any(|row| row.first().is_some_and(|label| label == "Created By")) {
            return Err(Error::unsupported(
                "the `hive` sink does not work on Spark's Thrift server",
            )
            .hint("name a HiveServer2 in `[hive] url`, or publish to a `file`"));
        }
        let description = Description::read(&rows);
        if !description.external {
            return Err(Error::invalid(format!("`{name}` is not an external table")).hint(
                "create it with CREATE EXTERNAL TABLE, so that its partitions can be moved",
            ));
        }
        let given = &self.hive.partition;
        let needed = &description.partition_columns;
        if given.len() != needed.len()
            || !given.keys().all(|column| needed.contains(&column.to_lowercase()))
        {
            return Err(Error::invalid(format!(
                "`{name}` is partitioned by ({})",
                needed.join(", ")
            ))
            .hint("give `partition` a value for each of those columns, and no other"));
        }
        let location = &description.location;
        let uris = self.gateway.info().await?.store_uris;
        let store = uris.root.strip_suffix('/').unwrap_or(&uris.root);
        let path = uris.path_of(location).ok_or_else(|| {
            Error::unsupported(format!("`{name}` lies at {location}, outside the store at {store}"))
                .hint("publish to a table whose LOCATION is in the store")
        })??;
        let root =
            location.trim_end_matches('/').strip_suffix(path.as_str()).unwrap_or(store).into();
        let folder = path.join(&self.versions_folder())?;
        let ledger = VersionLedger::new(Arc::new(self.gateway.clone()), folder, &self.hive.name);
        Ok(CatalogTable { root, folder: path, ledger, description })
    }

    /// Below the table's folder. The checksum tells apart partitions that read alike.
    fn versions_folder(&self) -> String {
        let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
        let readable: String = self.partition.chars().take(100).map(plain).collect();
        let checksum = crc32c::crc32c(self.partition.as_bytes());
        format!("{}/{readable}-{checksum:08x}", versions::IN_TABLE)
    }

    /// `TABLE PARTITION (…)`.
    fn quoted_partition(&self, table: &CatalogTable) -> String {
        format!("{} {}", quote_table(&self.hive.table), self.partition_clause(table))
    }

    fn partition_clause(&self, table: &CatalogTable) -> String {
        let given = |column: &String| {
            self.hive.partition.iter().find(|(name, _)| name.eq_ignore_ascii_case(column))
        };
        let values = table.description.partition_columns.iter().filter_map(given);
        let values: Vec<_> = values
            .map(|(column, value)| format!("{}={}", quote_name(column), quote_text(value)))
            .collect();
        format!("PARTITION ({})", values.join(", "))
    }

    /// Each value has its column's type, since strict mode compares no `bigint` with a string.
    fn partition_filter(&self, table: &CatalogTable) -> String {
        let condition = |(column, value): (&String, &Literal)| {
            let value = match table.description.partition_types.get(&column.to_lowercase()) {
                Some(of) if of != "string" => format!("CAST({} AS {of})", quote_text(value)),
                _ => quote_text(value),
            };
            format!("t.{} = {value}", quote_name(column))
        };
        self.hive.partition.iter().map(condition).collect::<Vec<_>>().join(" AND ")
    }

    fn staging_table(&self, job: &str) -> String {
        let database = self.hive.table.split_once('.').map(|(database, _)| format!("{database}."));
        quote_table(&format!("{}howdah_staging_{job}", database.unwrap_or_default()))
    }

    /// Hive 2.3 fails when it merges the small Parquet files that MapReduce wrote.
    async fn staging_settings(&self, table: &CatalogTable) -> Result<&'static str> {
        let is_parquet = table.description.storage.values().any(|class| class.contains("Parquet"));
        if is_parquet && !is_embedded(&self.gateway.info().await?) {
            return Ok("SET hive.merge.mapfiles=false; SET hive.merge.mapredfiles=false;\n");
        }
        Ok("")
    }

    /// Ends a staging job and drops its table, which leaves the files.
    async fn retire(&self, table: &CatalogTable, version: u64, job: &str) -> Result<()> {
        self.stop(job).await?;
        self.run(&nonce(), format!("DROP TABLE IF EXISTS {}", self.staging_table(job)), None)
            .await?;
        self.gateway.remove(&table.ledger.work(version, &format!("{STAGING_JOB}{job}"))?).await
    }

    /// The folder that the engine made for the partition, whose name it escapes in its own way.
    async fn written_folder(&self, mut folder: StorePath, rows: u64) -> Result<StorePath> {
        for _ in &self.hive.partition {
            let names = self.gateway.names(&folder).await?;
            let name = names.iter().find(|name| name.contains('=') && !name.starts_with('.'));
            folder = match name {
                Some(name) => folder.join(name)?,
                None if rows == 0 => folder.join("empty")?,
                None => {
                    return Err(Error::not_found(format!(
                        "the rows were written, but not in {folder}"
                    ))
                    .hint("Hive and the gateway must use the same HDFS"));
                }
            };
        }
        self.gateway.make_folders(&folder).await?;
        Ok(folder)
    }

    /// The embedded catalog lets few but a table's owner alter it. This asks, and changes nothing.
    async fn try_altering(&self, table: &CatalogTable) -> Result<()> {
        let info = self.gateway.info().await?;
        if !is_embedded(&info) || info.caller.user == table.description.owner {
            return Ok(());
        }
        let name = &self.hive.table;
        let script =
            format!("ALTER TABLE {} SET TBLPROPERTIES ('EXTERNAL'='TRUE')", quote_table(name));
        self.run(&nonce(), script, None).await.map_err(|error| match error.kind {
            Kind::PermissionDenied => error.hint(format!(
                "publish as its owner, or have an admin run `ALTER TABLE {name} SET OWNER USER {}`",
                info.caller.user
            )),
            _ => error,
        })?;
        Ok(())
    }

    /// `None` if the table has no such partition.
    async fn describe_partition(&self, table: &CatalogTable) -> Result<Option<Description>> {
        let named = self.quoted_partition(table);
        if self.run(&nonce(), format!("SHOW PARTITIONS {named}"), None).await?.is_empty() {
            return Ok(None);
        }
        let rows = self.run(&nonce(), format!("DESCRIBE FORMATTED {named}"), None).await?;
        Ok(Some(Description::read(&rows)))
    }

    /// The clause that gives a staging table the properties that `LIKE` leaves out.
    async fn properties_clause(&self, table: &CatalogTable) -> Result<String> {
        let show = format!("SHOW TBLPROPERTIES {}", quote_table(&self.hive.table));
        Ok(shape::properties_clause(&table.description, &self.run(&nonce(), show, None).await?))
    }

    /// A version that 0.1.0 staged has none on record, and is taken to have the table's.
    async fn shape_of(&self, table: &CatalogTable, version: u64) -> Result<TableShape> {
        match unless_missing(
            self.gateway.read_file(&table.ledger.work(version, SHAPE)?, 0, MAX_SHAPE_BYTES).await,
        )? {
            Some(json) => Ok(serde_json::from_slice(&json)?),
            None => Ok(TableShape::of(&table.description)),
        }
    }
}

#[async_trait]
impl Sink for HiveSink {
    fn location(&self) -> String {
        format!("table {}, partition {}", self.hive.table, self.partition)
    }

    async fn state(&self) -> Result<SinkState> {
        Ok(self.table().await?.ledger.read().await?.state())
    }

    async fn in_store(&self) -> Result<Option<StoreFootprint>> {
        let table = self.table().await?;
        Ok(Some(StoreFootprint {
            versions: table.ledger.folder().clone(),
            file: None,
            top: table.folder.clone(),
        }))
    }

    async fn give_table(&self, from: &str, to: &str) -> Result<TableHandover> {
        let is_theirs = is_embedded(&self.gateway.info().await?)
            && self.describe().await?.description.owner == from;
        if !is_theirs {
            return Ok(TableHandover::NothingToGive);
        }
        let name = quote_table(&self.hive.table);
        let script = format!("ALTER TABLE {name} SET OWNER USER {}", quote_name(to));
        self.run(&nonce(), script, None).await?;
        Ok(TableHandover::Given)
    }

    async fn stage(&self, version: u64, rows: &ResultRows) -> Result<u64> {
        let table = self.table().await?;
        let selected = columns::select(&table.description, rows.columns())?;
        let properties = self.properties_clause(table).await?;
        let folder = table.ledger.begin(version).await.map_err(|error| match error.kind {
            Kind::PermissionDenied => error.hint(format!(
                "versions rest in the table's folder, so its owner must let the publisher write \
                 there: `hadoop fs -setfacl -m user:NAME:rwx {}`",
                table.folder
            )),
            _ => error,
        })?;
        let job = nonce();
        self.gateway.touch(&table.ledger.work(version, &format!("{STAGING_JOB}{job}"))?).await?;
        let staging = self.staging_table(&job);
        let settings = self.staging_settings(table).await?;
        let like = quote_table(&self.hive.table);
        let read_back = ReadBack::new(&table.description, rows.columns());
        let queries = read_back.queries(SOURCE, &staging, &self.partition_filter(table));
        let script = format!(
            "{settings}CREATE EXTERNAL TABLE {staging} LIKE {like} LOCATION {} {properties};\n\
             INSERT OVERWRITE TABLE {staging} {} SELECT {selected} FROM {SOURCE};\n{}",
            table.location_of(&folder),
            self.partition_clause(table),
            queries[0],
        );
        let mut figures = self.run(&job, script, Some(rows.data())).await?;
        for query in queries.into_iter().skip(1) {
            figures.extend(self.run(&nonce(), query, Some(rows.data())).await?);
        }
        let count = read_back.judge(&figures)?;
        let shape = serde_json::to_vec(&TableShape::of(&table.description))?;
        self.gateway.write_file(&table.ledger.work(version, SHAPE)?, shape, true).await?;
        FailPoint::Loading.reach().await;
        // Moved before the table is dropped, in case the catalog gave it `external.table.purge`.
        let written = self.written_folder(folder.clone(), count).await?;
        SinkFiles::rename(&self.gateway, &written, &table.ledger.version(version)?).await?;
        self.retire(table, version, &job).await?;
        self.gateway.remove(&folder).await?;
        Ok(count)
    }

    async fn try_switch(&self, version: u64) -> Result<TrialOutcome> {
        let table = self.table().await?;
        self.state().await?.require(version)?;
        let shape = self.shape_of(table, version).await?;
        shape.check_table(version, &table.description)?;
        self.try_altering(table).await?;
        let Some(partition) = self.describe_partition(table).await? else {
            return Ok(TrialOutcome::Passed);
        };
        let named = self.quoted_partition(table);
        // Readers already get NULL for these, and still will from the files that it has now.
        if let Some(columns) = shape.columns_missing_from(&partition, &named)? {
            self.run(&nonce(), format!("ALTER TABLE {named} ADD COLUMNS ({columns})"), None)
                .await?;
        }
        if !partition.location.contains(table.ledger.folder().as_str()) {
            let note = table.ledger.path(FORMER_LOCATION)?;
            self.gateway.write_file(&note, partition.location.into_bytes(), true).await?;
        }
        Ok(TrialOutcome::Passed)
    }

    async fn switch(&self, to: VersionPointer) -> Result<SwitchOutcome> {
        let table = self.table().await?;
        let state = self.state().await?;
        if state.is_past(to) {
            return Ok(SwitchOutcome::Overtaken);
        }
        state.require(to.version)?;
        let Some(claim) = table.ledger.claim(to).await? else {
            return Ok(SwitchOutcome::Overtaken);
        };
        for mark in claim.earlier_marks() {
            if self.stop(mark).await? {
                let message = "an earlier switch may still run on Hive, and would undo this one";
                return Err(Error::new(Kind::OutcomeUnknown, message).hint(format!(
                    "see that no HiveServer2 runs an `ALTER TABLE {}`, run `hadoop fs -rm {}`, \
                     and try again",
                    self.hive.table,
                    table.ledger.path(mark)?
                )));
            }
        }
        let name = quote_table(&self.hive.table);
        let partition = self.partition_clause(table);
        let location = table.location_of(&table.ledger.version(to.version)?);
        // Hive keeps the statistics of the old location as accurate, and may answer from them.
        let script = format!(
            "ALTER TABLE {name} ADD IF NOT EXISTS {partition} LOCATION {location};\n\
             ALTER TABLE {name} {partition} UPDATE STATISTICS SET ('numRows'='-1');\n\
             ALTER TABLE {name} {partition} SET LOCATION {location}"
        );
        FailPoint::Switching.reach().await;
        match self.run(&claim.mark, script, None).await {
            Ok(_) => {
                table.ledger.sweep(&claim).await?;
                Ok(SwitchOutcome::Done)
            }
            Err(_) if self.state().await?.is_past(to) => Ok(SwitchOutcome::Overtaken),
            Err(error) => Err(error),
        }
    }

    async fn discard(&self, version: u64) -> Result<()> {
        let table = self.table().await?;
        let entries = table.ledger.read().await?;
        let jobs: Vec<_> =
            entries.work(version).filter_map(|what| what.strip_prefix(STAGING_JOB)).collect();
        for job in jobs {
            self.retire(table, version, job).await?;
        }
        table.ledger.discard(version).await
    }
}

impl CatalogTable {
    fn location_of(&self, path: &StorePath) -> String {
        quote_text(&format!("{}{path}", self.root))
    }
}

fn is_embedded(info: &Info) -> bool {
    !info.cluster_engines.iter().any(|engine| engine == "hive")
}

fn request_key(name: &str) -> String {
    format!("publish-{name}")
}
