//! Lets a `publish` go ahead only on the very files that its run made, and its checks passed on.

use howdah_common::{Error, Kind, Result, StorePath};
use howdah_hiveql::{Footprint, split};
use howdah_pipeline::{Step, Task, Usage};

use super::TaskContext;
use crate::{
    DataIdentity, State,
    checks::{RunData, VerifyGuard, VerifyGuards},
    fairness::off_runtime,
};

/// Returns the files that the verdict rests on. `data` is what the step calls `published`.
pub(super) async fn require_checks(
    context: &TaskContext,
    data: &str,
    published: &DataIdentity,
) -> Result<Vec<DataIdentity>> {
    let record = |position| context.earlier.at(position);
    let scope = |position| context.earlier.scope_of(position);
    let run = RunData { pipeline: &context.pipeline, scope: &scope, record: &record };
    let VerifyGuards { tied: mut guards, others } =
        off_runtime(|| run.guards(context.unit.position, &published.path));
    for other in others {
        // A link gives the same files a path that has nothing in common with theirs.
        if let Some(path) = &other.path
            && context.gateway.identify(path).await.is_ok_and(|digest| digest == published.digest)
        {
            guards.push(other);
        }
    }
    let mut relied_on = Vec::new();
    for guard in guards {
        let Some(verified) = guard.verified() else {
            return Err(unverified(context, data, &guard, &why_not(&guard)));
        };
        let chain = files_between(&run, verified, published);
        for files in chain.into_iter().filter(|files| files != published) {
            if !files.is_current(&context.gateway).await? {
                let fault = "checked other files than are there now";
                return Err(unverified(context, data, &guard, fault));
            }
            relied_on.push(files);
        }
    }
    Ok(relied_on)
}

/// The files that must be as they were, for a check of `verified` to hold of `published`.
fn files_between(
    run: &RunData,
    verified: DataIdentity,
    published: &DataIdentity,
) -> Vec<DataIdentity> {
    let route = run.route(&verified.path, &published.path).unwrap_or_default();
    let origin = route.last().map_or(&published.path, |copy| &copy.source.files.path);
    // Where one reads a step's result and the other its `output`, that must still be the copy.
    let mut files = match run.copy(origin, &verified.path) {
        Some(copy) if *copy == verified => Vec::new(),
        Some(copy) => vec![copy.clone(), verified],
        None => run.copy(&verified.path, origin).cloned().into_iter().chain([verified]).collect(),
    };
    // What a copy did not find as it was checked must be shown to be so now, with its source.
    for copy in route.into_iter().rev() {
        files.retain(|files| !copy.source.had(files));
        if files.iter().any(|files| files.path.overlaps(&copy.source.files.path)) {
            files.push(copy.source.files.clone());
        }
        files.push(copy.to.clone());
    }
    files
}

fn why_not(guard: &VerifyGuard) -> String {
    let Some(record) = guard.record else {
        let doubt = if guard.path.is_none() { "may check it, and " } else { "" };
        return format!("{doubt}does not come before this step");
    };
    match &record.by_hand {
        Some(by) => format!("was marked {} by {by}", record.state()),
        None if record.state() == State::Failed => "failed".into(),
        None => format!("was {}", record.state()),
    }
}

fn unverified(context: &TaskContext, data: &str, guard: &VerifyGuard, fault: &str) -> Error {
    let name = guard.name;
    let run = &context.run.id;
    let remedy = match guard.record {
        Some(_) => format!("run `howdah redo {run} --from-step {name}`"),
        None if context.pipeline.frame_of(context.unit.position).is_some()
            || name.contains('.') =>
        {
            format!("give the calls `needs`, so that `{name}` comes before this step")
        }
        None => format!("add `{name}` to this step's `needs`"),
    };
    Error::new(Kind::Conflict, format!("`{data}` is not verified: the step `{name}` {fault}"))
        .hint(format!("{remedy}, or overrule it with `howdah result force {run} --reason TEXT`"))
}

pub(super) async fn require_unchanged(context: &TaskContext, all: Vec<DataIdentity>) -> Result<()> {
    for files in all {
        if !files.is_current(&context.gateway).await? {
            let message = format!("{} changed while it was being published", files.path);
            return Err(Error::new(Kind::Conflict, message)
                .hint("publish a step's result, which never changes"));
        }
    }
    Ok(())
}

/// A path that is an earlier step's `output` must still hold this run's copy, and no other slot's.
pub(super) async fn require_own_output(
    context: &TaskContext,
    published: &DataIdentity,
) -> Result<()> {
    let pipeline = &context.pipeline;
    for position in pipeline.order().into_iter().rev() {
        let step = &pipeline.steps[position];
        let Some(record) = context.earlier.at(position) else { continue };
        let copy = record.outcome.as_ref().and_then(|outcome| outcome.output.as_ref());
        let fault = match copy {
            Some(copy) if copy.path.overlaps(&published.path) => {
                if copy.is_current(&context.gateway).await? {
                    return Ok(());
                }
                "has been changed since"
            }
            _ if record.by_hand.is_some()
                && off_runtime(|| writes_to(context, position, &published.path)) =>
            {
                "holds nothing of this run, since a person marked"
            }
            // It may have changed the copy on purpose.
            _ if record.outcome.is_some() && off_runtime(|| may_change_files(step)) => {
                return Ok(());
            }
            _ => continue,
        };
        let path = &published.path;
        let name = &step.name;
        let run = &context.run.id;
        return Err(Error::new(Kind::Conflict, format!("{path} {fault} the step `{name}`")).hint(
            format!("publish `{name}` by its name, or run `howdah redo {run} --from-step {name}`"),
        ));
    }
    Ok(())
}

fn writes_to(context: &TaskContext, position: usize, path: &StorePath) -> bool {
    let written = context.pipeline.steps[position].output.as_deref();
    let output =
        written.and_then(|it| context.earlier.scope_of(position).render(it, Usage::Path).ok());
    output.and_then(|it| it.parse::<StorePath>().ok()).is_some_and(|it| it.overlaps(path))
}

fn may_change_files(step: &Step) -> bool {
    match step.kind.task() {
        Task::Fs => true,
        Task::Job(job) => {
            job.may_change_any_file() || job.script().is_some_and(|script| may_write(script.text))
        }
        Task::Upload | Task::Wait | Task::Verify | Task::Publish | Task::Call | Task::Notify => {
            false
        }
    }
}

fn may_write(script: &str) -> bool {
    let Ok(statements) = split(script) else { return true };
    let mut footprint = Footprint::default();
    for statement in &statements {
        footprint.add(&statement.text);
    }
    footprint.has_changes()
}
