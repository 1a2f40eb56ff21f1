//! Fills in all of a pipeline's steps ahead of a run, so that a bad value is found before it.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use howdah_common::StorePath;
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    CallRole, KeyProblem, Params, Pipeline, Problems, Scope, Step, StepFacts, budget,
    clashes::{Claim, Instance},
    limits::{MOST_PROBLEMS, check_fan_out},
    template::names_in_expression,
};

/// A step as it would run, with made-up folders for results. A template stays as it is written if
/// it takes what another step hands on.
#[derive(Clone, Debug)]
pub struct DryRunStep {
    /// For a step of a call's item, that of the first item's.
    pub position: usize,
    /// That in a run, such as `load` or `each[2].load`.
    pub name: String,
    /// Which item of a `for_each` this is, from 1.
    pub part: Option<u32>,
    /// `None` when its `when` is false.
    pub step: Option<Step>,
}

/// What can be told of a step's `when` ahead of the run.
#[derive(PartialEq, Eq)]
enum Prospect {
    Runs,
    MayRun,
    Skipped,
}

/// One walk over a pipeline's steps, and those that it calls.
struct DryRun<'a> {
    pipeline: &'a Pipeline,
    keep: fn(&Step) -> bool,
    steps: Vec<DryRunStep>,
    claims: Vec<Claim>,
    problems: Vec<KeyProblem>,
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
            found: Arc::default(),
            unknown: None,
            handed_on: Vec::new(),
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
        let problems: Vec<_> = unset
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
        let mut scope = ahead(scope);
        self.check_fan_out(&mut scope).map_err(|problem| self.locate(vec![problem]))?;
        let mut run = DryRun::new(self, keep);
        run.walk(0..self.as_written().steps.len(), &mut scope, &Instance::default());
        let DryRun { steps, claims, mut problems, .. } = run;
        problems.extend(self.first_clash(claims));
        if problems.is_empty() { Ok(steps) } else { Err(self.locate(problems)) }
    }

    /// Refuses items of a call that would write one place. `scope` is that of the call in its run.
    pub fn check_items_apart(
        &self,
        opening: usize,
        scope: &Scope,
        items: &[Value],
    ) -> Result<(), KeyProblem> {
        let CallRole::Opens { closing } = self.steps[opening].role else { return Ok(()) };
        let claims =
            |at: usize| self.steps[at].output.is_some() || self.steps[at].publish().is_some();
        if items.len() < 2 || !self.with_called(closing).into_iter().any(claims) {
            return Ok(());
        }
        let _run = budget::RUN.start();
        let mut run = DryRun::new(self, |_| false);
        let items = items.iter().cloned().map(Some).collect();
        let name = &self.steps[closing].name;
        run.visit_called(opening, name, items, &mut scope.clone(), &Instance::default())?;
        // A step that cannot be filled in fails by itself.
        let clash = self.first_clash(run.claims);
        clash.map_or(Ok(()), |clash| Err(KeyProblem { key: "for_each".into(), ..clash }))
    }

    /// Counting the items is much quicker than filling in each. Other problems are found then.
    fn check_fan_out(&self, scope: &mut Scope) -> Result<(), KeyProblem> {
        let mut count = 0;
        let own = self.steps.iter().enumerate().take(self.as_written().steps.len());
        for (position, step) in own.filter(|(_, step)| step.for_each.is_some()) {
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

    /// One step as it would run: once, for each item of its own and of the calls that it lies in,
    /// or not at all.
    pub fn dry_run_one(&self, position: usize, scope: &Scope) -> Result<Vec<Step>, KeyProblem> {
        let _run = budget::RUN.start();
        let mut steps = Vec::new();
        for mut scope in self.scopes_of_file(position, scope)? {
            self.enter(position, &mut scope);
            let step = &self.steps[position];
            if prospect(step, &scope)? != Prospect::Skipped {
                fill_in(step, &mut scope, |_, filled| steps.push(filled))?;
            }
        }
        Ok(steps)
    }

    /// One for each run of the file that the step is written in.
    fn scopes_of_file(&self, position: usize, root: &Scope) -> Result<Vec<Scope>, KeyProblem> {
        let Some(frame) = self.frame_of(position) else { return Ok(vec![ahead(root)]) };
        let opening = &self.steps[frame.opening];
        let mut scopes = Vec::new();
        for mut scope in self.scopes_of_file(frame.opening, root)? {
            self.enter(frame.opening, &mut scope);
            let mut items = items_of_call(opening, &mut scope)?;
            // In a run each item has steps of its own. Before, the first item's stand for all.
            if let Some(own) = frame.item.filter(|_| opening.opened.len() > 1) {
                let last = items.len().saturating_sub(1);
                items = items.into_iter().skip(own.min(last)).take(1).collect();
            }
            for item in items {
                scope.item = item;
                scopes.push(scope_within(opening, &scope)?);
            }
        }
        Ok(scopes)
    }

    /// Makes `scope` that of the step at `position`.
    fn enter(&self, position: usize, scope: &mut Scope) {
        let step = &self.steps[position];
        let before = self.named_before(position).map(|at| &self.steps[at]);
        scope.steps = before.map(|it| (it.own_name().into(), made_up_facts(&it.name))).collect();
        scope.step_name = step.own_name().into();
        scope.output = made_up_facts(&step.name).path;
        scope.item = None;
        scope.round = None;
        scope.previous = None;
        scope.unknown.get_or_insert_default().remove("item");
    }
}

impl<'a> DryRun<'a> {
    fn new(pipeline: &'a Pipeline, keep: fn(&Step) -> bool) -> Self {
        Self { pipeline, keep, steps: Vec::new(), claims: Vec::new(), problems: Vec::new() }
    }

    fn has_given_up(&self) -> bool {
        self.problems.len() > MOST_PROBLEMS
            || self.problems.last().is_some_and(|it| it.is_over_limit)
    }

    /// `positions` are those of one file's own steps.
    fn walk(&mut self, positions: Range<usize>, scope: &mut Scope, instance: &Instance) {
        for position in positions {
            if self.has_given_up() {
                return;
            }
            if let Err(problem) = self.visit(position, scope, instance) {
                self.problems.push(problem.under(&format!("steps.{position}")));
            }
        }
    }

    fn visit(
        &mut self,
        position: usize,
        scope: &mut Scope,
        outer: &Instance,
    ) -> Result<(), KeyProblem> {
        let pipeline = self.pipeline;
        // The step that has the keys as they were written.
        let deciding = match pipeline.steps[position].role {
            CallRole::Closes { opening, .. } => opening,
            CallRole::None | CallRole::Opens { .. } => position,
        };
        let step = &pipeline.steps[deciding];
        let name = format!("{}{}", outer.prefix, step.own_name());
        pipeline.enter(deciding, scope);
        let prospect = prospect(step, scope)?;
        let is_kept = (self.keep)(step);
        if prospect == Prospect::Skipped {
            self.steps.extend(is_kept.then(|| DryRunStep {
                position,
                name,
                part: None,
                step: None,
            }));
            return Ok(());
        }
        let mut instance = outer.clone();
        if prospect == Prospect::MayRun || step.run_if.is_some() {
            instance.condition = Some(name.clone());
        }
        let has_calls = !pipeline.frames.is_empty();
        let has_output_per_part = step.has_output_per_part();
        fill_in(step, scope, |part, mut filled| {
            filled.keys.name.clone_from(&name);
            if has_calls && (part.is_none_or(|part| part == 1) || has_output_per_part) {
                self.claims.extend(Claim::all_of(&filled, position, &instance));
            }
            let dry = || DryRunStep { position, name: name.clone(), part, step: Some(filled) };
            self.steps.extend(is_kept.then(dry));
        })?;
        if step.opens_a_call() {
            let items = items_of_call(step, scope)?;
            self.visit_called(deciding, &name, items, scope, &instance)?;
        }
        Ok(())
    }

    fn visit_called(
        &mut self,
        opening: usize,
        name: &str,
        items: Vec<Option<Value>>,
        scope: &mut Scope,
        outer: &Instance,
    ) -> Result<(), KeyProblem> {
        let pipeline = self.pipeline;
        let step = &pipeline.steps[opening];
        let Some(frame) = pipeline.frames_of(opening).next() else { return Ok(()) };
        let room = pipeline.check_room_for(opening, items.len());
        room.map_err(|error| KeyProblem::from_error("for_each", error))?;
        let known_problems = self.problems.len();
        for (number, item) in items.into_iter().enumerate() {
            let mut instance = Instance { prefix: format!("{name}."), ..outer.clone() };
            if step.for_each.is_some() {
                instance.prefix = format!("{name}[{}].", number + 1);
                instance.items.push((opening, number));
            }
            scope.item = item;
            self.walk(frame.steps.clone(), &mut scope_within(step, scope)?, &instance);
            // The other items would mostly say the same.
            if self.problems.len() > known_problems {
                break;
            }
        }
        Ok(())
    }
}

fn ahead(scope: &Scope) -> Scope {
    Scope { unknown: Some(BTreeSet::new()), ..scope.clone() }
}

/// Gives `take` the step filled in, for each of its items if those are known.
fn fill_in(
    step: &Step,
    scope: &mut Scope,
    mut take: impl FnMut(Option<u32>, Step),
) -> Result<(), KeyProblem> {
    if step.for_each.is_some()
        && let Some(items) = known_items(step, scope)?
    {
        for (part, item) in (1..).zip(items) {
            budget::check().map_err(|error| KeyProblem::from_error("for_each", error))?;
            scope.item = Some(item);
            take(Some(part), step.render(scope)?);
        }
        return Ok(());
    }
    if step.repeat.is_some() {
        scope.round = Some(1);
        scope.previous = Some(made_up_facts(crate::PREVIOUS));
    }
    take(None, step.render(scope)?);
    Ok(())
}

/// `None` if only the run will tell, and `scope` then has `item` as unknown.
fn known_items(step: &Step, scope: &mut Scope) -> Result<Option<Vec<Value>>, KeyProblem> {
    let is_unknown = match step.for_each.as_deref() {
        Some(Value::String(list)) => names_in_expression(list).is_ok_and(|it| scope.lacks_yet(&it)),
        Some(Value::Array(items)) => {
            items.iter().filter_map(Value::as_str).any(|item| scope.cannot_fill_yet(item))
        }
        _ => false,
    };
    if is_unknown {
        scope.unknown.get_or_insert_default().insert("item".into());
        return Ok(None);
    }
    step.items(scope).map(Some)
}

/// Two stand for an unknown list, so that what all items would share is seen.
fn items_of_call(opening: &Step, scope: &mut Scope) -> Result<Vec<Option<Value>>, KeyProblem> {
    if opening.for_each.is_none() {
        return Ok(vec![None]);
    }
    let known = known_items(opening, scope)?;
    Ok(known.map_or_else(|| vec![None, None], |items| items.into_iter().map(Some).collect()))
}

/// That of the called file.
fn scope_within(opening: &Step, scope: &Scope) -> Result<Scope, KeyProblem> {
    let Some(call) = opening.call() else { return Ok(scope.clone()) };
    call.check_params_in(scope)?;
    let unknown = call.unknown_in(scope).map(|name| format!("params.{name}")).collect();
    Ok(Scope { params: call.params_in(scope)?, unknown: Some(unknown), ..scope.clone() })
}

fn prospect(step: &Step, scope: &Scope) -> Result<Prospect, KeyProblem> {
    let names = step.when.as_deref().and_then(|when| names_in_expression(when).ok());
    let names = names.unwrap_or_default();
    if scope.lacks_yet(&names) || step.file_question(scope).is_some() {
        return Ok(Prospect::MayRun);
    }
    let is_wanted = step.is_wanted(scope)?;
    Ok(match names.iter().any(|name| name.starts_with("steps")) {
        true => Prospect::MayRun,
        false if is_wanted => Prospect::Runs,
        false => Prospect::Skipped,
    })
}

fn count_items(step: &Step, scope: &mut Scope) -> Result<usize, KeyProblem> {
    if prospect(step, scope)? == Prospect::Skipped {
        return Ok(0);
    }
    Ok(known_items(step, scope)?.map_or(0, |items| items.len()))
}

fn made_up_facts(step: &str) -> StepFacts {
    let path = StorePath::parse(&format!("/RUN/{}", step.replace(['[', ']'], ""))).ok();
    StepFacts { state: "succeeded".into(), path, rows: Some(1), ..StepFacts::default() }
}
