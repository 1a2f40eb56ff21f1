//! Why a MapReduce job failed. Hadoop says that only in words, which are read here alone.

use std::time::Duration;

use howdah_common::{Error, Kind};
use howdah_engine::{Job, RetryPauses, last_lines, supervisor::Exit};
use tokio::time::timeout;

use super::history::JobHistory;
use crate::{
    site::HadoopSite,
    yarn::{
        framework::{FailureCause, LauncherKind},
        logs::{first_line, without_stack},
        resource_manager::YarnApplication,
    },
};

/// A container's logs are away for a moment while they are aggregated.
const STDERR_TIME: Duration = Duration::from_secs(20);
const STDERR_PAUSE: Duration = Duration::from_millis(500);

/// Why the task that sank the job failed, and its stderr.
pub async fn of_task(
    history: &JobHistory,
    site: &HadoopSite,
    job: &Job,
    application: &YarnApplication,
) -> Option<FailureCause> {
    let user = &job.caller.user;
    let attempt = history.failed_attempt(user, application).await.ok()??;
    job.log(format!("{}: {}", attempt.id, attempt.diagnostics.trim()));
    let stderr = async {
        let mut pauses = RetryPauses::around(STDERR_PAUSE);
        loop {
            match history.stderr(site, user, &attempt).await {
                Some(stderr) => break stderr,
                None => pauses.wait().await,
            }
        }
    };
    let stderr = timeout(STDERR_TIME, stderr).await.unwrap_or_default();
    let reason = first_line(&attempt.diagnostics).trim_start_matches("Error: ");
    let summary = match reason.rsplit_once("subprocess failed with code ") {
        Some((_, code)) => format!("the program of {} exited with status {code}", attempt.id),
        None => format!("{}: {reason}", attempt.id),
    };
    if stderr.trim().is_empty() {
        return Some(FailureCause { summary, details: without_stack(&attempt.diagnostics) });
    }
    job.log(format!("stderr of {}:\n{stderr}", attempt.id));
    Some(FailureCause { summary, details: stderr })
}

pub fn of_launcher(kind: LauncherKind, exit: &Exit, output: &str) -> Error {
    // Streaming gives its reason on one line, among many that say nothing.
    let reason = ["Error Launching job : ", "Error launching job , "]
        .iter()
        .find_map(|start| Some(first_line(output.rsplit_once(start)?.1)));
    if let Some(reason) = reason {
        return Error::new(Kind::JobFailed, format!("Hadoop refused the job: {reason}"));
    }
    let who = match kind {
        LauncherKind::Driver => "the jar's program",
        LauncherKind::Submitter => "Hadoop's client",
    };
    Error::new(Kind::JobFailed, format!("{who} {exit}")).details(last_lines(output))
}
