//! The runs that a `wait` is for, and whether they still stand once it has passed.

use std::collections::HashSet;

use howdah_common::{Error, Kind, Result};
use howdah_pipeline::{Scope, Wait};

use super::{awaited::load_awaited, calendar::Upstream, previous::previous_of};
use crate::{
    Time,
    db::{self, Connection, is_outage},
    flow::{Flow, RunDefinition, Unit},
    plans::{Awaited, RedoneRead},
    run::Run,
    stored_pipeline::StoredPipeline,
    version_cache::VersionCache,
};

/// `wait` has its templates filled in.
pub(crate) async fn awaited_by(
    versions: &VersionCache,
    db: &mut Connection,
    run: &Run,
    wait: &Wait,
    scope: &Scope,
) -> Result<Vec<Awaited>> {
    let mut all = Vec::new();
    if wait.previous {
        all.extend(previous_of(versions, db, run).await?);
    }
    for name in wait.pipeline.iter() {
        let other = Upstream::load(versions, db, name).await?;
        let other = other.ok_or_else(|| StoredPipeline::missing(name))?;
        if run.is_stored && !db::links::is_meant(&mut *db, name, &run.pipeline).await? {
            let message =
                format!("pipeline `{name}` was deleted, and another user has taken its name");
            return Err(Error::new(Kind::Conflict, message)
                .hint(format!("if theirs is meant, apply `{}` again", run.pipeline)));
        }
        let awaited = load_awaited(db, other, wait.slots_awaited(scope)?.into()).await?;
        if awaited.runs().any(|other| other.id == run.id) {
            return Err(Error::invalid("the step waits for the very run that it is part of")
                .hint("use `previous: true`, or a `range` that ends before the run's slot"));
        }
        all.push(awaited);
    }
    Ok(all)
}

/// The runs with the ids in `about_to_be` count as redone too.
pub(crate) async fn redone_reads(
    versions: &VersionCache,
    db: &mut Connection,
    run: &Run,
    flow: &Flow,
    waits: &[RunWait],
    about_to_be: &HashSet<String>,
) -> Result<Vec<RedoneRead>> {
    let is_newer = |other: &Run, than: Time| {
        about_to_be.contains(&other.id) || other.finished_at.is_none_or(|ended| ended > than)
    };
    let mut found = Vec::new();
    let done = flow.units().map(|unit| flow.get(unit)).filter(|record| record.outcome.is_some());
    let Some(began) = done.filter_map(|record| record.attempt_started_at).min() else {
        return Ok(found);
    };
    if run.is_stored {
        for first in run.firsts(&mut *db).await? {
            let standing = Run::of_slot(&mut *db, &first.pipeline, first.slot).await?;
            if standing.is_some_and(|standing| is_newer(&standing, began)) {
                found.push(RedoneRead { run: first.label(), step: None });
            }
        }
    }
    for RunWait { position, wait } in waits {
        let record = flow.get(Unit::whole(*position));
        let Some(passed_at) = record.finished_at.filter(|_| record.outcome.is_some()) else {
            continue;
        };
        let awaited = match awaited_by(versions, db, run, wait, &flow.plan.scope).await {
            Err(gone) if !is_outage(&gone) => Vec::new(),
            awaited => awaited?,
        };
        let mut others = awaited.iter().flat_map(Awaited::runs);
        let redone = others.find(|other| is_newer(other, passed_at));
        let step = Some(record.name.clone());
        found.extend(redone.map(|other| RedoneRead { run: other.label(), step }));
    }
    Ok(found)
}

/// A step that waits for runs, with its templates filled in.
pub(crate) struct RunWait {
    position: usize,
    wait: Wait,
}

/// Items that wait for the same runs count once.
pub(crate) fn waits_for_runs(plan: &RunDefinition) -> Vec<RunWait> {
    let mut found = Vec::new();
    for (position, step) in plan.pipeline.steps.iter().enumerate() {
        if !step.wait().is_some_and(|wait| wait.previous || !wait.pipeline.is_empty()) {
            continue;
        }
        let mut windows = HashSet::new();
        for rendered in plan.pipeline.dry_run_one(position, &plan.scope).unwrap_or_default() {
            if let Some(wait) = rendered.wait()
                && windows.insert(wait.slots_awaited(&plan.scope).ok())
            {
                found.push(RunWait { position, wait: wait.clone() });
            }
        }
    }
    found
}
