//! Ties each `publish` to the `verify` steps of its data, as far as the file alone shows them. The
//! scheduler ties the rest, by the files that each has read.

use std::collections::HashMap;

use crate::{
    FromTo, FsOperation, Pipeline, Step, ValueSource, budget, graph, is_template,
    template::names_in,
};

/// Where rows are, whatever the spelling.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum DataLocation {
    ResultOf(String),
    /// Its parts, which may hold templates.
    Path(Vec<String>),
}

impl DataLocation {
    fn named_by(data: &str) -> Vec<Self> {
        if !is_template(data) && !data.starts_with('/') {
            return vec![Self::ResultOf(data.into())];
        }
        let names = names_in(data).unwrap_or_default();
        let steps = names.iter().filter_map(|it| it.strip_prefix("steps.")?.strip_suffix(".path"));
        steps.map(|step| Self::ResultOf(step.into())).chain([Self::path(data)]).collect()
    }

    pub(crate) fn path(text: &str) -> Self {
        let text = if is_template(text) { text.replace(' ', "") } else { text.into() };
        let parts = text.split('/').filter(|part| !matches!(*part, "" | "."));
        Self::Path(parts.map(String::from).collect())
    }

    /// For paths: whether one is the other or holds it, in every run.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Path(ours), Self::Path(theirs)) => ours.iter().zip(theirs).all(|(a, b)| a == b),
            _ => self == other,
        }
    }
}

/// Rows as a step names them.
struct NamedRows {
    places: Vec<DataLocation>,
    /// The `output` of each step whose result is among them.
    copies: Vec<DataLocation>,
}

impl NamedRows {
    /// Whether they are the same rows: in one place, or as a step's result and its `output`.
    fn shares_rows_with(&self, other: &Self) -> bool {
        let overlap = |ours: &[DataLocation], theirs: &[DataLocation]| {
            ours.iter().any(|a| theirs.iter().any(|b| a.overlaps(b)))
        };
        overlap(&self.places, &other.places)
            || overlap(&self.copies, &other.places)
            || overlap(&self.places, &other.copies)
    }
}

/// What is the same for every `publish` of a pipeline, worked out once.
pub(crate) struct Checks {
    /// By step.
    outputs: HashMap<String, DataLocation>,
    /// Each `verify`, by position.
    verified: Vec<(usize, NamedRows)>,
    has_routes: bool,
}

impl Checks {
    pub fn new(steps: &[Step]) -> Self {
        let output = |step: &Step| {
            step.output.as_deref().map(|path| (step.name.clone(), DataLocation::path(path)))
        };
        let outputs = steps.iter().filter_map(output).collect();
        let has_routes = steps.iter().any(|step| step.fs().is_some());
        let mut checks = Self { outputs, verified: Vec::new(), has_routes };
        for (at, step) in steps.iter().enumerate() {
            if let Some(verify) = step.verify() {
                checks.verified.push((at, checks.named(DataLocation::named_by(&verify.data))));
            }
        }
        checks
    }

    fn named(&self, places: Vec<DataLocation>) -> NamedRows {
        let copy = |place: &DataLocation| match place {
            DataLocation::ResultOf(step) => self.outputs.get(step).cloned(),
            DataLocation::Path(_) => None,
        };
        NamedRows { copies: places.iter().filter_map(copy).collect(), places }
    }

    /// Those of the step at `position`. It stops early once the budget is used up.
    pub fn of(&self, steps: &[Step], position: usize) -> Vec<usize> {
        let Some(publish) = steps[position].publish() else { return Vec::new() };
        let mut published = DataLocation::named_by(&publish.data);
        let routes = if self.has_routes && !self.verified.is_empty() {
            routes_before(steps, position)
        } else {
            Vec::new()
        };
        for FromTo { from, to } in routes.into_iter().rev() {
            if budget::check().is_err() {
                break;
            }
            let to = DataLocation::path(to);
            if published.iter().any(|place| place.overlaps(&to)) {
                published.extend(DataLocation::named_by(from));
            }
        }
        let published = self.named(published);
        let checks = self.verified.iter().filter(|(_, rows)| rows.shares_rows_with(&published));
        checks.map(|(at, _)| *at).collect()
    }
}

/// The copies and moves of the `fs` steps that come before this one.
fn routes_before(steps: &[Step], position: usize) -> Vec<&FromTo> {
    let before = graph::with_ancestors(steps, position);
    let plain = (0..steps.len()).filter(|at| before.contains(at) && steps[*at].for_each.is_none());
    let changes = plain.filter_map(|at| steps[at].fs()).flat_map(|changes| changes.iter());
    changes.filter_map(FsOperation::route).collect()
}

/// Makes each `publish` need its checks, but for those that already need it.
pub(crate) fn link(steps: &mut [Step]) {
    let checks = Checks::new(steps);
    // While every step needs only those above it, no check above a `publish` can need that.
    let mut is_in_order =
        steps.iter().enumerate().all(|(at, step)| step.after.iter().all(|before| *before < at));
    for publish in 0..steps.len() {
        if budget::check().is_err() {
            return;
        }
        let mut later = None;
        for verify in checks.of(steps, publish) {
            let Err(place) = steps[publish].after.binary_search(&verify) else { continue };
            let is_above = is_in_order && verify < publish;
            if is_above
                || !later
                    .get_or_insert_with(|| graph::with_descendants(steps, publish))
                    .contains(&verify)
            {
                steps[publish].after.insert(place, verify);
                is_in_order &= verify < publish;
            }
        }
    }
}

impl Pipeline {
    pub fn publishes_checked_data(&self) -> bool {
        self.steps.iter().any(|step| step.verify().is_some())
            && self.steps.iter().any(|step| step.publish().is_some())
    }

    /// The `verify` steps that check the data of the `publish` at `position` in every run.
    pub fn checks_of(&self, position: usize) -> Vec<usize> {
        let steps = &self.file_of(position).steps;
        let first = self.frame_of(position).map_or(0, |frame| frame.steps.start);
        if self.steps[position].publish().is_none() {
            return Vec::new();
        }
        let checks = Checks::new(steps).of(steps, position - first);
        checks.into_iter().map(|check| first + check).collect()
    }

    /// Whether the `verify` at `position` checks what its own file publishes.
    pub fn guards_its_own_file(&self, position: usize) -> bool {
        let outermost = 0..self.as_written().steps.len();
        let mut steps = self.frame_of(position).map_or(outermost, |frame| frame.steps.clone());
        steps.any(|step| self.checks_of(step).contains(&position))
    }

    /// Whether a template of the step's goes by what other steps hand on, or by a call's item. It
    /// could then name any files, where one that goes by a step's `path` names only that step's.
    pub fn is_open_until_run(&self, position: usize, template: &str) -> bool {
        let given = |name: &str| {
            let opening = self.frame_of(position)?.opening;
            Some((opening, self.steps[opening].call()?.params.get(name)?.as_str()?))
        };
        let is_open = |name: &String| match name.split('.').collect::<Vec<_>>()[..] {
            ["steps", _, source, ..] => source.parse::<ValueSource>().is_ok(),
            ["item", ..] => self.steps[position].opens_a_call(),
            ["params", param, ..] => {
                given(param).is_some_and(|(opening, text)| self.is_open_until_run(opening, text))
            }
            _ => false,
        };
        names_in(template).unwrap_or_default().iter().any(is_open)
    }
}
