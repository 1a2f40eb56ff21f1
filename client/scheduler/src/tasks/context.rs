//! What a task is given: its step, the results before it, and the safe ways to act.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use howdah_client::Client;
use howdah_common::{Error, Kind, Result, StorePath};
use howdah_pipeline::{Pipeline, Scope, Step};
use serde::{Serialize, de::DeserializeOwned};
use tokio_util::sync::CancellationToken;

use crate::{
    Activity, Attempt, Scheduler, StepRecord,
    db::{
        self, AttemptId, JournalEntry, JournalEntryKind, Transaction, WriteOutcome, save_activity,
        to_json,
    },
    flow::{Earlier, Flow, RunDefinition, Unit, facts},
    run::Run,
};

pub(crate) struct TaskContext {
    pub scheduler: Scheduler,
    /// Acts as the run's owner, with the run's roles.
    pub gateway: Client,
    /// For watching and killing jobs, and for the run's own folder, whatever those roles.
    pub steward: Client,
    pub run: Arc<Run>,
    pub plan: Arc<RunDefinition>,
    pub pipeline: Arc<Pipeline>,
    pub id: AttemptId,
    /// The step with its templates filled in.
    pub step: Step,
    pub scope: Scope,
    /// The steps that come before this one, directly or not.
    pub earlier: Earlier,
    /// Cancelled when the attempt is to stop: at a cancel, a timeout, a skip or a redo.
    pub stop: CancellationToken,
    pub(super) unit: Unit,
    /// A person has asked for the step from its start.
    pub(super) starts_afresh: bool,
    /// The step's items or rounds, or a call's last step, for the attempt that gathers them.
    pub(super) parts: Vec<StepRecord>,
    /// Why the version could not be loaded, or the templates filled in.
    pub(super) problem: Option<Error>,
    memory: Mutex<Memory>,
}

struct Memory {
    attempt: Attempt,
    journal: Vec<JournalEntry>,
    /// An earlier call, here or elsewhere, may have done part of the work.
    resumed: bool,
    /// Whether `journal` is known to hold all that the database does.
    caught_up: bool,
    /// The labels of the jobs that have been seen to end.
    ended_jobs: BTreeSet<String>,
}

impl TaskContext {
    pub fn new(
        scheduler: &Scheduler,
        run: &Arc<Run>,
        flow: &Flow,
        unit: Unit,
        stop: CancellationToken,
        resumed: bool,
    ) -> Self {
        let pipeline = flow.plan.pipeline.clone();
        let record = flow.get(unit);
        let written = &pipeline.steps[unit.position];
        let mut earlier = flow.earlier(unit.position);
        let (mut scope, lacking) = match flow.scope(unit.position) {
            Ok(scope) => (scope, None),
            Err(error) => (flow.scope_at_best(unit.position), Some(error)),
        };
        let folder = format!("{}/attempt-{}", folder_of(&record.name), record.attempts);
        scope.output = run.folder().and_then(|run| run.join(&folder)).ok();
        scope.attempt = record.attempts;
        scope.item = record.item.clone().or(scope.item);
        let parts = || flow.parts_of(unit.position).map(|part| flow.get(part));
        if let (Some(repeat), Some(round)) = (&written.repeat, unit.part) {
            let from = repeat.from.as_ref().and_then(|from| earlier.get(from));
            let previous = parts().take(round).filter(|part| part.result().is_some()).last();
            scope.round = Some(round as u32 + 1);
            scope.previous = previous.or(from).map(facts);
            earlier.previous = previous.cloned();
        }
        let gathers = unit.part.is_none() && record.parts > 0;
        let rendered = if gathers { written.render_output(&scope) } else { written.render(&scope) };
        let (step, problem) = match rendered {
            Ok(step) => (step, lacking.or(flow.plan.version.problem.clone())),
            Err(problem) => (written.clone(), Some(problem.into())),
        };
        let memory = Memory {
            attempt: Attempt::running(record),
            journal: Vec::new(),
            resumed,
            caught_up: !resumed,
            ended_jobs: BTreeSet::new(),
        };
        Self {
            scheduler: scheduler.clone(),
            gateway: scheduler.gateway_of_run(run, &flow.plan.version),
            steward: scheduler.gateway_for(&run.owner),
            run: run.clone(),
            id: AttemptId {
                run_id: run.id.clone(),
                step: record.name.clone(),
                number: record.attempts,
            },
            parts: parts()
                .filter(|_| gathers)
                .cloned()
                .chain(flow.gathered_by_call(unit.position))
                .collect(),
            starts_afresh: record.starts_afresh,
            memory: memory.into(),
            plan: flow.plan.clone(),
            pipeline,
            step,
            scope,
            earlier,
            stop,
            unit,
            problem,
        }
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The step with its templates as written.
    pub fn written(&self) -> &Step {
        &self.pipeline.steps[self.unit.position]
    }

    /// This attempt's own folder, which does not exist yet.
    pub fn output(&self) -> Result<&StorePath> {
        self.scope
            .output
            .as_ref()
            .ok_or_else(|| Error::invalid("the run's folder has too long a path"))
    }

    /// A fresh path beside [`Self::output`], for what is not the result.
    pub fn scratch(&self, label: &str) -> Result<StorePath> {
        StorePath::parse(&format!("{}-{label}", self.output()?))
    }

    /// Whether an earlier call of the task may have done part of the work.
    pub fn is_resumed(&self) -> bool {
        self.memory().resumed
    }

    pub fn check_stop(&self) -> Result<()> {
        if self.stop.is_cancelled() { Err(stopped()) } else { Ok(()) }
    }

    /// Abandons `work` when the attempt is to stop. Only for work that leaves nothing running.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.stop.run_until_cancelled(work).await.unwrap_or_else(|| Err(stopped()))
    }

    /// A transaction that holds the run's lock. It is refused once another scheduler has the run.
    pub async fn fenced(&self) -> Result<Transaction> {
        let mut transaction = self.scheduler.database.begin().await?;
        match db::runs::fence(&mut transaction, &self.run).await? {
            WriteOutcome::Written => Ok(transaction),
            WriteOutcome::Refused => Err(replaced()),
        }
    }

    /// What [`Self::remember`] saved for this attempt, in this process or an earlier one.
    pub fn recall<T: DeserializeOwned>(&self, label: &str) -> Result<Option<T>> {
        let memory = self.memory();
        let entry = memory.journal.iter().find(|entry| entry.label == label);
        Ok(entry.map(|entry| serde_json::from_str(&entry.body)).transpose()?)
    }

    /// Saves a value durably. The first one saved under a label stands.
    pub async fn remember(&self, label: &str, value: &(impl Serialize + Sync)) -> Result<()> {
        self.append(label, JournalEntryKind::Value, to_json(value)?).await
    }

    /// Adds a line to the attempt's log, unless it is there already.
    pub async fn note(&self, text: impl AsRef<str>) -> Result<()> {
        let body = to_json(&text.as_ref())?;
        if self.memory().journal.iter().any(|entry| entry.body == body) {
            return Ok(());
        }
        self.append(&format!("note-{}", crate::ids::new_id()), JournalEntryKind::Note, body).await
    }

    pub(super) async fn append(
        &self,
        label: &str,
        kind: JournalEntryKind,
        body: String,
    ) -> Result<()> {
        let entry = {
            let memory = self.memory();
            if memory.journal.iter().any(|entry| entry.label == label) {
                return Ok(());
            }
            JournalEntry { label: label.into(), place: memory.journal.len() as i64, kind, body }
        };
        let appended = self.id.append(&self.scheduler.database, self.run.epoch, &entry).await?;
        if appended == WriteOutcome::Refused {
            // Either the run is another's, or a write that seemed to fail has landed after all.
            self.fenced().await?;
            return Err(Error::unavailable("an earlier write to the database to be read back"));
        }
        self.memory().journal.push(entry);
        Ok(())
    }

    /// Reads the journal, unless it is known.
    pub async fn catch_up(&self) -> Result<()> {
        if !self.memory().caught_up {
            let journal = self.id.journal(&self.scheduler.database).await?;
            let mut memory = self.memory();
            memory.journal = journal;
            memory.caught_up = true;
        }
        Ok(())
    }

    /// The labels of the jobs that this attempt has saved, in order.
    pub(super) fn job_labels(&self) -> Vec<String> {
        let memory = self.memory();
        let jobs = memory.journal.iter().filter(|entry| entry.kind == JournalEntryKind::Job);
        jobs.map(|entry| entry.label.clone()).collect()
    }

    pub(super) fn has_job_ended(&self, label: &str) -> bool {
        self.memory().ended_jobs.contains(label)
    }

    pub(super) fn mark_job_ended(&self, label: &str) {
        self.memory().ended_jobs.insert(label.into());
    }

    /// Whether it is certain that none of the attempt's jobs is running.
    pub fn is_settled(&self) -> bool {
        let caught_up = self.memory().caught_up;
        caught_up && self.job_labels().iter().all(|label| self.has_job_ended(label))
    }

    pub fn activity(&self) -> Activity {
        self.memory().attempt.activity.clone()
    }

    /// Changes what the attempt's final report will say, without a write.
    pub(super) fn set_activity(&self, change: impl FnOnce(&mut Activity)) -> Option<Attempt> {
        let mut memory = self.memory();
        let before = memory.attempt.activity.clone();
        change(&mut memory.attempt.activity);
        (memory.attempt.activity != before).then(|| memory.attempt.clone())
    }

    /// Shows people how the attempt is getting on. Nothing depends on it, so it cannot fail.
    pub async fn show(&self, change: impl FnOnce(&mut Activity)) {
        if let Some(attempt) = self.set_activity(change) {
            let _ = save_activity(self.scheduler.database.writer(), &self.id, &attempt).await;
            self.scheduler.changed.send_replace(());
        }
    }

    pub async fn note_outage(&self, outage: &Error) {
        {
            let mut memory = self.memory();
            memory.resumed = true;
            memory.caught_up = false;
        }
        self.show(|activity| activity.waiting_for = Some(format!("an outage to end: {outage}")))
            .await;
    }
}

/// That of a step or a part, below the run's.
pub(super) fn folder_of(step: &str) -> String {
    step.replace('[', "/item-").replace(']', "").replace('.', "/")
}

fn stopped() -> Error {
    Error::new(Kind::Cancelled, "the step was stopped")
}

fn replaced() -> Error {
    Error::new(Kind::Conflict, "another scheduler has taken over this run")
}
