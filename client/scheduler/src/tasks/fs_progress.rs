//! Which of an `fs` step's changes earlier attempts have made, so that none is made twice. To repeat
//! an early `delete` after a later `move` would throw away what was moved.
//!
//! An attempt's journal has a line for each change that it begins, and a mark for each that it ends.

use std::collections::BTreeMap;

use howdah_common::Result;
use howdah_pipeline::{FromTo, FsOperation};
use serde::{Deserialize, Serialize};

use super::TaskContext;
use crate::{
    Copied,
    db::{AttemptId, JournalEntry, JournalEntryKind},
};

pub(super) const START: &str = "start";

/// Saved before an attempt changes anything.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Start {
    /// How many attempts the steps before it had made. A redo of any of them raises it.
    pub earlier_attempts: u32,
    /// Each of its changes in words, and whether an earlier attempt has made it.
    pub changes: Vec<(String, bool)>,
    /// What earlier attempts' copies and moves brought, by those words.
    pub copies: BTreeMap<String, Copied>,
}

/// What the last attempt that began did.
#[derive(Default)]
pub(super) struct LastAttempt {
    /// The changes that it made or took over.
    pub made: Vec<String>,
    /// The one that it began and did not see end.
    pub cut_off: Option<String>,
    /// It left changes unmade, and no step before it has been redone since.
    pub can_be_continued: bool,
    pub copies: BTreeMap<String, Copied>,
}

/// Journals hold these words, and a later attempt knows the change by them.
pub(super) fn describe(operation: &FsOperation) -> String {
    match operation {
        FsOperation::Mkdir(path) => format!("make {path}"),
        FsOperation::Delete(path) => format!("delete {path}"),
        FsOperation::Touch(path) => format!("touch {path}"),
        FsOperation::Move(FromTo { from, to }) => format!("move {from} to {to}"),
        FsOperation::Copy(FromTo { from, to }) => format!("copy {from} to {to}"),
        FsOperation::Chmod(chmod) => format!("set the mode of {} to {}", chmod.path, chmod.mode.0),
    }
}

pub(super) fn done_label(position: usize) -> String {
    format!("done-{position}")
}

pub(super) fn copied_label(position: usize) -> String {
    format!("copied-{position}")
}

pub(super) fn log_line(position: usize, change: &str) -> String {
    format!("{}. {change}", position + 1)
}

impl TaskContext {
    pub(super) fn earlier_attempts(&self) -> u32 {
        self.earlier.records().map(|step| step.attempts).sum()
    }

    pub(super) async fn last_fs_attempt(&self) -> Result<LastAttempt> {
        for number in (1..self.id.number).rev() {
            let id = AttemptId { number, ..self.id.clone() };
            let journal = id.journal(&self.scheduler.database).await?;
            if !journal.is_empty() {
                return read(&journal, self.earlier_attempts());
            }
        }
        Ok(LastAttempt::default())
    }
}

fn read(journal: &[JournalEntry], earlier_attempts: u32) -> Result<LastAttempt> {
    let start: Start = match journal.iter().find(|entry| entry.label == START) {
        Some(entry) => serde_json::from_str(&entry.body)?,
        None => Start { earlier_attempts, ..Start::default() },
    };
    let taken_over = start.changes.iter().filter(|(_, is_made)| *is_made);
    let mut last = LastAttempt { copies: start.copies.clone(), ..LastAttempt::default() };
    last.made.extend(taken_over.map(|(change, _)| change.clone()));
    for note in journal.iter().filter(|entry| entry.kind == JournalEntryKind::Note) {
        let line: String = serde_json::from_str(&note.body)?;
        let Some((number, change)) = line.split_once(". ") else { continue };
        let Ok(number @ 1..) = number.parse::<usize>() else { continue };
        if journal.iter().any(|entry| entry.label == done_label(number - 1)) {
            last.made.push(change.into());
            if let Some(copy) = journal.iter().find(|it| it.label == copied_label(number - 1)) {
                last.copies.insert(change.into(), serde_json::from_str(&copy.body)?);
            }
        } else {
            last.cut_off = Some(change.into());
        }
    }
    let is_unfinished = last.cut_off.is_some() || last.made.len() < start.changes.len();
    last.can_be_continued = is_unfinished && start.earlier_attempts == earlier_attempts;
    Ok(last)
}
