//! Plans a redo of several runs at once: those that are named, and then those that read them.

use std::collections::{HashMap, HashSet, VecDeque};

use howdah_common::{Caller, Context, Error, Kind, Result};

use super::{RedoRequest, access::DatabaseAccess, planner::Planner};
use crate::{
    Scheduler,
    dependencies::Readers,
    flow::Reason,
    plans::{MAX_RUNS, Redo, RunPlan, start_order},
    safeguard::Safeguard,
    stored_pipeline::StoredPipeline,
};

pub(super) struct PlannedRedo {
    pub plan: RunPlan,
    /// The number of the stored pipeline's current version.
    pub current_version: Option<i64>,
    /// The runs of the batch that it read.
    pub after_runs: Vec<String>,
    reruns_all: bool,
}

pub(super) struct RedoBatch<'a> {
    scheduler: &'a Scheduler,
    caller: &'a Caller,
    request: &'a RedoRequest,
    /// The runs planned so far. A later slot that waited for one of them must wait again.
    redone: HashSet<String>,
    planner: Planner<'a, Option<RunPlan>>,
}

impl<'a> RedoBatch<'a> {
    pub fn new(scheduler: &'a Scheduler, caller: &'a Caller, request: &'a RedoRequest) -> Self {
        Self {
            scheduler,
            caller,
            request,
            redone: HashSet::new(),
            planner: Planner::new(scheduler),
        }
    }

    /// Each run comes after those that it read. One with nothing to redo is left out.
    pub async fn plan(
        &mut self,
        access: &mut DatabaseAccess,
        ids: &[String],
        redo: &Redo,
        readers: Option<&mut Readers<'_>>,
    ) -> Result<Vec<PlannedRedo>> {
        self.redone.clear();
        let mut planned = Vec::new();
        for id in ids {
            planned.extend(self.plan_one(access, id, redo.clone()).await?);
            if planned.len() > MAX_RUNS {
                return Err(too_many_runs());
            }
        }
        let Some(readers) = readers else { return Ok(planned) };
        readers.refresh(access.db()).await?;
        let mut places: HashMap<_, _> = planned.iter().map(id_of).zip(0..).collect();
        let mut pending: VecDeque<_> = (0..planned.len()).collect();
        while let Some(source) = pending.pop_front() {
            let plan = &planned[source].plan;
            let source_id = plan.run.id.clone();
            let label = plan.run.label();
            for id in readers.of(access.db(), &plan.run, &plan.flow.plan, &plan.positions()).await?
            {
                let known = places.get(&id).copied();
                let place = known.unwrap_or(planned.len());
                if !known.is_some_and(|place| planned[place].reruns_all) {
                    let all_steps = Some(Reason::ReadsRedone(label.clone()));
                    let lane = redo.lane.clone().filter(|_| known.is_some());
                    let forced_by = redo.forced_by.clone();
                    let as_reader = Redo { all_steps, lane, forced_by, ..Redo::default() };
                    let Some(reader) = self.plan_one(access, &id, as_reader).await? else {
                        continue;
                    };
                    planned.splice(place..planned.len().min(place + 1), [reader]);
                    places.insert(id, place);
                    pending.push_back(place);
                }
                let after_runs = &mut planned[place].after_runs;
                if !after_runs.contains(&source_id) && Safeguard::ReadersStartLater.holds() {
                    after_runs.push(source_id.clone());
                }
                if planned.len() > MAX_RUNS {
                    return Err(too_many_runs());
                }
            }
        }
        Ok(in_order(planned, &places))
    }

    async fn plan_one(
        &mut self,
        access: &mut DatabaseAccess,
        id: &str,
        mut redo: Redo,
    ) -> Result<Option<PlannedRedo>> {
        let Self { scheduler, request, .. } = *self;
        let state = self.planner.state(access, id, &self.redone).await?;
        let run = &state.run;
        let stored =
            StoredPipeline::load(access.db(), &run.pipeline).await?.filter(|_| run.is_stored);
        let moves = request.current_version || !request.own_version && state.is_for_new_data(&redo);
        if let Some(stored) = stored.as_ref().filter(|_| moves) {
            redo.version = Some(scheduler.versions.get(access.db(), &stored.version_id).await?);
        }
        let plan = self.planner.plan_redo(access, &state, &redo).await;
        let Some(plan) = plan.context(|| format!("cannot redo {}", run.label()))? else {
            return Ok(None);
        };
        self.planner.foresee_refusals(self.caller, &plan.flow.plan.version).await?;
        self.redone.insert(id.into());
        Ok(Some(PlannedRedo {
            plan,
            current_version: stored.map(|stored| stored.version),
            after_runs: Vec::new(),
            reruns_all: redo.all_steps.is_some(),
        }))
    }
}

fn too_many_runs() -> Error {
    Error::new(Kind::LimitExceeded, format!("that would redo more than {MAX_RUNS} runs"))
        .hint("take a shorter range")
}

fn id_of(planned: &PlannedRedo) -> String {
    planned.plan.run.id.clone()
}

/// A run of a circle no longer waits for those that come after it.
fn in_order(planned: Vec<PlannedRedo>, places: &HashMap<String, usize>) -> Vec<PlannedRedo> {
    let firsts_of = |it: &PlannedRedo| it.after_runs.iter().map(|first| places[first]).collect();
    let firsts: Vec<Vec<usize>> = planned.iter().map(firsts_of).collect();
    let mut left: Vec<_> = planned.into_iter().map(Some).collect();
    let mut ordered = Vec::new();
    for place in start_order(&firsts) {
        if let Some(mut next) = left[place].take() {
            next.after_runs.retain(|first| left[places[first]].is_none());
            ordered.push(next);
        }
    }
    ordered
}
