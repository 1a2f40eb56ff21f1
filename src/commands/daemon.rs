//! `serve`, `gateway` and `scheduler`: the parts as long-running processes.

use std::{net::SocketAddr, process::ExitCode};

use clap::Args;
use howdah_client::Client;
use howdah_common::{Error, Kind, Result, Role};
use howdah_console::Invitation;
use howdah_gateway::{Auth, GatewayServer};
use howdah_net::{Endpoints, Listener, Tls};
use howdah_scheduler::Mode;

use super::init::example_bundle;
use crate::{context::CommandContext, home::Part, logging::LogFormat, signals::Interrupts};

#[derive(Args)]
pub struct ServeCommand {
    #[command(flatten)]
    gateway: GatewayOptions,
    #[command(flatten)]
    scheduler: SchedulerOptions,
    #[command(flatten)]
    exposure: Exposure,
}

#[derive(Args)]
pub struct SchedulerCommand {
    #[command(flatten)]
    scheduler: SchedulerOptions,
    #[command(flatten)]
    exposure: Exposure,
}

#[derive(Args)]
struct SchedulerOptions {
    /// Where the console and /api/v1 listen [default: 127.0.0.1:14080]
    #[arg(long, value_name = "IP:PORT")]
    web_listen: Option<SocketAddr>,
}

#[derive(Args)]
pub struct GatewayCommand {
    #[command(flatten)]
    gateway: GatewayOptions,
    #[command(flatten)]
    exposure: Exposure,
}

#[derive(Args)]
struct GatewayOptions {
    /// Where Thrift listens; port 0 picks a free one [default: 127.0.0.1:9090]
    #[arg(long, value_name = "IP:PORT")]
    thrift_listen: Option<SocketAddr>,
    /// Where /files and /webhdfs listen [default: 127.0.0.1:14000]
    #[arg(long, value_name = "IP:PORT")]
    http_listen: Option<SocketAddr>,
    /// `token`, or `simple` to trust `user.name` for files as an unsecured Hadoop does
    #[arg(long, value_name = "MODE")]
    auth: Option<Auth>,
    /// MapReduce tasks to run at once; 0 leaves them to `howdah worker` [default: one a core]
    #[arg(long, value_name = "N")]
    workers: Option<usize>,
}

#[derive(Args)]
struct Exposure {
    /// Listen beyond loopback without TLS, so that tokens cross the network in the clear
    #[arg(long)]
    allow_plaintext: bool,
}

impl ServeCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        let mut interrupts = Interrupts::catch()?;
        let gateway_claim = context.home.claim(Part::Gateway).await?;
        let _scheduler_claim = context.home.claim(Part::Scheduler).await?;
        let web = self.scheduler.listen(context, &self.exposure)?;
        let gateway = self.gateway.start(context, &self.exposure).await?;
        let token = gateway.admin_token.clone();
        let client = Client::new(&gateway.address, &token)?;
        let announce =
            |web| gateway_claim.announce(Endpoints { web: Some(web), ..endpoints_of(&gateway) });
        let served = run_scheduler(context, client, token, web, announce, &mut interrupts).await;
        gateway.stop().await;
        served
    }
}

impl SchedulerCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        let mut interrupts = Interrupts::catch()?;
        let address = context.daemon(Part::Gateway).await?.ok_or_else(|| {
            Error::invalid("a scheduler needs a gateway").hint(
                "start `howdah gateway` on this home, name one with `--gateway`, or use \
                 `howdah serve`",
            )
        })?;
        let token = context.token()?;
        let gateway = Client::new(&address, &token)?;
        match gateway.info().await {
            Ok(info) => info
                .caller
                .require(Role::Admin)
                .map_err(|error| error.context("a scheduler acts for others"))?,
            Err(outage) if outage.kind == Kind::Unavailable => {
                tracing::warn!(%outage, "starting without the gateway")
            }
            Err(refusal) => return Err(refusal),
        }
        let claim = context.home.claim(Part::Scheduler).await?;
        let web = self.scheduler.listen(context, &self.exposure)?;
        let announce = |web| claim.announce(Endpoints { web: Some(web), ..Default::default() });
        run_scheduler(context, gateway, token, web, announce, &mut interrupts).await
    }
}

impl SchedulerOptions {
    fn listen(&self, context: &CommandContext, exposure: &Exposure) -> Result<Listener> {
        exposure.listen(
            context,
            self.web_listen.unwrap_or(context.settings.scheduler.web_listen),
            "--web-listen",
        )
    }
}

async fn run_scheduler(
    context: &CommandContext,
    gateway: Client,
    token: String,
    web: Listener,
    announce: impl FnOnce(String) -> Result<()>,
    interrupts: &mut Interrupts,
) -> Result<ExitCode> {
    let scheduler = context.start_scheduler(gateway, Mode::Daemon).await?;
    let url = web.url();
    let invitation = Invitation::new(token);
    let link = invitation.link(&url);
    let routes = howdah_console::router(&scheduler, invitation, example_bundle());
    scheduler.spawn(web.serve_http(routes));
    announce(url.clone())?;
    match context.log_format {
        LogFormat::Text => errln!("\nOpen the console. This link signs you in, once:\n  {link}\n"),
        LogFormat::Json => tracing::info!(%link, "this link signs in to the console, once"),
    }
    tracing::info!(web = %url, "the scheduler is ready");
    interrupts.next().await;
    tracing::info!("stopping; runs that are under way are picked up by the next scheduler");
    scheduler.stop().await;
    Ok(ExitCode::SUCCESS)
}

impl GatewayCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        let mut interrupts = Interrupts::catch()?;
        let claim = context.home.claim(Part::Gateway).await?;
        let gateway = self.gateway.start(context, &self.exposure).await?;
        claim.announce(endpoints_of(&gateway))?;
        interrupts.next().await;
        tracing::info!("stopping; running jobs go on, and are picked up at the next start");
        gateway.stop().await;
        Ok(ExitCode::SUCCESS)
    }
}

impl GatewayOptions {
    async fn start(&self, context: &CommandContext, exposure: &Exposure) -> Result<GatewayServer> {
        let mut config = context.settings.gateway_config(&context.home.path, true)?;
        config.mapreduce.workers = self.workers.or(config.mapreduce.workers);
        let settings = &mut config.gateway;
        settings.auth = self.auth.unwrap_or(settings.auth);
        let thrift = exposure.listen(
            context,
            self.thrift_listen.unwrap_or(settings.thrift_listen),
            "--thrift-listen",
        )?;
        let http = exposure.listen(
            context,
            self.http_listen.unwrap_or(settings.http_listen),
            "--http-listen",
        )?;
        let gateway = GatewayServer::start(config, thrift, http).await?;
        let token = context.home.path.join("token");
        tracing::info!(
            thrift = %gateway.address,
            http = %gateway.http_url,
            admin_token = %token.display(),
            "the gateway is ready"
        );
        Ok(gateway)
    }
}

fn endpoints_of(gateway: &GatewayServer) -> Endpoints {
    Endpoints {
        thrift: Some(gateway.address.clone()),
        http: Some(gateway.http_url.clone()),
        web: None,
    }
}

impl Exposure {
    fn listen(
        &self,
        context: &CommandContext,
        address: SocketAddr,
        flag: &str,
    ) -> Result<Listener> {
        let tls = context
            .settings
            .tls
            .as_ref()
            .map(|tls| Tls::load(tls, &context.home.path))
            .transpose()?;
        if tls.is_none() && !address.ip().is_loopback() && !self.allow_plaintext {
            let message = format!("on {address}, tokens would cross the network in the clear");
            return Err(Error::invalid(message).hint(
                "set `[tls]` in howdah.toml, or pass `--allow-plaintext` on a network that you \
                 trust",
            ));
        }
        Listener::bind(address, tls).map_err(|error| {
            error.hint(format!("choose another address with `{flag}`; port 0 picks a free one"))
        })
    }
}
