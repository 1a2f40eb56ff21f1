//! Turns a job into one run of `spark-submit`, but for what depends on its master.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use bytesize::ByteSize;
use howdah_common::{Dataset, Format, JobResult, Kind, Result, SparkJob, SparkProgram, durable};
use howdah_engine::{Job, supervisor::Launch};
use howdah_store::find;

use crate::{
    client::{HIVE_SITE, SparkClient},
    settings::{JobSettings, TIME_ZONE},
    shipping::Shipper,
    sql::{SqlInputs, SqlScript},
};

const CATALOG: &str = "spark.sql.catalogImplementation";
const WAREHOUSE: &str = "spark.sql.warehouse.dir";
/// A folder that cannot be made. With no metastore, Spark would save a table in the job's own
/// folder, and the job would succeed and lose it.
pub(crate) const NO_WAREHOUSE: &str = "file:/proc/howdah-spark-has-no-metastore";

pub struct Spark {
    pub client: SparkClient,
    pub sql_inputs: SqlInputs,
    /// As in `hive.metastore.uris`.
    pub metastore: Option<String>,
    /// Whether tables are Hive's, and not those of the embedded catalog.
    pub has_hive: bool,
    pub max_archive: ByteSize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DriverPlace {
    /// On YARN, in cluster mode.
    Container,
    /// In client mode.
    Here,
    /// In local mode.
    HereWithExecutors,
}

pub struct Submission {
    command: PathBuf,
    pub flags: Vec<String>,
    pub conf: JobSettings,
    app: String,
    /// The application's own.
    pub args: Vec<String>,
}

impl Spark {
    /// Ships the job's files, and starts nothing. `root_uri` comes before a store path in a URI.
    /// `hadoop_conf` is the launch's `HADOOP_CONF_DIR`.
    pub async fn prepare(
        &self,
        job: &Job,
        place: DriverPlace,
        root_uri: &str,
        hadoop_conf: Option<&Path>,
    ) -> Result<Submission> {
        let work: &SparkJob = job.work.downcast()?;
        let site = self.client.site_folder().await?;
        let mut submission = Submission {
            command: self.client.command()?,
            flags: Vec::new(),
            conf: JobSettings::new(work.conf.clone(), site.as_deref()).await?,
            app: String::new(),
            args: Vec::new(),
        };
        let name = job.name.replace(|c: char| !c.is_alphanumeric() && !"-_.()[]".contains(c), " ");
        submission.conf.prefer("spark.app.name", &name);
        suggest_zone(job, &mut submission.conf).await?;
        let mut folders = site.as_deref().into_iter().chain(hadoop_conf);
        let has_hive_site = folders.any(|folder| folder.join(HIVE_SITE).exists());
        let has_catalog = self.choose_catalog(&mut submission.conf, has_hive_site);

        // An earlier launch may have left a link there, to lead the files elsewhere.
        durable::ignore_missing(tokio::fs::remove_dir_all(job.working_folder()).await)?;
        tokio::fs::create_dir_all(job.working_folder()).await?;
        let shipper = Shipper { job, place, max_archive: self.max_archive };
        let mut files = work.files.clone();
        match &work.program {
            SparkProgram::App { file, main_class, args } => {
                submission.app = shipper.file(file).await?;
                submission.args.clone_from(args);
                submission.flags.extend(main_class.iter().map(|class| format!("--class={class}")));
            }
            SparkProgram::Sql { script, tables, .. } => {
                let reads_embedded_catalog = !has_catalog && !self.has_hive;
                let script = SqlScript { text: script, tables, reads_embedded_catalog, root_uri };
                let application = self.sql_inputs.application(job, script).await?;
                submission.app = shipper.file(&application.driver).await?;
                submission.args.push(application.plan.name.clone());
                files.push(application.plan);
            }
        }
        for (flag, files) in [("jars", &work.jars), ("py-files", &work.py_files), ("files", &files)]
        {
            let mut names = Vec::new();
            for file in files {
                let name = shipper.file(file).await?;
                // Its tasks share the driver's folder, and Spark would refuse to copy a folder.
                let is_at_hand = place == DriverPlace::HereWithExecutors
                    && job.working_folder().join(&file.name).is_dir();
                names.extend((!is_at_hand).then_some(name));
            }
            submission.add_list(flag, &names);
        }
        let mut archives = Vec::new();
        for archive in &work.archives {
            archives.push(shipper.archive(archive).await?);
        }
        submission.add_list("archives", &archives);
        Ok(submission)
    }

    /// Says whether Spark has a catalog of its own.
    fn choose_catalog(&self, conf: &mut JobSettings, has_hive_site: bool) -> bool {
        if let Some(metastore) = &self.metastore {
            conf.suggest("spark.hadoop.hive.metastore.uris", metastore);
        }
        if has_hive_site
            || ["hive.metastore.uris", "javax.jdo."].iter().any(|it| conf.has_name_with(it))
        {
            conf.suggest(CATALOG, "hive");
            return true;
        }
        conf.suggest(WAREHOUSE, NO_WAREHOUSE);
        conf.has_name_with(CATALOG) || conf.has_name_with("spark.sql.catalog.")
    }

    /// In /tmp, other jobs' programs could read and change them.
    pub fn keep_temporary_files_in(job: &Job, env: &mut BTreeMap<String, String>) {
        let folder = job.temporary_folder().to_string_lossy().into_owned();
        let options = env.entry("SPARK_SUBMIT_OPTS".into()).or_default();
        options.push_str(&format!(" \"-Djava.io.tmpdir={folder}\""));
        env.insert("TMPDIR".into(), folder);
    }

    /// What a job that succeeded left behind.
    pub async fn result(job: &Job) -> Result<JobResult> {
        let work: &SparkJob = job.work.downcast()?;
        if matches!(work.program, SparkProgram::App { .. }) {
            return Ok(JobResult::default());
        }
        let written = find(&*job.store, &job.caller, &job.output).await?;
        let data =
            Dataset { path: job.output.clone(), format: Format::Parquet, columns: Vec::new() };
        Ok(JobResult::of(written.map(|_| data), None))
    }
}

/// The zone in which Howdah reads the instants that Spark writes.
async fn suggest_zone(job: &Job, conf: &mut JobSettings) -> Result<()> {
    if conf.get(TIME_ZONE).is_none() {
        match job.store.time_zone(&job.caller).await {
            Ok(zone) => conf.set(TIME_ZONE, zone.as_deref().unwrap_or("UTC")),
            // Howdah then refuses to read them.
            Err(error) if error.kind == Kind::Unsupported => job.log(error.to_string()),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

impl Submission {
    fn add_list(&mut self, flag: &str, names: &[String]) {
        if !names.is_empty() {
            self.flags.push(format!("--{flag}={}", names.join(",")));
        }
    }

    pub async fn launch(self, job: &Job, env: BTreeMap<String, String>) -> Result<Launch> {
        let mut args = self.flags;
        args.extend(self.conf.write(job).await?);
        args.push(self.app);
        args.extend(self.args);
        Ok(Launch::of(job, self.command, args, env))
    }
}
