//! Chooses the store and the engines that the settings ask for.

use std::{sync::Arc, time::Duration};

use howdah_common::{EngineChoice, Error, JobSpec, Result, StorePath};
use howdah_engine::{Engine, ShellEngine, Tables, supervisor::Supervisor};
use howdah_hadoop::Cluster;
use howdah_hive::HiveEngine;
use howdah_kerberos::Login;
use howdah_mapreduce::MapReduceEngine;
use howdah_sql::{SqlEngine, StoreTables};
use howdah_store::{Gate, GateSettings, LocalStore, Places, Store};

use crate::{Config, jobs::USER_FOLDER};

pub struct Parts {
    pub store: Arc<dyn Store>,
    pub gate: Gate,
    pub tables: Arc<dyn Tables>,
    pub engines: Vec<Arc<dyn Engine>>,
    pub login: Option<Login>,
}

pub async fn assemble(config: &Config) -> Result<Parts> {
    let supervisor = Supervisor::new(config.binary.clone());
    let login = config.kerberos.as_ref().map(Login::new).transpose()?;
    let cluster = config
        .hadoop
        .as_ref()
        .map(|hadoop| Cluster::open(hadoop, login.as_ref(), &config.home))
        .transpose()?;
    let store: Arc<dyn Store> = match &cluster {
        Some(cluster) => {
            cluster.keep_sweeping();
            cluster.store()
        }
        None => Arc::new(LocalStore::open(config.home.join("files"))?),
    };
    let sql = SqlEngine::new(&config.sql, config.home.join("sql"))?;
    let places = Places {
        warehouse: Some(StorePath::parse(&config.sql.warehouse)?),
        hive_warehouses: cluster
            .as_ref()
            .map(Cluster::hive_warehouses)
            .transpose()?
            .unwrap_or_default(),
        own: config.run_folders.iter().cloned().chain([USER_FOLDER.into()]).collect(),
    };
    let keep_trash = Duration::from_hours(24 * u64::from(config.gateway.keep_trash_days));
    let settings = GateSettings { places, tables: Some(sql.table_folders()), keep_trash };
    let gate = Gate::open(store.clone(), &config.home, settings)?;
    let mapreduce =
        MapReduceEngine::start(&config.mapreduce, config.is_daemon.then_some(&config.home))?;
    let mut engines: Vec<Arc<dyn Engine>> = vec![
        Arc::new(ShellEngine { supervisor: supervisor.clone() }),
        Arc::new(mapreduce),
        Arc::new(sql),
    ];
    let tables = Arc::new(StoreTables::new(store.clone()));
    if let Some(hive) = &config.hive {
        let shares_store = cluster.is_some();
        engines.push(Arc::new(HiveEngine::new(
            hive,
            login.as_ref(),
            tables.clone(),
            shares_store,
        )?));
    }
    engines.extend(cluster.and_then(|cluster| cluster.engine(supervisor)));
    Ok(Parts { tables, store, gate, engines, login })
}

impl Parts {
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
        found.ok_or_else(|| {
            let kind = job.work.kind();
            let setting = match (kind, job.engine) {
                ("jar", EngineChoice::Embedded) | ("shell" | "import", _) => {
                    return Error::unsupported(format!(
                        "a {kind} job has no {} engine",
                        job.engine
                    ))
                    .hint("leave `engine` out");
                }
                ("sql", _) => "`url` under `[hive]`",
                _ => "`conf_dir` under `[hadoop]`",
            };
            Error::unsupported(format!(
                "this {kind} job needs a Hadoop cluster, and none is configured"
            ))
            .hint(format!("set {setting} in the gateway's howdah.toml"))
        })
    }

    /// The engine that a stored job was given.
    pub fn engine_named(&self, name: &str) -> Option<&Arc<dyn Engine>> {
        self.engines.iter().find(|engine| engine.name() == name)
    }
}
