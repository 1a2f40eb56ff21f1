//! How users' programs are kept from the gateway and from each other: by a sandbox, where the
//! kernel has one, and by the account of `[exec]`.

use std::{env, fs, io, path::PathBuf};

use howdah_common::{Caller, Error, Kind, Result, Role};
use howdah_engine::{PathAccess, Sandbox};
use howdah_spark::SparkClient;
use tokio::sync::OnceCell;

use crate::{exec::Exec, settings::GatewayConfig};

pub struct Programs {
    pub exec: Option<Exec>,
    rules: Vec<(PathBuf, PathAccess)>,
    /// What only an admin's programs may change.
    shared: Vec<PathBuf>,
    /// Tried at the first job that needs it, since most commands run none.
    fitted: OnceCell<Sandbox>,
}

/// What keeps programs in, on this machine.
pub struct Confinement {
    /// Or why there is none.
    pub sandbox: io::Result<Sandbox>,
    pub account: Option<String>,
}

impl Confinement {
    pub async fn find(config: &GatewayConfig) -> Result<Self> {
        let mut programs = Programs::open(config)?;
        // Tried without the account, since only the daemon may have the right to change to it.
        let account = programs.exec.take().map(|exec| exec.account.name);
        Ok(Self { sandbox: programs.fitted().await.cloned(), account })
    }
}

impl Programs {
    /// Lists the paths to protect at start-up, when a listing cannot fail under the load of jobs
    /// and leave one out. Only what they lead to is looked up for each job.
    pub fn open(config: &GatewayConfig) -> Result<Self> {
        let exec = Exec::open(config)?;
        let rules = match &exec {
            // The account can reach none of the gateway's own.
            Some(exec) => vec![(exec.folder.clone(), PathAccess::Nothing)],
            None => rules_for_own_account(config),
        };
        let shared = if exec.is_some() { Vec::new() } else { shared_programs(config) };
        Ok(Self { exec, rules, shared, fitted: OnceCell::new() })
    }

    /// `None` where the kernel has no sandbox, and `caller`'s programs may do without.
    pub async fn sandbox_for(&self, caller: &Caller) -> Option<Sandbox> {
        let is_admin = caller.has(Role::Admin);
        let fitted = match self.fitted().await {
            Ok(fitted) => fitted.clone(),
            Err(_) if is_admin || self.exec.is_some() => return None,
            // A job that is resumed may be waited for, but can start nothing more.
            Err(_) => Sandbox::default(),
        };
        // Anew for each job, since a key may have been rotated by pointing a link elsewhere.
        let sandbox = self.with_rules(fitted);
        let spared = self.shared.iter().filter(|_| !is_admin);
        Some(spared.fold(sandbox, |sandbox, path| sandbox.sparing(path)))
    }

    fn with_rules(&self, sandbox: Sandbox) -> Sandbox {
        self.rules.iter().fold(sandbox, |sandbox, (path, reach)| sandbox.with(path, *reach))
    }

    async fn fitted(&self) -> io::Result<&Sandbox> {
        let fit = async || {
            let sandbox = self.with_rules(Sandbox::default());
            let account = self.exec.as_ref().map(|exec| exec.account.clone());
            tokio::task::spawn_blocking(move || sandbox.fitted(account.as_ref())).await?
        };
        self.fitted.get_or_try_init(fit).await
    }

    pub async fn require_confinement(&self) -> Result<()> {
        if self.exec.is_some() {
            return Ok(());
        }
        let Err(why) = self.fitted().await else { return Ok(()) };
        let message = format!("only admins may run programs here, as none can be confined: {why}");
        Err(Error::new(Kind::PermissionDenied, message)
            .hint("ask an admin to give programs an account of their own, under `[exec]`")
            .caused_by(why))
    }
}

/// A later rule for the same path wins.
fn rules_for_own_account(config: &GatewayConfig) -> Vec<(PathBuf, PathAccess)> {
    let hadoop = config.hadoop.iter().flat_map(|hadoop| {
        [Some(&hadoop.conf_dir), hadoop.command.as_ref(), hadoop.streaming_jar.as_ref()]
    });
    // What the gateway itself runs, or runs for other users.
    let trusted = hadoop.flatten().chain([&config.binary]).filter(|path| path.is_absolute());
    let in_home = fs::read_dir(&config.home).into_iter().flatten().flatten().map(|it| it.path());
    // It holds the socket through which systemd starts anything for the account.
    let session = PathBuf::from(format!("/run/user/{}", rustix::process::geteuid().as_raw()));
    let hidden = in_home
        .filter(|entry| entry.is_symlink())
        .chain([config.home.clone(), session])
        .chain(config.secret_files.iter().cloned());
    let hidden = hidden.map(|path| (path, PathAccess::Nothing));
    hidden.chain(trusted.map(|path| (path.clone(), PathAccess::Read))).collect()
}

/// Where other users' programs, and Hadoop's and Spark's clients, find their code and their start-up files.
fn shared_programs(config: &GatewayConfig) -> Vec<PathBuf> {
    let variables = ["HOME", "JAVA_HOME", "PATH"].into_iter().filter_map(env::var_os);
    let named = variables.flat_map(|value| env::split_paths(&value).collect::<Vec<_>>());
    let hadoop = config.hadoop.iter().flat_map(howdah_hadoop::HadoopSettings::installations);
    let spark = SparkClient::new(&config.spark);
    named
        .chain(hadoop)
        .chain(spark.home())
        .chain(spark.conf_dir())
        .filter(|path| path.is_absolute())
        .collect()
}
