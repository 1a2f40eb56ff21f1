//! The paths and tables that a run's steps say that they write, and the waits that would see them.
//!
//! Deliberately absent: whatever a program writes by itself, which no key names.

use globset::Glob;
use howdah_common::StorePath;
use howdah_hiveql::{Write, split};
use howdah_pipeline::{Action, Destination, FromTo, FsOperation, Pipeline, Scope, Step, Wait};
use jiff::SignedDuration;

/// Far enough that every part of a date or time differs.
const OVER_A_YEAR: SignedDuration = SignedDuration::from_secs(400 * 86_400 + 3_661);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Trace {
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
pub(super) enum Sought {
    Pattern(StorePath),
    Query(String),
}

/// With whether it differs from slot to slot. What does not says nothing of a period.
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
        pipeline.rehearse_one(position, scope).unwrap_or_default().iter().flat_map(find).collect()
    };
    let found = found_in(scope);
    if found.is_empty() {
        return Vec::new();
    }
    let later = |time: jiff::Timestamp| time.checked_add(OVER_A_YEAR).unwrap_or(time);
    let (slot, period_start) = (later(scope.slot), later(scope.period_start));
    let found_later = found_in(&Scope { slot, period_start, ..scope.clone() });
    found.into_iter().map(|what| Dated { is_dated: !found_later.contains(&what), what }).collect()
}

pub(super) fn traces(step: &Step) -> Vec<Trace> {
    let path = |text: &String| text.parse().ok().map(Trace::Path);
    let mut traces: Vec<_> = step.output.iter().filter_map(path).collect();
    match &step.action {
        Action::Fs(operations) => traces.extend(operations.iter().filter_map(|it| match it {
            FsOperation::Mkdir(made) => made.parse().ok().map(Trace::Folder),
            FsOperation::Touch(to)
            | FsOperation::Move(FromTo { to, .. })
            | FsOperation::Copy(FromTo { to, .. }) => path(to),
            FsOperation::Delete(_) | FsOperation::Chmod(_) => None,
        })),
        Action::Publish(publish) => traces.extend(publish.to.iter().filter_map(|it| match it {
            Destination::File(file) if file.connection.is_none() => path(&file.path),
            Destination::Hive(hive) => {
                Some(table(&hive.table, hive.partition.values().map(|it| &**it)))
            }
            _ => None,
        })),
        Action::Sql(sql) => {
            let mut script = sql.query.clone().unwrap_or_default();
            for (name, value) in &sql.vars {
                script = script.replace(&format!("${{hivevar:{name}}}"), value);
            }
            let statements = split(&script).unwrap_or_default();
            for write in statements.iter().flat_map(|statement| Write::all_in(&statement.text)) {
                traces.extend(match write {
                    Write::Table(it) => {
                        Some(table(&it.table, it.partition.iter().map(|it| &*it.1)))
                    }
                    Write::Directory(folder, _) => path(&folder),
                    Write::DropsDatabase(_) | Write::Files(_) => None,
                });
            }
        }
        _ => {}
    }
    traces
}

fn table<'a>(name: &str, partition: impl Iterator<Item = &'a str>) -> Trace {
    Trace::Table {
        name: name.rsplit('.').next().unwrap_or(name).to_lowercase(),
        partition: partition.map(|value| value.trim_matches(['\'', '"']).to_lowercase()).collect(),
    }
}

pub(super) fn sought(step: &Step) -> Vec<Sought> {
    let Action::Wait(wait) = &step.action else { return Vec::new() };
    let paths = wait.path.iter().filter_map(|path| path.parse().ok()).map(Sought::Pattern);
    paths.chain(wait.query.iter().map(|query| Sought::Query(query.to_lowercase()))).collect()
}

impl Trace {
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

    /// `None` if not. Otherwise whether they agree on all that the trace names, its date included.
    pub fn is_seen_by(&self, sought: &Sought) -> Option<bool> {
        match (self, sought) {
            (Self::Path(path) | Self::Folder(path), Sought::Pattern(pattern)) => {
                let agree =
                    path.parts().zip(pattern.parts()).all(|(name, glob)| matches(glob, name));
                let is_inside = path.parts().count() >= pattern.parts().count();
                (agree && (is_inside || matches!(self, Self::Path(_)))).then_some(true)
            }
            (Self::Table { name, partition }, Sought::Query(query)) => {
                let mut words = query.split(|c: char| !c.is_alphanumeric() && c != '_');
                let names_partition = partition.iter().all(|value| query.contains(value));
                words.any(|word| word == name).then_some(names_partition)
            }
            _ => None,
        }
    }
}

fn matches(glob: &str, name: &str) -> bool {
    glob == name
        || glob.contains(['*', '?', '[', '{'])
            && Glob::new(glob).is_ok_and(|glob| glob.compile_matcher().is_match(name))
}
