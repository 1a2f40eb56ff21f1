//! Changes to the store that several tasks make, in ways that are safe to repeat.

use howdah_common::{Context, Error, Kind, Result, StorePath};

use super::TaskContext;
use crate::{Outcome, ids::new_id};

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
pub(super) async fn copy_over(
    context: &TaskContext,
    from: &StorePath,
    to: &StorePath,
) -> Result<()> {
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

pub(super) async fn has_moved(
    context: &TaskContext,
    from: &StorePath,
    to: &StorePath,
) -> Result<bool> {
    Ok(!exists(context, from).await? && exists(context, to).await?)
}
