//! Lists a script's applications while it runs, and sees them to their end once it has ended.

use std::{
    collections::BTreeSet,
    convert::Infallible,
    time::{Duration, SystemTime},
};

use howdah_common::{Error, FileSource, Kind, Result, ShellJob};
use howdah_engine::Job;
use tokio::time::{Instant, sleep, timeout};

use crate::yarn::{
    cluster::YarnCluster,
    framework::job_tag,
    kill::ApplicationKiller,
    logs::{first_line, without_stack},
    resource_manager::{ApplicationOutcome, ResourceManager, YarnApplication},
    untagged,
};

/// A script with one of these words is not let go until YARN has answered.
const SUBMITTERS: [&str; 9] =
    ["distcp", "hadoop", "hive", "mapred", "pig", "spark-sql", "spark-submit", "sqoop", "yarn"];
const FASTEST_POLL: Duration = Duration::from_millis(500);
const SLOWEST_POLL: Duration = Duration::from_secs(5);
/// A program that was killed may have left a submission on its way.
const LATE_SUBMISSION: Duration = Duration::from_secs(2);
/// Before that no JVM has come so far as to submit.
const EARLIEST_SUBMISSION: Duration = Duration::from_millis(500);
/// How long YARN gets to answer about a script that has shown no sign of an application.
const PATIENCE: Duration = Duration::from_secs(5);
/// How far the cluster's clock may be ahead of the gateway's.
const CLOCK_SLACK: Duration = Duration::from_secs(5);

pub struct ScriptWatch<'a> {
    cluster: &'a YarnCluster,
    manager: &'a ResourceManager,
    job: &'a Job,
    started: Instant,
}

impl<'a> ScriptWatch<'a> {
    pub fn new(cluster: &'a YarnCluster, manager: &'a ResourceManager, job: &'a Job) -> Self {
        Self { cluster, manager, job, started: Instant::now() }
    }

    pub async fn follow(&self) -> Infallible {
        loop {
            self.pause().await;
            // An outage matters only at the end.
            let _ = self.look().await;
        }
    }

    pub async fn settle(&self, succeeded_at: Option<SystemTime>) -> Result<()> {
        let job = self.job;
        if succeeded_at.is_none() && self.may_have_submitted() {
            sleep(LATE_SUBMISSION).await;
        }
        let mentioned = untagged::mentioned(job).await;
        let has_sign = !mentioned.is_empty()
            || !job.progress.borrow().applications.is_empty()
            || job.work.downcast().is_ok_and(names_a_submitter);
        if !has_sign {
            match timeout(PATIENCE, self.look_and_kill(None)).await {
                Ok(Ok(apps)) if apps.is_empty() => return Ok(()),
                Ok(Ok(_)) => {}
                Ok(Err(_)) | Err(_) => {
                    job.log(
                        "YARN does not answer, and the script seems to have started nothing there",
                    );
                    return Ok(());
                }
            }
        }
        let mut unseen = BTreeSet::new();
        let mut was_stopped = false;
        let mut killer = ApplicationKiller::default();
        let apps = loop {
            let must_kill = succeeded_at.is_none() || job.stop.is_cancelled();
            match self.look_and_kill(must_kill.then_some(&mut killer)).await {
                Ok(apps) if apps.iter().all(|app| app.outcome().is_some()) => break apps,
                Ok(apps) => {
                    let undecided = apps.into_iter().filter(|app| app.final_status == "UNDEFINED");
                    unseen.extend(undecided.map(|app| app.id));
                    was_stopped |= must_kill;
                    let what = if must_kill { "YARN to confirm the kill of " } else { "" };
                    job.note(Some(format!("waiting for {what}what the script left running")));
                }
                Err(error) => job.note_outage(&error),
            }
            self.pause().await;
        };
        job.note(None);
        for id in mentioned.iter().filter(|id| apps.iter().all(|app| app.id != **id)) {
            job.log(format!("YARN does not list {id} with the job's tag, so it was not followed"));
        }
        let Some(succeeded_at) = succeeded_at else { return Ok(()) };
        if was_stopped {
            return Err(Job::cancelled());
        }
        // One that ended while the script ran was the script's own to judge.
        let outlived = |app: &&YarnApplication| {
            let ended_at = SystemTime::UNIX_EPOCH + Duration::from_millis(app.finished_time);
            unseen.contains(&app.id) || ended_at > succeeded_at + CLOCK_SLACK
        };
        if let Some(id) = unseen.iter().find(|id| apps.iter().all(|app| app.id != **id)) {
            let message = format!("the script left {id} running, and YARN has forgotten it");
            return Err(Error::new(Kind::OutcomeUnknown, message)
                .hint("check what it wrote, then run it again if that is safe"));
        }
        let mut left = apps.iter().filter(outlived);
        left.find(|app| has_failed(app)).map_or(Ok(()), |app| Err(self.failure_of(app)))
    }

    fn may_have_submitted(&self) -> bool {
        let equipped_at = self.job.dir.join("conf").metadata().and_then(|it| it.modified());
        equipped_at.is_ok_and(|at| at.elapsed().is_ok_and(|ran| ran > EARLIEST_SUBMISSION))
    }

    fn failure_of(&self, app: &YarnApplication) -> Error {
        let message = format!(
            "the script left {} running, and it is {}: {}",
            app.id,
            app.shown_state(),
            first_line(&app.diagnostics)
        );
        Error::new(Kind::JobFailed, message.trim_end_matches([':', ' ']))
            .details(without_stack(&app.diagnostics))
            .hint(self.manager.where_to_look(app))
    }

    async fn pause(&self) {
        sleep((self.started.elapsed() / 60).clamp(FASTEST_POLL, SLOWEST_POLL)).await;
    }

    async fn look_and_kill(
        &self,
        killer: Option<&mut ApplicationKiller>,
    ) -> Result<Vec<YarnApplication>> {
        // A ResourceManager that is starting lists nothing, so it must first be known to be active.
        self.manager.info(&self.job.caller.user).await?;
        let apps = self.look().await?;
        let Some(killer) = killer else { return Ok(apps) };
        // One that cannot be killed does not spare the others.
        let mut outcome = Ok(());
        for app in apps.iter().filter(|app| app.outcome().is_none()) {
            outcome = outcome.and(killer.kill(self.cluster, self.manager, self.job, &app.id).await);
        }
        outcome.map(|()| apps)
    }

    async fn look(&self) -> Result<Vec<YarnApplication>> {
        let job = self.job;
        let apps = self.manager.tagged(&job.caller.user, &job_tag(job)).await?;
        job.progress.send_if_modified(|progress| {
            let listed = &mut progress.applications;
            let before = listed.clone();
            for app in &apps {
                let place = listed.iter().position(|it| it.id == app.id);
                if place.is_none_or(|place| listed[place].state != app.shown_state()) {
                    job.log(app.news());
                }
                match place {
                    Some(place) => listed[place] = app.shown(),
                    None => listed.push(app.shown()),
                }
            }
            *listed != before
        });
        Ok(apps)
    }
}

fn names_a_submitter(shell: &ShellJob) -> bool {
    let files = shell.files.iter().filter_map(|file| match &file.source {
        FileSource::Inline(bytes) => str::from_utf8(bytes).ok(),
        FileSource::Store(_) => None,
    });
    let texts = files.chain([shell.script.as_str()]);
    let mut words = texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '-'));
    words.any(|word| SUBMITTERS.contains(&word))
}

/// A session of Tez that is closed has only ENDED.
fn has_failed(app: &YarnApplication) -> bool {
    app.outcome() != Some(ApplicationOutcome::Succeeded) && app.final_status != "ENDED"
}
