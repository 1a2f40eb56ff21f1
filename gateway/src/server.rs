//! Starts the gateway's parts in their order, and stops them.

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt, sync::Arc, time::Duration};

use howdah_common::{Context, Result};
use howdah_files::FileServer;
use howdah_net::Listener;
use rustix::process::Signal;
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};

use crate::{
    assemble::assemble,
    edge::{EdgeState, routes},
    jobs::Jobs,
    metrics::GatewayMetrics,
    programs::Programs,
    registry::Registry,
    settings::GatewayConfig,
    tokens::{JobSignIn, Tokens},
};

const SETTLING_TIME: Duration = Duration::from_secs(10);

/// A running gateway. Dropping it is like a crash; [`GatewayServer::stop`] is the tidy way.
pub struct GatewayServer {
    /// The Thrift listener's address.
    pub address: String,
    pub http_url: String,
    /// The content of `HOME/token`.
    pub admin_token: String,
    edge: Arc<EdgeState>,
    sign_in: JobSignIn,
    listeners: JoinSet<()>,
}

impl GatewayServer {
    pub async fn start(config: GatewayConfig, thrift: Listener, http: Listener) -> Result<Self> {
        let folder = config.state_folder();
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        made.context(|| format!("cannot make {}", folder.display()))?;

        // Once this is handled, a file over `ulimit -f` fails its write, and ends no process.
        let _ = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;

        let registry = Registry::open(&folder).await?;
        let programs = Arc::new(Programs::open(&config)?);
        let mut tokens = Tokens::new(registry.clone());
        let admin_token = tokens.ensure_admin_token(&config.home.join("token")).await?;
        let sign_in = JobSignIn::new(&config.home, thrift.address(), &admin_token)?;
        tokens.admit_jobs(sign_in.clone(), programs.clone());
        let parts = Arc::new(assemble(&config, http.url()).await?);
        // Before anyone can look. If the store is away, the upkeep does it later.
        let _ = tokio::time::timeout(SETTLING_TIME, parts.gate.settle()).await;
        let metrics = Arc::new(GatewayMetrics::new());
        let jobs = Jobs::open(
            &config,
            registry.clone(),
            parts.clone(),
            metrics.clone(),
            programs,
            sign_in.clone(),
        )
        .await?;
        let auth = config.gateway.auth;
        let http_port = http.port();
        let edge = Arc::new(EdgeState { parts, registry, jobs, tokens, metrics, auth, http_port });

        let address = thrift.address();
        let http_url = http.url();
        let mut listeners = JoinSet::new();
        listeners.spawn(howdah_thrift::serve(thrift, edge.clone()));
        let files = FileServer::new(
            edge.parts.store.clone(),
            edge.parts.gate.clone(),
            folder.join("uploads"),
        );
        listeners.spawn(http.serve_http(routes(edge.clone(), &files)));
        listeners.spawn(files.sweep());
        Ok(Self { address, http_url, admin_token, edge, sign_in, listeners })
    }

    /// Tells shell jobs of a scheduler that is not the home's daemon.
    pub fn name_scheduler(&self, url: String) {
        self.sign_in.name_scheduler(url);
    }

    /// Supervised programs and cluster jobs keep running, and the next gateway finds them.
    pub async fn stop(mut self) {
        self.listeners.shutdown().await;
        self.edge.jobs.let_go().await;
        for engine in &self.edge.parts.engines {
            engine.shut_down().await;
        }
        self.edge.registry.close().await;
    }
}
