//! What people do. Each action is previewed first, and must then do what its preview said.

use howdah_common::{Kind, Result};
use rand::{RngExt, seq::IndexedRandom};
use serde::Serialize;

use super::{
    gateway::{HOUR, WAREHOUSE},
    home::DAY_ONE,
    pipelines::{FIRST, NAMES},
    world::{Luck, Shown, World},
};
use crate::{
    BackfillRequest, MarkRequest, PlannedStep, RedoRequest, Redone, ResumeRequest, RunOptions,
    SlotPlan, State, Time, db::load_steps, run::Run, stored_pipeline::StoredPipeline,
};

impl World<'_> {
    pub async fn begin(&mut self) {
        for name in NAMES {
            self.apply(name).await;
        }
        let first = self.random.random_range(1..3);
        for name in ["raw", "side", "day"] {
            let from = if name == "raw" { first - 1 } else { first };
            self.backfill(name, (from, first), false).await;
        }
        let rounds = self.random.random_range(1..4);
        self.work(rounds, Luck::Mixed).await;
    }

    pub async fn act(&mut self) {
        self.pass(1000);
        let timed = *NAMES[..3].choose(&mut self.random).unwrap();
        let mut runs = self.runs(|run| run.state != State::Skipped).await;
        // People mostly look after what has not succeeded.
        let is_amiss = |run: &Run| run.state != State::Succeeded || run.details.tolerated.is_some();
        if self.random.random_bool(0.6) && runs.iter().any(is_amiss) {
            runs.retain(is_amiss);
        }
        let run = runs.choose(&mut self.random).unwrap().clone();
        let name = *NAMES.iter().find(|name| **name == run.pipeline).unwrap();
        if self.random.random_bool(0.3) {
            self.transcript.push("the flag comes or goes".into());
            WAREHOUSE.with_borrow_mut(|warehouse| warehouse.lacks_flag ^= true);
        }
        match self.random.random_range(0..24) {
            0..2 => self.edit(name).await,
            2..6 => {
                self.edit(name).await;
                self.redo(&run, RedoRequest { current_version: true, ..Default::default() }).await;
            }
            6..10 => self.redo_somehow(&run).await,
            10..13 => self.late_data(&run).await,
            13..15 => self.cancel(&run).await,
            15..17 => self.mark(&run).await,
            17..19 => {
                let day = self.random.random_range(0..3);
                let rerun = self.random.random_bool(0.5);
                self.backfill(timed, (day, day), rerun).await;
            }
            19..21 => self.trigger(&run).await,
            21 => self.pause_or_resume(timed).await,
            22 => {
                let hours = *[12, 24, 50].choose(&mut self.random).unwrap();
                self.transcript.push(format!("{hours} hours pass"));
                self.pass(hours * HOUR);
            }
            _ => {
                self.transcript.push("restart with other vars".into());
                self.home.restart_with_other_vars().await;
            }
        }
    }

    async fn stored(&self, name: &str) -> StoredPipeline {
        self.scheduler().find_pipeline(&self.caller, name).await.unwrap()
    }

    async fn apply(&mut self, name: &'static str) {
        let spec = self.specs[name].last().unwrap();
        let request = spec.request();
        self.transcript.push(format!("apply {} {:?}", request.bundle.source, request.bundle.files));
        let applied = self.scheduler().apply(&self.caller, request).await.unwrap();
        self.specs.get_mut(name).unwrap().truncate(applied.pipeline.version as usize);
    }

    async fn edit(&mut self, name: &'static str) {
        let versions = self.specs.get_mut(name).unwrap();
        let mut spec = versions.last().unwrap().clone();
        for _ in 0..self.random.random_range(1..3) {
            spec.edit(&mut self.random);
        }
        versions.push(spec);
        self.apply(name).await;
    }

    async fn step_of(&mut self, run: &Run) -> String {
        let mut records = load_steps(self.scheduler().database.pool(), &run.id).await.unwrap();
        records.retain(|record| !record.name.ends_with("(call)"));
        records.sort_by(|a, b| a.name.cmp(&b.name));
        records.choose(&mut self.random).map_or(FIRST.into(), |record| record.name.clone())
    }

    async fn redo_somehow(&mut self, run: &Run) {
        let step = self.step_of(run).await;
        let request = RedoRequest {
            from_step: self.random.random_bool(0.4).then_some(step),
            own_version: self.random.random_bool(0.2),
            downstream: self.random.random_bool(0.4),
            ..RedoRequest::default()
        };
        self.redo(run, request).await;
    }

    async fn late_data(&mut self, run: &Run) {
        self.transcript.push(format!("late data for {}", run.label()));
        let place = (run.pipeline.clone(), run.slot);
        WAREHOUSE.with_borrow_mut(|warehouse| *warehouse.sources.entry(place).or_default() += 1);
        let of_slot = |other: &Run| other.pipeline == run.pipeline && other.slot == run.slot;
        self.has_old_data.extend(self.runs(of_slot).await.into_iter().map(|run| run.id));
        let all_steps = self.random.random_bool(0.5) || run.state != State::Succeeded;
        let from_step = (!all_steps).then(|| FIRST.into());
        let request = RedoRequest { all_steps, from_step, downstream: true, ..Default::default() };
        if let Some(redone) = self.redo(run, request).await {
            self.has_old_data.remove(&run.id);
            for it in redone {
                let current = self.specs[&*it.pipeline].len() as i64;
                assert!(it.version == Some(current), "wrong version: {it:?}");
            }
        }
    }

    /// `None` if it is refused.
    async fn redo(&mut self, run: &Run, request: RedoRequest) -> Option<Vec<Redone>> {
        let scheduler = self.scheduler();
        let caller = self.caller.clone();
        let RedoRequest { from_step, all_steps, current_version, own_version, downstream, .. } =
            &request;
        self.transcript.push(format!(
            "redo {} from {from_step:?} all {all_steps} current {current_version} \
             own {own_version} downstream {downstream}",
            run.label()
        ));
        let readers = if request.downstream { self.readers_of(run).await } else { Vec::new() };
        let send = async |dry_run, plan_id| {
            scheduler.redo(&caller, run, RedoRequest { dry_run, plan_id, ..request.clone() }).await
        };
        let redone = self.preview_and_do(send, |it| it[0].plan_id.clone()).await;
        if from_step.is_none() && !downstream {
            self.check_failures_are_redone(run, redone.as_ref().map(|all| &all[0]));
        }
        let redone = redone?;
        if *all_steps || from_step.is_some() {
            self.start_afresh(&run.id, from_step.as_deref());
        }
        self.check_readers(run, &redone, &readers);
        for (reader, first) in readers {
            self.must_follow.entry(reader).or_default().push(first);
        }
        for it in &redone {
            self.take_plan(&it.id, it.version, it.planned_steps.clone());
        }
        Some(redone)
    }

    fn take_plan(&mut self, run: &str, version: Option<i64>, steps: Vec<PlannedStep>) {
        let has_only_failed =
            |step: &str| steps.iter().any(|it| it.step == step && it.reason == "it failed");
        self.failures.retain(|(id, step), failure| {
            id != run || failure.version == version && has_only_failed(step)
        });
        self.shown.insert(run.into(), Shown { steps, at: Time::now() });
    }

    /// The step, with those that it calls, must test its file again. With none, all must.
    fn start_afresh(&mut self, run: &str, step: Option<&str>) {
        let is_asked = |name: &str| {
            let rest = step.map_or(Some(""), |step| name.strip_prefix(step));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        self.failures.retain(|(id, name), _| id != run || !is_asked(name));
        WAREHOUSE.with_borrow_mut(|warehouse| {
            warehouse.flags_seen.retain(|(id, name), _| id != run || !is_asked(name));
        });
    }

    async fn preview_and_do<T: Serialize>(
        &mut self,
        send: impl AsyncFn(bool, Option<String>) -> Result<T>,
        id_of: impl Fn(&T) -> String,
    ) -> Option<T> {
        let preview = match send(true, None).await {
            Ok(preview) => preview,
            Err(refusal) => {
                let is_plain =
                    matches!(refusal.kind, Kind::Conflict | Kind::InvalidArgument | Kind::NotFound);
                assert!(is_plain, "it broke: {refusal}");
                assert!(
                    send(false, None).await.err() == Some(refusal.clone()),
                    "only the preview said: {refusal}"
                );
                self.transcript.push(format!("  refused: {refusal}"));
                return None;
            }
        };
        let done = send(false, Some(id_of(&preview))).await.unwrap();
        let [preview_text, done_text] =
            [&preview, &done].map(|it| serde_json::to_string(it).unwrap());
        assert!(preview_text == done_text, "not as previewed: {preview_text} {done_text}");
        self.transcript.push(format!("  {done_text}"));
        if self.random.random_bool(0.2) {
            assert!(
                send(false, Some(id_of(&preview))).await.is_err(),
                "carried out twice: {done_text}"
            );
        }
        Some(done)
    }

    async fn cancel(&mut self, run: &Run) {
        self.transcript.push(format!("cancel {}", run.label()));
        if self.scheduler().cancel(&self.caller, run).await.is_ok() && self.random.random_bool(0.6)
        {
            self.work(1, Luck::Mixed).await;
            self.mark(run).await;
        }
    }

    async fn mark(&mut self, run: &Run) {
        let scheduler = self.scheduler();
        let caller = self.caller.clone();
        let step = self.step_of(run).await;
        let state = *[State::Skipped, State::Succeeded].choose(&mut self.random).unwrap();
        self.transcript.push(format!("mark {} {step} {state}", run.label()));
        let send = async |dry_run, plan_id| {
            let request = MarkRequest { state, note: String::new(), dry_run, plan_id };
            scheduler.mark(&caller, run, &step, request).await
        };
        if let Some(marked) = self.preview_and_do(send, |it| it.plan_id.clone()).await {
            self.take_plan(&run.id, run.version, marked.planned_steps);
        }
    }

    async fn backfill(&mut self, name: &'static str, days: (i64, i64), rerun: bool) {
        let [from, to] = [days.0, days.1].map(|day| (DAY_ONE + day * 24 * HOUR).to_string());
        self.transcript.push(format!("backfill {name} {from} {to} rerun {rerun}"));
        let scheduler = self.scheduler();
        let stored = self.stored(name).await;
        let request = BackfillRequest {
            from,
            to,
            concurrency: Some(2),
            rerun,
            force: false,
            dry_run: true,
            plan_id: None,
        };
        let preview = scheduler.backfill(&self.caller, &stored, request.clone()).await;
        let Ok(preview) = preview else { return };
        let plan_id = Some(preview[0].plan_id.clone());
        let request = BackfillRequest { dry_run: false, plan_id, ..request };
        let done = scheduler.backfill(&self.caller, &stored, request).await.unwrap();
        for (shown, slot) in preview.iter().zip(done) {
            assert!(
                (&shown.slot, shown.plan) == (&slot.slot, slot.plan),
                "not as previewed: {slot:?}"
            );
            let id = slot.run.unwrap();
            if slot.plan == SlotPlan::Rerun {
                self.given_rates.remove(&id);
                self.shown.remove(&id);
                self.start_afresh(&id, None);
            }
        }
    }

    /// For the slot of `other`, with a value of its own.
    async fn trigger(&mut self, other: &Run) {
        let name = *NAMES[..3].iter().find(|name| **name == other.pipeline).unwrap_or(&"side");
        let rate = self.random.random_range(1..5_u32);
        self.transcript.push(format!("trigger {name} at {} with rate {rate}", other.slot));
        let options = RunOptions {
            params: [("rate".to_owned(), rate.to_string().into())].into(),
            at: Some(other.slot.to_string()),
            request_key: Some(self.transcript.len().to_string()),
            ..RunOptions::default()
        };
        let scheduler = self.scheduler();
        let stored = self.stored(name).await;
        let run = scheduler.trigger(&self.caller, &stored, options.clone()).await.unwrap();
        let repeat = scheduler.trigger(&self.caller, &stored, options).await.unwrap();
        assert!(repeat.id == run.id, "a repeated request made two runs: {}", run.label());
        self.given_rates.insert(run.id, rate);
        if self.random.random_bool(0.3) {
            self.work(2, Luck::Good).await;
            let day = (other.slot.0 - DAY_ONE.0) / (24 * HOUR);
            self.backfill(name, (day, day), true).await;
        }
    }

    async fn pause_or_resume(&mut self, name: &'static str) {
        let scheduler = self.scheduler();
        if !self.stored(name).await.paused {
            self.transcript.push(format!("pause {name} for two days"));
            scheduler.pause(&self.caller, name).await.unwrap();
            self.pass(48 * HOUR);
            if self.random.random_bool(0.5) {
                return;
            }
        }
        self.transcript.push(format!("resume {name}"));
        let caller = self.caller.clone();
        let send = async |dry_run, plan_id| {
            scheduler.resume(&caller, name, ResumeRequest { dry_run, plan_id }).await
        };
        let resumed = self.preview_and_do(send, |it| it.plan_id.clone()).await.unwrap();
        self.work(1, Luck::Mixed).await;
        let runs = self.runs(|run| run.pipeline == name && run.state != State::Skipped).await;
        for slot in resumed.catch_up.iter().chain(&resumed.queued) {
            assert!(
                runs.iter().any(|run| run.label().ends_with(slot)),
                "not as previewed: {slot} did not run"
            );
        }
    }
}
