//! The model's pipelines, and the edits that people make to them.
//!
//! `raw` runs twice a day, `day` waits for it, `side` stands alone, and `join` follows `day` and
//! `side`. The first step of each brings in what lies outside the run, and `out` is its last.

use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::{ApplyRequest, Bundle, FileContent};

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

#[derive(Clone, Debug, Default)]
pub(super) struct StepSpec {
    pub name: String,
    pub needs: Vec<String>,
    /// Otherwise it is SQL, which sees only the values that it names.
    pub is_shell: bool,
    pub edition: u32,
    pub file_edition: u32,
    pub names_rate: bool,
    pub names_region: bool,
    /// It runs only at a rate of 2 or more.
    pub has_condition: bool,
    pub items: Vec<u32>,
}

impl Spec {
    pub fn new(name: &'static str, random: &mut StdRng) -> Self {
        let step = |name: &str, needs: &[&str], random: &mut StdRng| StepSpec {
            name: name.into(),
            needs: needs.iter().map(|name| name.to_string()).collect(),
            is_shell: random.random_bool(0.4),
            names_rate: random.random_bool(0.5),
            names_region: random.random_bool(0.2),
            ..StepSpec::default()
        };
        let wait: &[&str] = if name == "day" { &[WAIT] } else { &[] };
        let mut spec = Self {
            name,
            rate: 1,
            has_range: random.random_bool(0.3),
            looks_back: name == "day" && random.random_bool(0.5),
            skips_missed: random.random_bool(0.3),
            steps: vec![step(FIRST, wait, random), step(OUT, &[FIRST], random)],
        };
        if random.random_bool(0.6) {
            spec.toggle_step(random);
        }
        spec
    }

    pub fn step(&self, name: &str) -> Option<&StepSpec> {
        self.steps.iter().find(|step| step.name == name)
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
        let is_middle = 0 < at && at + 1 < self.steps.len();
        let step = &mut self.steps[at];
        match random.random_range(0..9) {
            0 | 1 => self.rate = self.rate % 3 + 1,
            2 => step.file_edition += 1,
            3 if is_middle => step.has_condition ^= true,
            4 | 5 if is_middle => step.items = random_items(random),
            6 => self.toggle_step(random),
            7 if self.name == "day" => self.has_range ^= true,
            _ => step.edition += 1,
        }
    }

    /// Adds a step between the first and the last, or removes it. Its name may not be new.
    fn toggle_step(&mut self, random: &mut StdRng) {
        let name = ["m1", "m2"].choose(random).unwrap().to_string();
        if self.step(&name).is_some() {
            self.steps.retain(|step| step.name != name);
            for step in self.steps.iter_mut().filter(|step| step.needs.contains(&name)) {
                step.needs = vec![FIRST.into()];
            }
        } else {
            let last = self.steps.len() - 1;
            let step = StepSpec {
                needs: vec![self.steps[random.random_range(0..last)].name.clone()],
                is_shell: random.random_bool(0.4),
                names_rate: random.random_bool(0.5),
                items: random_items(random),
                name,
                ..StepSpec::default()
            };
            self.steps.insert(last, step);
        }
        let (out, others) = self.steps.split_last_mut().unwrap();
        let is_last =
            |step: &&StepSpec| others.iter().all(|other| !other.needs.contains(&step.name));
        out.needs = others.iter().filter(is_last).map(|step| step.name.clone()).collect();
    }

    pub fn request(&self) -> ApplyRequest {
        let missed = if self.skips_missed { "latest" } else { "all" };
        let schedule = match self.name {
            "raw" => json!({ "cron": "0 */12 * * *", "max_active": 2 }),
            "join" => json!({ "after": ["day", "side"] }),
            _ => json!({ "cron": "0 0 * * *", "missed": missed, "overlap": "skip" }),
        };
        let mut steps: Vec<_> = self.steps.iter().map(|step| self.keys_of(step)).collect();
        if self.name == "day" {
            let range = self
                .has_range
                .then(|| json!({ "last": "24h", "to": "{{ run.time | shift('-12h') }}" }));
            let wait = json!({ "pipeline": "raw", "previous": self.looks_back, "range": range });
            steps.insert(0, json!({ "name": WAIT, "wait": wait, "timeout": "none" }));
        }
        let file = json!({
            "name": self.name, "schedule": schedule, "params": { "rate": self.rate },
            "steps": steps,
        });
        let script = |step: &StepSpec| {
            (format!("{}.sh", step.name), FileContent(step.file_edition.to_string().into()))
        };
        let files = self.steps.iter().filter(|step| step.is_shell).map(script).collect();
        ApplyRequest {
            bundle: Bundle { source: file.to_string(), origin: None, files },
            alongside: NAMES.map(String::from).into(),
            ..ApplyRequest::default()
        }
    }

    /// Its job is a list of words, which the fake gateway takes for what to read.
    fn keys_of(&self, step: &StepSpec) -> Value {
        let mut words = vec![format!("edition={}", step.edition)];
        if step.name == FIRST {
            words.push("source".into());
            words
                .extend(self.upstreams().iter().map(|(name, hours)| format!("run={name}/{hours}")));
        }
        for parent in step.needs.iter().filter(|name| *name != WAIT) {
            words.push(format!("step={parent}/{{{{ steps.{parent}.state }}}}"));
        }
        words.extend(step.names_region.then(|| "region={{ vars.region }}".into()));
        let mut keys = json!({ "name": step.name, "needs": step.needs });
        if step.is_shell {
            keys["shell"] = json!({ "run": "work", "files": [format!("{}.sh", step.name)] });
            keys["env"] = json!({ "WORDS": words.join(" ") });
        } else {
            words.extend(step.names_rate.then(|| "rate={{ params.rate }}".into()));
            words.extend((!step.items.is_empty()).then(|| "item={{ item }}".into()));
            keys["sql"] = format!("SELECT '{}'", words.join(" ")).into();
        }
        if step.has_condition {
            keys["when"] = "params.rate >= 2".into();
        }
        if !step.items.is_empty() {
            keys["for_each"] = json!(step.items);
        }
        keys
    }
}

fn random_items(random: &mut StdRng) -> Vec<u32> {
    [&[][..], &[], &[1, 2], &[1, 3], &[1, 2, 3], &[2]].choose(random).unwrap().to_vec()
}
