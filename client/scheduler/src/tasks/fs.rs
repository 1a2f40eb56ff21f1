//! The `fs` task, and the copy of a result to a step's `output`.

use async_trait::async_trait;
use howdah_common::{Attributes, Context, Error, Kind, Removal, Result, StorePath};
use howdah_pipeline::{FromTo, FsOperation, List};

use super::{
    Task, TaskContext, count,
    fs_progress::{LastAttempt, START, Start, done_label, log_line},
};
use crate::{Outcome, db::new_id};

#[async_trait]
impl Task for List<FsOperation> {
    async fn run(&self, context: &TaskContext) -> Result<Outcome> {
        let start = match context.recall(START)? {
            Some(start) => start,
            None => plan(context, self).await?,
        };
        context.remember(START, &start).await?;
        let Start { changes, .. } = start;
        for (at, (operation, (change, is_made))) in self.iter().zip(&changes).enumerate() {
            if *is_made {
                context
                    .note(format!("An earlier attempt did this: {}", log_line(at, change)))
                    .await?;
            } else if context.recall::<bool>(&done_label(at))?.is_none() {
                context.check_stop()?;
                context.note(log_line(at, change)).await?;
                apply(context, operation).await.context(|| format!("cannot {change}"))?;
                context.remember(&done_label(at), &true).await?;
            }
        }
        let mut summary = count(self.len() as u64, "change");
        let taken_over = changes.iter().filter(|(_, is_made)| *is_made).count();
        if taken_over > 0 {
            summary += &format!(", {taken_over} made by an earlier attempt");
        }
        Ok(Outcome { summary: Some(summary), ..Default::default() })
    }
}

/// An attempt goes on where the last one stopped. After a success, or a redo of an earlier step, it
/// starts again, but never from before a `move` whose source has not come back.
async fn plan(context: &TaskContext, operations: &[FsOperation]) -> Result<Start> {
    let LastAttempt { mut made, cut_off, can_be_continued } = context.last_fs_attempt().await?;
    let mut changes = Vec::new();
    let mut first_to_repeat = 0;
    for (at, operation) in operations.iter().enumerate() {
        let change = describe(operation);
        let earlier = made.iter().position(|other| *other == change);
        let mut is_made = earlier.map(|at| made.remove(at)).is_some();
        if let FsOperation::Move(FromTo { from, to }) = operation
            && (is_made || cut_off.as_ref() == Some(&change))
            && !is_refilled(&operations[..at], &from.parse()?)
            && has_moved(context, &from.parse()?, &to.parse()?).await?
        {
            is_made = true;
            first_to_repeat = at + 1;
        }
        changes.push((change, is_made));
    }
    if !can_be_continued {
        changes[first_to_repeat..].iter_mut().for_each(|(_, is_made)| *is_made = false);
    }
    Ok(Start { earlier_attempts: context.earlier_attempts(), changes })
}

/// Whether one of `operations` makes `path` afresh, as when a copy is made and then moved into place.
fn is_refilled(operations: &[FsOperation], path: &StorePath) -> bool {
    operations.iter().any(|operation| match operation {
        FsOperation::Copy(FromTo { to, .. }) => {
            to.parse().is_ok_and(|to| path.below(&to).is_some())
        }
        _ => false,
    })
}

async fn has_moved(context: &TaskContext, from: &StorePath, to: &StorePath) -> Result<bool> {
    Ok(!exists(context, from).await? && exists(context, to).await?)
}

fn describe(operation: &FsOperation) -> String {
    match operation {
        FsOperation::Mkdir(path) => format!("make {path}"),
        FsOperation::Delete(path) => format!("delete {path}"),
        FsOperation::Touch(path) => format!("touch {path}"),
        FsOperation::Move(FromTo { from, to }) => format!("move {from} to {to}"),
        FsOperation::Copy(FromTo { from, to }) => format!("copy {from} to {to}"),
        FsOperation::Chmod(chmod) => format!("set the mode of {} to {}", chmod.path, chmod.mode.0),
    }
}

async fn apply(context: &TaskContext, operation: &FsOperation) -> Result<()> {
    let gateway = &context.gateway;
    match operation {
        FsOperation::Mkdir(path) => gateway.make_folders(&path.parse()?).await,
        FsOperation::Delete(path) => match gateway.safe_delete(&path.parse()?, true).await? {
            Removal::Trashed(place) => context.note(format!("It is in the trash: {place}")).await,
            Removal::Nothing | Removal::ForGood => Ok(()),
        },
        FsOperation::Touch(path) => {
            match gateway.write_file(&path.parse()?, Vec::new(), false).await {
                Err(error) if error.kind == Kind::AlreadyExists => Ok(()),
                written => written,
            }
        }
        FsOperation::Move(FromTo { from, to }) => {
            move_once(context, &from.parse()?, &to.parse()?).await
        }
        FsOperation::Copy(FromTo { from, to }) => {
            copy_over(context, &from.parse()?, &to.parse()?).await
        }
        FsOperation::Chmod(chmod) => {
            let changes = Attributes { permission: Some(chmod.bits()?), ..Default::default() };
            gateway.set_attributes(&chmod.path.parse()?, changes).await
        }
    }
}

async fn move_once(context: &TaskContext, from: &StorePath, to: &StorePath) -> Result<()> {
    if context.is_resumed() && has_moved(context, from, to).await? {
        return Ok(());
    }
    make_parent(context, to).await?;
    context.gateway.safe_rename(from, to, false).await
}

pub(super) async fn put_result(
    context: &TaskContext,
    outcome: &Outcome,
    output: &StorePath,
) -> Result<()> {
    let result = outcome.result.as_ref().ok_or_else(|| {
        Error::invalid("the step left no result for its `output`")
            .hint("end the SQL with a query, or have the jar write to {{ step.output }}")
    })?;
    copy_over(context, &result.path, output)
        .await
        .context(|| format!("cannot write the output {output}"))
}

/// Readers of `to` find what was there or the whole copy, never a mix.
async fn copy_over(context: &TaskContext, from: &StorePath, to: &StorePath) -> Result<()> {
    let gateway = &context.gateway;
    if from.below(to).is_some() {
        return Err(Error::invalid(format!("replacing {to} would remove {from}"))
            .hint("name a folder of its own"));
    }
    // In the run's folder, so that retention clears what a crash leaves.
    let copy = context.scratch(&format!("copy-{}", new_id()))?;
    make_parent(context, &copy).await?;
    gateway.safe_copy(from, &copy, false).await?;
    context.check_stop()?;
    // A scheduler that was replaced while it copied must not overwrite its successor's work.
    drop(context.fenced().await?);
    let replaced = gateway.safe_replace(&copy, to).await;
    if replaced.as_ref().is_err_and(|refusal| refusal.kind == Kind::PermissionDenied) {
        gateway.delete(&copy, true).await?;
    }
    replaced
}

pub(super) async fn make_parent(context: &TaskContext, path: &StorePath) -> Result<()> {
    context.gateway.make_folders(&path.parent().unwrap_or_else(StorePath::root)).await
}

pub(super) async fn exists(context: &TaskContext, path: &StorePath) -> Result<bool> {
    match context.gateway.file_status(path).await {
        Err(error) if matches!(error.kind, Kind::NotFound | Kind::NotADirectory) => Ok(false),
        found => found.map(|_| true),
    }
}
