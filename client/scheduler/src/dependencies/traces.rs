//! The paths and tables that a run's steps say that they write, and the waits that would see them.
//!
//! Deliberately absent: whatever a program writes by itself, which no key names.

use howdah_common::StorePath;
use howdah_hiveql::{SqlWrite, split};
use howdah_pipeline::{
    Destination, FromTo, FsOperation, Pipeline, Placement, Scope, Script, Step, Wait,
};
use jiff::SignedDuration;

use crate::local::Pattern;

/// Variables that hold each other could double a script with each one.
const MAX_SCRIPT_BYTES: usize = 64 << 20;

/// Far enough that every part of a date or time differs.
const OVER_A_YEAR: SignedDuration = SignedDuration::from_secs(400 * 86_400 + 3_661);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum StepWrite {
    /// All that lies in it may be new.
    Path(StorePath),
    /// Only the folder itself.
    Folder(StorePath),
    Table {
        name: String,
        partition: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum WaitTarget {
    Pattern(StorePath),
    Query(String),
}

/// How a wait that names a path or table stands to what a run wrote there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sighting {
    Same,
    /// It is for another partition.
    Other,
    /// Its text cannot rule that partition out.
    Possible,
}

/// With whether it differs from slot to slot. What does not says nothing of a period.
#[derive(Clone)]
pub(super) struct Dated<T> {
    pub what: T,
    pub is_dated: bool,
}

/// What `find` gets from the step at `position`.
pub(super) fn dated<T: PartialEq>(
    pipeline: &Pipeline,
    position: usize,
    scope: &Scope,
    find: fn(&Step) -> Vec<T>,
) -> Vec<Dated<T>> {
    let found_in = |scope: &Scope| -> Vec<T> {
        pipeline.dry_run_one(position, scope).unwrap_or_default().iter().flat_map(find).collect()
    };
    let found = found_in(scope);
    if found.is_empty() {
        return Vec::new();
    }
    let later = |time: jiff::Timestamp| time.checked_add(OVER_A_YEAR).unwrap_or(time);
    let slot = later(scope.slot);
    let period_start = later(scope.period_start);
    let found_later = found_in(&Scope { slot, period_start, ..scope.clone() });
    found.into_iter().map(|what| Dated { is_dated: !found_later.contains(&what), what }).collect()
}

pub(super) fn traces(step: &Step) -> Vec<StepWrite> {
    let mut traces: Vec<_> = step.output.as_deref().and_then(path).into_iter().collect();
    if let Some(operations) = step.fs() {
        traces.extend(operations.iter().filter_map(of_fs_operation));
    }
    if let Some(publish) = step.publish() {
        traces.extend(publish.to.iter().filter_map(of_sink));
    }
    if let Some(script) = step.kind.script() {
        traces.extend(of_script(&script));
    }
    traces
}

fn of_fs_operation(operation: &FsOperation) -> Option<StepWrite> {
    match operation {
        FsOperation::Mkdir(made) => made.parse().ok().map(StepWrite::Folder),
        FsOperation::Touch(to)
        | FsOperation::Move(FromTo { to, .. })
        | FsOperation::Copy(FromTo { to, .. }) => path(to),
        FsOperation::Delete(_) | FsOperation::Chmod(_) => None,
    }
}

fn of_sink(sink: &Destination) -> Option<StepWrite> {
    match sink.keys().placement() {
        Placement::AtPath(_) => path(sink.path_in_store()?),
        Placement::InPartition { table: name, values } => {
            Some(table(name, values.values().map(|it| &**it)))
        }
        Placement::ByName => None,
    }
}

fn of_script(script: &Script<'_>) -> Vec<StepWrite> {
    let mut text = script.text.to_owned();
    for (name, value) in script.variables {
        let reference = format!("${{hivevar:{name}}}");
        if text.len() + text.matches(&reference).count() * value.len() <= MAX_SCRIPT_BYTES {
            text = text.replace(&reference, value);
        }
    }
    let statements = split(&text).unwrap_or_default();
    let writes = statements.iter().flat_map(|statement| SqlWrite::all_in(&statement.text));
    let trace = |write| match write {
        SqlWrite::Table(it) => Some(table(&it.table, it.partition.iter().map(|it| &*it.1))),
        SqlWrite::Directory(folder, _) => path(&folder),
        SqlWrite::DropsDatabase(_) | SqlWrite::Files(_) => None,
    };
    writes.filter_map(trace).collect()
}

fn path(text: &str) -> Option<StepWrite> {
    known_part(text).map(StepWrite::Path)
}

/// A path that takes a step's value is still a template here, and stands for the folder above that.
fn known_part(path: &str) -> Option<StorePath> {
    let Some(template) = path.find("{{").into_iter().chain(path.find("{%")).min() else {
        return path.parse().ok();
    };
    path[..template].rsplit_once('/')?.0.parse().ok()
}

fn table<'a>(name: &str, partition: impl Iterator<Item = &'a str>) -> StepWrite {
    StepWrite::Table {
        name: name.rsplit('.').next().unwrap_or(name).to_lowercase(),
        partition: partition.map(|value| value.trim_matches(['\'', '"']).to_lowercase()).collect(),
    }
}

pub(super) fn sought(step: &Step) -> Vec<WaitTarget> {
    let Some(wait) = step.wait() else { return Vec::new() };
    let paths = wait.path.iter().filter_map(|path| known_part(path)).map(WaitTarget::Pattern);
    paths.chain(wait.query.iter().map(|query| WaitTarget::Query(query.to_lowercase()))).collect()
}

impl StepWrite {
    /// Whether any run of `wait`, as it is written, could be looking for this.
    pub fn may_be_sought_by(&self, wait: &Wait) -> bool {
        match self {
            Self::Path(path) | Self::Folder(path) => wait.path.iter().any(|pattern| {
                let fixed = pattern.split(['{', '*', '?', '[']).next().unwrap_or_default();
                path.as_str().starts_with(fixed.trim_end_matches('/'))
                    || fixed.starts_with(path.as_str())
            }),
            Self::Table { .. } => wait.query.is_some(),
        }
    }

    pub fn is_seen_by(&self, sought: &WaitTarget) -> Option<Sighting> {
        match (self, sought) {
            (Self::Path(path) | Self::Folder(path), WaitTarget::Pattern(pattern)) => {
                let agree =
                    path.parts().zip(pattern.parts()).all(|(name, glob)| matches(glob, name));
                let is_inside = path.parts().count() >= pattern.parts().count();
                (agree && (is_inside || matches!(self, Self::Path(_)))).then_some(Sighting::Same)
            }
            (Self::Table { name, partition }, WaitTarget::Query(query)) => {
                words(query).any(|word| word == name).then(|| sighting(query, partition))
            }
            _ => None,
        }
    }
}

fn words(query: &str) -> impl Iterator<Item = &str> {
    query.split(|c: char| !c.is_alphanumeric() && c != '_')
}

/// Only a query that picks its partitions by equality is sure to leave any of them out.
fn sighting(query: &str, partition: &[String]) -> Sighting {
    let code = query.split('\'').step_by(2);
    let literals = query.split('\'').skip(1).step_by(2);
    let outside = code.collect::<Vec<_>>().join(" ");
    let mut called = outside.split('(').rev().skip(1).filter_map(|before| words(before).last());
    let is_on_dates =
        |function: &str| ["date", "month", "unix"].iter().any(|it| function.contains(it));
    let moves_dates = called.any(is_on_dates) || words(&outside).any(|it| it == "interval");
    if moves_dates {
        return Sighting::Possible;
    }
    if partition.iter().all(|value| query.contains(value)) {
        return Sighting::Same;
    }
    let has_range = outside.contains(['<', '>', '!'])
        || words(&outside).any(|word| matches!(word, "between" | "like" | "rlike" | "not"));
    let starts_later = |value: &String| {
        let first = literals.clone().filter(|literal| literal.len() == value.len()).min();
        first.is_some_and(|first| first > value.as_str()) && !outside.contains('<')
    };
    if has_range && !partition.iter().any(starts_later) {
        Sighting::Possible
    } else {
        Sighting::Other
    }
}

fn matches(glob: &str, name: &str) -> bool {
    glob == name
        || glob.contains(['*', '?', '[', '{'])
            && Pattern::new(glob).is_ok_and(|pattern| pattern.is_match(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_takes_a_steps_value_is_seen_by_any_wait_below_its_known_part() {
        let written = path("/out/r={{ steps.p.outputs.r }}/x").unwrap();
        let sought = |path: &str| written.is_seen_by(&WaitTarget::Pattern(path.parse().unwrap()));
        assert_eq!((sought("/out/r=eu/x"), sought("/other/x")), (Some(Sighting::Same), None));
    }

    #[test]
    fn a_query_leaves_a_partition_out_only_where_its_text_makes_that_sure() {
        for (condition, expected) in [
            ("day = '2024-03-02'", Sighting::Same),
            ("day = '2024-03-03' and kind in ('a > b')", Sighting::Other),
            ("day between '2024-03-01' and '2024-03-03'", Sighting::Possible),
            ("day between '2024-03-03' and '2024-03-05'", Sighting::Other),
            ("day >= '2024-03-01'", Sighting::Possible),
            ("day < '2024-03-03'", Sighting::Possible),
            ("day = date_sub('2024-03-03', 1)", Sighting::Possible),
        ] {
            let query = format!("select 1 from sales where {condition}");
            assert_eq!(sighting(&query, &["2024-03-02".into()]), expected, "{condition}");
        }
    }
}
