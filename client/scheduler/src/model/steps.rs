//! The steps of the model's pipelines, and how a file spells them.

use std::collections::BTreeMap;

use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{pipelines::WAIT, webhook::CONNECTION};
use crate::FileContent;

const DEEPEST_CALL: u32 = 2;

#[derive(Clone, Debug, Default)]
pub(super) struct StepSpec {
    pub name: String,
    /// Any value that it takes comes from the first of them.
    pub needs: Vec<String>,
    pub kind: StepKind,
    pub edition: u32,
    pub file_edition: u32,
    pub names_params: bool,
    pub names_region: bool,
    pub is_optional: bool,
    pub condition: Option<Condition>,
    pub takes: Option<Taken>,
    pub items: Items,
}

#[derive(Clone, Debug, Default)]
pub(super) enum StepKind {
    /// It sees only the parameters that it names.
    #[default]
    Sql,
    Shell,
    Notify,
    Call(Vec<StepSpec>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Condition {
    /// It is 2 or more.
    Rate,
    /// A file exists.
    Flag,
    /// Its first need's value is above [`THRESHOLD`].
    Value,
}

pub(super) const THRESHOLD: &str = "4";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Taken {
    Output,
    FirstRow,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Items {
    #[default]
    None,
    Listed(Vec<u32>),
    /// A column of its first need's result.
    Rows,
}

impl StepSpec {
    pub fn plain(name: &str, need: Option<&str>, random: &mut StdRng) -> Self {
        Self {
            name: name.into(),
            needs: need.into_iter().map(Into::into).collect(),
            kind: if random.random_bool(0.4) { StepKind::Shell } else { StepKind::Sql },
            names_params: random.random_bool(0.5),
            names_region: random.random_bool(0.2),
            ..Self::default()
        }
    }

    /// `depth` counts the calls that it is within.
    pub fn any(name: &str, need: Option<&str>, depth: u32, random: &mut StdRng) -> Self {
        let mut step = Self::plain(name, need, random);
        step.change_kind(depth, random);
        step.is_optional = random.random_bool(0.25);
        step.condition = random_condition(random);
        step.takes = random_taken(random);
        step.items = random_items(random);
        step
    }

    fn change_kind(&mut self, depth: u32, random: &mut StdRng) {
        self.kind = match random.random_range(0..10 + 10 * depth) {
            0..4 if depth < DEEPEST_CALL => {
                let mut called = vec![Self::any("a", None, depth + 1, random)];
                if random.random_bool(0.6) {
                    called.push(Self::any("b", Some("a"), depth + 1, random));
                }
                StepKind::Call(called)
            }
            4 | 10 => StepKind::Notify,
            _ if random.random_bool(0.5) => StepKind::Shell,
            _ => StepKind::Sql,
        };
    }

    /// Changes any key of it, or of a step that it calls.
    pub fn edit(&mut self, depth: u32, random: &mut StdRng) {
        if let StepKind::Call(called) = &mut self.kind
            && random.random_bool(0.5)
        {
            let at = random.random_range(0..called.len());
            return called[at].edit(depth + 1, random);
        }
        match random.random_range(0..9) {
            0 => self.condition = random_condition(random),
            1 | 2 => self.items = random_items(random),
            3 => self.takes = random_taken(random),
            4 => self.is_optional ^= true,
            5 | 6 => self.change_kind(depth, random),
            7 => self.file_edition += 1,
            _ => self.edition += 1,
        }
    }

    pub fn called(&self) -> &[Self] {
        if let StepKind::Call(called) = &self.kind { called } else { &[] }
    }

    pub fn is_shell(&self) -> bool {
        matches!(self.kind, StepKind::Shell)
    }

    pub fn uses_a_value(&self) -> bool {
        self.takes.is_some()
            || self.items == Items::Rows
            || self.condition == Some(Condition::Value)
    }

    /// The step whose result is this one's, unless that takes a store to join, or there is none.
    fn maker(&self) -> Option<&Self> {
        match &self.kind {
            _ if self.items != Items::None => None,
            StepKind::Notify => None,
            StepKind::Call(called) => called.last()?.maker(),
            StepKind::Sql | StepKind::Shell => Some(self),
        }
    }

    /// What its followers read: its first item, and the last step of that if it is a call.
    pub fn face(&self) -> String {
        let item = if self.items == Items::None { "" } else { "[1]" };
        let inner = self.called().last().map(|last| format!(".{}", last.face()));
        format!("{}{item}{}", self.name, inner.unwrap_or_default())
    }

    /// Its job is a list of words, which the fake gateway takes for what to read. Adds the files
    /// that it names, whose own names start with `stem`.
    pub fn keys(
        &self,
        mut words: Vec<String>,
        siblings: &[Self],
        stem: &str,
        files: &mut BTreeMap<String, FileContent>,
    ) -> Value {
        let stem = format!("{stem}{}", self.name);
        let giver = self.needs.first().map_or("", String::as_str);
        words.push(format!("edition={}", self.edition));
        words.extend(self.names_region.then(|| "region={{ vars.region }}".into()));
        words.extend((self.items != Items::None).then(|| "item={{ item }}".into()));
        words.extend(self.takes.map(|taken| match taken {
            Taken::Output => format!("took={{{{ steps.{giver}.outputs.v }}}}"),
            Taken::FirstRow => format!("took={{{{ steps.{giver}.first.v }}}}"),
        }));
        if self.names_params && !self.is_shell() {
            words.extend(["rate={{ params.rate }}".into(), "given={{ params.given }}".into()]);
        }
        let given = words.join(",");
        for parent in siblings.iter().filter(|other| self.needs.contains(&other.name)) {
            words.push(format!("step={}/{{{{ steps.{}.state }}}}", parent.face(), parent.name));
        }
        let words = words.join(" ");
        let mut keys =
            json!({ "name": self.name, "needs": self.needs, "optional": self.is_optional });
        match &self.kind {
            StepKind::Sql => keys["sql"] = format!("SELECT '{words}' AS v, 1 AS n").into(),
            StepKind::Shell => {
                let script = format!("{stem}.sh");
                let columns = json!({ "v": "string", "n": "int" });
                keys["shell"] = json!({ "run": "work", "files": [script], "columns": columns });
                keys["env"] = json!({ "WORDS": words });
                files.insert(script, FileContent(self.file_edition.to_string().into()));
            }
            StepKind::Notify => keys["notify"] = json!({ "webhook": CONNECTION, "text": words }),
            StepKind::Call(called) => {
                let inner = format!("{stem}-");
                let steps = called.iter().map(|step| step.keys(Vec::new(), called, &inner, files));
                let steps: Vec<_> = steps.collect();
                let file = json!({ "name": "called", "params": { "rate": 0, "given": "" }, "steps": steps });
                let params = json!({ "rate": "{{ params.rate }}", "given": given });
                keys["call"] = json!({ "file": format!("{stem}.yaml"), "params": params });
                files.insert(format!("{stem}.yaml"), FileContent(file.to_string().into()));
            }
        }
        if let Some(condition) = self.condition {
            keys["when"] = match condition {
                Condition::Rate => "params.rate >= 2".into(),
                Condition::Flag => "exists('/flag')".into(),
                Condition::Value => format!("steps.{giver}.first.v > '{THRESHOLD}'").into(),
            };
        }
        match &self.items {
            Items::None => {}
            Items::Listed(items) => keys["for_each"] = json!(items),
            Items::Rows => keys["for_each"] = format!("steps.{giver}.values.n").into(),
        }
        keys
    }
}

/// Takes out what a step asks of another that cannot give it.
pub(super) fn make_valid(steps: &mut [StepSpec]) {
    for at in 0..steps.len() {
        let (before, [step, ..]) = steps.split_at_mut(at) else { unreachable!() };
        match &mut step.kind {
            StepKind::Call(called) => make_valid(called),
            StepKind::Notify => step.items = Items::None,
            StepKind::Sql | StepKind::Shell => {}
        }
        let need = step.needs.first().filter(|need| *need != WAIT);
        match before.iter().find(|other| Some(&other.name) == need).and_then(StepSpec::maker) {
            Some(maker) if maker.is_shell() => {}
            Some(_) => step.takes = step.takes.and(Some(Taken::FirstRow)),
            None => {
                step.takes = None;
                step.condition.take_if(|condition| *condition == Condition::Value);
                if step.items == Items::Rows {
                    step.items = Items::None;
                }
            }
        }
    }
}

fn random_condition(random: &mut StdRng) -> Option<Condition> {
    let conditions = [Condition::Rate, Condition::Flag, Condition::Flag, Condition::Value];
    conditions.choose(random).copied().filter(|_| random.random_bool(0.4))
}

fn random_taken(random: &mut StdRng) -> Option<Taken> {
    *[None, Some(Taken::Output), Some(Taken::FirstRow)].choose(random).unwrap()
}

fn random_items(random: &mut StdRng) -> Items {
    match random.random_range(0..10) {
        0..5 => Items::None,
        5..7 => Items::Rows,
        _ => {
            Items::Listed([&[1, 2][..], &[1, 3], &[1, 2, 3], &[2]].choose(random).unwrap().to_vec())
        }
    }
}
