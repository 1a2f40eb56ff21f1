//! Keeps a program that dropped the job's tag from passing for a success.
//!
//! What a program prints may be anything, so it only ever withholds a success, and only where the
//! ResourceManager agrees. Nothing that is found this way is killed.

use std::collections::BTreeSet;

use howdah_common::{Error, Kind, Result};
use howdah_engine::{Job, read_end};

use super::{resource_manager::ApplicationOutcome, watch::LaunchWatch};

/// What YARN's client library logs.
const SUBMITTED: &str = "YarnClientImpl: Submitted application ";
const LOG_BYTES: u64 = 4 << 20;

pub async fn check(watch: &LaunchWatch<'_>) -> Result<()> {
    let LaunchWatch { job, manager, .. } = *watch;
    let user = &job.caller.user;
    for id in mentioned(job).await {
        if watch.ledger.applications.contains_key(&id) {
            continue;
        }
        let Some(app) = manager.application(user, &id).await? else { continue };
        let kind = match app.outcome() {
            Some(ApplicationOutcome::Succeeded) => continue,
            Some(ApplicationOutcome::Failed | ApplicationOutcome::Killed) => Kind::JobFailed,
            None => Kind::OutcomeUnknown,
        };
        let state = app.shown_state();
        let message =
            format!("the program submitted {id} without the job's tag, and it is {state}");
        let hint = "have the program keep the tag in HOWDAH_YARN_TAG, so that its applications are \
                    followed and can be killed";
        return Err(Error::new(kind, message).hint(hint));
    }
    Ok(())
}

/// The applications that the job's log says were submitted.
pub async fn mentioned(job: &Job) -> Vec<String> {
    submitted_in(&read_end(&job.log_path, LOG_BYTES).await).into_iter().map(String::from).collect()
}

fn submitted_in(log: &str) -> BTreeSet<&str> {
    let is_id = |word: &&str| {
        let numbers = word.strip_prefix("application_").and_then(|rest| rest.split_once('_'));
        numbers.is_some_and(|(cluster, own)| {
            cluster.parse::<i64>().is_ok() && own.parse::<i32>().is_ok()
        })
    };
    let words = log.split(SUBMITTED).skip(1).filter_map(|rest| rest.split_whitespace().next());
    words.filter(is_id).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_well_formed_id_is_asked_about() {
        let log = ["application_17_0002", "application_17_0002/../x", "application_", ""]
            .map(|id| format!("INFO impl.{SUBMITTED}{id}\n"))
            .concat();
        assert_eq!(submitted_in(&log), BTreeSet::from(["application_17_0002"]));
    }
}
