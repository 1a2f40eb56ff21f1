//! `HOME/howdah.toml`. Each crate owns its section, and this composes them.

use std::{
    collections::BTreeMap,
    fs,
    io::ErrorKind,
    num::NonZeroU32,
    path::{Path, PathBuf},
    sync::Arc,
};

use howdah_common::{Context, Error, Result};
use howdah_net::{NetworkSettings, TlsSettings};
use serde::Deserialize;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HomeSettings {
    pub gateway: howdah_gateway::GatewaySettings,
    pub exec: Option<howdah_gateway::ExecSettings>,
    pub hadoop: Option<howdah_hadoop::HadoopSettings>,
    pub hive: Option<howdah_hive::HiveSettings>,
    pub kerberos: Option<howdah_kerberos::KerberosSettings>,
    pub mapreduce: howdah_mapreduce::MapReduceSettings,
    pub spark: howdah_spark::SparkSettings,
    pub sql: howdah_sql::SqlSettings,
    pub scheduler: howdah_scheduler::SchedulerSettings,
    pub database: howdah_scheduler::DatabaseSettings,
    pub pools: BTreeMap<String, NonZeroU32>,
    pub vars: Arc<howdah_pipeline::Params>,
    pub connections: BTreeMap<String, howdah_sinks::ConnectionSettings>,
    pub sinks: howdah_sinks::DefaultConnections,
    pub tls: Option<TlsSettings>,
    pub network: NetworkSettings,
}

impl HomeSettings {
    pub fn load(home: &Path) -> Result<Self> {
        let file = home.join("howdah.toml");
        let text = match fs::read_to_string(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.context(|| format!("cannot read {}", file.display()))?,
        };
        // The line itself is not shown, since it may hold a password.
        let mut settings: Self = toml::from_str(&text).map_err(|error| {
            let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            Error::invalid(format!("{}:{line}: {}", file.display(), without_value(error.message())))
                .hint("docs/configuration.md lists every setting")
        })?;
        settings.hive = settings.hive.map(|hive| hive.at_home(home));
        settings.spark.home = settings.spark.home.map(|folder| home.join(folder));
        Ok(settings)
    }

    pub fn scheduler_settings(&self, home: &Path) -> howdah_scheduler::SchedulerSetup {
        let mut scheduler = self.scheduler.clone();
        scheduler.import_dirs.iter_mut().for_each(|folder| *folder = home.join(&folder));
        let mut database = self.database.clone();
        database.url_file = database.url_file.map(|file| home.join(file));
        let connections = self.connections.clone().into_iter();
        howdah_scheduler::SchedulerSetup {
            scheduler,
            database,
            pools: self.pools.clone(),
            vars: self.vars.clone(),
            sinks: Arc::new(howdah_sinks::Sinks {
                results: home.join("results"),
                connections: connections.map(|(name, one)| (name, one.at_home(home))).collect(),
                defaults: self.sinks.clone(),
            }),
        }
    }

    pub fn gateway_config(
        &self,
        home: &Path,
        is_daemon: bool,
    ) -> Result<howdah_gateway::GatewayConfig> {
        Ok(howdah_gateway::GatewayConfig {
            home: home.into(),
            binary: own_binary()?,
            is_daemon,
            gateway: self.gateway.clone(),
            exec: self.exec.clone(),
            hadoop: self.hadoop.clone(),
            hive: self.hive.clone(),
            kerberos: self.kerberos.clone(),
            mapreduce: self.mapreduce.clone(),
            spark: self.spark.clone(),
            sql: self.sql.clone(),
            certificate: self.tls.as_ref().map(|tls| home.join(&tls.certificate)),
            run_folders: self.scheduler.own_folders(),
            secret_files: self.secret_files(home),
        })
    }

    fn secret_files(&self, home: &Path) -> Vec<PathBuf> {
        let keytab = self.kerberos.as_ref().map(|kerberos| &kerberos.keytab);
        let password = self.hive.as_ref().and_then(|hive| hive.password_file.as_ref());
        let from_home = [
            self.tls.as_ref().map(|tls| &tls.key),
            self.database.url_file.as_ref(),
            self.network.proxy_password_file.as_ref(),
        ];
        let connections = self.connections.values().flat_map(|one| one.secret_files());
        let from_home = from_home.into_iter().flatten().chain(connections).map(|it| home.join(it));
        keytab.into_iter().chain(password).cloned().chain(from_home).collect()
    }
}

pub fn own_binary() -> Result<PathBuf> {
    std::env::current_exe().context(|| "cannot find Howdah's own binary".into())
}

/// Serde quotes a text that stands where a table belongs, and that may be a URL with a password.
/// Its error has only words to tell that by, so a test provokes the real one.
fn without_value(message: &str) -> String {
    let found_text = message.strip_prefix("invalid type: string ");
    match found_text.and_then(|rest| rest.rsplit_once(", expected ")) {
        Some((_, expected)) if expected.starts_with("struct ") => {
            "expected a table of keys, and found text".into()
        }
        Some((_, expected)) => format!("expected {expected}, and found text"),
        None => message.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misplaced_text_is_never_repeated() {
        let home = tempfile::tempdir().unwrap();
        let file = home.path().join("howdah.toml");
        for (toml, line, expected) in [
            ("database = 'postgres://ann:hush@db'", 1, "a table of keys"),
            ("[connections]\nx = 'hush, expected y'", 2, "a table of keys"),
            ("pools = 'hush'", 1, "a map"),
        ] {
            fs::write(&file, toml).unwrap();
            let error = HomeSettings::load(home.path()).err().unwrap();
            let place = format!("{}:{line}", file.display());
            assert_eq!(error.message, format!("{place}: expected {expected}, and found text"));
        }
    }
}
