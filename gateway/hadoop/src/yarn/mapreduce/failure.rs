//! Why a MapReduce job failed. Hadoop says that only in words, which are read here alone.

use howdah_common::{Error, Kind};
use howdah_engine::{Job, last_lines, supervisor::Exit};

use super::history::JobHistory;
use crate::yarn::{
    cluster::YarnCluster,
    container_logs::ContainerLog,
    framework::{FailureCause, LauncherKind},
    logs::{first_line, without_stack},
    resource_manager::YarnApplication,
};

const STDERR_BYTES: usize = 8192;

/// Why the task that sank the job failed, and its stderr.
pub async fn of_task(
    history: &JobHistory,
    cluster: &YarnCluster,
    job: &Job,
    application: &YarnApplication,
) -> Option<FailureCause> {
    let user = &job.caller.user;
    let attempt = history.failed_attempt(user, application).await.ok()??;
    job.log(format!("{}: {}", attempt.id, attempt.diagnostics.trim()));
    let log = ContainerLog {
        user,
        container: &attempt.assigned_container_id,
        node: &attempt.node_http_address,
        file: "stderr",
        bytes: STDERR_BYTES,
    };
    let stderr = last_lines(&log.read(cluster).await.unwrap_or_default());
    let reason = first_line(&attempt.diagnostics).trim_start_matches("Error: ");
    let summary = match reason.rsplit_once("subprocess failed with code ") {
        Some((_, code)) => format!("the program of {} exited with status {code}", attempt.id),
        None => format!("{}: {reason}", attempt.id),
    };
    if stderr.trim().is_empty() {
        return Some(FailureCause::new(summary, without_stack(&attempt.diagnostics)));
    }
    job.log(format!("stderr of {}:\n{stderr}", attempt.id));
    Some(FailureCause::new(summary, stderr))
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
