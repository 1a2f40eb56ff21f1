//! Shell scripts, run on the gateway's machine under a supervisor.

use std::collections::BTreeMap;

use async_trait::async_trait;
use howdah_common::{Error, JobResult, Kind, Result, ShellJob, Work};

use crate::{
    engine::Engine,
    job::Job,
    log_tail::{last_lines, read_end},
    supervisor::{Exit, Launch, Supervisor, base_environment},
};

pub struct ShellEngine {
    pub supervisor: Supervisor,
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
        if !record.exists() {
            job.localize(&shell.files, &job.working_folder()).await?;
        }
        // `-e`: a failing line fails the job, instead of hiding behind the last line's success.
        let args = vec!["-ec".into(), format!("eval \"unset {SCRIPT}; ${SCRIPT}\"")];
        let launch = Launch::of(job, "sh".into(), args, self.environment(job, shell));
        match self.supervisor.run(&record, launch, &job.stop).await? {
            Exit::Code(0) => Ok(JobResult::default()),
            Exit::Stopped => Err(Job::cancelled()),
            exit => {
                let output = last_lines(&read_end(&job.log_path, TAIL_BYTES).await);
                Err(Error::new(Kind::JobFailed, format!("the script {exit}")).details(output))
            }
        }
    }
}

impl ShellEngine {
    fn environment(&self, job: &Job, shell: &ShellJob) -> BTreeMap<String, String> {
        let mut env = base_environment();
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
        // Not an argument, which other users' programs could read.
        env.insert(SCRIPT.into(), shell.script.replace("\r\n", "\n"));
        env
    }
}
