//! The model's pipelines, and the edits that people make to them.
//!
//! `raw` runs twice a day, `day` waits for it, `side` stands alone, and `join` follows `day` and
//! `side`. The first step of each brings in what lies outside the run, and `out` is its last.
//! Those between them are of any kind.

use std::collections::BTreeMap;

use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;

use super::steps::{StepSpec, make_valid};
use crate::{ApplyRequest, Bundle};

pub(super) const NAMES: [&str; 4] = ["raw", "side", "day", "join"];
pub(super) const WAIT: &str = "arrive";
pub(super) const FIRST: &str = "first";
pub(super) const OUT: &str = "out";

#[derive(Clone, Debug)]
pub(super) struct Spec {
    pub name: &'static str,
    pub rate: u32,
    /// For `day`: what it waits for is half a day earlier than its period.
    pub has_range: bool,
    pub looks_back: bool,
    pub skips_missed: bool,
    pub steps: Vec<StepSpec>,
}

impl Spec {
    pub fn new(name: &'static str, random: &mut StdRng) -> Self {
        let wait = (name == "day").then_some(WAIT);
        let mut spec = Self {
            name,
            rate: 1,
            has_range: random.random_bool(0.3),
            looks_back: name == "day" && random.random_bool(0.5),
            skips_missed: random.random_bool(0.3),
            steps: vec![
                StepSpec::plain(FIRST, wait, random),
                StepSpec::plain(OUT, Some(FIRST), random),
            ],
        };
        for _ in 0..random.random_range(0..3) {
            spec.toggle_step(random);
        }
        spec
    }

    /// The step that a record is of, after the calls that it is within. Each comes with its frame's
    /// steps, and what their names start with.
    pub fn path_to<'a>(&self, name: &'a str) -> Vec<(&StepSpec, &[StepSpec], &'a str)> {
        let mut path = Vec::new();
        let mut steps = &self.steps[..];
        let mut start = 0;
        for part in name.split('.') {
            let own = part.split('[').next();
            let Some(step) = steps.iter().find(|step| Some(&*step.name) == own) else { break };
            path.push((step, steps, &name[..start]));
            steps = step.called();
            start += part.len() + 1;
        }
        path
    }

    /// The runs that its first step reads, by pipeline and by hours from its slot.
    pub fn upstreams(&self) -> Vec<(&'static str, i64)> {
        let mut found = match self.name {
            "day" if self.has_range => vec![("raw", -24), ("raw", -12)],
            "day" => vec![("raw", -12), ("raw", 0)],
            "join" => vec![("day", 0), ("side", 0)],
            _ => Vec::new(),
        };
        found.extend(self.looks_back.then_some(("day", -24)));
        found
    }

    pub fn edit(&mut self, random: &mut StdRng) {
        let at = random.random_range(0..self.steps.len());
        let middle = 1..self.steps.len() - 1;
        match random.random_range(0..12) {
            0 | 1 => self.rate = self.rate % 3 + 1,
            2 => self.steps[at].file_edition += 1,
            3..8 if !middle.is_empty() => self.steps[random.random_range(middle)].edit(0, random),
            7 | 8 => self.toggle_step(random),
            9 if self.name == "day" => self.has_range ^= true,
            _ => self.steps[at].edition += 1,
        }
        make_valid(&mut self.steps);
    }

    /// Adds a step between the first and the last, or removes it. Its name may not be new.
    fn toggle_step(&mut self, random: &mut StdRng) {
        let name = ["m1", "m2"].choose(random).unwrap().to_string();
        if self.steps.iter().any(|step| step.name == name) {
            self.steps.retain(|step| step.name != name);
            for step in self.steps.iter_mut().filter(|step| step.needs.contains(&name)) {
                step.needs = vec![FIRST.into()];
            }
        } else {
            let last = self.steps.len() - 1;
            let need = &self.steps[random.random_range(0..last)].name;
            let step = StepSpec::any(&name, Some(need), 0, random);
            self.steps.insert(last, step);
        }
        let (out, others) = self.steps.split_last_mut().unwrap();
        let is_last =
            |step: &&StepSpec| others.iter().all(|other| !other.needs.contains(&step.name));
        out.needs = others.iter().filter(is_last).map(|step| step.name.clone()).collect();
        make_valid(&mut self.steps);
    }

    pub fn request(&self) -> ApplyRequest {
        let missed = if self.skips_missed { "latest" } else { "all" };
        let schedule = match self.name {
            "raw" => json!({ "cron": "0 */12 * * *", "max_active": 2 }),
            "join" => json!({ "after": ["day", "side"] }),
            _ => json!({ "cron": "0 0 * * *", "missed": missed, "overlap": "skip" }),
        };
        let mut files = BTreeMap::new();
        let keys = |step: &StepSpec| step.keys(self.outside(step), &self.steps, "", &mut files);
        let mut steps: Vec<_> = self.steps.iter().map(keys).collect();
        if self.name == "day" {
            let range = self
                .has_range
                .then(|| json!({ "last": "24h", "to": "{{ run.time | shift('-12h') }}" }));
            let wait = json!({ "pipeline": "raw", "previous": self.looks_back, "range": range });
            steps.insert(0, json!({ "name": WAIT, "wait": wait, "timeout": "none" }));
        }
        let file = json!({
            "name": self.name, "schedule": schedule,
            "params": { "rate": self.rate, "given": "none" }, "steps": steps,
        });
        ApplyRequest {
            bundle: Bundle { source: file.to_string(), origin: None, files },
            alongside: NAMES.map(String::from).into(),
            ..ApplyRequest::default()
        }
    }

    /// The words by which a step reads what lies outside the run.
    fn outside(&self, step: &StepSpec) -> Vec<String> {
        let runs = self.upstreams().into_iter().map(|(name, hours)| format!("run={name}/{hours}"));
        runs.chain(["source".into()]).filter(|_| step.name == FIRST).collect()
    }
}
