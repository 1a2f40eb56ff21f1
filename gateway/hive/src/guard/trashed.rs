//! Moves what a statement is to delete into the trash, and back if the statement does not succeed.
//!
//! Invariant: each move is on record before it is made.

use std::fmt;

use howdah_common::{Error, Kind, Result, StorePath};
use howdah_engine::Job;
use howdah_store::{IfExists, find};

use crate::{
    record::{HiveScriptRecord, PendingMove, ScriptJournal, StatementStage},
    run::through_outages,
};

/// The job's error names this many, and its log all.
const NAMED_MOVES: usize = 3;

/// The cause of a failure that is the gateway's own disk's, and no refusal by the trash.
#[derive(Debug)]
struct NotRecorded;

impl fmt::Display for NotRecorded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the move is not on record")
    }
}

impl std::error::Error for NotRecorded {}

/// What the trash refuses is left for Hive to delete. An outage is no refusal.
pub async fn take(job: &Job, journal: &ScriptJournal, path: &StorePath) -> Result<()> {
    match through_outages(job, || take_once(job, journal, path)).await {
        Err(error) if error.cause::<NotRecorded>().is_some() => Err(error),
        Err(refusal) if refusal.kind != Kind::Cancelled => {
            journal.change(|record| forget(record, path));
            job.log(format!("{path} cannot go to the trash: {refusal}"));
            Ok(())
        }
        outcome => outcome,
    }
}

/// Safe to repeat, since a rename can take effect and still report an outage.
async fn take_once(job: &Job, journal: &ScriptJournal, path: &StorePath) -> Result<()> {
    if find(&*job.store, &job.caller, path).await?.is_none() {
        return Ok(());
    }
    let ready = job.gate.trash().prepare(&job.caller, path).await?;
    ready.fill(|place| move_to(job, journal, path, place)).await?;
    Ok(())
}

async fn move_to(
    job: &Job,
    journal: &ScriptJournal,
    path: &StorePath,
    place: StorePath,
) -> Result<()> {
    let way_back = PendingMove { from: place.clone(), to: path.clone() };
    let note = |record: &mut HiveScriptRecord| {
        forget(record, path);
        record.statement.follow_up.get_or_insert_default().trashed.push(way_back);
    };
    journal.save(note).await.map_err(|error| error.caused_by(NotRecorded))?;
    job.store.commit(&job.caller, path, &place, IfExists::Refuse).await
}

fn forget(record: &mut HiveScriptRecord, path: &StorePath) {
    if let Some(pending) = &mut record.statement.follow_up {
        pending.trashed.retain(|it| it.to != *path);
    }
}

fn on_record(journal: &ScriptJournal) -> Vec<PendingMove> {
    journal.now().statement.follow_up.unwrap_or_default().trashed
}

/// Puts back all that it can. Safe to repeat.
pub async fn put_back(job: &Job, journal: &ScriptJournal) -> Result<()> {
    let mut outcome = Ok(());
    for pending in on_record(journal) {
        match through_outages(job, || move_back(job, &pending)).await {
            Ok(()) => journal.change(|record| forget(record, &pending.to)),
            Err(error) if error.kind == Kind::Cancelled => return Err(error),
            Err(error) => outcome = Err(error),
        }
    }
    outcome
}

async fn move_back(job: &Job, pending: &PendingMove) -> Result<()> {
    let Job { store, caller, gate, .. } = job;
    let PendingMove { from, to } = pending;
    // It was never moved, or is back already.
    if find(&**store, caller, from).await?.is_none() && find(&**store, caller, to).await?.is_some()
    {
        return Ok(());
    }
    let found = gate.trash().locate(caller, from).await?;
    let found =
        found.ok_or_else(|| Error::not_found(format!("{from} is no longer in the trash")))?;
    store.commit(caller, &found, to, IfExists::Refuse).await
}

/// For a job that ends with `error`, which then names whatever has to stay in the trash.
pub async fn after_failure(job: &Job, journal: &ScriptJournal, error: Error) -> Error {
    let is_in_doubt = match journal.now().statement.stage {
        StatementStage::Succeeded { .. } => return error,
        StatementStage::NotSent => false,
        StatementStage::Sent | StatementStage::Running(_) => error.kind == Kind::OutcomeUnknown,
    };
    if !is_in_doubt && let Err(failure) = put_back(job, journal).await {
        job.log(format!("The statement's files cannot all be put back: {failure}"));
    }
    let mut left = Vec::new();
    for PendingMove { from, to } in on_record(journal) {
        let found = job.gate.trash().locate(&job.caller, &from).await.ok().flatten();
        left.push(format!("{to} is at {}", found.unwrap_or(from)));
    }
    if left.is_empty() {
        return error;
    }
    job.log(format!("In the trash:\n{}", left.join("\n")));
    if left.len() > NAMED_MOVES {
        left.truncate(NAMED_MOVES);
        left.push("the job's log has the rest".into());
    }
    let message = format!(
        "{error}; its files are in the trash, to be moved back if the table still needs them: {}",
        left.join(", ")
    );
    error.with_message(message)
}
