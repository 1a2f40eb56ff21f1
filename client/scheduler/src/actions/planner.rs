//! Makes an action's plans for runs, with as little as can be left to do under the lock.
//!
//! A plan fills in users' templates, and SQLite has one writer for all users. So an action plans
//! twice: first with no lock, and then under it, where a plan whose run has not changed is reused.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use howdah_common::{Caller, Error, Kind, Result};

use super::access::DatabaseAccess;
use crate::{
    Scheduler, State, StepRecord, Time,
    db::{self, load_steps},
    dependencies::{RunWait, redone_reads, waits_for_runs},
    digest,
    plans::{Redo, RunPlan, RunSnapshot},
    run::{FolderState, Run},
    versions::PipelineVersion,
};

/// A plan that took longer than this is not made again under the lock.
const SLOWEST_UNDER_LOCK: Duration = Duration::from_secs(1);

pub(super) struct Planner<'a, P> {
    scheduler: &'a Scheduler,
    /// By run, and what was asked of it.
    drafts: HashMap<(String, String), Draft<P>>,
    /// By a digest of all that a run's templates go by.
    waits: HashMap<String, Arc<Vec<RunWait>>>,
    /// The versions whose steps the action's caller is known to be allowed.
    allowed: HashSet<String>,
}

struct Draft<P> {
    plan: P,
    /// A digest of the state that it was made from.
    basis: String,
    took: Duration,
}

impl<'a, P: Clone> Planner<'a, P> {
    pub fn new(scheduler: &'a Scheduler) -> Self {
        Self { scheduler, drafts: HashMap::new(), waits: HashMap::new(), allowed: HashSet::new() }
    }

    /// Once for each version, since it asks the gateway about every step.
    pub async fn foresee_refusals(
        &mut self,
        caller: &Caller,
        version: &PipelineVersion,
    ) -> Result<()> {
        if !self.allowed.contains(&version.id) {
            self.scheduler.foresee_refusals(caller, &version.pipeline).await?;
            self.allowed.insert(version.id.clone());
        }
        Ok(())
    }

    /// For an action that asks one thing of each run.
    pub async fn plan_run(
        &mut self,
        access: &mut DatabaseAccess,
        id: &str,
        make: impl FnOnce(&RunSnapshot) -> Result<P>,
    ) -> Result<P> {
        let state = self.state(access, id, &HashSet::new()).await?;
        self.plan(access, &state, String::new(), || make(&state)).await
    }

    /// `asked` stands for all but `state` that `make` goes by.
    async fn plan(
        &mut self,
        access: &mut DatabaseAccess,
        state: &RunSnapshot,
        asked: String,
        make: impl FnOnce() -> Result<P>,
    ) -> Result<P> {
        let key = (state.run.id.clone(), asked);
        let basis = basis_of(state);
        if let DatabaseAccess::Change(_) = access {
            return match self.drafts.remove(&key) {
                Some(draft) if draft.basis == basis => Ok(draft.plan),
                Some(draft) if draft.took > SLOWEST_UNDER_LOCK => Err(changed(&state.run)),
                _ => make(),
            };
        }
        let timed = || {
            let started = Instant::now();
            make().map(|plan| Draft { plan, basis, took: started.elapsed() })
        };
        let draft = access.apart(self.scheduler, timed).await??;
        let plan = draft.plan.clone();
        self.drafts.insert(key, draft);
        Ok(plan)
    }

    /// The run as it will be once those in `redone` have been set going again.
    pub async fn state(
        &mut self,
        access: &mut DatabaseAccess,
        id: &str,
        redone: &HashSet<String>,
    ) -> Result<RunSnapshot> {
        let scheduler = self.scheduler;
        let run = access.run(id).await?;
        if run.files == FolderState::Removing {
            return Err(Error::new(Kind::Conflict, "retention is removing this run's folder")
                .hint("try again in a moment"));
        }
        let db = access.db();
        let records = load_steps(&mut *db, id).await?;
        let mut flow = scheduler.flow_of(db, &run, records.clone()).await?;
        if records.iter().any(StepRecord::lacks_fingerprint) && flow.plan.version.problem.is_none()
        {
            flow.infer_fingerprints(db::actions::last_possible_move(&mut *db, &run).await?);
        }
        let scope = &flow.plan.scope;
        let waits = self.waits.entry(digest(&(id, &run.version_id, &scope.params, &scope.vars)));
        let waits = waits.or_insert_with(|| waits_for_runs(&flow.plan).into()).clone();
        Ok(RunSnapshot {
            is_live: run.state == State::Running && run.is_held(&mut *db).await?,
            held_back_by: run.held_back_by(&mut *db).await?,
            redone_reads: redone_reads(&scheduler.versions, db, &run, &flow, &waits, redone)
                .await?,
            run,
            flow,
            records,
        })
    }
}

impl Planner<'_, Option<RunPlan>> {
    /// `None` if there is nothing to redo.
    pub async fn plan_redo(
        &mut self,
        access: &mut DatabaseAccess,
        state: &RunSnapshot,
        redo: &Redo,
    ) -> Result<Option<RunPlan>> {
        // The rest comes from the request, and is the same both times.
        let asked = format!(
            "{:?} {:?} {}",
            redo.version.as_ref().map(|version| &version.id),
            redo.all_steps,
            redo.lane.is_some()
        );
        let settings = &self.scheduler.settings;
        self.plan(access, state, asked, || state.plan_redo(redo, settings, Time::now())).await
    }
}

fn basis_of(state: &RunSnapshot) -> String {
    let RunSnapshot { run, flow: _, records, is_live, redone_reads, held_back_by } = state;
    // Locking the run raises its revision.
    let run = Run { revision: 0, ..run.clone() };
    digest(&(format!("{run:?} {redone_reads:?} {held_back_by:?}"), records, is_live))
}

pub(super) fn changed(run: &Run) -> Error {
    Error::new(Kind::Conflict, format!("run {} moved on while its plan was being made", run.id))
        .hint("try again, or cancel it first")
}
