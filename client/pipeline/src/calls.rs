//! Lays the steps of called files out among a pipeline's own, so that a run has one graph.
//!
//! A call `load` becomes a step that opens it, the called steps as `load.NAME`, and `load` itself,
//! which closes it. With `for_each`, each item has steps `load[2].NAME` and closes as `load[2]`.
//!
//! Invariant: a file's own steps keep their positions, and laying out more moves none.
//! Invariant: a compiled pipeline has each call's first item. A run adds the others that it needs.

use std::{collections::HashSet, ops::Range, sync::Arc};

use howdah_common::Result;

use crate::{
    Call, KeyProblem, Pipeline, Step,
    kinds::CalledFile,
    limits::{MAX_STEPS, MAX_STEPS_IN_A_RUN, exceeded},
    local_paths::folder_of,
    yaml,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CallRole {
    #[default]
    None,
    /// It has the call's `needs`, `when`, `run_if`, `for_each` and `params`, and people never see it.
    Opens { closing: usize },
    /// It has the call's name, result and `output`. `item` counts from 0, for an item's own.
    Closes { opening: usize, item: Option<usize> },
}

/// One copy of a called file's steps.
#[derive(Clone, Debug)]
pub struct Frame {
    pub opening: usize,
    /// From 0.
    pub item: Option<usize>,
    pub closing: usize,
    /// The positions of the file's own steps.
    pub steps: Range<usize>,
    pub(crate) called: Arc<CalledFile>,
}

impl Frame {
    pub fn last_step(&self) -> usize {
        self.steps.end - 1
    }
}

impl Pipeline {
    pub(crate) fn with_calls_laid_out(self) -> Result<Self, crate::Problems> {
        if self.steps.iter().all(|step| step.call().is_none()) {
            return Ok(self);
        }
        let mut whole = self.clone();
        whole.as_written = Some(Arc::new(self));
        for position in 0..whole.steps.len() {
            if whole.lay_out(position).is_err() || whole.shown_count() > MAX_STEPS {
                let message =
                    format!("with those that it calls, a pipeline has up to {MAX_STEPS} steps");
                let problem = KeyProblem::over_limit(format!("steps.{position}.call"), message);
                return Err(whole.locate(vec![problem.hint("split the pipeline")]));
            }
        }
        Ok(whole)
    }

    fn shown_count(&self) -> usize {
        self.steps.len() - self.frames.len()
    }

    /// The outermost file's own steps, with no call laid out.
    pub fn as_written(&self) -> &Self {
        self.as_written.as_deref().unwrap_or(self)
    }

    pub fn frame_of(&self, position: usize) -> Option<&Frame> {
        Some(&self.frames[self.steps[position].frame?])
    }

    /// The file that the step is written in.
    pub(crate) fn file_of(&self, position: usize) -> &Self {
        self.frame_of(position).map_or(self.as_written(), |frame| &frame.called.pipeline)
    }

    /// Those of the call that `opening` opens, in the order of their items.
    pub fn frames_of(&self, opening: usize) -> impl Iterator<Item = &Frame> {
        self.steps[opening].opened.iter().map(|frame| &self.frames[*frame])
    }

    /// The one whose last step's result the step at `position` takes, if it closes a single one.
    pub fn closed_by(&self, position: usize) -> Option<&Frame> {
        let CallRole::Closes { opening, item } = self.steps[position].role else { return None };
        let frame = &self.frames[*self.steps[opening].opened.get(item.unwrap_or(0))?];
        (frame.closing == position).then_some(frame)
    }

    /// The step that the one at `position` means by `name`.
    pub fn position_from(&self, position: usize, name: &str) -> Option<usize> {
        let first = self.frame_of(position).map_or(0, |frame| frame.steps.start);
        Some(first + self.file_of(position).position(name)?)
    }

    /// The steps whose facts its templates may name.
    pub fn named_before(&self, position: usize) -> impl Iterator<Item = usize> {
        let written = match self.steps[position].role {
            CallRole::Closes { opening, .. } => opening,
            CallRole::None | CallRole::Opens { .. } => position,
        };
        self.steps[written]
            .after
            .iter()
            .copied()
            .filter(|before| !self.steps[*before].opens_a_call())
    }

    /// What people see it wait for: a call's first steps wait for what the call does.
    pub fn shown_before(&self, position: usize) -> Vec<usize> {
        let step = &self.steps[position];
        let mut before = Vec::new();
        for &at in &step.after {
            match (self.steps[at].opens_a_call(), step.role) {
                (true, CallRole::Closes { .. }) => {}
                (true, _) => before.extend(self.shown_before(at)),
                (false, _) => before.push(at),
            }
        }
        if step.closes_a_call() {
            let needed: HashSet<_> =
                step.after.iter().flat_map(|at| self.named_before(*at)).collect();
            before.retain(|at| !needed.contains(at));
        }
        if let CallRole::Closes { opening, item: None } = step.role {
            before.extend(self.shown_before(opening));
        }
        before
    }

    /// The call, or the item of one, that people see the step under.
    pub fn caller_of(&self, position: usize) -> Option<usize> {
        if let CallRole::Closes { opening, item: Some(_) } = self.steps[position].role
            && let CallRole::Opens { closing } = self.steps[opening].role
        {
            return Some(closing);
        }
        Some(self.frame_of(position)?.closing)
    }

    /// Every step but those that open calls: as written, and each call followed by its steps.
    pub fn listed(&self) -> Vec<usize> {
        let mut listed = Vec::new();
        for position in 0..self.as_written().steps.len() {
            self.list(position, &mut listed, false);
        }
        listed
    }

    /// The step and, if it closes a call or an item, all the steps of that.
    pub fn with_called(&self, position: usize) -> Vec<usize> {
        let mut all = Vec::new();
        self.list(position, &mut all, true);
        all
    }

    fn list(&self, position: usize, listed: &mut Vec<usize>, has_openings: bool) {
        listed.push(position);
        let CallRole::Closes { opening, item } = self.steps[position].role else { return };
        listed.extend((has_openings && item.is_none()).then_some(opening));
        let below: Vec<_> = match self.closed_by(position) {
            Some(frame) => frame.steps.clone().collect(),
            None => self.frames_of(opening).map(|frame| frame.closing).collect(),
        };
        below.into_iter().for_each(|position| self.list(position, listed, has_openings));
    }

    /// The step, and then each that it has its result from.
    pub fn makers_of_result(&self, position: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(position), |at| Some(self.closed_by(*at)?.last_step()))
    }

    /// Whether another step reads its result, or a call hands that on.
    pub fn is_read(&self, position: usize) -> bool {
        let is_last = self.frame_of(position).is_some_and(|frame| frame.last_step() == position);
        let is_item = matches!(self.steps[position].role, CallRole::Closes { item: Some(_), .. });
        let handed_to = self.caller_of(position).filter(|_| is_last || is_item);
        self.steps.iter().any(|step| step.reads.contains(&position))
            || handed_to.is_some_and(|call| self.steps[call].output.is_some() || self.is_read(call))
    }

    /// Fails if the call that `opening` opens could not have so many items.
    pub fn check_room_for(&self, opening: usize, items: usize) -> Result<()> {
        let more = items.saturating_sub(self.steps[opening].opened.len());
        let first = self.frames_of(opening).next();
        let each = first.map_or(0, |frame| frame.called.pipeline.size_when_called() + 1);
        if self.steps.len() + more * each > MAX_STEPS_IN_A_RUN {
            return Err(too_many_steps());
        }
        Ok(())
    }

    fn size_when_called(&self) -> usize {
        let size = |step: &Step| match step.call().and_then(|call| call.called.as_ref()) {
            Some(called) => {
                2 + usize::from(step.for_each.is_some()) + called.pipeline.size_when_called()
            }
            None => 1,
        };
        self.steps.iter().map(size).sum()
    }

    /// Lays out items of the call that `opening` opens, until it has `count`.
    pub fn lay_out_items(&mut self, opening: usize, count: usize) -> Result<()> {
        let CallRole::Opens { closing } = self.steps[opening].role else { return Ok(()) };
        for item in self.steps[opening].opened.len()..count {
            let mut own = self.steps[opening].clone();
            let has_output = own.has_output_per_part();
            own.become_closing(opening, Some(item));
            own.keys.name = format!("{}[{}]", self.steps[closing].name, item + 1);
            own.keys.optional = false;
            own.keys.output.take_if(|_| !has_output);
            let own = self.push(own);
            self.steps[closing].after.push(own);
            self.add_frame(opening, Some(item), own)?;
        }
        Ok(())
    }

    fn lay_out(&mut self, closing: usize) -> Result<()> {
        if self.steps[closing].call().is_none() {
            return Ok(());
        }
        let mut own = self.steps[closing].clone();
        let has_items = own.for_each.is_some();
        let is_per_item = own.has_output_per_part();
        own.keys.name.push_str(" (call)");
        own.keys.optional = false;
        own.role = CallRole::Opens { closing };
        let opening = self.push(own);
        self.steps[closing].become_closing(opening, None);
        self.steps[closing].keys.output.take_if(|_| is_per_item);
        if has_items {
            self.lay_out_items(opening, 1)
        } else {
            self.add_frame(opening, None, closing)
        }
    }

    fn add_frame(&mut self, opening: usize, item: Option<usize>, closing: usize) -> Result<()> {
        let called = self.steps[opening].call().and_then(|call| call.called.clone());
        let Some(called) = called else { return Ok(()) };
        let first = self.steps.len();
        let steps = first..first + called.pipeline.steps.len();
        if steps.end > 2 * MAX_STEPS_IN_A_RUN {
            return Err(too_many_steps());
        }
        let folder: Arc<str> = folder_of(&called.path).into();
        for written in &called.pipeline.steps {
            let mut step = written.clone();
            step.keys.name = format!("{}.{}", self.steps[closing].name, written.name);
            step.frame = Some(self.frames.len());
            step.folder = folder.clone();
            let used = step.uses.iter_mut().map(|used| &mut used.step);
            step.after.iter_mut().chain(&mut step.reads).chain(used).for_each(|at| *at += first);
            if step.after.is_empty() {
                step.after.push(opening);
            }
            self.push(step);
        }
        self.steps[closing].after.extend(steps.clone());
        self.steps[opening].opened.push(self.frames.len());
        self.frames.push(Frame { opening, item, closing, steps: steps.clone(), called });
        steps.into_iter().try_for_each(|position| self.lay_out(position))
    }

    fn push(&mut self, step: Step) -> usize {
        self.positions.insert(step.name.clone(), self.steps.len());
        self.steps.push(step);
        self.steps.len() - 1
    }

    /// Moves a problem of a called step to the call in the outermost file, and says where it lies.
    pub(crate) fn lift(&self, mut problem: KeyProblem) -> KeyProblem {
        let mut parts = problem.key.splitn(3, '.');
        let (Some("steps"), Some(Ok(position))) = (parts.next(), parts.next().map(str::parse))
        else {
            return problem;
        };
        let rest = parts.next().unwrap_or_default().to_owned();
        if position >= self.steps.len() {
            return problem;
        }
        let written = self.written_position(position);
        let Some(frame) = self.frame_of(written) else {
            problem.key = rest;
            return problem.under(&format!("steps.{written}"));
        };
        problem.key = rest;
        let inner = problem.under(&format!("steps.{}", written - frame.steps.start));
        let located = yaml::locate(&frame.called.pipeline.source, vec![inner]).0.remove(0);
        let lifted = KeyProblem::in_called_file(&frame.called.path, located);
        self.lift(lifted.under(&format!("steps.{}", frame.opening)))
    }

    /// That of the step as it is written, for one that was made of a call.
    fn written_position(&self, position: usize) -> usize {
        match self.steps[position].role {
            CallRole::Opens { closing } => closing,
            CallRole::Closes { opening, item: Some(_) } => self.written_position(opening),
            CallRole::Closes { item: None, .. } | CallRole::None => position,
        }
    }
}

fn too_many_steps() -> howdah_common::Error {
    exceeded(format!("with its calls' items, the run would have over {MAX_STEPS_IN_A_RUN} steps"))
        .hint("let each item do more, or split the pipeline")
}

impl Step {
    pub fn call(&self) -> Option<&Call> {
        self.kind.keys()
    }

    pub fn opens_a_call(&self) -> bool {
        matches!(self.role, CallRole::Opens { .. })
    }

    pub fn closes_a_call(&self) -> bool {
        matches!(self.role, CallRole::Closes { .. })
    }

    /// Its name in its own file.
    pub fn own_name(&self) -> &str {
        let name = self.name.rsplit('.').next().unwrap_or_default();
        name.split(['[', ' ']).next().unwrap_or_default()
    }

    /// A local path of the step's, as the outermost file would write it.
    pub fn local_path(&self, path: &str) -> String {
        crate::local_paths::within(&self.folder, path)
    }

    fn become_closing(&mut self, opening: usize, item: Option<usize>) {
        self.role = CallRole::Closes { opening, item };
        self.keys.when = None;
        self.keys.for_each = None;
        self.keys.run_if = None;
        self.after = vec![opening];
        self.reads.clear();
        self.opened.clear();
        self.uses.retain(|used| used.key == "output");
        if let Some(call) = self.kind.keys_mut::<Call>() {
            call.params.clear();
        }
    }

    /// The keys that only a step which does work of its own can have.
    pub(crate) fn keys_unfit_for_a_call(&self) -> impl Iterator<Item = KeyProblem> {
        let given = [
            ("repeat", self.repeat.is_some()),
            ("retries", self.retries.is_some()),
            ("retry_delay", self.retry_delay.is_some()),
            ("max_retry_delay", self.max_retry_delay.is_some()),
            ("timeout", self.timeout.is_some()),
            ("pool", self.pool.is_some()),
            ("engine", self.engine.is_some()),
            ("env", !self.env.is_empty()),
        ];
        let is_call = self.call().is_some();
        given.into_iter().filter(move |(_, is_given)| is_call && *is_given).map(|(key, _)| {
            KeyProblem::new(key, format!("a `call` has no `{key}`, since its steps run one by one"))
                .hint("give it to the steps in the called file")
        })
    }
}

#[cfg(test)]
mod tests;
