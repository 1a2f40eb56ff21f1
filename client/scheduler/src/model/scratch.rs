//! What a run would hold from scratch. Each step is judged by what those before it hold now, so
//! all are right if no step differs. What a person has marked is whatever lies there.

use super::{
    gateway::{HOUR, Warehouse, rows_of, value_of},
    pipelines::{FIRST, Spec},
    steps::{Condition, Items, StepKind, StepSpec, THRESHOLD},
};
use crate::{State, StepRecord, part_name, run::Run};

/// A run of one version, on the data that there is now.
pub(super) struct Scratch<'a> {
    pub run: &'a Run,
    pub spec: &'a Spec,
    pub rate: u32,
    pub region: &'a str,
    pub records: &'a [StepRecord],
    pub warehouse: &'a Warehouse,
    /// What it brought in from other runs is taken as it is.
    pub trusts_first: bool,
}

/// The pipeline's own steps, or those of one call.
struct Frame<'a> {
    steps: &'a [StepSpec],
    /// What their names start with.
    prefix: String,
    /// The parameter of that name.
    given: String,
}

/// The name of a step that holds something else, and how.
type Verdict<T = ()> = Result<T, String>;

enum Expected {
    Skipped,
    Runs { taken: Option<String>, items: Vec<u32> },
}

impl Scratch<'_> {
    pub fn first_difference(&self) -> Option<String> {
        let own = Frame { steps: &self.spec.steps, prefix: String::new(), given: "none".into() };
        self.judge_frame(&own).err()
    }

    fn record(&self, name: &str) -> Option<&StepRecord> {
        self.records.iter().find(|record| record.name == name)
    }

    fn state(&self, name: &str) -> State {
        self.record(name).map_or(State::Waiting, StepRecord::state)
    }

    fn is_marked(&self, name: &str) -> bool {
        self.record(name).is_some_and(|record| record.by_hand.is_some())
    }

    fn held(&self, name: &str) -> Option<&String> {
        self.warehouse.written(&self.run.id, name)
    }

    fn require_state(&self, name: &str, expected: State) -> Verdict {
        let state = self.state(name);
        if state == expected { Ok(()) } else { Err(format!("`{name}` ({state})")) }
    }

    fn judge_frame(&self, frame: &Frame) -> Verdict {
        frame.steps.iter().try_for_each(|step| self.judge_step(step, frame))
    }

    fn judge_step(&self, step: &StepSpec, frame: &Frame) -> Verdict {
        let name = format!("{}{}", frame.prefix, step.name);
        let is_call = !step.called().is_empty();
        if self.is_marked(&name)
            || is_call && self.is_marked(&format!("{name} (call)"))
            || step.is_optional && self.state(&name) == State::Failed
            || self.trusts_first && name == FIRST
        {
            return Ok(());
        }
        let Expected::Runs { taken, items } = self.expected(step, &name, frame)? else {
            return self.require_state(&name, State::Skipped);
        };
        self.require_state(&name, State::Succeeded)?;
        if step.items == Items::None {
            return self.judge_work(step, &name, frame, taken.as_ref(), None);
        }
        let has_other_items = if is_call {
            let extra = part_name(&name, items.len() + 1);
            self.state(&extra) == State::Succeeded && !self.is_marked(&extra)
        } else {
            self.record(&name).is_some_and(|record| record.parts != items.len())
        };
        if has_other_items {
            return Err(format!("`{name}` (its items)"));
        }
        for (number, item) in (1..).zip(items) {
            let name = part_name(&name, number);
            if !self.is_marked(&name) {
                self.require_state(&name, State::Succeeded)?;
                self.judge_work(step, &name, frame, taken.as_ref(), Some(item))?;
            }
        }
        Ok(())
    }

    fn expected(&self, step: &StepSpec, name: &str, frame: &Frame) -> Verdict<Expected> {
        let mut taken = None;
        if step.uses_a_value() {
            let giver = frame.steps.iter().find(|other| other.name == step.needs[0]).unwrap();
            let maker = format!("{}{}", frame.prefix, giver.face());
            let ends = maker.match_indices('.').map(|(at, _)| at).chain([maker.len()]);
            let mut makers = ends.filter(|end| *end > frame.prefix.len()).map(|end| &maker[..end]);
            if makers.clone().any(|maker| self.state(maker) != State::Succeeded) {
                return Ok(Expected::Skipped);
            }
            if makers.any(|maker| self.is_marked(maker)) {
                return Err(format!("`{name}` (it took a value of a marked step)"));
            }
            taken = self.held(&maker).cloned();
        }
        let value = taken.as_deref().unwrap_or_default();
        let is_wanted = match step.condition {
            None => true,
            Some(Condition::Rate) => self.rate >= 2,
            Some(Condition::Value) => value > THRESHOLD,
            Some(Condition::Flag) => {
                let seen = self.warehouse.flags_seen.get(&(self.run.id.clone(), name.into()));
                *seen.ok_or_else(|| format!("`{name}` (it did not test its file)"))?
            }
        };
        let items = match &step.items {
            Items::None => Vec::new(),
            Items::Listed(items) => items.clone(),
            Items::Rows => rows_of(value),
        };
        let has_work = step.items == Items::None || !items.is_empty();
        Ok(if is_wanted && has_work { Expected::Runs { taken, items } } else { Expected::Skipped })
    }

    /// Of an item, or of a step that has none.
    fn judge_work(
        &self,
        step: &StepSpec,
        name: &str,
        frame: &Frame,
        taken: Option<&String>,
        item: Option<u32>,
    ) -> Verdict {
        let mut words = vec![format!("edition={}", step.edition)];
        words.extend(step.names_region.then(|| format!("region={}", self.region)));
        words.extend(item.map(|item| format!("item={item}")));
        words.extend(step.takes.and(taken).map(|taken| format!("took={taken}")));
        if step.names_params || step.is_shell() {
            words.extend([format!("rate={}", self.rate), format!("given={}", frame.given)]);
        }
        if let StepKind::Call(steps) = &step.kind {
            let prefix = format!("{name}.");
            return self.judge_frame(&Frame { steps, prefix, given: words.join(",") });
        }
        if name == FIRST {
            words.push(self.warehouse.source(self.spec.name, self.run.slot));
            let read = |(name, hours)| self.warehouse.published(name, self.run.slot + hours * HOUR);
            words.extend(self.spec.upstreams().into_iter().map(read));
        }
        for parent in frame.steps.iter().filter(|other| step.needs.contains(&other.name)) {
            let prefix = &frame.prefix;
            words.push(match self.state(&format!("{prefix}{}", parent.name)) {
                State::Succeeded => {
                    format!("step={:?}", self.held(&format!("{prefix}{}", parent.face())))
                }
                other => format!("step={other}"),
            });
        }
        words.extend(step.is_shell().then(|| format!("file={}", step.file_edition)));
        if self.held(name) == Some(&value_of(words)) { Ok(()) } else { Err(format!("`{name}`")) }
    }
}
