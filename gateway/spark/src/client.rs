//! Finds Spark on this machine, and what its site has set.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use howdah_common::{Context, Error, Result};
use howdah_engine::supervisor::base_environment;
use serde::Deserialize;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
    sync::OnceCell,
};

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
pub(crate) const DEFAULTS: &str = "spark-defaults.conf";
pub(crate) const HIVE_SITE: &str = "hive-site.xml";
const SITE_FILES: [&str; 3] = [DEFAULTS, "spark-env.sh", HIVE_SITE];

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
pub struct SparkClient {
    settings: SparkSettings,
    site_folder: Arc<OnceCell<Option<PathBuf>>>,
}

impl SparkClient {
    pub fn new(settings: &SparkSettings) -> Self {
        Self { settings: settings.clone(), site_folder: Arc::default() }
    }

    /// Only those that are Spark's own.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let inherited = |&name: &&str| Some((name.to_owned(), env::var(name).ok()?));
        let mut variables: BTreeMap<_, _> = INHERITED.iter().filter_map(inherited).collect();
        variables.extend(self.settings.env.clone());
        if let Some(home) = &self.settings.home {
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
        let answer = self.version_command()?.output().await;
        let answer = answer.context(|| format!("cannot start {}", command.display()))?;
        let said = String::from_utf8_lossy(&answer.stderr);
        let version = said.lines().find_map(|line| Some(line.split_once("/\\_\\   version ")?.1));
        version.map(|version| format!("{} is Spark {version}", command.display())).ok_or_else(
            || {
                Error::unsupported(format!("`{} --version` fails", command.display()))
                    .details(said.trim())
                    .hint(
                        "give it a Java that it supports, as `JAVA_HOME` in `env` under `[spark]`",
                    )
            },
        )
    }

    fn version_command(&self) -> Result<Command> {
        let mut command = Command::new(self.command()?);
        command.arg("--version").env_clear().envs(base_environment()).envs(self.variables());
        command.stdin(Stdio::null()).stdout(Stdio::null()).kill_on_drop(true);
        Ok(command)
    }

    /// The top of the installation that the command lies in.
    pub fn home(&self) -> Option<PathBuf> {
        Some(self.command().ok()?.canonicalize().ok()?.parent()?.parent()?.to_owned())
    }

    pub fn conf_dir(&self) -> Option<PathBuf> {
        let named = self.variables().remove("SPARK_CONF_DIR").map(PathBuf::from);
        named.or_else(|| Some(self.home()?.join("conf")))
    }

    /// Where Spark finds the site's settings. Only Spark can tell, if its command is a vendor's
    /// wrapper or pip's.
    pub(crate) async fn site_folder(&self) -> Result<Option<PathBuf>> {
        if self.home().is_some_and(|home| home.join("jars").is_dir()) {
            return Ok(self.conf_dir());
        }
        self.site_folder.get_or_try_init(|| self.ask_for_site_folder()).await.cloned()
    }

    /// It comes before Spark's jars on the class path.
    async fn ask_for_site_folder(&self) -> Result<Option<PathBuf>> {
        let mut asking = self.version_command()?;
        let mut child =
            asking.env("SPARK_PRINT_LAUNCH_COMMAND", "1").stderr(Stdio::piped()).spawn()?;
        let said = child.stderr.take().ok_or_else(|| Error::internal("there is no stderr"))?;
        let mut lines = BufReader::new(said).lines();
        while let Some(line) = lines.next_line().await? {
            if let Some((_, classpath)) = line.split_once(" -cp ") {
                let entries = classpath.split(" -").next().unwrap_or_default().split(':');
                let is_site =
                    |folder: &PathBuf| SITE_FILES.iter().any(|it| folder.join(it).exists());
                return Ok(entries.map(PathBuf::from).find(is_site));
            }
        }
        Ok(self.conf_dir())
    }
}
