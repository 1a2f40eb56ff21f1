//! Lets a `publish` go ahead only on the very files that its checks passed on.

use howdah_common::{Error, Kind, Result};

use super::TaskContext;
use crate::{
    Identity, State,
    checks::{Guard, RunData},
};

/// Returns the files that the verdict rests on. `data` is what the step calls `published`.
pub(super) async fn require_checks(
    context: &TaskContext,
    data: &str,
    published: &Identity,
) -> Result<Vec<Identity>> {
    let record = |name: &str| context.earlier.get(name);
    let run = RunData { pipeline: &context.pipeline, scope: &context.scope, record: &record };
    let (mut guards, others) = run.guards(context.unit.position, &published.path);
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
        let other_files =
            || unverified(context, data, &guard, "checked other files than are there now");
        let route = run.route(&verified.path, &published.path).unwrap_or_default();
        let origin = route.last().map_or(&published.path, |copy| &copy.source.files.path);
        // Where one reads a step's result and the other its `output`, that must still be the copy.
        let mut files = match run.copy(origin, &verified.path) {
            Some(copy) if *copy == verified => Vec::new(),
            Some(copy) => vec![copy.clone(), verified],
            None => {
                run.copy(&verified.path, origin).cloned().into_iter().chain([verified]).collect()
            }
        };
        // What a copy did not find as it was checked must be shown to be so now, with its source.
        for copy in route.into_iter().rev() {
            files.retain(|files| !copy.source.had(files));
            if files.iter().any(|files| files.path.overlaps(&copy.source.files.path)) {
                files.push(copy.source.files.clone());
            }
            files.push(copy.to.clone());
        }
        for files in files.into_iter().filter(|files| files != published) {
            if !files.is_current(&context.gateway).await? {
                return Err(other_files());
            }
            relied_on.push(files);
        }
    }
    Ok(relied_on)
}

fn why_not(guard: &Guard) -> String {
    let Some(record) = guard.record else { return "does not come before this step".into() };
    match &record.by_hand {
        Some(by) => format!("was marked {} by {by}", record.state),
        None if record.state == State::Failed => "failed".into(),
        None => format!("was {}", record.state),
    }
}

fn unverified(context: &TaskContext, data: &str, guard: &Guard, fault: &str) -> Error {
    let (name, run) = (guard.name, &context.run.id);
    let remedy = match guard.record {
        Some(_) => format!("run `howdah redo {run} --from-step {name}`"),
        None => format!("add `{name}` to this step's `needs`"),
    };
    Error::new(Kind::Conflict, format!("`{data}` is not verified: the step `{name}` {fault}"))
        .hint(format!("{remedy}, or overrule it with `howdah result force {run} --reason TEXT`"))
}

pub(super) async fn require_unchanged(context: &TaskContext, all: Vec<Identity>) -> Result<()> {
    for files in all {
        if !files.is_current(&context.gateway).await? {
            let message = format!("{} changed while it was being published", files.path);
            return Err(Error::new(Kind::Conflict, message)
                .hint("publish a step's result, which never changes"));
        }
    }
    Ok(())
}
