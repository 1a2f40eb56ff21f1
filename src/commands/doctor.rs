//! `howdah doctor`: tests each configured service, and says how to put right what is wrong.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::{self, ExitCode},
    time::Duration,
};

use clap::Args;
use console::style;
use futures::future::join_all;
use howdah_common::{
    Caller, Context, Error, Kind, Result, StorePath, TrashUsage, durable, os_user,
};
use howdah_gateway::Confinement;
use howdah_hadoop::{Cluster, DoctorFinding, FindingLevel, JobTrial};
use howdah_kerberos::Login;
use howdah_scheduler::{probe_connection, probe_database, send_test_alert};
use howdah_sinks::ServiceReport;
use howdah_spark::SparkClient;
use tokio::time::error::Elapsed;
use tokio_util::sync::CancellationToken;

use crate::{
    context::CommandContext,
    home::Part,
    output::{plain, print_json},
    settings::own_binary,
    signals::Interrupts,
};

const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Args)]
pub struct DoctorCommand {
    /// Check the cluster as this user [default: the account that runs the command]
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Start no jobs on the cluster, and say what that leaves untested
    #[arg(long)]
    quick: bool,
    /// The YARN queue for the trial jobs [default: the site's]
    #[arg(long, value_name = "NAME", conflicts_with = "quick")]
    queue: Option<String>,
    /// Only send a real test message, to a webhook's connection or to an e-mail address
    #[arg(long, value_name = "CONNECTION|ADDRESS")]
    alert: Option<String>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

impl DoctorCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        if let Some(to) = &self.alert {
            return conclude(&[alert(context, to).await], self.json);
        }
        let caller = Caller::admin(self.user.clone().unwrap_or_else(os_user));
        howdah_common::check_user_name(&caller.user)?;
        let (gateway, scheduler, cluster, hive, spark, services) = tokio::join!(
            gateway(context),
            scheduler(context),
            self.cluster(context, &caller),
            super::doctor_hive::check(context, &caller, self.quick),
            spark(context),
            services(context)
        );
        let mut findings = home(context);
        findings.extend(binary().err().map(|error| DoctorFinding::of("binary", Err(error))));
        findings.push(DoctorFinding::of("gateway", gateway));
        findings.extend(scheduler.transpose().map(|found| DoctorFinding::of("scheduler", found)));
        findings.push(
            programs(context)
                .await
                .unwrap_or_else(|error| DoctorFinding::of("programs", Err(error))),
        );
        findings.extend(trash(context).await);
        findings
            .extend(cluster.unwrap_or_else(|error| vec![DoctorFinding::of("Hadoop", Err(error))]));
        findings.extend(hive.unwrap_or_else(|error| vec![DoctorFinding::of("Hive", Err(error))]));
        findings.extend(spark);
        findings.extend(services);
        conclude(&findings, self.json)
    }

    async fn cluster(
        &self,
        context: &CommandContext,
        caller: &Caller,
    ) -> Result<Vec<DoctorFinding>> {
        let Some(hadoop) = &context.settings.hadoop else {
            let embedded = "none is configured here, so files and jobs stay on this machine";
            return Ok(vec![DoctorFinding::of("Hadoop", Ok(embedded.into()))]);
        };
        let login = context.settings.kerberos.as_ref().map(Login::new).transpose()?;
        let cluster = Cluster::open(hadoop, login.as_ref(), &context.home.path)?;
        let mut findings = cluster.check(caller).await;
        if !has_failed(&findings) {
            let scheduler = context.settings.scheduler_settings(&context.home.path).scheduler;
            let folder = scheduler.upload_folder(&caller.user)?;
            findings.push(cluster.check_work_folder(caller, &folder).await);
        }
        // After a failure the jobs would only wait, or repeat its cause.
        if cluster.has_yarn() && !has_failed(&findings) {
            findings.extend(self.try_jobs(&cluster, caller).await?);
        }
        Ok(findings)
    }

    async fn try_jobs(&self, cluster: &Cluster, caller: &Caller) -> Result<Vec<DoctorFinding>> {
        if self.quick {
            return Ok(vec![JobTrial::left_out()]);
        }
        errln!("Trying two small jobs on YARN; `--quick` leaves them out.");
        let interrupt = CancellationToken::new();
        let trial = JobTrial {
            caller,
            queue: self.queue.as_deref(),
            binary: own_binary()?,
            interrupt: &interrupt,
            tell: &|news| errln!("  {}", plain(news)),
        };
        let mut interrupts = Interrupts::catch()?;
        let relay_interrupts = async {
            interrupts.next().await;
            errln!("Killing the jobs; press Ctrl-C again to stop waiting.");
            interrupt.cancel();
            interrupts.next().await;
        };
        tokio::select! {
            findings = cluster.try_jobs(&trial) => Ok(findings),
            () = relay_interrupts => Err(Error::new(Kind::Cancelled, "the trial jobs may still be running")),
        }
    }
}

fn has_failed(findings: &[DoctorFinding]) -> bool {
    findings.iter().any(|finding| finding.level == FindingLevel::Failed)
}

fn conclude(findings: &[DoctorFinding], as_json: bool) -> Result<ExitCode> {
    if as_json {
        print_json(&findings)?;
    } else {
        print(findings);
    }
    Ok(if has_failed(findings) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn home(context: &CommandContext) -> Vec<DoctorFinding> {
    let home = &context.home.path;
    let lock_a_file = || {
        context.home.make()?;
        let file = home.join(format!(".doctor-{}", process::id()));
        durable::write(&file, b"")?;
        let locked = fs::File::open(&file).and_then(|file| file.lock());
        fs::remove_file(&file)?;
        locked.context(|| format!("cannot lock a file in {}", home.display()))
    };
    let usable = lock_a_file().map(|()| format!("{} can be written", home.display())).map_err(
        |error: Error| error.hint("choose a folder of your own, on a local disk, with `--home`"),
    );
    let mut findings = vec![DoctorFinding::of("home", usable)];
    let keytab = context.settings.kerberos.as_ref().map(|kerberos| kerberos.keytab.clone());
    for (check, secret) in [("token", Some(home.join("token"))), ("keytab", keytab)] {
        if let Some(secret) = secret
            && fs::metadata(&secret).is_ok_and(|file| file.permissions().mode() & 0o004 != 0)
        {
            let message = format!("every account may read {}", secret.display());
            findings.push(DoctorFinding::warning(check, message, "`chmod 600` it"));
        }
    }
    findings
}

/// A gateway starts it again to run jobs, which can be refused after `setpriv` or `runuser`.
fn binary() -> Result<()> {
    let binary = own_binary()?;
    let started = process::Command::new(&binary).arg("--version").output();
    let started = started.context(|| format!("cannot start {} for jobs", binary.display()));
    let hint = "install it where this account may run it, such as /usr/local/bin";
    started.map_err(|error| error.hint(hint))?;
    Ok(())
}

async fn gateway(context: &CommandContext) -> Result<String> {
    let Some(address) = context.daemon(Part::Gateway).await? else {
        return Ok("no daemon runs, so each command starts its own".into());
    };
    let gateway = context.gateway().await?;
    let info = gateway.info().await?;
    gateway.file_status(&StorePath::root()).await.context(|| format!("through {address}"))?;
    Ok(format!("Howdah {} at {address} serves {}", info.version, info.store_uri))
}

/// `None` when no daemon runs.
async fn scheduler(context: &CommandContext) -> Result<Option<String>> {
    let Some(address) = context.daemon(Part::Scheduler).await? else { return Ok(None) };
    let scheduler = context.scheduler().await?;
    let me = tokio::time::timeout(PATIENCE, scheduler.me()).await;
    let me = me.unwrap_or_else(silence).context(|| format!("through {address}"))?;
    Ok(Some(format!("{address} signs in {}", me.caller.user)))
}

fn silence<T>(_: Elapsed) -> Result<T> {
    Err(Error::unavailable("it accepts a connection, but does not answer"))
}

async fn programs(context: &CommandContext) -> Result<DoctorFinding> {
    let config = context.settings.gateway_config(&context.home.path, false)?;
    let Confinement { sandbox, account } = Confinement::find(&config).await?;
    let as_account = account.as_ref().map(|name| format!(", as `{name}`")).unwrap_or_default();
    Ok(match (sandbox, account) {
        (Ok(sandbox), _) if sandbox.has_covers() => {
            DoctorFinding::of("programs", Ok(format!("Landlock confines them{as_account}")))
        }
        (Ok(_), _) => DoctorFinding::of(
            "programs",
            Ok(format!(
                "Landlock confines them{as_account}; with no mount namespaces here, they cannot \
                 list or add to the folders above what it hides"
            )),
        ),
        (Err(why), Some(_)) => DoctorFinding::warning(
            "programs",
            format!("they run{as_account}, and can reach each other: {why}"),
            "use Linux 6.12 or later, with Landlock on",
        ),
        (Err(why), None) => DoctorFinding::warning(
            "programs",
            format!("only admins may run them, as none can be confined: {why}"),
            "use Linux 6.12 or later, with Landlock on, or give them an account under `[exec]`",
        ),
    })
}

/// `None` when there is none, and the settings name none.
async fn spark(context: &CommandContext) -> Option<DoctorFinding> {
    let spark = SparkClient::new(&context.settings.spark);
    let is_wanted = context.settings.spark.home.is_some() || spark.command().is_ok();
    if is_wanted { Some(DoctorFinding::of("Spark", spark.version().await)) } else { None }
}

/// A store that cannot be reached is for the other checks to report.
async fn trash(context: &CommandContext) -> Option<DoctorFinding> {
    let usage = async { context.gateway().await?.trash_usage().await };
    let usage = tokio::time::timeout(PATIENCE, usage).await.ok()?.ok()?;
    if usage.is_crowding() {
        return Some(DoctorFinding::warning("trash", usage.to_string(), TrashUsage::REMEDY));
    }
    Some(DoctorFinding::of("trash", Ok(usage.to_string())))
}

/// `[network]`, the scheduler's database, and each connection.
async fn services(context: &CommandContext) -> Vec<DoctorFinding> {
    let home = &context.home.path;
    let settings = context.settings.scheduler_settings(home);
    let sinks = &settings.sinks;
    let probes = sinks.connections.keys().map(async |name| {
        let answer = tokio::time::timeout(PATIENCE, probe_connection(&settings, home, name)).await;
        reported(&format!("connection {name}"), answer.unwrap_or_else(silence))
    });
    let (database, connections) = tokio::join!(probe_database(&settings, home), join_all(probes));
    let mut findings = match howdah_net::describe_network() {
        Ok(rule) => Vec::from_iter(rule.map(|rule| DoctorFinding::of("network", Ok(rule)))),
        // A connection that needs it fails for itself.
        Err(error) => vec![as_warning("network", error)],
    };
    findings.extend(reported("database", database));
    findings.extend(connections.into_iter().flatten());
    findings
        .extend(sinks.check_defaults().err().map(|error| DoctorFinding::of("[sinks]", Err(error))));
    findings
}

fn reported(check: &str, report: Result<ServiceReport>) -> Vec<DoctorFinding> {
    match report {
        Ok(ServiceReport { found, warnings }) => {
            let warnings = warnings.into_iter().map(|warning| as_warning(check, warning));
            [DoctorFinding::of(check, Ok(found))].into_iter().chain(warnings).collect()
        }
        Err(error) => vec![DoctorFinding::of(check, Err(error))],
    }
}

fn as_warning(check: &str, error: Error) -> DoctorFinding {
    DoctorFinding { level: FindingLevel::Warning, ..DoctorFinding::of(check, Err(error)) }
}

async fn alert(context: &CommandContext, to: &str) -> DoctorFinding {
    let settings = context.settings.scheduler_settings(&context.home.path);
    let sent = tokio::time::timeout(PATIENCE, send_test_alert(&settings, to)).await;
    DoctorFinding::of("alert", sent.unwrap_or_else(silence))
}

fn print(findings: &[DoctorFinding]) {
    let width = findings.iter().map(|finding| finding.check.len()).max().unwrap_or(0);
    for DoctorFinding { check, level, message, hint } in findings {
        let level = match level {
            FindingLevel::Ok => style("ok     ").green(),
            FindingLevel::Warning => style("warning").yellow().bold(),
            FindingLevel::Failed => style("failed ").red().bold(),
        };
        outln!("{level}  {:width$}  {}", plain(check), plain(message));
        if let Some(hint) = hint {
            outln!("{:7}  {:width$}  {} {}", "", "", style("hint:").cyan(), plain(hint));
        }
    }
}
