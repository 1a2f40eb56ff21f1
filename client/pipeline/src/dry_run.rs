//! Fills in all of a pipeline's steps ahead of a run, so that a bad value is found before it.

use std::sync::Arc;

use howdah_common::StorePath;
use jiff::Timestamp;

use crate::{
    Flaw, Params, Pipeline, Problems, Scope, Step, StepFacts, budget,
    limits::{MOST_PROBLEMS, check_fan_out},
    template::names_in_expression,
};

/// A step as it would run, with made-up folders for results.
#[derive(Clone, Debug)]
pub struct Rehearsed {
    pub position: usize,
    /// Which item of a `for_each` this is, from 1.
    pub part: Option<u32>,
    /// `None` when its `when` is false.
    pub step: Option<Step>,
}

impl Pipeline {
    /// The scope of a run at `slot`, before any step is chosen.
    pub fn scope(&self, run_id: &str, slot: Timestamp, params: Params, vars: Arc<Params>) -> Scope {
        Scope {
            pipeline: self.name().into(),
            run_id: run_id.into(),
            zone: self.schedule.zone.clone(),
            slot,
            period_start: self.schedule.period_start(slot),
            params,
            vars,
            steps: Default::default(),
            step_name: String::new(),
            attempt: 1,
            output: None,
            item: None,
            round: None,
            previous: None,
            time: None,
        }
    }

    /// Fills in every step, so that a bad value is found before anything runs.
    pub fn rehearse(&self, scope: &Scope) -> Result<Vec<Rehearsed>, Problems> {
        self.rehearse_keeping(scope, |_| true)
    }

    /// As [`Self::rehearse`], but gives only what comes of the steps that `keep` picks.
    pub fn rehearse_keeping(
        &self,
        scope: &Scope,
        keep: fn(&Step) -> bool,
    ) -> Result<Vec<Rehearsed>, Problems> {
        let _run = budget::RUN.start();
        let unset = scope.params.iter().filter(|(_, value)| value.is_null());
        let mut flaws: Vec<_> = unset
            .map(|(name, _)| {
                Flaw::new(format!("params.{name}"), format!("parameter `{name}` has no value"))
                    .hint(format!("give it with `-p {name}=VALUE`"))
            })
            .collect();
        if !flaws.is_empty() {
            return Err(self.locate(flaws));
        }
        let mut scope = scope.clone();
        self.check_fan_out(&mut scope).map_err(|flaw| self.locate(vec![flaw]))?;
        let mut rehearsed = Vec::new();
        for (position, step) in self.steps.iter().enumerate() {
            let take = |one| rehearsed.extend(keep(step).then_some(one));
            let Err(flaw) = self.rehearse_step(position, &mut scope, take) else { continue };
            let is_last = flaw.is_over_limit || flaws.len() >= MOST_PROBLEMS;
            flaws.push(flaw.under(&format!("steps.{position}")));
            if is_last {
                break;
            }
        }
        if flaws.is_empty() { Ok(rehearsed) } else { Err(self.locate(flaws)) }
    }

    /// Counting the items is much quicker than filling in each. Other flaws are found then.
    fn check_fan_out(&self, scope: &mut Scope) -> Result<(), Flaw> {
        let mut count = 0;
        for (position, step) in
            self.steps.iter().enumerate().filter(|(_, step)| step.for_each.is_some())
        {
            self.enter(position, scope);
            match count_items(step, scope) {
                Ok(items) => count += items,
                Err(flaw) if flaw.is_over_limit => {
                    return Err(flaw.under(&format!("steps.{position}")));
                }
                Err(_) => {}
            }
            check_fan_out(count)
                .map_err(|error| Flaw::from_error(format!("steps.{position}.for_each"), error))?;
        }
        Ok(())
    }

    /// One step as it would run: once, for each of its items, or not at all.
    pub fn rehearse_one(&self, position: usize, scope: &Scope) -> Result<Vec<Step>, Flaw> {
        let _run = budget::RUN.start();
        let mut steps = Vec::new();
        self.rehearse_step(position, &mut scope.clone(), |one| steps.extend(one.step))?;
        Ok(steps)
    }

    /// Makes `scope` that of the step at `position`.
    fn enter(&self, position: usize, scope: &mut Scope) {
        let step = &self.steps[position];
        let before = step.after.iter().map(|at| &self.steps[*at].name);
        scope.steps = before.map(|name| (name.clone(), made_up_facts(name))).collect();
        scope.step_name = step.name.clone();
        scope.output = made_up_facts(&step.name).path;
        scope.item = None;
        scope.round = None;
        scope.previous = None;
    }

    fn rehearse_step(
        &self,
        position: usize,
        scope: &mut Scope,
        mut take: impl FnMut(Rehearsed),
    ) -> Result<(), Flaw> {
        let step = &self.steps[position];
        self.enter(position, scope);
        if !may_run(step, scope)? {
            take(Rehearsed { position, part: None, step: None });
            return Ok(());
        }
        if step.for_each.is_some() {
            for (part, item) in (1..).zip(step.items(scope)?) {
                budget::check().map_err(|error| Flaw::from_error("for_each", error))?;
                scope.item = Some(item);
                take(Rehearsed { position, part: Some(part), step: Some(step.render(scope)?) });
            }
            return Ok(());
        }
        if step.repeat.is_some() {
            scope.round = Some(1);
            scope.previous = Some(made_up_facts(crate::PREVIOUS));
        }
        take(Rehearsed { position, part: None, step: Some(step.render(scope)?) });
        Ok(())
    }
}

fn may_run(step: &Step, scope: &Scope) -> Result<bool, Flaw> {
    let names = step.when.as_deref().and_then(|when| names_in_expression(when).ok());
    let goes_by_other_steps = names.iter().flatten().any(|name| name.starts_with("steps"));
    Ok(step.is_wanted(scope)? || goes_by_other_steps)
}

fn count_items(step: &Step, scope: &Scope) -> Result<usize, Flaw> {
    if !may_run(step, scope)? {
        return Ok(0);
    }
    Ok(step.items(scope)?.len())
}

fn made_up_facts(step: &str) -> StepFacts {
    let path = StorePath::parse(&format!("/RUN/{step}")).ok();
    StepFacts { state: "succeeded".into(), path, rows: Some(1) }
}
