//! Decides which of an `fs` step's changes an attempt leaves as an earlier one made them.

use howdah_common::{Result, StorePath};
use howdah_pipeline::{FromTo, FsOperation};

use super::{
    TaskContext,
    fs_progress::{LastAttempt, Start, describe},
    store::{exists, has_moved},
};

/// An attempt goes on where the last one stopped. After a success, or a redo that names it or an
/// earlier step, it starts again, but for what could only undo a copy or a move whose source is
/// used up.
pub(super) async fn plan(context: &TaskContext, operations: &[FsOperation]) -> Result<Start> {
    let LastAttempt { mut made, cut_off, can_be_continued, copies } =
        context.last_fs_attempt().await?;
    let mut changes = Vec::new();
    for operation in operations {
        let change = describe(operation);
        let earlier = made.iter().position(|other| *other == change);
        let mut is_made = earlier.map(|at| made.remove(at)).is_some();
        if let FsOperation::Move(FromTo { from, to }) = operation
            && cut_off.as_ref() == Some(&change)
        {
            is_made = has_moved(context, &from.parse()?, &to.parse()?).await?;
        }
        changes.push((change, is_made));
    }
    if (context.starts_afresh || !can_be_continued) && changes.iter().any(|(_, is_made)| *is_made) {
        let made: Vec<_> = changes.iter().map(|(_, is_made)| *is_made).collect();
        let settled = settled_places(context, operations, &made).await?;
        for (operation, (_, is_made)) in operations.iter().zip(&mut changes) {
            *is_made &= touches(operation, &settled)?;
        }
    }
    Ok(Start { earlier_attempts: context.earlier_attempts(), changes, copies })
}

/// Both ends of each copy or move that cannot be made again, and of those that would disturb one.
async fn settled_places(
    context: &TaskContext,
    operations: &[FsOperation],
    made: &[bool],
) -> Result<Vec<StorePath>> {
    let mut settled = Vec::new();
    let mut refilled = Vec::<StorePath>::new();
    let mut others = Vec::new();
    for (operation, is_made) in operations.iter().zip(made) {
        let Some(FromTo { from, to }) = operation.route() else { continue };
        let from: StorePath = from.parse()?;
        let to: StorePath = to.parse()?;
        if refilled.iter().any(|place| from.overlaps(place))
            || has_content(context, operations, &from).await?
        {
            refilled.push(to.clone());
        } else if *is_made && exists(context, &to).await? {
            settled.extend([from, to]);
            continue;
        }
        others.extend(is_made.then_some([from, to]));
    }
    let disturbs = |ends: &[StorePath; 2], settled: &[StorePath]| {
        ends.iter().any(|end| settled.iter().any(|place| end.overlaps(place)))
    };
    while let Some(at) = others.iter().position(|ends| disturbs(ends, &settled)) {
        settled.extend(others.remove(at));
    }
    Ok(settled)
}

/// Whether `path` holds anything but what the step's own `mkdir` and `touch` put back.
async fn has_content(
    context: &TaskContext,
    operations: &[FsOperation],
    path: &StorePath,
) -> Result<bool> {
    if !exists(context, path).await? {
        return Ok(false);
    }
    let own = operations.iter().filter_map(|operation| match operation {
        FsOperation::Mkdir(made) | FsOperation::Touch(made) => made.parse::<StorePath>().ok(),
        FsOperation::Delete(_)
        | FsOperation::Move(_)
        | FsOperation::Copy(_)
        | FsOperation::Chmod(_) => None,
    });
    let own: Vec<_> = own.collect();
    let is_own = |place: &StorePath| own.iter().any(|made| made.below(place).is_some());
    let mut pending = vec![context.gateway.file_status(path).await?];
    while let Some(entry) = pending.pop() {
        if !is_own(&entry.path) || !entry.is_folder() && entry.length > 0 {
            return Ok(true);
        }
        if entry.is_folder() {
            pending.extend(context.gateway.list(&entry.path).await?);
        }
    }
    Ok(false)
}

fn touches(operation: &FsOperation, places: &[StorePath]) -> Result<bool> {
    let path: StorePath = match operation {
        FsOperation::Delete(path) => path.parse()?,
        FsOperation::Move(route) | FsOperation::Copy(route) => route.to.parse()?,
        FsOperation::Mkdir(_) | FsOperation::Touch(_) | FsOperation::Chmod(_) => return Ok(false),
    };
    Ok(places.iter().any(|place| place.overlaps(&path)))
}
