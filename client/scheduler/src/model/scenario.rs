//! One history of a scheduler, written as a transcript: what happens, and what each run is then.
//!
//! ```text
//! let mut s = Scenario::new().await;
//! s.apply("{name: p, schedule: '@hourly', steps: [{name: a, shell: x}]}").await;
//! s.at("1:00").await.is("p@1:running").await;
//! s.fail("p@1", "a").await.is("p@1:failed").await;
//! ```
//!
//! The clock starts at 0:30 of a day, and `p@25` is the run of `p` for 1:00 on the next. No task
//! runs: an attempt ends when the test says so.

use howdah_common::{Caller, Error, Kind, Result};

use super::{
    gateway::HOUR,
    home::{DAY_ONE, Home},
};
use crate::{
    Applied, ApplyRequest, Outcome, Scheduler, State, Time,
    db::{self},
    engine::{ClockWatch, start_what_is_due, turn_by_hand},
    flow::{Flow, Report},
    run::Run,
    stored_pipeline::StoredPipeline,
    time::FAKE_NOW,
};

pub(crate) struct Scenario {
    pub home: Home,
    pub scheduler: Scheduler,
    pub caller: Caller,
    clock: ClockWatch,
}

impl Scenario {
    pub async fn new() -> Self {
        FAKE_NOW.set(Some(Self::time("0:30")));
        let home = Home::new().await;
        let scheduler = home.scheduler.clone();
        Self { scheduler, caller: home.caller(), home, clock: ClockWatch::default() }
    }

    /// `HOURS:MINUTES`, from the start of the first day.
    pub fn time(text: &str) -> Time {
        let (hours, minutes) = text.split_once(':').unwrap();
        DAY_ONE + (hours.parse::<i64>().unwrap() * HOUR + minutes.parse::<i64>().unwrap() * 60_000)
    }

    pub async fn apply(&self, source: &str) -> Applied {
        let mut request = ApplyRequest::default();
        request.bundle.source = source.into();
        self.scheduler.apply(&self.caller, request).await.unwrap()
    }

    /// Sets the clock, and lets the scheduler do all that it can.
    pub async fn at(&mut self, time: &str) -> &mut Self {
        FAKE_NOW.set(Some(Self::time(time)));
        self.work().await
    }

    /// Fires slots, admits runs and starts their steps, until nothing more moves.
    pub async fn work(&mut self) -> &mut Self {
        loop {
            start_what_is_due(&self.scheduler, &mut self.clock).await.unwrap();
            let mut has_freed_a_turn = false;
            for run in db::testing::runs(&self.scheduler.database, Some(State::Running)).await {
                if run.holder.as_ref() == Some(&self.scheduler.lease.id) {
                    has_freed_a_turn |= self.turn(run, Vec::new()).await != State::Running;
                }
            }
            if !has_freed_a_turn {
                return self;
            }
        }
    }

    pub async fn succeed(&mut self, run: &str, step: &str) -> &mut Self {
        self.report(run, step, Ok(Outcome::default())).await
    }

    pub async fn fail(&mut self, run: &str, step: &str) -> &mut Self {
        self.report(run, step, Err(Error::new(Kind::JobFailed, "it broke"))).await
    }

    /// Ends the step's running attempt, a millisecond from now, and goes on from there.
    pub async fn report(&mut self, run: &str, step: &str, result: Result<Outcome>) -> &mut Self {
        FAKE_NOW.set(Some(Time::now() + 1));
        let run = self.run(run).await;
        let flow = self.flow(&run).await;
        let record = flow.get(flow.find(step).unwrap());
        assert_eq!(record.state(), State::Running, "`{step}` of {}", name_of(&run));
        let attempt = record.attempts;
        let report = Report { step: step.into(), attempt, result, activity: Default::default() };
        self.turn(run, vec![report]).await;
        self.work().await
    }

    /// Asserts every run, as `NAME@HOUR:STATE`, in order of slot.
    pub async fn is(&mut self, expected: &str) -> &mut Self {
        let runs = db::testing::runs(&self.scheduler.database, None).await;
        let runs: Vec<_> =
            runs.iter().map(|run| format!("{}:{}", name_of(run), run.state)).collect();
        assert_eq!(runs.join(" "), expected);
        self
    }

    /// Asserts a run's steps, each as `NAME:STATE` and its count of attempts.
    pub async fn has_steps(&mut self, run: &str, expected: &str) -> &mut Self {
        let flow = self.flow(&self.run(run).await).await;
        let steps = flow.units().map(|unit| flow.get(unit));
        let steps: Vec<_> =
            steps.map(|it| format!("{}:{}{}", it.name, it.state(), it.attempts)).collect();
        assert_eq!(steps.join(" "), expected);
        self
    }

    /// The newest run that is called `NAME@HOUR`.
    pub async fn run(&self, name: &str) -> Run {
        let runs = db::testing::runs(&self.scheduler.database, None).await;
        runs.into_iter().rfind(|run| name_of(run) == name).unwrap()
    }

    pub async fn pipeline(&self, name: &str) -> StoredPipeline {
        self.scheduler.find_pipeline(&self.caller, name).await.unwrap()
    }

    pub async fn rows_in(&self, table: &str) -> i64 {
        db::testing::count(&self.scheduler.database, table).await
    }

    async fn flow(&self, run: &Run) -> Flow {
        let mut connection = self.scheduler.connection().await.unwrap();
        self.scheduler.load_flow(&mut connection, run).await.unwrap()
    }

    /// Gives the state that a turn of its driver leaves the run in.
    async fn turn(&self, mut run: Run, reports: Vec<Report>) -> State {
        let mut flow = self.flow(&run).await;
        turn_by_hand(&self.scheduler, &mut run, &mut flow, reports).await.unwrap();
        run.state
    }
}

fn name_of(run: &Run) -> String {
    format!("{}@{}", run.pipeline, (run.slot.0 - DAY_ONE.0) / HOUR)
}
