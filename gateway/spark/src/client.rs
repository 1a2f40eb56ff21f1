//! Finds Spark on this machine, and what its site has set.

use std::{
    collections::BTreeMap,
    env,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use howdah_common::{Context, Error, Result};
use howdah_engine::{properties, supervisor::base_environment};
use serde::Deserialize;

/// What Spark's scripts need beyond the basics. None of these holds a secret.
const INHERITED: [&str; 6] = [
    "SPARK_HOME",
    "SPARK_CONF_DIR",
    "SPARK_DIST_CLASSPATH",
    "SPARK_LOCAL_IP",
    "PYSPARK_PYTHON",
    "PYSPARK_DRIVER_PYTHON",
];
const COMMAND: &str = "spark-submit";

/// `[spark]` in `howdah.toml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SparkSettings {
    /// The default is `SPARK_HOME`, or else wherever `spark-submit` is on the `PATH`.
    pub home: Option<PathBuf>,
    /// More variables for `spark-submit`, such as `SPARK_CONF_DIR` or `PYSPARK_PYTHON`.
    pub env: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct SparkClient(pub SparkSettings);

impl SparkClient {
    /// Only those that are Spark's own.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let inherited = |&name: &&str| Some((name.to_owned(), env::var(name).ok()?));
        let mut variables: BTreeMap<_, _> = INHERITED.iter().filter_map(inherited).collect();
        variables.extend(self.0.env.clone());
        if let Some(home) = &self.0.home {
            variables.insert("SPARK_HOME".into(), home.to_string_lossy().into());
        }
        variables
    }

    pub fn command(&self) -> Result<PathBuf> {
        let mut env = base_environment();
        env.extend(self.variables());
        let (found, why) = match env.get("SPARK_HOME") {
            Some(home) => {
                let command = Path::new(home).join("bin").join(COMMAND);
                let why = format!("{} does not exist", command.display());
                (Some(command).filter(|command| command.is_file()), why)
            }
            None => {
                let folders = env::split_paths(env.get("PATH").map_or("", String::as_str));
                let mut places = folders.map(|folder| folder.join(COMMAND));
                let why = format!("SPARK_HOME is not set, and `{COMMAND}` is not on the PATH");
                (places.find(|place| place.is_file()), why)
            }
        };
        let found = found.ok_or_else(|| {
            Error::unsupported(format!("the gateway's machine has no Spark: {why}")).hint(
                "install Java 17 and run `pip install pyspark`, or set `home` under `[spark]` in \
                 howdah.toml; then restart the gateway if it is running",
            )
        })?;
        Ok(std::path::absolute(found)?)
    }

    /// Starts it, which also shows that it finds its Java.
    pub async fn version(&self) -> Result<String> {
        let command = self.command()?;
        let mut asking = tokio::process::Command::new(&command);
        asking.arg("--version").env_clear().envs(base_environment()).envs(self.variables());
        let answer = asking.kill_on_drop(true).output().await;
        let answer = answer.context(|| format!("cannot start {}", command.display()))?;
        let said = String::from_utf8_lossy(&answer.stderr);
        let version = said.lines().find_map(|line| Some(line.split_once("/\\_\\   version ")?.1));
        version.map(|version| format!("{} is Spark {version}", command.display())).ok_or_else(|| {
            Error::unsupported(format!("`{} --version` fails", command.display()))
                .details(said.trim())
                .hint("give it a Java that it supports, as `JAVA_HOME` in `env` under `[spark]`")
        })
    }

    /// The top of the installation that the command lies in.
    pub fn home(&self) -> Option<PathBuf> {
        Some(self.command().ok()?.canonicalize().ok()?.parent()?.parent()?.to_owned())
    }

    pub fn conf_dir(&self) -> Option<PathBuf> {
        let named = self.variables().remove("SPARK_CONF_DIR").map(PathBuf::from);
        named.or_else(|| Some(self.home()?.join("conf")))
    }

    /// The site's `spark-defaults.conf`.
    pub async fn defaults(&self) -> Result<BTreeMap<String, String>> {
        let Some(folder) = self.conf_dir() else { return Ok(BTreeMap::new()) };
        let file = folder.join("spark-defaults.conf");
        let content = match tokio::fs::read(&file).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            read => read.map_err(Error::from),
        };
        let parsed = content.and_then(|content| properties::parse(&content));
        parsed.context(|| format!("cannot read {}", file.display()))
    }
}
