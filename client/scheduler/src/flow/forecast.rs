//! What a run will do from here on, if every attempt succeeds, by the rules that then decide.

use howdah_pipeline::CallRole;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Flow, Reasons, State, StepPhase, Stop, Unit,
    clearance::Clearance,
    trail::{Halt, Trail},
};
use crate::Time;

/// A step that a plan changes, or that has yet to end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedStep {
    /// `load`, or `load[2]` where only some of a step's items or rounds run.
    pub step: String,
    pub outlook: Outlook,
    /// Why it runs, or why it does not.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Outlook {
    #[strum(to_string = "runs")]
    Runs,
    /// Its `when` or `for_each` goes by a step that has yet to run, or by files.
    #[strum(to_string = "may run")]
    MayRun,
    #[strum(to_string = "is skipped")]
    Skipped,
    /// It stays cancelled.
    #[strum(to_string = "stays cancelled")]
    Held,
    #[strum(to_string = "fails")]
    Fails,
}

impl Outlook {
    pub fn runs(self) -> bool {
        matches!(self, Self::Runs | Self::MayRun)
    }
}

/// An outlook, with its reason if the step does not run.
struct Prospect {
    outlook: Outlook,
    reason: Option<String>,
}

pub(crate) struct Forecast {
    pub steps: Vec<PlannedStep>,
    /// The run as it would end.
    pub ending: Flow,
}

impl Flow {
    /// `is_overruled` says that a person has let the run publish past its checks.
    pub fn forecast(&self, reasons: &Reasons, is_overruled: bool, now: Time) -> Forecast {
        let mut ending = self.clone();
        let mut steps = Vec::new();
        let mut trail = Trail::default();
        let mut outlooks = Vec::new();
        while let Some(position) = trail.next(&ending) {
            outlooks.resize(ending.steps.len(), None);
            let whole = Unit::whole(position);
            let is_restarting = ending
                .units_of(position)
                .any(|unit| ending.get(unit).stop() == Some(&Stop::Restart));
            ending.end_stopped_attempts(position, now);
            if !ending.get(whole).state().is_finished() || reasons.contains_key(&whole) {
                let step = &ending.plan.pipeline.steps[position];
                let opening = match step.role {
                    CallRole::Closes { opening, .. } => Some(opening),
                    _ => ending.opened_for(position).map(|(opening, _)| opening),
                };
                let is_open = |before: &usize| outlooks[*before].is_some_and(Outlook::runs);
                let may_not_run = |read: &usize| outlooks[*read] == Some(Outlook::MayRun);
                let is_uncertain = step.is_decided_by_steps() && step.after.iter().any(is_open)
                    || step.reads.iter().any(|read| {
                        ending.plan.pipeline.makers_of_result(*read).any(|it| may_not_run(&it))
                    })
                    || opening.as_ref().is_some_and(may_not_run);
                let halt = trail.halt_before(&ending, position);
                let planned = ending.foresee(position, halt, is_uncertain, is_overruled, now);
                outlooks[position] = Some(planned.outlook);
                if is_restarting || ending.is_shown(position) {
                    let first = steps.len();
                    steps.extend(ending.describe(position, planned, reasons));
                    if is_restarting {
                        steps[first].reason += "; what it is doing now is stopped first";
                    }
                }
                ending.assume_success(position);
            }
            trail.pass(&ending, position);
        }
        Forecast { steps, ending }
    }

    fn end_stopped_attempts(&mut self, position: usize, now: Time) {
        for unit in self.units_of(position) {
            let stop = self.get(unit).stop().cloned();
            self.edit(unit).set_stop(None);
            match stop {
                Some(Stop::Restart) => self.reset(unit),
                Some(Stop::Mark { state, by }) => self.set_by_hand(unit, state, &by, now),
                Some(Stop::Cancel | Stop::Timeout) | None => {}
            }
        }
    }

    /// Clears the step as the run would.
    fn foresee(
        &mut self,
        position: usize,
        halt: Option<Halt>,
        is_uncertain: bool,
        is_overruled: bool,
        now: Time,
    ) -> Prospect {
        let record = &self.steps[position];
        if record.state() == State::Waiting && !record.cleared {
            if is_uncertain && matches!(self.stop_by_earlier_steps(position, halt), Ok(None)) {
                return Prospect { outlook: Outlook::MayRun, reason: None };
            }
            match self.clearance(position, halt) {
                Ok(Clearance::LookUp { items: None, .. }) => {
                    return Prospect { outlook: Outlook::MayRun, reason: None };
                }
                Ok(Clearance::LookUp { items: Some(items), .. }) => {
                    let pipeline = &self.plan.pipeline;
                    if pipeline.steps[position].opens_a_call()
                        && pipeline.check_room_for(position, items.len()).is_ok()
                    {
                        self.set_call_items(position, items);
                    }
                }
                clearance => _ = self.follow_clearance(position, clearance, halt, now),
            }
        }
        let record = &self.steps[position];
        match record.state() {
            State::Skipped => Prospect { outlook: Outlook::Skipped, reason: record.reason.clone() },
            State::Cancelled => Prospect { outlook: Outlook::Held, reason: record.reason.clone() },
            State::Failed => Prospect {
                outlook: Outlook::Fails,
                reason: record.error.as_ref().map(|it| it.message.clone()),
            },
            _ => match self.sure_failure(position, is_overruled) {
                Some(reason) => {
                    self.end(Unit::whole(position), State::Failed, now);
                    Prospect { outlook: Outlook::Fails, reason: Some(reason) }
                }
                None => Prospect { outlook: Outlook::Runs, reason: None },
            },
        }
    }

    fn sure_failure(&self, position: usize, is_overruled: bool) -> Option<String> {
        let pipeline = &self.plan.pipeline;
        let mut parts = self.parts_of(position).map(|part| self.get(part));
        if let Some(part) = parts.find(|part| part.is_unfinished()) {
            return Some(format!("`{}` did not succeed", part.name));
        }
        if is_overruled || pipeline.steps[position].publish().is_none() {
            return None;
        }
        let mut checks = pipeline.checks_of(position).into_iter().map(|check| &self.steps[check]);
        let unpassed = checks.find(|it| it.state() != State::Succeeded || it.by_hand.is_some())?;
        Some(format!("it cannot publish, since the check `{}` has not passed", unpassed.name))
    }

    fn describe(
        &self,
        position: usize,
        Prospect { outlook, reason }: Prospect,
        reasons: &Reasons,
    ) -> Vec<PlannedStep> {
        let planned = |unit: Unit, reason: Option<String>| {
            let record = self.get(unit);
            let reason = reason.or_else(|| reasons.get(&unit).map(ToString::to_string));
            let reason = reason.unwrap_or_else(|| "it has yet to end".into());
            PlannedStep { step: record.name.clone(), outlook, reason }
        };
        let mut steps = vec![planned(Unit::whole(position), reason)];
        let is_kept = |part: &Unit| self.get(*part).state().is_finished();
        if outlook == Outlook::Runs && self.parts_of(position).any(|part| is_kept(&part)) {
            let open = self.parts_of(position).filter(|part| !is_kept(part));
            steps.extend(open.map(|part| planned(part, None)));
        }
        steps
    }

    fn assume_success(&mut self, position: usize) {
        for unit in self.units_of(position) {
            if !self.get(unit).state().is_finished() {
                self.edit(unit).phase = StepPhase::Succeeded;
            }
        }
    }
}
