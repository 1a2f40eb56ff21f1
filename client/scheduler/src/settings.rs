//! The scheduler's part of `howdah.toml`.

use std::{collections::BTreeMap, fmt, net::SocketAddr, num::NonZeroU32, path::PathBuf, sync::Arc};

use howdah_common::{Context, Error, Result, StorePath};
use howdah_pipeline::{Duration, Params};
use serde::Deserialize;

use crate::channels::{MailServer, Webhook};

const RUNS: &str = "runs";
const UPLOADS: &str = "uploads";

#[derive(Clone, Debug, Default)]
pub struct SchedulerSetup {
    pub database: DatabaseSettings,
    pub scheduler: SchedulerSettings,
    /// How many steps of each pool may run at once, across all schedulers.
    pub pools: BTreeMap<String, NonZeroU32>,
    pub vars: Arc<Params>,
    pub sinks: Arc<howdah_sinks::Sinks>,
}

/// With no `user`, these are for whoever runs this installation.
impl SchedulerSetup {
    pub(crate) fn webhook(&self, connection: &str, user: Option<&str>) -> Result<Webhook> {
        Webhook::new(self.sinks.connection(connection, user)?)
    }

    pub(crate) fn link_to_run(&self, id: &str) -> Option<String> {
        let console = self.scheduler.public_url.as_deref()?;
        Some(format!("{}/runs/{id}", console.trim_end_matches('/')))
    }

    pub(crate) fn mail_server(&self, user: Option<&str>) -> Result<MailServer> {
        let SchedulerSettings { smtp, mail_from, .. } = &self.scheduler;
        MailServer::new(self.sinks.connection(smtp, user)?, mail_from)
    }
}

/// `[database]`. With no URL, the state is SQLite's, in the home.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DatabaseSettings {
    pub url: Option<String>,
    /// A file that holds the URL, so that its password stays out of `howdah.toml`.
    pub url_file: Option<PathBuf>,
    /// Or the name of a variable that holds it.
    pub url_env: Option<String>,
}

impl DatabaseSettings {
    pub(crate) fn url(&self) -> Result<Option<String>> {
        let url = match (&self.url, howdah_sinks::secret("url", &self.url_file, &self.url_env)) {
            (Some(_), Ok(Some(_))) => {
                Err(Error::invalid("give only one of `url`, `url_file` and `url_env`"))
            }
            (inline, read) => read.map(|read| read.or_else(|| inline.clone())),
        };
        Ok(url.context(|| "[database]".into())?.map(|url| url.trim().into()))
    }
}

impl fmt::Debug for DatabaseSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DatabaseSettings").finish_non_exhaustive()
    }
}

/// `[scheduler]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SchedulerSettings {
    pub web_listen: SocketAddr,
    /// The store folder that holds runs' results. `{user}` stands for their owner.
    pub work_dir: String,
    /// Local folders that stored pipelines may upload from.
    pub import_dirs: Vec<PathBuf>,
    /// How long a silent scheduler keeps its runs.
    pub lease: Duration,
    /// How late a slot may be and still not count as missed.
    pub grace: Duration,
    /// How long an ended run's history is kept.
    pub keep_runs: Duration,
    /// How long an ended run's folder is kept.
    pub keep_files: Duration,
    /// The console's address, for links in alerts.
    pub public_url: Option<String>,
    /// The connection that holds the mail server's URL.
    pub smtp: String,
    /// The sender of alerts.
    pub mail_from: String,
}

impl Default for SchedulerSettings {
    fn default() -> Self {
        const DAY: u64 = 86_400;
        Self {
            web_listen: ([127, 0, 0, 1], 14080).into(),
            work_dir: "/user/{user}/howdah".into(),
            import_dirs: Vec::new(),
            lease: Duration::seconds(15),
            grace: Duration::seconds(60),
            keep_runs: Duration::seconds(400 * DAY),
            keep_files: Duration::seconds(30 * DAY),
            public_url: None,
            smtp: "smtp".into(),
            mail_from: "Howdah <howdah@localhost>".into(),
        }
    }
}

impl SchedulerSettings {
    pub(crate) fn work_folder(&self, user: &str) -> Result<StorePath> {
        StorePath::parse(&self.work_dir.replace("{user}", user))
            .context(|| "`work_dir` in [scheduler]".into())
    }

    /// The store folders that only Howdah may clear, with `{user}` for their owner.
    pub fn own_folders(&self) -> Vec<String> {
        [RUNS, UPLOADS].iter().map(|name| format!("{}/{name}", self.work_dir)).collect()
    }

    pub(crate) fn runs_folder(&self, user: &str) -> Result<StorePath> {
        self.work_folder(user)?.join(RUNS)
    }

    /// Where commands put local files for the run that they are about to start.
    pub fn upload_folder(&self, user: &str) -> Result<StorePath> {
        self.work_folder(user)?.join(UPLOADS)
    }
}
