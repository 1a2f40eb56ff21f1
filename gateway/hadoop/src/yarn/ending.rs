//! Tells the user how a job ended: its last counters, and its result or the cause of its failure.

use std::time::Duration;

use howdah_common::{Error, JobResult, Kind, Result};
use howdah_engine::{Job, supervisor::Exit};
use tokio::time::timeout;

use super::{
    framework::{FailureCause, LauncherKind},
    logs::{first_line, launcher_output, without_stack},
    resource_manager::{ApplicationOutcome, YarnApplication},
    untagged,
    verdict::LaunchVerdict,
    watch::{LaunchWatch, LauncherState},
};

/// Nothing but detail depends on them.
const LAST_REPORTS_TIME: Duration = Duration::from_secs(20);

pub enum LaunchEnd {
    Succeeded(JobResult),
    /// So another launch may follow.
    SubmittedNothing,
}

/// An error is the job's own.
pub async fn conclude(watch: &mut LaunchWatch<'_>, verdict: LaunchVerdict) -> Result<LaunchEnd> {
    let LaunchWatch { job, framework, .. } = *watch;
    if let Some(objection) = watch.objection().filter(|_| !job.stop.is_cancelled()) {
        return Err(objection);
    }
    match verdict {
        LaunchVerdict::Succeeded => {
            if framework.launcher_kind(&job.work) == LauncherKind::Driver {
                untagged::check(watch).await?;
            }
            gather_last_reports(watch).await;
            drop_incomplete_counters(watch);
            framework.result(job, &watch.reports).await.map(LaunchEnd::Succeeded)
        }
        LaunchVerdict::ApplicationFailed(place) => {
            gather_last_reports(watch).await;
            let apps: Vec<_> = watch.ledger.applications.values().collect();
            Err(application_failure(watch, apps[place]).await)
        }
        LaunchVerdict::LauncherFailed => {
            let exit = watch.launcher.exit().unwrap_or(&Exit::Stopped);
            let mut error =
                framework.launcher_failure(&job.work, exit, &launcher_output(job).await);
            if let Some(app) = watch.ledger.applications.values().next_back() {
                error.hint.get_or_insert_with(|| watch.manager.where_to_look(app));
            }
            Err(error)
        }
        LaunchVerdict::Cancelled => Err(Job::cancelled()),
        LaunchVerdict::Unknown => Err(unknown_outcome(watch)),
        LaunchVerdict::LaunchAgain => Ok(LaunchEnd::SubmittedNothing),
    }
}

async fn gather_last_reports(watch: &mut LaunchWatch<'_>) {
    let gather = async {
        for app in watch.ledger.applications.values() {
            match watch.framework.last_report(watch.job, app).await {
                Ok(report) => watch.reports.extend(report.map(|report| (app.id.clone(), report))),
                Err(error) => return watch.job.log(format!("no last counters: {error}")),
            }
        }
    };
    let _ = timeout(LAST_REPORTS_TIME, gather).await;
    watch.publish();
}

/// Later steps compute with counters, so those from mid-job must not pass for the last ones.
fn drop_incomplete_counters(watch: &mut LaunchWatch<'_>) {
    let is_known = |app: &YarnApplication| {
        !watch.framework.has_counters(app)
            || watch.reports.get(&app.id).is_some_and(|it| it.is_final)
    };
    if !watch.ledger.applications.values().all(is_known) {
        watch.job.log("the history server did not give the job's last counters, so it has none");
        watch.reports.values_mut().for_each(|report| report.counters.clear());
        watch.publish();
    }
}

async fn application_failure(watch: &LaunchWatch<'_>, app: &YarnApplication) -> Error {
    let how = if app.outcome() == Some(ApplicationOutcome::Killed) {
        "was killed on YARN"
    } else {
        "failed"
    };
    watch.job.log(app.diagnostics.trim());
    let cause = watch.framework.failure_cause(watch.job, app).await;
    let FailureCause { summary, details, hint } = cause.unwrap_or_else(|| {
        FailureCause::new(first_line(&app.diagnostics), without_stack(&app.diagnostics))
    });
    let hints: Vec<_> = hint.into_iter().chain([watch.manager.where_to_look(app)]).collect();
    let message = format!("{} {how}: {summary}", app.id);
    Error::new(Kind::JobFailed, message.trim_end_matches([':', ' ']))
        .details(details)
        .hint(hints.join("; "))
}

fn unknown_outcome(watch: &LaunchWatch) -> Error {
    let message = match watch.ledger.unfinished().first() {
        Some(app) => format!("neither YARN nor the history server knows how {} ended", app.id),
        None if watch.launcher == LauncherState::Lost => {
            "the job's launcher died with its supervisor, and what it did cannot be learned".into()
        }
        None => "the job was launched, but neither YARN nor the history server knows of it".into(),
    };
    Error::new(Kind::OutcomeUnknown, message)
        .hint("check what it wrote, then run it again if that is safe")
}
