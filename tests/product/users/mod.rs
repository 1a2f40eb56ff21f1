//! One user cannot harm another.

mod authority;
mod folders;
#[cfg(target_os = "linux")]
mod programs;
mod room;
mod shares;
mod strangers;
mod tables;

use howdah_client::Client;
use howdah_common::{JobSpec, JobStatus, Role, SqlJob, StorePath, Work};

use crate::harness::{Daemon, Output, Sandbox};

const ALL_BUT_ADMIN: [Role; 4] = [Role::Read, Role::Write, Role::Jobs, Role::Exec];

impl Sandbox {
    /// Runs a command as the holder of `token` would, from a machine with no home.
    fn run_as(&self, daemon: &Daemon, token: &str, args: &[&str]) -> Output {
        let mut command = self.command(args);
        command.env("HOWDAH_HOME", self.path("laptop")).env("HOWDAH_TOKEN", token);
        command.env("HOWDAH_GATEWAY", daemon.thrift());
        command.envs(daemon.endpoints.web.iter().map(|web| ("HOWDAH_SCHEDULER", web)));
        Output::of(&mut command)
    }

    fn revoke_all(&self, user: &str) {
        let tokens = self.json(&["token", "list", "--json"]);
        for token in tokens.as_array().unwrap().iter().filter(|token| token["user"] == user) {
            self.ok(&["token", "revoke", token["id"].as_str().unwrap()]);
        }
    }
}

fn path(text: &str) -> StorePath {
    text.parse().unwrap()
}

fn sql(script: &str) -> Work {
    Work::Sql(SqlJob { script: script.into(), ..Default::default() })
}

async fn submit(gateway: &Client, work: Work) -> howdah_common::Result<JobStatus> {
    gateway.submit(&uuid::Uuid::new_v4().to_string(), &JobSpec::new("test", work), None).await
}

/// The job's error, whether it is refused or fails.
async fn outcome(gateway: &Client, work: Work) -> howdah_common::Result<JobStatus> {
    let job = gateway.wait_until_finished(&submit(gateway, work).await?.id).await.unwrap();
    job.error.clone().map_or(Ok(job), Err)
}
