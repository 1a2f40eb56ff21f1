//! The gateway: files and jobs over Thrift and HTTP, behind tokens.
//!
//! Several gateways may share one home at once: a daemon, and those inside one-shot commands.

mod assemble;
mod edge;
mod exec;
mod jobs;
mod metrics;
mod programs;
mod registry;
mod settings;
mod tokens;

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt, sync::Arc, time::Duration};

pub use assemble::serve_sql_worker;
use howdah_common::{Context, Result};
use howdah_files::FileServer;
use howdah_net::Listener;
pub use programs::Confinement;
use rustix::process::Signal;
pub use settings::{Auth, Config, ExecSettings, Settings};
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};

use crate::{
    assemble::{Parts, assemble},
    jobs::Jobs,
    metrics::Metrics,
    programs::Programs,
    registry::Registry,
    tokens::{JobSignIn, Tokens},
};

const SETTLING_TIME: Duration = Duration::from_secs(10);

/// A running gateway. Dropping it is like a crash; [`Gateway::stop`] is the tidy way.
pub struct Gateway {
    /// The Thrift listener's address.
    pub address: String,
    pub http_url: String,
    /// The content of `HOME/token`.
    pub admin_token: String,
    core: Arc<Core>,
    sign_in: JobSignIn,
    listeners: JoinSet<()>,
}

/// What both edges serve.
struct Core {
    parts: Arc<Parts>,
    registry: Registry,
    jobs: Arc<Jobs>,
    tokens: Tokens,
    metrics: Arc<Metrics>,
    auth: Auth,
    http_port: u16,
}

impl Gateway {
    pub async fn start(config: Config, thrift: Listener, http: Listener) -> Result<Self> {
        let folder = config.state_folder();
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        made.context(|| format!("cannot make {}", folder.display()))?;

        // Once this is handled, a file over `ulimit -f` fails its write and does not end the process.
        let _ = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;

        let registry = Registry::open(&folder).await?;
        let programs = Arc::new(Programs::open(&config)?);
        let mut tokens = Tokens::new(registry.clone(), programs.clone());
        let admin_token = tokens.ensure_admin_token(&config.home.join("token")).await?;
        let sign_in = JobSignIn::new(&config, thrift.address(), &admin_token)?;
        tokens.admit_jobs(sign_in.clone());
        let parts = Arc::new(assemble(&config).await?);
        // Before anyone can look. If the store is away, the upkeep does it later.
        let _ = tokio::time::timeout(SETTLING_TIME, parts.gate.settle()).await;
        let metrics = Arc::new(Metrics::new());
        let jobs = Jobs::open(
            &config,
            registry.clone(),
            parts.clone(),
            metrics.clone(),
            programs,
            sign_in.clone(),
        )
        .await?;
        let (auth, http_port) = (config.gateway.auth, http.port());
        let core = Arc::new(Core { parts, registry, jobs, tokens, metrics, auth, http_port });

        let (address, http_url) = (thrift.address(), http.url());
        let mut listeners = JoinSet::new();
        listeners.spawn(howdah_thrift::serve(thrift, core.clone()));
        let files = FileServer::new(
            core.parts.store.clone(),
            core.parts.gate.clone(),
            folder.join("uploads"),
        );
        listeners.spawn(http.serve_http(edge::http::routes(core.clone(), &files)));
        listeners.spawn(files.sweep());
        Ok(Self { address, http_url, admin_token, core, sign_in, listeners })
    }

    /// Tells shell jobs of a scheduler that is not the home's daemon.
    pub fn name_scheduler(&self, url: String) {
        self.sign_in.name_scheduler(url);
    }

    /// Supervised programs and cluster jobs keep running, and the next gateway finds them.
    pub async fn stop(mut self) {
        self.listeners.shutdown().await;
        self.core.jobs.let_go().await;
        for engine in &self.core.parts.engines {
            engine.shut_down().await;
        }
        self.core.registry.close().await;
    }
}
