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

/// Linux refuses a longer argument.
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
        let (folder, record) = (job.dir.join("work"), job.dir.join("process"));
        if !record.exists() {
            job.localize(&shell.files, &folder).await?;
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
        env.extend(shell.env.clone());
        env.insert("HOWDAH_JOB_ID".into(), job.id.clone());
        // `-e`: a failing line fails the job, instead of hiding behind the last line's success.
        let args = vec!["-ec".into(), shell.script.replace("\r\n", "\n")];
        let (log, account) = (job.log_path.clone(), job.account.clone());
        let launch = Launch { program: "sh".into(), args, env, folder, log, account };
        match self.supervisor.run(&record, launch, &job.stop).await? {
            Exit::Code(0) => Ok(JobResult::default()),
            Exit::Stopped => Err(Job::cancelled()),
            exit => Err(Error::new(Kind::JobFailed, format!("the script {exit}"))
                .details(tail(&job.log_path))),
        }
    }
}
