//! Shell scripts, run on the gateway's machine under a supervisor.

use std::{
    collections::BTreeMap, convert::Infallible, future::pending, path::Path, sync::Arc,
    time::SystemTime,
};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, future::ready};
use howdah_common::{Context, Dataset, Error, Format, JobResult, Kind, Result, ShellJob, Work};
use howdah_store::WriteOptions;
use tokio_util::io::ReaderStream;

use crate::{
    engine::Engine,
    job::Job,
    log_tail::{last_lines, read_end},
    outputs,
    supervisor::{Exit, Launch, Supervisor, base_environment},
    tables::Tables,
};

pub struct ShellEngine {
    pub supervisor: Supervisor,
    pub tables: Arc<dyn Tables>,
    pub cluster: Option<Arc<dyn ClusterForScripts>>,
}

/// A cluster on which scripts start jobs of their own.
#[async_trait]
pub trait ClusterForScripts: Send + Sync {
    /// Sets what leads the script's tools to the cluster, as the job's caller and with its tag.
    async fn equip(&self, job: &Job, env: &mut BTreeMap<String, String>) -> Result<()>;

    /// Lists what the script starts in the job's progress.
    async fn watch(&self, job: &Job) -> Infallible;

    /// Returns once nothing that the script started is alive. If it succeeded, at that time, what
    /// it left running is waited for and must succeed too. Otherwise that is killed.
    async fn settle(&self, job: &Job, succeeded_at: Option<SystemTime>) -> Result<()>;
}

const SCRIPT: &str = "HOWDAH_SCRIPT";
/// Linux refuses a longer variable.
const MAX_SCRIPT_BYTES: usize = 120 * 1024;
const TAIL_BYTES: u64 = 8 * 1024;

#[async_trait]
impl Engine for ShellEngine {
    fn name(&self) -> &'static str {
        "shell"
    }

    fn is_cluster(&self) -> bool {
        false
    }

    fn takes(&self, work: &Work) -> bool {
        work.is::<ShellJob>()
    }

    fn check(&self, work: &Work) -> Result<()> {
        if work.downcast::<ShellJob>()?.script.len() > MAX_SCRIPT_BYTES {
            return Err(Error::new(Kind::LimitExceeded, "the shell script is over 120 KiB")
                .hint("send it in `files`, and run that file"));
        }
        Ok(())
    }

    fn is_supervised(&self) -> bool {
        true
    }

    fn runs_programs_here(&self, _: &Work) -> bool {
        true
    }

    async fn run(&self, job: &Job) -> Result<JobResult> {
        let shell: &ShellJob = job.work.downcast()?;
        let record = job.dir.join("process");
        let stdout = job.dir.join("stdout");
        let mut env = base_environment();
        if !record.exists() {
            if !shell.columns.is_empty() {
                job.require_fresh_output().await?;
            }
            job.localize(&shell.files, &job.working_folder()).await?;
            if let Some(cluster) = &self.cluster {
                cluster.equip(job, &mut env).await?;
            }
        }
        // `-e`: a failing line fails the job, instead of hiding behind the last line's success.
        let args = vec!["-ec".into(), format!("eval \"unset {SCRIPT}; ${SCRIPT}\"")];
        let mut launch = Launch::of(job, "sh".into(), args, self.environment(job, shell, env));
        launch.stdout = (!shell.columns.is_empty()).then(|| stdout.clone());
        match self.run_and_settle(job, &record, launch).await? {
            Exit::Code(0) => {}
            Exit::Stopped => return Err(Job::cancelled()),
            exit => {
                let output = last_lines(&read_end(&job.log_path, TAIL_BYTES).await);
                let failure = Error::new(Kind::JobFailed, format!("the script {exit}"));
                return Err(failure.details(output));
            }
        }
        let mut result = JobResult { outputs: outputs::read(job).await?, ..JobResult::default() };
        if !shell.columns.is_empty() {
            let data = Dataset {
                path: job.output.clone(),
                format: Format::Tsv,
                columns: shell.columns.clone(),
            };
            result.rows = Some(self.store_rows(job, &stdout, &data).await?);
            result.data = Some(data);
        }
        Ok(result)
    }
}

impl ShellEngine {
    async fn run_and_settle(&self, job: &Job, record: &Path, launch: Launch) -> Result<Exit> {
        let watch = async {
            match &self.cluster {
                Some(cluster) => cluster.watch(job).await,
                None => pending().await,
            }
        };
        let exit = tokio::select! {
            exit = self.supervisor.run(record, launch, &job.stop) => exit,
            never = watch => match never {},
        };
        if let Some(cluster) = &self.cluster {
            // The exit is the last that a supervisor writes there.
            let ended_at = record.metadata().and_then(|record| record.modified());
            let ended_at = ended_at.unwrap_or_else(|_| SystemTime::now());
            cluster.settle(job, matches!(exit, Ok(Exit::Code(0))).then_some(ended_at)).await?;
        }
        exit
    }

    /// Reads them back, so that a bad line fails the script's own job. Gives their count.
    async fn store_rows(&self, job: &Job, stdout: &Path, data: &Dataset) -> Result<u64> {
        let content = ReaderStream::new(tokio::fs::File::open(stdout).await?).err_into().boxed();
        let options = WriteOptions { overwrite: true, ..WriteOptions::default() };
        job.store.write(&job.caller, &data.path.join("part-00000")?, content, options).await?;
        let count = async {
            let batches = self.tables.read(&job.caller, data).await?.batches;
            batches.try_fold(0, |rows, batch| ready(Ok(rows + batch.num_rows() as u64))).await
        };
        count.await.context(|| "what the script printed does not fit its `columns`".into())
    }

    fn environment(
        &self,
        job: &Job,
        shell: &ShellJob,
        mut env: BTreeMap<String, String>,
    ) -> BTreeMap<String, String> {
        // Last, so that the script finds a `howdah` and all else as it would have.
        if let Some((path, folder)) = env.get_mut("PATH").zip(self.supervisor.binary().parent()) {
            path.push_str(&format!(":{}", folder.display()));
        }
        // A job that names a home or a gateway means that one.
        if !["HOWDAH_HOME", "HOWDAH_GATEWAY"].iter().any(|name| shell.env.contains_key(*name)) {
            env.extend(job.sign_in.clone());
        }
        env.insert("TMPDIR".into(), job.temporary_folder().to_string_lossy().into());
        env.extend(shell.env.clone());
        env.insert("HOWDAH_JOB_ID".into(), job.id.clone());
        env.insert(outputs::VARIABLE.into(), outputs::file(job));
        // Not an argument, which other users' programs could read.
        env.insert(SCRIPT.into(), shell.script.replace("\r\n", "\n"));
        env
    }
}
