//! Chooses the store and the engines that the settings ask for. Each engine is registered here.

use std::{ffi::OsString, path::Path, sync::Arc, time::Duration};

use howdah_common::{ClusterService, EngineChoice, Error, JobSpec, Result, RunsOn, StorePath};
use howdah_engine::{Engine, ShellEngine, Tables, supervisor::Supervisor};
use howdah_hadoop::Cluster;
use howdah_hive::HiveEngine;
use howdah_kerberos::Login;
use howdah_mapreduce::MapReduceEngine;
use howdah_net::CompanyAuthorities;
use howdah_spark::{GatewayWebHdfs, LocalSpark, Spark, SparkClient, SqlInputs};
use howdah_sql::{SqlEngine, SqlWarehouse, WorkerData, WorkerTables, Workers};
use howdah_store::{Gate, GateSettings, LocalStore, SpecialFolders, Store};
use serde::{Deserialize, Serialize};

use crate::settings::GatewayConfig;

pub struct GatewayParts {
    pub store: Arc<dyn Store>,
    pub gate: Gate,
    pub tables: Arc<dyn Tables>,
    pub engines: Vec<Arc<dyn Engine>>,
    pub login: Option<Login>,
}

/// The settings by which a gateway and its SQL workers reach the same data.
#[derive(Serialize, Deserialize)]
struct DataSettings {
    /// Not a `PathBuf`, which JSON holds only if it is UTF-8.
    home: OsString,
    hadoop: Option<howdah_hadoop::HadoopSettings>,
    kerberos: Option<howdah_kerberos::KerberosSettings>,
    sql: howdah_sql::SqlSettings,
    own_folders: Vec<String>,
    keep_trash_days: u16,
    authorities: CompanyAuthorities,
}

/// What [`DataSettings`] lead to.
struct OpenData {
    login: Option<Login>,
    cluster: Option<Cluster>,
    reach: WorkerData,
}

impl DataSettings {
    fn open(&self) -> Result<OpenData> {
        let home = Path::new(&self.home);
        let login = self.kerberos.as_ref().map(Login::new).transpose()?;
        let cluster = self
            .hadoop
            .as_ref()
            .map(|hadoop| Cluster::open(hadoop, login.as_ref(), home))
            .transpose()?;
        let database = SqlWarehouse::new(&self.sql, home.join("sql"))?;
        let places = SpecialFolders {
            warehouse: Some(StorePath::parse(&self.sql.warehouse)?),
            hive_warehouses: cluster
                .as_ref()
                .map(Cluster::hive_warehouses)
                .transpose()?
                .unwrap_or_default(),
            own: self.own_folders.clone(),
        };
        let store: Arc<dyn Store> = match &cluster {
            Some(cluster) => cluster.store(),
            None => {
                let store = LocalStore::open(home.join("files"), &places)?;
                store.adopt_once(&home.join("gateway/store.json"))?;
                Arc::new(store)
            }
        };
        let keep_trash = Duration::from_hours(24 * u64::from(self.keep_trash_days));
        let settings = GateSettings { places, tables: Some(database.table_folders()), keep_trash };
        let gate = Gate::open(store.clone(), home, settings)?;
        Ok(OpenData { login, cluster, reach: WorkerData { store, gate, database } })
    }
}

/// The whole life of a process that a gateway has started as `sql-worker`.
pub fn serve_sql_worker() -> Result<()> {
    howdah_sql::serve(|settings: DataSettings| {
        settings.authorities.install()?;
        Ok(settings.open()?.reach)
    })
}

pub async fn assemble(config: &GatewayConfig, http_url: String) -> Result<GatewayParts> {
    let supervisor = Supervisor::new(config.binary.clone());
    let settings = DataSettings {
        home: config.home.clone().into(),
        hadoop: config.hadoop.clone(),
        kerberos: config.kerberos.clone(),
        sql: config.sql.clone(),
        own_folders: config.own_folders(),
        keep_trash_days: config.gateway.keep_trash_days,
        authorities: CompanyAuthorities::of_this_process(),
    };
    let OpenData { login, cluster, reach: WorkerData { store, gate, .. } } = settings.open()?;
    if let Some(cluster) = &cluster {
        cluster.keep_sweeping();
    }
    let workers = Workers::new(config.binary.clone(), &settings)?;
    let sql = Arc::new(SqlEngine::new(&config.sql, workers.clone()));
    let tables = Arc::new(WorkerTables::new(&config.sql, workers));
    let mapreduce =
        MapReduceEngine::start(&config.mapreduce, config.is_daemon.then_some(&config.home))?;
    let spark = Arc::new(Spark {
        client: SparkClient::new(&config.spark),
        sql_inputs: SqlInputs { tables: tables.clone(), embedded_sql: sql.clone() },
        metastore: config.hive.as_ref().and_then(|hive| hive.metastore.clone()),
        has_hive: config.hive.is_some(),
        max_archive: config.mapreduce.max_archive,
    });
    let shell = ShellEngine {
        supervisor: supervisor.clone(),
        tables: tables.clone(),
        cluster: cluster.as_ref().map(|cluster| cluster.for_scripts(spark.client.clone())),
    };
    let local_spark = LocalSpark {
        spark: spark.clone(),
        supervisor: supervisor.clone(),
        store: GatewayWebHdfs { url: http_url, certificate: config.certificate.clone() },
        site: cluster.as_ref().map(Cluster::for_local_spark).unwrap_or_default(),
    };
    let mut engines: Vec<Arc<dyn Engine>> =
        vec![Arc::new(shell), Arc::new(mapreduce), sql, Arc::new(local_spark)];
    if let Some(hive) = &config.hive {
        let shares_store = cluster.is_some();
        engines.push(Arc::new(HiveEngine::new(
            hive,
            login.as_ref(),
            tables.clone(),
            shares_store,
        )?));
    }
    engines.extend(cluster.and_then(|cluster| cluster.engine(supervisor, Some(spark))));
    Ok(GatewayParts { tables, store, gate, engines, login })
}

impl GatewayParts {
    pub fn choose_engine(&self, job: &JobSpec) -> Result<&Arc<dyn Engine>> {
        let find = |cluster: bool| {
            self.engines
                .iter()
                .find(|engine| engine.takes(&job.work) && engine.is_cluster() == cluster)
        };
        let found = match job.engine {
            EngineChoice::Auto => find(true).or_else(|| find(false)),
            EngineChoice::Embedded => find(false),
            EngineChoice::Cluster => find(true),
        };
        found.ok_or_else(|| missing_engine(job))
    }

    /// The engine that a stored job was given.
    pub fn engine_named(&self, name: &str) -> Option<&Arc<dyn Engine>> {
        self.engines.iter().find(|engine| engine.name() == name)
    }
}

fn missing_engine(job: &JobSpec) -> Error {
    let kind = job.work.kind();
    let service = match job.work.runs_on() {
        RunsOn::Gateway => None,
        RunsOn::Cluster(_) if job.engine == EngineChoice::Embedded => None,
        RunsOn::Cluster(service) | RunsOn::GatewayOrCluster(service) => Some(service),
    };
    let Some(service) = service else {
        return Error::unsupported(format!("a {kind} job has no {} engine", job.engine))
            .hint("leave `engine` out");
    };
    let setting = match service {
        ClusterService::Yarn => "`conf_dir` under `[hadoop]`",
        ClusterService::Hive => "`url` under `[hive]`",
    };
    Error::unsupported(format!("this {kind} job needs a Hadoop cluster, and none is configured"))
        .hint(format!("set {setting} in the gateway's howdah.toml"))
}
