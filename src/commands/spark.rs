//! `howdah job spark`, with `spark-submit`'s own flags.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use clap::Args;
use futures::future::try_join_all;
use howdah_common::{
    Context, DeployMode, EngineChoice, Error, JobFile, Result, SparkJob, SparkProgram, Work,
};

use super::{
    jar::name_and_value,
    sql::print_rows,
    submit::{JobLog, SubmitOptions, job_file, report},
};
use crate::context::CommandContext;

/// Makes the flags that each stand for one of Spark's settings.
macro_rules! setting_flags {
    ($($field:ident $value:literal => $setting:expr,)*) => {
        #[derive(Args)]
        struct SettingFlags {
            $(#[arg(long, value_name = $value, allow_hyphen_values = true, help = $setting)]
            $field: Option<String>,)*
        }

        impl SettingFlags {
            fn given(self) -> impl Iterator<Item = (String, String)> {
                let all = [$(($setting, self.$field),)*];
                all.into_iter().filter_map(|(name, value)| Some((name.into(), value?)))
            }
        }
    };
}

setting_flags! {
    name "NAME" => "spark.app.name",
    queue "QUEUE" => SparkJob::QUEUE,
    driver_memory "SIZE" => "spark.driver.memory",
    driver_cores "N" => "spark.driver.cores",
    driver_java_options "OPTIONS" => "spark.driver.extraJavaOptions",
    driver_library_path "PATH" => "spark.driver.extraLibraryPath",
    driver_class_path "PATH" => "spark.driver.extraClassPath",
    executor_memory "SIZE" => "spark.executor.memory",
    executor_cores "N" => "spark.executor.cores",
    num_executors "N" => "spark.executor.instances",
    packages "COORDINATES" => "spark.jars.packages",
    exclude_packages "COORDINATES" => "spark.jars.excludes",
    repositories "URLS" => "spark.jars.repositories",
    principal "NAME" => "spark.kerberos.principal",
    keytab "FILE" => "spark.kerberos.keytab",
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct SparkCommand {
    #[command(flatten)]
    options: SubmitOptions,
    /// yarn, or local[N] [default: YARN where one is configured]
    #[arg(long)]
    master: Option<String>,
    /// cluster or client, on YARN [default: cluster]
    #[arg(long, value_name = "MODE")]
    deploy_mode: Option<DeployMode>,
    /// The main class of a jar
    #[arg(long = "class", value_name = "NAME")]
    main_class: Option<String>,
    /// One of Spark's settings
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    conf: Vec<(String, String)>,
    /// A file of settings, over the site's own
    #[arg(long, value_name = "FILE")]
    properties_file: Option<PathBuf>,
    /// More jars for the classpath
    #[arg(long, value_name = "JAR,…", value_delimiter = ',')]
    jars: Vec<String>,
    /// .py, .zip or .egg files for Python's path
    #[arg(long, value_name = "FILE,…", value_delimiter = ',')]
    py_files: Vec<String>,
    /// Files for the working folders
    #[arg(long, value_name = "FILE,…", value_delimiter = ',')]
    files: Vec<String>,
    /// Archives to unpack there
    #[arg(long, value_name = "FILE,…", value_delimiter = ',')]
    archives: Vec<String>,
    #[command(flatten)]
    settings: SettingFlags,
    #[arg(long, hide = true)]
    proxy_user: Option<String>,
    /// Taken and ignored, since the log is always shown
    #[arg(short, long, hide = true)]
    verbose: bool,
    /// Statements of Spark SQL, in place of an application; the last one's rows are printed
    #[arg(short = 'e', long, value_name = "SQL", conflicts_with_all = ["app", "main_class"])]
    sql: Option<String>,
    /// A jar or a Python file, local or an hdfs:// URI, and then its own arguments
    #[arg(value_name = "APP [ARG]", trailing_var_arg = true, required_unless_present = "sql")]
    app: Vec<String>,
}

impl SparkCommand {
    pub async fn run(mut self, context: &CommandContext) -> Result<ExitCode> {
        if self.proxy_user.is_some() {
            return Err(Error::invalid("a job runs as the user whose token submits it")
                .hint("leave out `--proxy-user`, and use a token of that user's"));
        }
        let mut conf = BTreeMap::new();
        if let Some(file) = &self.properties_file {
            let content = std::fs::read(file).map_err(Error::from);
            let parsed = content.and_then(|content| howdah_engine::properties::parse(&content));
            let parsed = parsed.context(|| format!("cannot read {}", file.display()))?;
            conf.extend(parsed.into_iter().map(|(name, value)| (name, value.trim().to_owned())));
        }
        conf.extend(self.conf);
        conf.extend(self.settings.given());
        let master = self.master.or(conf.remove("spark.master"));
        let mode = conf.remove("spark.submit.deployMode");
        let mode = mode.map(|mode| mode.parse()).transpose();
        let mode = mode.map_err(|_| Error::invalid("a deploy mode is `cluster` or `client`"))?;
        let mut deploy_mode = self.deploy_mode.or(mode).unwrap_or_default();
        match master.as_deref() {
            None => {}
            Some("yarn" | "yarn-cluster") => self.options.engine = EngineChoice::Cluster,
            Some("yarn-client") => {
                self.options.engine = EngineChoice::Cluster;
                deploy_mode = DeployMode::Client;
            }
            Some(local) if local == "local" || local.starts_with("local[") => {
                self.options.engine = EngineChoice::Embedded;
                conf.insert("spark.master".into(), local.into());
            }
            Some(other) => {
                return Err(Error::unsupported(format!("Howdah cannot submit to `{other}`"))
                    .hint("give `--master yarn` or `--master 'local[*]'`, or leave it out"));
            }
        }
        let (name, program) = match (self.sql, self.app.split_first()) {
            (None, Some((app, args))) => {
                let file = send(context, app).await?;
                let name = file.name.clone();
                (name, SparkProgram::App { file, main_class: self.main_class, args: args.into() })
            }
            (script, _) => {
                let script = script.unwrap_or_default();
                (
                    "spark-sql".into(),
                    SparkProgram::Sql { script, tables: BTreeMap::new(), output: None },
                )
            }
        };
        let send_all = async |files: &[String]| {
            try_join_all(files.iter().map(|file| send(context, file))).await
        };
        let name = conf.get("spark.app.name").cloned().unwrap_or(name);
        let job = SparkJob {
            jars: send_all(&self.jars).await?,
            py_files: send_all(&self.py_files).await?,
            files: send_all(&self.files).await?,
            archives: send_all(&self.archives).await?,
            conf,
            deploy_mode,
            ..SparkJob::new(program)
        };
        let work = Work::Spark(job);
        if self.options.detach || self.options.json {
            return self.options.run(context, &name, work).await;
        }
        let job = self.options.submit_and_follow(context, &name, work, JobLog::Shown).await?;
        let Some(data) = &job.result.data else { return report(&job, false) };
        print_rows(&job, context.gateway().await?.read_rows(data).await?, false).await?;
        Ok(ExitCode::SUCCESS)
    }
}

async fn send(context: &CommandContext, argument: &str) -> Result<JobFile> {
    if argument.starts_with("local:") {
        return Err(Error::unsupported(format!(
            "`{argument}` names a file on the cluster's nodes"
        ))
        .hint("give a local path or an hdfs:// URI, or name it in `--conf spark.jars=…`"));
    }
    job_file(context, argument).await
}
