//! What a gateway is started with.

use std::{
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroU32,
    path::PathBuf,
};

use serde::Deserialize;
use strum::{Display, EnumString};

pub struct GatewayConfig {
    pub home: PathBuf,
    /// Howdah's own binary, from which supervisors are started.
    pub binary: PathBuf,
    /// A daemon takes over all of a dead gateway's jobs. Any other gateway takes over only those
    /// that it is asked to submit, wait for or kill.
    pub is_daemon: bool,
    pub gateway: GatewaySettings,
    pub exec: Option<ExecSettings>,
    pub hadoop: Option<howdah_hadoop::HadoopSettings>,
    pub hive: Option<howdah_hive::HiveSettings>,
    pub kerberos: Option<howdah_kerberos::KerberosSettings>,
    pub mapreduce: howdah_mapreduce::MapReduceSettings,
    pub spark: howdah_spark::SparkSettings,
    pub sql: howdah_sql::SqlSettings,
    /// The chain of its listeners, if they have TLS.
    pub certificate: Option<PathBuf>,
    /// The store folders that hold runs' files, with `{user}` for their owner.
    pub run_folders: Vec<String>,
    /// The files of keys and passwords that the settings name.
    pub secret_files: Vec<PathBuf>,
}

impl GatewayConfig {
    pub(crate) fn state_folder(&self) -> PathBuf {
        self.home.join("gateway")
    }

    /// The store folders in which Howdah keeps each user's runs and jobs.
    pub(crate) fn own_folders(&self) -> Vec<String> {
        let of_jobs = crate::jobs::UserFolder::ALL.map(|folder| folder.pattern().into());
        self.run_folders.iter().cloned().chain(of_jobs).collect()
    }
}

/// `[gateway]` in `howdah.toml`.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GatewaySettings {
    pub thrift_listen: SocketAddr,
    pub http_listen: SocketAddr,
    pub auth: Auth,
    /// Jobs that run at once, but for those on YARN; the rest wait.
    pub max_running_jobs: NonZeroU32,
    /// Jobs of any kind that have not ended; more are refused.
    pub max_unfinished_jobs: NonZeroU32,
    /// How long an ended job keeps its record and its log, and its result if it named no output.
    pub keep_jobs_days: u16,
    /// How long the trash keeps what was deleted, at the least.
    pub keep_trash_days: u16,
}

impl Default for GatewaySettings {
    fn default() -> Self {
        Self {
            thrift_listen: (Ipv4Addr::LOCALHOST, 9090).into(),
            http_listen: (Ipv4Addr::LOCALHOST, 14000).into(),
            auth: Auth::Token,
            max_running_jobs: const { NonZeroU32::new(128).unwrap() },
            max_unfinished_jobs: const { NonZeroU32::new(10_000).unwrap() },
            keep_jobs_days: 90,
            keep_trash_days: 3,
        }
    }
}

/// `[exec]` in `howdah.toml`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExecSettings {
    /// The system account that users' programs run as.
    pub user: String,
    /// Holds their working folders, since they cannot enter the home.
    pub dir: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Auth {
    Token,
    /// Also trusts `user.name`, for files only, as an unsecured Hadoop does.
    Simple,
}
