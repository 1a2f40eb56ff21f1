//! Fills in all of a pipeline's steps ahead of a run, so that a bad value is found before it.

use std::sync::Arc;

use howdah_common::StorePath;
use jiff::Timestamp;

use crate::{
    KeyProblem, Params, Pipeline, Problems, Scope, Step, StepFacts, budget,
    limits::{MOST_PROBLEMS, check_fan_out},
    template::names_in_expression,
};

/// A step as it would run, with made-up folders for results.
#[derive(Clone, Debug)]
pub struct DryRunStep {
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
    pub fn dry_run(&self, scope: &Scope) -> Result<Vec<DryRunStep>, Problems> {
        self.dry_run_keeping(scope, |_| true)
    }

    /// As [`Self::dry_run`], but gives only what comes of the steps that `keep` picks.
    pub fn dry_run_keeping(
        &self,
        scope: &Scope,
        keep: fn(&Step) -> bool,
    ) -> Result<Vec<DryRunStep>, Problems> {
        let _run = budget::RUN.start();
        let unset = scope.params.iter().filter(|(_, value)| value.is_null());
        let mut problems: Vec<_> = unset
            .map(|(name, _)| {
                KeyProblem::new(
                    format!("params.{name}"),
                    format!("parameter `{name}` has no value"),
                )
                .hint(format!("give it with `-p {name}=VALUE`"))
            })
            .collect();
        if !problems.is_empty() {
            return Err(self.locate(problems));
        }
        let mut scope = scope.clone();
        self.check_fan_out(&mut scope).map_err(|problem| self.locate(vec![problem]))?;
        let mut steps = Vec::new();
        for (position, step) in self.steps.iter().enumerate() {
            let take = |one| steps.extend(keep(step).then_some(one));
            let Err(problem) = self.dry_run_step(position, &mut scope, take) else { continue };
            let is_last = problem.is_over_limit || problems.len() >= MOST_PROBLEMS;
            problems.push(problem.under(&format!("steps.{position}")));
            if is_last {
                break;
            }
        }
        if problems.is_empty() { Ok(steps) } else { Err(self.locate(problems)) }
    }

    /// Counting the items is much quicker than filling in each. Other problems are found then.
    fn check_fan_out(&self, scope: &mut Scope) -> Result<(), KeyProblem> {
        let mut count = 0;
        for (position, step) in
            self.steps.iter().enumerate().filter(|(_, step)| step.for_each.is_some())
        {
            self.enter(position, scope);
            match count_items(step, scope) {
                Ok(items) => count += items,
                Err(problem) if problem.is_over_limit => {
                    return Err(problem.under(&format!("steps.{position}")));
                }
                Err(_) => {}
            }
            check_fan_out(count).map_err(|error| {
                KeyProblem::from_error(format!("steps.{position}.for_each"), error)
            })?;
        }
        Ok(())
    }

    /// One step as it would run: once, for each of its items, or not at all.
    pub fn dry_run_one(&self, position: usize, scope: &Scope) -> Result<Vec<Step>, KeyProblem> {
        let _run = budget::RUN.start();
        let mut steps = Vec::new();
        self.dry_run_step(position, &mut scope.clone(), |one| steps.extend(one.step))?;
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

    fn dry_run_step(
        &self,
        position: usize,
        scope: &mut Scope,
        mut take: impl FnMut(DryRunStep),
    ) -> Result<(), KeyProblem> {
        let step = &self.steps[position];
        self.enter(position, scope);
        if !may_run(step, scope)? {
            take(DryRunStep { position, part: None, step: None });
            return Ok(());
        }
        if step.for_each.is_some() {
            for (part, item) in (1..).zip(step.items(scope)?) {
                budget::check().map_err(|error| KeyProblem::from_error("for_each", error))?;
                scope.item = Some(item);
                take(DryRunStep { position, part: Some(part), step: Some(step.render(scope)?) });
            }
            return Ok(());
        }
        if step.repeat.is_some() {
            scope.round = Some(1);
            scope.previous = Some(made_up_facts(crate::PREVIOUS));
        }
        take(DryRunStep { position, part: None, step: Some(step.render(scope)?) });
        Ok(())
    }
}

fn may_run(step: &Step, scope: &Scope) -> Result<bool, KeyProblem> {
    let names = step.when.as_deref().and_then(|when| names_in_expression(when).ok());
    let goes_by_other_steps = names.iter().flatten().any(|name| name.starts_with("steps"));
    Ok(step.is_wanted(scope)? || goes_by_other_steps)
}

fn count_items(step: &Step, scope: &Scope) -> Result<usize, KeyProblem> {
    if !may_run(step, scope)? {
        return Ok(0);
    }
    Ok(step.items(scope)?.len())
}

fn made_up_facts(step: &str) -> StepFacts {
    let path = StorePath::parse(&format!("/RUN/{step}")).ok();
    StepFacts { state: "succeeded".into(), path, rows: Some(1) }
}
