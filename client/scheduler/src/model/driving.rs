//! Stands in for the main loop's timers: it gives drivers their turns, and ends attempts.

use std::sync::Arc;

use howdah_common::{Error, Kind};
use rand::RngExt;
use tokio_util::sync::CancellationToken;

use super::{
    gateway::look_up,
    world::{Failure, Luck, World},
};
use crate::{
    Outcome, State,
    engine::{start_what_is_due, turn_by_hand},
    flow::{Flow, Lookup, Report, Stop, Unit},
    run::Run,
    tasks::{self, TaskContext},
};

impl World<'_> {
    /// Says whether anything happened in the last round.
    pub async fn work(&mut self, rounds: usize, luck: Luck) -> bool {
        let mut has_moved = false;
        for _ in 0..rounds {
            self.pass(1);
            start_what_is_due(&self.scheduler(), &mut self.clock).await.unwrap();
            has_moved = false;
            for run in self.runs_that_are(State::Running).await {
                has_moved |= self.drive(run, luck).await;
            }
        }
        has_moved
    }

    /// Until only what needs a person is left.
    pub async fn settle(&mut self) {
        self.transcript.push("all is left to settle".into());
        for _ in 0..100 {
            if !self.work(1, Luck::Good).await {
                return;
            }
        }
        panic!("{}", "the runs never settle");
    }

    async fn drive(&mut self, mut run: Run, luck: Luck) -> bool {
        let scheduler = self.scheduler();
        let mut flow =
            scheduler.load_flow(&mut scheduler.connection().await.unwrap(), &run).await.unwrap();
        let first_revision = run.revision;
        let mut reports = Vec::new();
        loop {
            self.pass(1);
            let pause = turn_by_hand(&scheduler, &mut run, &mut flow, reports).await.unwrap();
            if run.state != State::Running {
                self.check_ending(&run, &flow);
                return true;
            }
            reports = Vec::new();
            for unit in flow.running().collect::<Vec<_>>() {
                reports.extend(self.see_to(&run, &flow, unit, luck).await);
            }
            let mut has_answers = false;
            for (step, lookups) in pause.lookups {
                // The others are lost, as in a crash.
                if luck == Luck::Good || self.random.random_bool(0.8) {
                    self.answer(&run, &mut flow, &step, lookups);
                    has_answers = true;
                }
            }
            if reports.is_empty() && !has_answers {
                return run.revision != first_revision;
            }
        }
    }

    fn answer(&mut self, run: &Run, flow: &mut Flow, step: &str, lookups: Vec<Lookup>) {
        let has_failed = self.failures.contains_key(&(run.id.clone(), step.into()));
        assert!(!has_failed, "looked again: `{step}` of {}, which only failed", run.label());
        assert!(!lookups.is_empty(), "stuck: `{step}` of {} looks nothing up", run.label());
        let answer = |it: Lookup| (it.name, look_up(&run.id, step, &it.target));
        let answers = lookups.into_iter().map(answer).collect();
        self.transcript.push(format!("    {} {step}: finds {answers:?}", run.label()));
        flow.take_answers(step, answers);
    }

    /// An attempt takes what it needs when it starts, as under a driver, and may end much later.
    async fn see_to(&mut self, run: &Run, flow: &Flow, unit: Unit, luck: Luck) -> Option<Report> {
        let record = flow.get(unit);
        let key = (run.id.clone(), record.name.clone(), record.attempts);
        if !self.attempts.contains_key(&key) {
            self.check_start(run, flow, unit).await;
            let run = Arc::new(run.clone());
            let stop = CancellationToken::new();
            self.attempts.insert(
                key.clone(),
                TaskContext::new(&self.scheduler(), &run, flow, unit, stop, false),
            );
        }
        let chance = if luck == Luck::Good { 99 } else { self.random.random_range(0..100) };
        let context = self.attempts.get_mut(&key).unwrap();
        context.scheduler = self.home.scheduler.clone();
        let mut message = None;
        let result = match (record.stop(), context.step.wait()) {
            _ if chance < 15 => return None,
            // A job that is told to stop may have ended already.
            (Some(stop), wait)
                if chance > 40 || matches!(stop, Stop::Mark { .. }) || wait.is_some() =>
            {
                Err(Error::new(Kind::Cancelled, "it was stopped"))
            }
            (_, Some(wait)) => {
                if tasks::missing_run(wait, context).await.unwrap().is_some() {
                    return None;
                }
                self.check_wait(run).await;
                Ok(Outcome::default())
            }
            _ if chance < 25 => Err(Error::new(Kind::JobFailed, "it broke")),
            _ if context.step.kind.name() == "notify" => {
                let scheduler = self.scheduler();
                let run = Arc::new(run.clone());
                let resume = || {
                    TaskContext::new(&scheduler, &run, flow, unit, CancellationToken::new(), true)
                };
                let result;
                (result, message) = match record.stop() {
                    Some(_) => (Err(Error::new(Kind::Cancelled, "it was stopped")), None),
                    None => self.notify(resume, luck).await,
                };
                result
            }
            _ => Ok(tasks::run(context).await.unwrap()),
        };
        let step = (run.id.clone(), flow.get(Unit::whole(unit.position)).name.clone());
        if result.is_err() && record.stop().is_none() {
            self.failures.insert(step, Failure { version: run.version, message });
        } else if unit.part.is_none() {
            self.failures.remove(&step);
        }
        self.attempts.remove(&key);
        let ending = result.as_ref().map_or_else(ToString::to_string, |_| "done".into());
        self.transcript.push(format!("    {} {}: {ending}", run.label(), record.name));
        Some(Report { step: key.1, attempt: key.2, result, activity: Default::default() })
    }
}
