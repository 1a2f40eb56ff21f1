//! Redoing a run, a range of slots, and the runs that read them.

use std::{collections::BTreeMap, sync::Arc};

use howdah_common::{Caller, Error, Kind, Result};

use super::{
    RangeRedoRequest, RedoRequest, Redone,
    access::{DatabaseAccess, commit},
    redo_batch::RedoBatch,
    run_plans::carry_out_redo,
    runs::check_sources,
};
use crate::{
    Scheduler, State,
    dependencies::Readers,
    flow::Reason,
    ids::new_id,
    plans::{Redo, SlotRange, plan_id},
    run::LimitedLane,
    run::Run,
    stored_pipeline::StoredPipeline,
    versions::PipelineVersion,
};

impl Scheduler {
    pub async fn redo(
        &self,
        caller: &Caller,
        run: &Run,
        request: RedoRequest,
    ) -> Result<Vec<Redone>> {
        check_sources(self, &run.owner, &request.sources, &request.source_marks)?;
        let mut of_file = None;
        if request.current_version && !run.is_stored {
            let bundle = request.bundle.as_ref().ok_or_else(|| {
                Error::invalid("this run came from a file, which the scheduler cannot read")
                    .hint("use `howdah redo --current-version` where the file is")
            })?;
            bundle.check_size()?;
            of_file = Some(
                PipelineVersion::new(bundle.compile()?, bundle, None, Default::default()).into(),
            );
        }
        let redone =
            redo_all(self, caller, std::slice::from_ref(&run.id), of_file, None, request).await?;
        if redone.is_empty() {
            let message = format!("run {} has nothing to redo: no step has failed", run.id);
            let hint = "`--from-step STEP` runs steps again, and `--current-version` those that \
                        have changed";
            return Err(Error::new(Kind::Conflict, message).hint(hint));
        }
        Ok(redone)
    }

    pub async fn redo_range(
        &self,
        caller: &Caller,
        stored: &StoredPipeline,
        request: RangeRedoRequest,
    ) -> Result<Vec<Redone>> {
        let version = self.version(&stored.version_id).await?;
        let schedule = &version.pipeline.schedule;
        let SlotRange { from, to } = SlotRange::parse(&request.from, &request.to, schedule)?;
        let runs = Run::between(self.database.pool(), &stored.name, from, to).await?.into_values();
        // A slot that the schedule dropped never ran, and is for a backfill to fill.
        let runs = runs.filter(|run| !matches!(run.state, State::Skipped | State::Waiting));
        let ids: Vec<_> = runs.map(|run| run.id).collect();
        let limit = request.concurrency.unwrap_or(schedule.max_active).max(1);
        let redo = RedoRequest {
            bundle: None,
            sources: BTreeMap::new(),
            source_marks: BTreeMap::new(),
            ..request.redo
        };
        redo_all(self, caller, &ids, None, Some(LimitedLane { name: new_id(), limit }), redo).await
    }
}

async fn redo_all(
    scheduler: &Scheduler,
    caller: &Caller,
    ids: &[String],
    of_file: Option<Arc<PipelineVersion>>,
    lane: Option<LimitedLane>,
    request: RedoRequest,
) -> Result<Vec<Redone>> {
    if request.current_version && request.own_version {
        return Err(Error::invalid("a run cannot use both its own version and the current one"));
    }
    let redo = Redo {
        from_step: request.from_step.clone(),
        all_steps: request.all_steps.then_some(Reason::Asked),
        version: of_file.clone(),
        lane,
        sources: request.sources.clone(),
        source_marks: request.source_marks.clone(),
        forced_by: request.force.then(|| caller.user.clone()),
        drops_given_values: false,
    };
    let mut readers = request.downstream.then(|| Readers::new(scheduler, caller));
    let mut batch = RedoBatch::new(scheduler, caller, &request);
    if !request.dry_run {
        // What is slow to find out is found out before anything is locked.
        batch
            .plan(&mut DatabaseAccess::preview(scheduler).await?, ids, &redo, readers.as_mut())
            .await?;
    }
    let mut access = DatabaseAccess::new(scheduler, request.dry_run).await?;
    let planned = batch.plan(&mut access, ids, &redo, readers.as_mut()).await?;
    let changes: Vec<_> = planned.iter().map(|it| (it.plan.changes(), &it.after_runs)).collect();
    let id = plan_id(&changes, request.plan_id.as_deref())?;
    let redone = planned.iter().map(|planned| Redone {
        after_runs: planned.after_runs.clone(),
        ..Redone::of(&planned.plan, planned.current_version, &id)
    });
    let mut redone: Vec<_> = redone.collect();
    // No part of the plan's id, or another user could make each preview stale.
    if let Some(readers) = &readers {
        readers.note_others(access.db(), &mut redone).await?;
    }
    let DatabaseAccess::Change(mut transaction) = access else { return Ok(redone) };
    if let Some((version, bundle)) =
        of_file.zip(request.bundle.as_ref()).filter(|_| !planned.is_empty())
    {
        scheduler.versions.store(&mut transaction, version, bundle, &caller.user).await?;
    }
    for mut planned in planned {
        let run = &mut planned.plan.run;
        for first in &planned.after_runs {
            Run::put_after(&mut *transaction, &run.id, first).await?;
            run.details.gives_way = run.state == State::Running;
        }
        carry_out_redo(scheduler, &mut transaction, caller, planned.plan).await?;
    }
    commit(scheduler, transaction).await?;
    Ok(redone)
}
