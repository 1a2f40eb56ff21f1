//! Shell scripts, run on the gateway's machine under a supervisor.

use async_trait::async_trait;
use howdah_common::{Error, JobResult, Kind, Result, Work};

use crate::{
    Engine, Job,
    supervisor::{Exit, Launch, Supervisor, base_environment},
    tail,
};

pub struct ShellEngine {
    pub supervisor: Supervisor,
}

const SCRIPT: &str = "HOWDAH_SCRIPT";
/// Linux refuses a longer variable.
const MAX_SCRIPT_BYTES: usize = 120 * 1024;

#[async_trait]
impl Engine for ShellEngine {
    fn name(&self) -> &'static str {
        "shell"
    }

    fn is_cluster(&self) -> bool {
        false
    }

    fn takes(&self, work: &Work) -> bool {
        matches!(work, Work::Shell(_))
    }

    fn check(&self, work: &Work) -> Result<()> {
        match work {
            Work::Shell(shell) if shell.script.len() > MAX_SCRIPT_BYTES => {
                Err(Error::new(Kind::LimitExceeded, "the shell script is over 120 KiB")
                    .hint("send it in `files`, and run that file"))
            }
            _ => Ok(()),
        }
    }

    fn runs_programs_here(&self, _: &Work) -> bool {
        true
    }

    async fn run(&self, job: &Job) -> Result<JobResult> {
        let Work::Shell(shell) = &job.work else { return Err(Error::internal("not a shell job")) };
        let record = job.dir.join("process");
        if !record.exists() {
            job.localize(&shell.files, &job.working_folder()).await?;
        }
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
        // `-e`: a failing line fails the job, instead of hiding behind the last line's success.
        let args = vec!["-ec".into(), format!("eval \"unset {SCRIPT}; ${SCRIPT}\"")];
        let launch = Launch::of(job, "sh".into(), args, env);
        match self.supervisor.run(&record, launch, &job.stop).await? {
            Exit::Code(0) => Ok(JobResult::default()),
            Exit::Stopped => Err(Job::cancelled()),
            exit => Err(Error::new(Kind::JobFailed, format!("the script {exit}"))
                .details(tail(&job.log_path))),
        }
    }
}
