//! Plans for one run: a redo, a mark, and publishing past its checks.

use std::{collections::BTreeMap, sync::Arc};

use howdah_common::{Error, Kind, Result, StorePath};
use howdah_pipeline::{CallRole, did_you_mean};
use serde_json::{Value, json};

use crate::{
    PlannedStep, SchedulerSetup, State, StepRecord, Time,
    flow::{Flow, Forecast, Reason, Reasons, RedoIntent, RunDefinition, Unit},
    run::{FolderState, LimitedLane, Run},
    safeguard::Safeguard,
    versions::PipelineVersion,
};

/// All that a plan goes by.
#[derive(Clone)]
pub(crate) struct RunSnapshot {
    pub run: Run,
    /// Its steps, on its own version.
    pub flow: Flow,
    /// Also those of versions that it has had before.
    pub records: Vec<StepRecord>,
    /// A living scheduler is driving it.
    pub is_live: bool,
    pub redone_reads: Vec<RedoneRead>,
    pub held_back_by: Vec<Run>,
}

/// Another run that has been redone since this one read it.
#[derive(Clone, Debug)]
pub(crate) struct RedoneRead {
    /// As `NAME@SLOT`.
    pub run: String,
    /// The step that waited for it. With none, the whole run came after it.
    pub step: Option<String>,
}

impl RedoneRead {
    fn concerns(&self, step: &str) -> bool {
        self.step.as_deref().is_none_or(|own| own == step)
    }
}

/// How one run is redone.
#[derive(Clone, Default)]
pub(crate) struct Redo {
    /// A step, or one of its items or rounds.
    pub from_step: Option<String>,
    /// Why every step runs again, if it does.
    pub all_steps: Option<Reason>,
    /// The version to move to, if it is not the run's own.
    pub version: Option<Arc<PipelineVersion>>,
    pub lane: Option<LimitedLane>,
    pub sources: BTreeMap<String, StorePath>,
    pub source_marks: BTreeMap<String, String>,
    /// Who lets its results replace those of a later slot.
    pub forced_by: Option<String>,
    /// Forgets the parameters that the run was given.
    pub drops_given_values: bool,
}

#[derive(Clone)]
pub(crate) struct RunPlan {
    /// As it is to be saved.
    pub run: Run,
    /// With the changes that are to be saved.
    pub flow: Flow,
    pub old_version: Arc<PipelineVersion>,
    pub steps: Vec<PlannedStep>,
    /// What else a person should know before they agree.
    pub notes: Vec<String>,
    reasons: Reasons,
}

impl RunSnapshot {
    /// Whether `redo` is for data that has changed, and not only for what failed.
    pub fn is_for_new_data(&self, redo: &Redo) -> bool {
        let has_failed = |step: &String| {
            self.flow.find(step).is_some_and(|unit| self.flow.get(unit).is_unfinished())
        };
        let reruns_more = redo.from_step.as_ref().is_some_and(|step| !has_failed(step));
        (redo.all_steps.is_some() || reruns_more || self.run.state == State::Skipped)
            && Safeguard::LateDataUsesCurrentVersion.holds()
    }

    /// `None` if there is nothing to redo.
    pub fn plan_redo(
        &self,
        redo: &Redo,
        settings: &SchedulerSetup,
        now: Time,
    ) -> Result<Option<RunPlan>> {
        let is_plain =
            redo.from_step.is_none() && redo.all_steps.is_none() && redo.version.is_none();
        if is_plain && self.run.state == State::Succeeded && self.run.details.tolerated.is_none() {
            return Ok(None);
        }
        let version = redo.version.as_ref().unwrap_or(&self.flow.plan.version);
        let has_moved = version.id != self.run.version_id;
        let mut run = self.run_for(redo, version, settings);
        let flow = self.flow_on(version, &run, settings)?;
        let mut intent = RedoIntent { is_redo: true, ..self.outdated(&flow) };
        if let Some(reason) = &redo.all_steps {
            let all = (0..flow.plan.pipeline.steps.len()).map(Unit::whole);
            intent.asked.extend(all.map(|unit| (unit, reason.clone())));
        }
        if let Some(step) = &redo.from_step {
            let unit =
                find_unit(&flow, step).map_err(|error| error.with_kind(Kind::InvalidArgument))?;
            intent
                .asked
                .extend(flow.with_called(unit).into_iter().map(|unit| (unit, Reason::Asked)));
        }
        if let Some(lane) = redo.lane.as_ref().filter(|_| run.state != State::Running) {
            run.join_lane(lane);
        }
        let mut plan = self.plan(run, flow, intent, now)?;
        let is_as_it_was = match self.run.state {
            State::Waiting => false,
            State::Running => self.is_live && !has_moved,
            ended => plan.flow.verdict() == Some(ended),
        };
        if plan.reasons.is_empty() && is_as_it_was {
            return Ok(None);
        }
        if !self.is_live {
            plan.flow.resume_or_redo();
        }
        plan.take_sources(&redo.sources, has_moved);
        plan.notes.extend(self.changed_values(&plan.flow));
        Ok(Some(plan))
    }

    /// Skips a step or calls it succeeded. What it alone held up then runs.
    pub fn plan_mark(&self, step: &str, state: State, by: &str, now: Time) -> Result<RunPlan> {
        self.flow.plan.version.require_loaded()?;
        if self.run.details.cancelling {
            return Err(Error::new(Kind::Conflict, "the run is being cancelled")
                .hint("wait for it to end, and mark the step then"));
        }
        let mut flow = self.flow.clone();
        let unit = find_unit(&flow, step)?;
        let marked = flow.mark(unit, state, by, now)?;
        let mut plan =
            self.plan(self.run.clone(), flow, RedoIntent { marked, ..RedoIntent::default() }, now)?;
        let is_item = matches!(
            self.flow.plan.pipeline.steps[unit.position].role,
            CallRole::Closes { item: Some(_), .. }
        );
        if (unit.part.is_some() || is_item) && self.flow.plan.is_read(unit.position) {
            plan.notes.push(format!("The steps that read its result get no rows from `{step}`."));
        }
        Ok(plan)
    }

    /// Skips the `checks` that failed, and runs the `publishes` again.
    pub fn plan_forced_redo(
        &self,
        checks: &[Unit],
        publishes: &[Unit],
        by: &str,
        replaces_later: bool,
        now: Time,
    ) -> Result<RunPlan> {
        let mut run = self.run.clone();
        let mut flow = self.flow.clone();
        for check in checks {
            flow.mark(*check, State::Skipped, by, now)?;
        }
        run.details.is_overruled = true;
        run.details.forced_by = replaces_later.then(|| by.into());
        let asked = publishes.iter().map(|publish| (*publish, Reason::Asked)).collect();
        let mut plan =
            self.plan(run, flow, RedoIntent { asked, marked: checks.into(), is_redo: true }, now)?;
        let overrules = |check: &Unit| {
            format!("It overrules the failed check `{}`.", self.flow.get(*check).name)
        };
        plan.notes.extend(checks.iter().map(overrules));
        Ok(plan)
    }

    fn changed_values(&self, flow: &Flow) -> Vec<String> {
        let now = &flow.plan.scope.params;
        let describe = |(name, then): (&String, &Value)| match now.get(name) {
            Some(now) if now == then => None,
            Some(now) => Some(format!("`{name}` was {then}, and is now {now}.")),
            None => (self.run.details.params.contains_key(name)).then(|| {
                format!("`{name}` was given as {then}, and this version has no such parameter.")
            }),
        };
        self.flow.plan.scope.params.iter().filter_map(describe).collect()
    }

    fn run_for(&self, redo: &Redo, version: &PipelineVersion, settings: &SchedulerSetup) -> Run {
        let mut run = self.run.clone();
        run.version_id.clone_from(&version.id);
        run.version = version.number;
        let details = &mut run.details;
        if redo.all_steps.is_some() {
            details.until = None;
        }
        if redo.drops_given_values && Safeguard::BackfillDropsGivenValues.holds() {
            details.params.clear();
        }
        details.vars = version.pipeline.may_use_vars().then(|| settings.vars.clone());
        details.timezone = version.pipeline.schedule.zone.iana_name().map(Into::into);
        details.source_marks.extend(redo.source_marks.clone());
        details.forced_by.clone_from(&redo.forced_by);
        details.cancelling = false;
        details.reason = None;
        run
    }

    fn flow_on(
        &self,
        version: &Arc<PipelineVersion>,
        run: &Run,
        settings: &SchedulerSetup,
    ) -> Result<Flow> {
        let pipeline = &version.pipeline;
        version.require_loaded()?;
        if pipeline.name() != run.pipeline {
            let now = pipeline.name();
            let then = &run.pipeline;
            return Err(Error::invalid(format!("the file is now pipeline `{now}`, not `{then}`"))
                .hint("start a new run of it"));
        }
        if version.id != self.run.version_id {
            settings.dry_run_uploads(
                pipeline,
                version.params_with(&run.details.params)?,
                run.slot,
            )?;
        }
        let plan = RunDefinition::new(version.clone(), run, &settings.vars)?;
        let moved = self.flow.clone().moved_to(plan.into(), self.records.clone());
        let steps = &self.flow.plan.pipeline.steps;
        let mut running = self.flow.running().map(|unit| &steps[unit.position].name);
        if let Some(name) = running.find(|name| moved.plan.pipeline.position(name).is_none()) {
            let message = format!("step `{name}` is under way, and the current version lacks it");
            return Err(Error::new(Kind::Conflict, message).hint("cancel the run first"));
        }
        Ok(moved)
    }

    /// What cannot stand for reasons that no fingerprint shows.
    fn outdated(&self, flow: &Flow) -> RedoIntent {
        let mut intent = RedoIntent::default();
        for (position, step) in flow.plan.pipeline.steps.iter().enumerate() {
            let read = self.redone_reads.iter().find(|read| read.concerns(&step.name));
            let is_new = self.flow.plan.pipeline.position(&step.name).is_none();
            let reason = read.map(|read| Reason::ReadsRedone(read.run.clone()));
            let reason = is_new.then_some(Reason::New).or(reason);
            intent.asked.extend(reason.map(|reason| (Unit::whole(position), reason)));
        }
        intent
    }

    fn plan(
        &self,
        mut run: Run,
        mut flow: Flow,
        mut intent: RedoIntent,
        now: Time,
    ) -> Result<RunPlan> {
        if matches!(run.files, FolderState::Removed | FolderState::Stuck) {
            let mut trial = flow.clone();
            trial.replan(&intent, now);
            if trial.verdict().is_none() {
                ask_for_removed_results(&flow, &mut intent);
                run.files = FolderState::Kept;
            }
        }
        let reasons = flow.replan(&intent, now);
        let Forecast { steps, ending } = flow.forecast(&reasons, run.details.is_overruled, now);
        for unit in intent.asked.keys() {
            let whole = ending.get(Unit::whole(unit.position));
            let is_item = flow.plan.pipeline.steps[unit.position].for_each.is_some();
            if is_item && whole.cleared && unit.part.is_some_and(|part| part >= whole.parts) {
                let message =
                    format!("the version that it would run on has no `{}`", flow.get(*unit).name);
                return Err(
                    Error::invalid(message).hint("name the whole step, or add `--own-version`")
                );
            }
        }
        let starved: Vec<_> = ending.starved_publishes().map(|step| format!("`{step}`")).collect();
        let mut notes = Vec::new();
        if !starved.is_empty() {
            notes.push(format!(
                "{} cannot publish, so pipelines that follow this one, or wait for it, do not \
                 go on.",
                starved.join(", ")
            ));
        }
        let ended = self.held_back_by.iter().filter(|first| first.state.is_finished());
        for first in ended.filter(|_| run.state != State::Running) {
            notes.push(format!("It starts only once {} has succeeded.", first.label()));
        }
        run.details.plans += 1;
        run.is_partial = run.details.until.is_some();
        Ok(RunPlan {
            run,
            flow,
            old_version: self.flow.plan.version.clone(),
            steps,
            notes,
            reasons,
        })
    }
}

fn ask_for_removed_results(flow: &Flow, intent: &mut RedoIntent) {
    for (position, step) in flow.plan.pipeline.steps.iter().enumerate() {
        let whole = Unit::whole(position);
        let has_run = flow.get(whole).attempts > 0 || flow.get(whole).parts > 0;
        if step.kind.leaves_result() && has_run && flow.get(whole).by_hand.is_none() {
            intent.asked.entry(whole).or_insert(Reason::ResultRemoved);
        }
    }
}

impl RunPlan {
    /// The positions of the steps that will or may run, but for those of items still to be laid out.
    pub fn positions(&self) -> Vec<usize> {
        let running = self.steps.iter().filter(|planned| planned.outlook.runs());
        running.filter_map(|planned| self.flow.plan.pipeline.position(&planned.step)).collect()
    }

    pub fn step_names(&self) -> Vec<String> {
        let running = self.steps.iter().filter(|planned| planned.outlook.runs());
        running.map(|planned| planned.step.clone()).filter(|name| !name.ends_with(']')).collect()
    }

    /// What its id covers: not the steps that are under way and go on as they are.
    pub fn changes(&self) -> Value {
        let reasons = self.reasons.iter();
        let reasons =
            reasons.map(|(unit, reason)| (&self.flow.get(*unit).name, reason.to_string()));
        let details = &self.run.details;
        let reasons: Vec<_> = reasons.collect();
        let version = &self.flow.plan.version;
        // The version of a file has no number to go by.
        let file = version
            .number
            .is_none()
            .then(|| (&version.pipeline.source, &version.file_digests, &details.source_marks));
        json!([
            self.run.id,
            details.plans,
            self.run.version,
            file,
            details.forced_by,
            reasons,
            self.notes
        ])
    }

    /// The files that were sent for an upload of the old version may not be the new one's.
    fn take_sources(&mut self, sent: &BTreeMap<String, StorePath>, has_moved: bool) {
        let steps = &self.flow.plan.pipeline.steps;
        let uploads = self.positions().into_iter().map(|position| &steps[position]);
        let uploads = uploads.filter(|step| has_moved && step.upload().is_some());
        let names: Vec<_> = uploads.map(|step| step.name.as_str()).collect();
        let sources = &mut self.run.details.sources;
        sources.retain(|part, _| !names.contains(&step_of(part)));
        sources.extend(sent.clone());
    }
}

/// The step that `name` is, or is an item of.
fn step_of(name: &str) -> &str {
    name.strip_suffix(']').and_then(|it| it.rsplit_once('[')).map_or(name, |(step, _)| step)
}

pub(crate) fn find_unit(flow: &Flow, step: &str) -> Result<Unit> {
    flow.find(step).filter(|unit| flow.is_shown(unit.position)).ok_or_else(|| {
        let known = flow.shown_units().map(|unit| flow.get(unit).name.as_str());
        Error::not_found(format!("the run has no step `{step}`")).hint(did_you_mean(step, known))
    })
}
