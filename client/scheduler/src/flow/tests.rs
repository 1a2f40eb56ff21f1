//! Each test reads as a transcript: what is reported, and what every step is then.

use std::sync::Arc;

use howdah_common::{Error, Kind, Result};
use howdah_pipeline::{Params, Pipeline};

use super::*;
use crate::{
    Bundle, Time,
    run::{Cause, Run},
    versions::PipelineVersion,
};

pub(super) fn plan(steps: &str) -> Arc<RunDefinition> {
    plan_calling(steps, &[])
}

/// The files are `0.yaml`, `1.yaml` and so on.
pub(super) fn plan_calling(steps: &str, called: &[String]) -> Arc<RunDefinition> {
    let read = |path: &str| {
        let steps = path.strip_suffix(".yaml").map(|at| &called[at.parse::<usize>().unwrap()]);
        Ok(steps.map(|steps| format!("name: called\n{steps}")).unwrap_or_default())
    };
    let source = format!("name: p\nparams: {{yes: true, list: [x, y]}}\n{steps}");
    let pipeline = Pipeline::compile(&source, read).unwrap();
    let version = PipelineVersion::new(pipeline, &Bundle::default(), None, Params::new());
    let run =
        Run::new(&version, &Default::default(), "ann", Time(0), Cause::Manual, Time(0)).unwrap();
    RunDefinition::new(version.into(), &run, &Arc::default()).unwrap().into()
}

impl Flow {
    pub(super) fn redo(&mut self, from: &[usize], now: Time) {
        let asked = from.iter().map(|position| (Unit::whole(*position), Reason::Asked)).collect();
        self.replan(&RedoIntent { asked, is_redo: true, ..RedoIntent::default() }, now);
    }

    pub(super) fn mark_and_go_on(&mut self, unit: Unit, state: State, now: Time) -> Result<()> {
        let marked = self.mark(unit, state, "ann", now)?;
        self.replan(&RedoIntent { marked, ..RedoIntent::default() }, now);
        Ok(())
    }
}

struct Script {
    flow: Flow,
    now: Time,
}

impl Script {
    fn new(steps: &[&str]) -> Self {
        let steps: Vec<_> = steps.iter().map(|step| format!("{{name: {step}}}")).collect();
        let flow = Flow::new(plan(&format!("steps: [{}]", steps.join(", "))), Vec::new());
        let mut script = Self { flow, now: Time(0) };
        script.pass(0);
        script
    }

    fn pass(&mut self, seconds: i64) -> &mut Self {
        self.now = self.now + seconds * 1000;
        self.flow.advance(self.now, &mut Places::new());
        self
    }

    fn step(&self, name: &str) -> &StepRecord {
        self.flow.get(self.flow.find(name).unwrap())
    }

    fn report(&mut self, name: &str, result: Result<Outcome>) -> &mut Self {
        let attempt = self.step(name).attempts;
        let report = Report { step: name.into(), attempt, result, activity: Activity::default() };
        self.flow.finish(report, self.now);
        self.pass(0)
    }

    fn ok(&mut self, name: &str) -> &mut Self {
        self.report(name, Ok(Outcome::default()))
    }

    fn fail(&mut self, name: &str, kind: Kind) -> &mut Self {
        self.report(name, Err(Error::new(kind, "it broke")))
    }

    fn redo(&mut self, from: &[usize]) -> &mut Self {
        self.flow.redo(from, self.now);
        self.pass(0)
    }

    /// Each step as `name:state` and its count of attempts.
    #[track_caller]
    fn is(&mut self, expected: &str) -> &mut Self {
        let steps = self.flow.units().map(|unit| self.flow.get(unit));
        let steps: Vec<_> =
            steps.map(|s| format!("{}:{}{}", s.name, s.state(), s.attempts)).collect();
        assert_eq!(steps.join(" "), expected);
        self
    }
}

#[test]
fn followers_wait_while_a_step_has_retries_whose_delay_doubles() {
    let mut run = Script::new(&["a, shell: x, retries: 2, retry_delay: 10s", "b, shell: x"]);
    run.fail("a", Kind::JobFailed).pass(9).is("a:waiting1 b:waiting0");
    run.pass(1).fail("a", Kind::JobFailed).pass(19).is("a:waiting2 b:waiting0");
    run.pass(1).fail("a", Kind::JobFailed).is("a:failed3 b:skipped0");
    assert_eq!(run.flow.verdict(), Some(State::Failed));
    run.redo(&[]).fail("a", Kind::JobFailed).pass(10).ok("a").ok("b");
    run.is("a:succeeded5 b:succeeded1");
}

#[test]
fn an_unknown_outcome_is_repeated_only_by_a_person() {
    let mut run = Script::new(&["a, shell: x, retries: 5"]);
    run.fail("a", Kind::OutcomeUnknown).pass(999).is("a:failed1");
    run.redo(&[]).is("a:running2");
    run.flow.resume_or_redo();
    run.fail("a", Kind::OutcomeUnknown).is("a:running3");
}

#[test]
fn a_timeout_fails_a_step_only_once_its_attempt_is_dead() {
    let mut run = Script::new(&["a, shell: x, timeout: 1m", "w, needs: [], wait: {path: /x}"]);
    run.pass(60).is("a:running1 w:running1");
    assert_eq!((run.step("a").stop(), run.step("w").stop()), (Some(&Stop::Timeout), None));
    run.fail("a", Kind::Cancelled)
        .pass(86_400)
        .fail("w", Kind::Cancelled)
        .is("a:failed1 w:failed1");
    assert_eq!(run.step("w").error.as_ref().unwrap().kind, Kind::TimedOut);
}

#[test]
fn a_cancel_waits_for_running_steps_and_keeps_a_success() {
    let mut run =
        Script::new(&["a, shell: x", "b, needs: [], shell: x", "c, shell: x, run_if: always"]);
    run.flow.cancel(run.now);
    run.ok("a").is("a:succeeded1 b:running1 c:cancelled0");
    assert_eq!(run.flow.verdict(), None);
    assert_eq!(run.fail("b", Kind::Cancelled).flow.verdict(), Some(State::Cancelled));
}

#[test]
fn clean_up_runs_after_a_failure_and_does_not_hide_it() {
    let steps = ["a, shell: x", "b, shell: x", "undo, shell: x, run_if: failure", "c, shell: x"];
    Script::new(&steps)
        .fail("a", Kind::JobFailed)
        .ok("undo")
        .is("a:failed1 b:skipped0 undo:succeeded1 c:skipped0");
    Script::new(&steps).ok("a").ok("b").is("a:succeeded1 b:succeeded1 undo:skipped0 c:running1");
}

#[test]
fn a_false_when_skips_the_step_and_its_readers_but_not_its_followers() {
    Script::new(&["a, sql: x, when: not params.yes", "b, sql: SELECT 1 FROM a", "c, shell: x"])
        .is("a:skipped0 b:skipped0 c:running1");
}

#[test]
fn a_redo_runs_only_the_items_that_failed() {
    let mut run = Script::new(&["a, shell: x, for_each: params.list", "b, shell: x"]);
    run.fail("a[1]", Kind::JobFailed)
        .ok("a[2]")
        .is("a:failed0 a[1]:failed1 a[2]:succeeded1 b:skipped0");
    run.redo(&[]).ok("a[1]").ok("a").is("a:succeeded1 a[1]:succeeded2 a[2]:succeeded1 b:running1");
    run.ok("b").redo(&[0]).is("a:waiting1 a[1]:running3 a[2]:running2 b:waiting1");
}

#[test]
fn rounds_go_on_until_one_converges_or_the_limit() {
    let converged = Ok(Outcome { converged: true, ..Default::default() });
    let mut run = Script::new(&["a, sql: x, repeat: {max: 3}"]);
    run.ok("a[1]").fail("a[2]", Kind::JobFailed).redo(&[]).report("a[2]", converged);
    run.is("a:running1 a[1]:succeeded1 a[2]:succeeded2");
    let mut run = Script::new(&["a, sql: x, repeat: {max: 1, until: x, fail_at_max: true}"]);
    run.ok("a[1]").is("a:failed0 a[1]:succeeded1");
}

#[test]
fn a_step_marked_by_hand_releases_its_followers_but_keeps_their_order() {
    let mut run = Script::new(&["a, shell: x", "b, shell: x", "c, shell: x"]);
    run.flow.mark_and_go_on(Unit::whole(1), State::Skipped, run.now).unwrap();
    run.pass(0).is("a:running1 b:skipped0 c:waiting0");
    run.fail("a", Kind::JobFailed).is("a:failed1 b:skipped0 c:skipped0");
    run.flow.mark_and_go_on(Unit::whole(0), State::Succeeded, run.now).unwrap();
    run.pass(0).is("a:succeeded1 b:skipped0 c:running1");
    assert_eq!(run.step("a").by_hand.as_deref(), Some("ann"));
}

#[test]
fn a_skip_lets_nothing_run_past_a_cancelled_step() {
    let chain = ["load, shell: x", "tell, shell: x", "purge, shell: x, run_if: always"];
    let join = [
        "load, shell: x",
        "tell, needs: [], wait: {path: /x}",
        "purge, needs: [load, tell], shell: x",
    ];
    for (steps, expected) in [(chain, "tell:skipped0"), (join, "tell:skipped1")] {
        let mut run = Script::new(&steps);
        run.flow.cancel(run.now);
        run.fail("load", Kind::Cancelled).fail("tell", Kind::Cancelled);
        run.flow.mark_and_go_on(Unit::whole(1), State::Skipped, run.now).unwrap();
        run.pass(0).is(&format!("load:cancelled1 {expected} purge:cancelled0"));
    }
}

#[test]
fn marking_one_item_runs_no_other_again() {
    let mut run = Script::new(&["a, shell: x, for_each: params.list", "b, shell: x"]);
    run.fail("a[1]", Kind::JobFailed).fail("a[2]", Kind::OutcomeUnknown);
    for (part, expected) in [
        (0, "a:failed0 a[1]:skipped1 a[2]:failed1 b:skipped0"),
        (1, "a:running1 a[1]:skipped1 a[2]:skipped1 b:waiting0"),
    ] {
        run.flow
            .mark_and_go_on(Unit { position: 0, part: Some(part) }, State::Skipped, run.now)
            .unwrap();
        run.pass(0).is(expected);
    }
}

#[test]
fn a_wait_with_no_timeout_waits_on() {
    let mut run = Script::new(&["w, wait: {path: /x}, timeout: none"]);
    assert_eq!(run.pass(1000 * 86_400).step("w").stop(), None);
}

#[test]
fn another_version_reruns_what_it_changes_and_says_why() {
    let same = "{name: b, sql: SELECT 2}";
    for (then, now, expected) in [
        ("sql: SELECT 1", "sql: SELECT 1, retries: 3, description: x, timeout: 1h", ""),
        ("sql: SELECT 1", "sql: SELECT 9", "a: it has been edited; b: it follows `a`"),
        (
            "sql: SELECT 1",
            "sql: SELECT 1, when: false",
            "a: its conditions no longer hold; b: it follows `a`",
        ),
        (
            "sql: x, when: false",
            "sql: x",
            "a: what had it skipped no longer holds; b: it follows `a`",
        ),
        (
            "sql: x, for_each: [1, 2]",
            "sql: x, for_each: [1, 3]",
            "a: its items have changed; a[2]: its items have changed; b: it follows `a`",
        ),
        (
            "sql: x, repeat: {max: 2}",
            "sql: x, repeat: {max: 3}",
            "a: it has been edited; b: it follows `a`",
        ),
    ] {
        let version = |step: &str| plan(&format!("steps: [{{name: a, {step}}}, {same}]"));
        let mut run = Script { flow: Flow::new(version(then), Vec::new()), now: Time(0) };
        while run.pass(0).flow.verdict().is_none() {
            let next = run.flow.get(run.flow.running().next().unwrap()).name.clone();
            run.ok(&next);
        }
        let mut moved = Flow::new(version(now), run.flow.take_changes().steps);
        let reasons = moved.replan(&RedoIntent { is_redo: true, ..RedoIntent::default() }, Time(0));
        let reasons =
            reasons.iter().map(|(unit, reason)| format!("{}: {reason}", moved.get(*unit).name));
        assert_eq!(reasons.collect::<Vec<_>>().join("; "), expected, "{now}");
    }
}

/// Steps that talk, in a run that moves from one version to another.
mod across_versions {
    use std::collections::BTreeMap;

    use howdah_common::{Dataset, Format, StorePath};
    use howdah_pipeline::Found;

    use super::*;

    struct MovingRun {
        script: Script,
        saved: BTreeMap<String, StepRecord>,
    }

    fn version(steps: &str) -> Arc<RunDefinition> {
        plan_calling(&format!("steps: [{steps}]"), &["steps: [{name: x, shell: x}]".into()])
    }

    impl MovingRun {
        fn new(steps: &str) -> Self {
            let mut script = Script { flow: Flow::new(version(steps), Vec::new()), now: Time(0) };
            script.pass(0);
            Self { script, saved: BTreeMap::new() }
        }

        fn redo_on(&mut self, steps: &str, from: &[usize]) -> &mut Script {
            let changed = self.script.flow.take_changes().steps;
            self.saved.extend(changed.into_iter().map(|record| (record.name.clone(), record)));
            self.script.flow = Flow::new(version(steps), self.saved.values().cloned().collect());
            self.script.redo(from)
        }
    }

    fn rows() -> Result<Outcome> {
        let path = StorePath::parse("/rows").unwrap();
        let result = Some(Dataset { path, format: Format::Auto, columns: Vec::new() });
        Ok(Outcome { result, ..Outcome::default() })
    }

    #[test]
    fn a_value_that_a_step_takes_again_is_looked_up_again() {
        let giver = "{name: a, sql: SELECT 1 AS v}";
        let takes =
            format!("{giver}, {{name: b, shell: x, env: {{V: '{{{{ steps.a.first.v }}}}'}}}}");
        let stands_alone = format!("{giver}, {{name: b, shell: x, needs: []}}");
        let mut run = MovingRun::new(&takes);
        let answers = [("steps.a.first.v".to_owned(), Found::Value(1.into()))];
        run.script.report("a", rows()).flow.take_answers("b", answers.into());
        run.script.pass(0).ok("b");
        run.redo_on(&stands_alone, &[0]).report("a", rows()).ok("b");
        run.redo_on(&takes, &[]).is("a:succeeded2 b:waiting2");
    }

    #[test]
    fn items_that_are_running_are_stopped_when_their_step_becomes_a_call() {
        let mut run = MovingRun::new("{name: a, shell: x, for_each: [1]}");
        let script = run.redo_on("{name: a, call: 0.yaml}", &[]);
        assert_eq!(script.step("a[1]").stop(), Some(&Stop::Restart));
        script.fail("a[1]", Kind::Cancelled).ok("a.x").ok("a");
        assert_eq!(script.flow.verdict(), Some(State::Succeeded));
    }
}
