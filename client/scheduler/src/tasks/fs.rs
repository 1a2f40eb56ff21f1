//! The `fs` task.

use async_trait::async_trait;
use howdah_common::{Attributes, Context, Kind, Removal, Result, StorePath};
use howdah_pipeline::{FromTo, FsOperation, List};

use super::{
    OwnTask, TaskContext, count,
    fs_plan::plan,
    fs_progress::{START, Start, copied_label, done_label, log_line},
    store::{copy_over, has_moved, make_parent},
};
use crate::{Copied, DataIdentity, Outcome, checks::CopySource};

#[async_trait]
impl OwnTask for List<FsOperation> {
    async fn run(&self, context: &TaskContext) -> Result<Outcome> {
        let start = match context.recall(START)? {
            Some(start) => start,
            None => plan(context, self).await?,
        };
        context.remember(START, &start).await?;
        let Start { changes, copies, .. } = start;
        let mut all_copies = Vec::new();
        for (at, (operation, (change, is_made))) in self.iter().zip(&changes).enumerate() {
            if *is_made {
                context
                    .note(format!("An earlier attempt did this: {}", log_line(at, change)))
                    .await?;
                all_copies.extend(copies.get(change).cloned());
            } else {
                let made = make_once(context, at, operation, change, &all_copies).await;
                all_copies.extend(made.context(|| format!("cannot {change}"))?);
            }
        }
        let mut summary = count(self.len() as u64, "change");
        let taken_over = changes.iter().filter(|(_, is_made)| *is_made).count();
        if taken_over > 0 {
            summary += &format!(", {taken_over} made by an earlier attempt");
        }
        Ok(Outcome { summary: Some(summary), copies: all_copies, ..Default::default() })
    }
}

/// Returns what a copy or a move brought where, if a `publish` may need to know.
async fn make_once(
    context: &TaskContext,
    at: usize,
    operation: &FsOperation,
    change: &str,
    copies_so_far: &[Copied],
) -> Result<Option<Copied>> {
    if context.recall::<bool>(&done_label(at))?.is_some() {
        return context.recall(&copied_label(at));
    }
    context.check_stop()?;
    context.note(log_line(at, change)).await?;
    let route = operation.route().filter(|_| context.pipeline.publishes_checked_data());
    let source_label = format!("source-{at}");
    let mut source: Option<CopySource> = context.recall(&source_label)?;
    if let Some(FromTo { from, .. }) = route.filter(|_| source.is_none()) {
        let records = context.earlier.records();
        let found =
            CopySource::take(&context.gateway, &from.parse()?, records, copies_so_far).await?;
        context.remember(&source_label, &found).await?;
        source = Some(found);
    }
    apply(context, operation).await?;
    let mut copied = None;
    if let (Some(FromTo { to, .. }), Some(source)) = (route, source) {
        let copy = Copied { source, to: DataIdentity::take(&context.gateway, &to.parse()?).await? };
        context.remember(&copied_label(at), &copy).await?;
        copied = Some(copy);
    }
    context.remember(&done_label(at), &true).await?;
    Ok(copied)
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
