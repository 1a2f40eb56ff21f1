//! What people do to single steps: cancel them, set them by hand, and start them over.

use howdah_common::{Error, Kind, Result};

use super::{Flow, RunningStep, State, StepPhase, StepRecord, Stop, Unit};
use crate::{Time, safeguard::Safeguard};

impl Flow {
    /// Ends what waits, and stops what runs. Repeat it after each report, until the run ends.
    pub fn cancel(&mut self, now: Time) {
        for unit in self.units().collect::<Vec<_>>() {
            match &self.get(unit).phase {
                StepPhase::Waiting { .. } => {
                    self.end(unit, State::Cancelled, now);
                }
                // An attempt that a redo has made stale must not count, even if it succeeds. Its
                // step waits after its report, and is cancelled then.
                StepPhase::Running(RunningStep {
                    stop: Some(Stop::Cancel | Stop::Restart),
                    ..
                }) => {}
                StepPhase::Running(_) => self.edit(unit).set_stop(Some(Stop::Cancel)),
                _ => {}
            }
        }
    }

    /// For a run whose holder died: attempts that were running are looked for again, and get a
    /// successor if they turn out to have failed.
    pub fn resume_or_redo(&mut self) {
        for unit in self.running().collect::<Vec<_>>() {
            if let StepPhase::Running(running) = &mut self.edit(unit).phase {
                running.again = true;
            }
        }
    }

    /// Skips a step or calls it succeeded, and skips what is left of a call. Gives the steps that
    /// are marked, and [`Self::replan`] then lets go what they held up.
    pub fn mark(&mut self, unit: Unit, state: State, by: &str, now: Time) -> Result<Vec<Unit>> {
        let record = self.get(unit);
        let is_held_up = record.is_blocked() || self.starved_by_mark(unit.position).is_some();
        if record.state() == State::Succeeded || record.state() == state && !is_held_up {
            let past = if record.state() == State::Skipped { "been skipped" } else { "succeeded" };
            let message = format!("step `{}` has already {past}", record.name);
            return Err(Error::new(Kind::Conflict, message));
        }
        let is_left = |other: &Unit| {
            let other = self.get(*other);
            other.is_blocked() || !matches!(other.state(), State::Succeeded | State::Skipped)
        };
        let mut marked = self.with_called(unit);
        marked.retain(|other| *other == unit || is_left(other));
        let with_parts = |step: &Unit| {
            let parts = self.parts_of(step.position).filter(|_| step.part.is_none());
            parts.chain([*step]).collect::<Vec<_>>()
        };
        let targets: Vec<_> = marked.iter().flat_map(with_parts).collect();
        if targets.iter().any(|it| self.get(*it).stop() == Some(&Stop::Restart)) {
            let message = format!("step `{}` is being stopped for a redo", record.name);
            return Err(Error::new(Kind::Conflict, message).hint("try again in a moment"));
        }
        for target in targets {
            let state = if target.position == unit.position { state } else { State::Skipped };
            match self.get(target).state() {
                State::Running => {
                    self.edit(target).set_stop(Some(Stop::Mark { state, by: by.into() }))
                }
                State::Succeeded => {}
                _ => self.set_by_hand(target, state, by, now),
            }
        }
        Ok(marked)
    }

    pub(super) fn set_by_hand(&mut self, unit: Unit, state: State, by: &str, now: Time) {
        let fingerprint = self.fingerprint(unit);
        let ended_at = self.get(unit).finished_at.unwrap_or(now);
        let record = self.end(unit, state, ended_at);
        record.reason = Some(format!("marked {state} by {by}"));
        record.fingerprint = Some(fingerprint);
        record.by_hand = Some(by.into());
        record.error = None;
    }

    pub(super) fn restart(&mut self, unit: Unit) {
        match self.get(unit).state() {
            State::Running => self.edit(unit).set_stop(Some(Stop::Restart)),
            _ => self.reset(unit),
        }
    }

    /// Also the parts that no longer count, lest they be taken for done when they count again.
    pub(super) fn restart_with_parts(&mut self, position: usize) {
        for part in 0..self.parts[position].len() {
            self.restart(Unit { position, part: Some(part) });
        }
        self.restart(Unit::whole(position));
        if Safeguard::FreshStartLooksAgain.holds() {
            self.edit(Unit::whole(position)).found = Default::default();
        }
    }

    pub(super) fn reset(&mut self, unit: Unit) {
        let record = self.edit(unit);
        let StepRecord { name, attempts, parts, item, starts_afresh, found, .. } =
            std::mem::take(record);
        let found = if Safeguard::FailureKeepsAnswers.holds() { found } else { Default::default() };
        *record =
            StepRecord { name, attempts, parts, item, starts_afresh, found, ..Default::default() };
    }
}
