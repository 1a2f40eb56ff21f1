//! The `wait` step.

use howdah_common::{Error, Result};
use indexmap::IndexSet;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Duration, Field, KeyProblem, KindFacts, List, Scope, StepKind, Task, Usage, budget,
    field::store_path_problem, time,
};

/// Waits until all that it names is so.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("x-first" = ["path", "flag", "query", "pipeline", "previous"]))]
pub struct Wait {
    /// Store paths that must exist.
    pub path: List<String>,
    /// A file that each path must hold, such as `_SUCCESS`.
    pub flag: Option<String>,
    /// Fills in `path` once for each `time` of a range. With no `path`, it is the time that
    /// `pipeline` must have covered, in place of the run's period.
    pub range: Option<Range>,
    /// A query that must return a row.
    pub query: Option<String>,
    /// Whether this pipeline's run of the slot before must have succeeded.
    pub previous: bool,
    /// Pipelines whose runs over this run's period must have succeeded.
    pub pipeline: List<String>,
    /// The longest pause between looks. The default is 30s.
    pub poll: Option<Duration>,
}

/// Times from the first up to but not including `to`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Range {
    /// The space between times, such as `1h`. Only a `path` needs it.
    pub every: Option<String>,
    /// How far before `to` the range starts, such as `24h`.
    pub last: Option<String>,
    /// The default is the start of the run's period.
    pub from: Option<String>,
    /// The default is the run's slot.
    pub to: Option<String>,
}

const MAX_TIMES: usize = 10_000;

impl Range {
    fn ends(&self, scope: &Scope) -> Result<(Timestamp, Timestamp)> {
        let zone = &scope.zone;
        let to = self.to.as_deref().map_or(Ok(scope.slot), |to| time::parse(to, zone))?;
        let from = match (&self.from, &self.last) {
            (Some(from), _) => time::parse(from, zone)?,
            (None, Some(last)) => time::shift(to, time::parse_span(last)?.abs().negate(), zone)?,
            (None, None) => scope.period_start,
        };
        if from >= to {
            return Err(Error::invalid("the range is empty").hint("put `from` before `to`"));
        }
        Ok((from, to))
    }

    fn times(&self, scope: &Scope) -> Result<Vec<Timestamp>> {
        let (from, to) = self.ends(scope)?;
        let every = time::parse_span(self.every.as_deref().unwrap_or_default())?;
        let mut times = Vec::new();
        while times.len() <= MAX_TIMES {
            let offset = every.checked_mul(times.len() as i64).map_err(Error::internal)?;
            match time::shift(from, offset, &scope.zone)? {
                time if time < to => times.push(time),
                _ => return Ok(times),
            }
        }
        Err(crate::limits::exceeded(format!("the range has more than {MAX_TIMES} times"))
            .hint("make `every` longer, or the range shorter"))
    }
}

impl Wait {
    /// The first and last instants at which a slot of `pipeline` is waited for. It must be rendered.
    pub fn slots_awaited(&self, scope: &Scope) -> Result<(Timestamp, Timestamp)> {
        let (from, to) = match self.range.as_ref().filter(|_| self.path.is_empty()) {
            Some(range) => range.ends(scope)?,
            None => (scope.period_start, scope.slot),
        };
        // A slot ends its period, so the one at `from` has nothing of the range.
        Ok((from + SignedDuration::from_millis(1), to))
    }
}

impl StepKind for Wait {
    fn about() -> KindFacts {
        KindFacts {
            summary: "Wait for files, a query or another run",
            leaves_result: false,
            data_key: None,
        }
    }

    fn task(&self) -> Task<'_> {
        Task::Wait
    }

    /// Writes out a range of paths.
    fn finish_rendering(&mut self, scope: &Scope) -> Result<(), KeyProblem> {
        self.slots_awaited(scope).map_err(|error| KeyProblem::from_error("range", error))?;
        if self.path.is_empty() {
            return Ok(());
        }
        let Some(range) = self.range.take() else { return Ok(()) };
        let times = range.times(scope).map_err(|error| KeyProblem::from_error("range", error))?;
        let mut scope = scope.clone();
        let mut paths = IndexSet::new();
        for time in times {
            scope.time = Some(time);
            for path in self.path.iter() {
                budget::check().map_err(|error| KeyProblem::from_error("path", error))?;
                paths.insert(scope.render_key("path", path, Usage::Pattern)?);
            }
        }
        self.path = List(paths.into_iter().collect());
        Ok(())
    }

    fn fields(&mut self) -> Vec<Field<'_>> {
        let usage = if self.range.is_some() { Usage::RangePattern } else { Usage::Pattern };
        let mut fields = Field::list("path", usage, &mut self.path);
        fields.extend(Field::optional("query", Usage::Sql, &mut self.query));
        if let Some(Range { from, to, .. }) = &mut self.range {
            fields.extend(Field::optional("range.from", Usage::Text, from));
            fields.extend(Field::optional("range.to", Usage::Text, to));
        }
        fields
    }

    fn problems(&self) -> Vec<KeyProblem> {
        let paths = self.path.iter().enumerate();
        let mut problems: Vec<_> = paths
            .filter_map(|(at, path)| store_path_problem(&format!("path.{at}"), path))
            .collect();
        if self.path.is_empty() && self.flag.is_some() {
            problems.push(KeyProblem::new("", "`flag` needs a `path`").hint("add `path`"));
        } else if self.path.is_empty() && self.pipeline.is_empty() && self.range.is_some() {
            problems.push(
                KeyProblem::new("", "`range` needs a `path` or a `pipeline`").hint("add one"),
            );
        } else if !self.path.is_empty() && self.range.as_ref().is_some_and(|it| it.every.is_none())
        {
            let problem = KeyProblem::new("range", "a range of paths needs `every`");
            problems.push(problem.hint("add the space between them, as in `every: 1h`"));
        } else if self.path.is_empty()
            && self.query.is_none()
            && !self.previous
            && self.pipeline.is_empty()
        {
            let hint = "give `path`, `query`, `previous: true` or `pipeline`";
            problems.push(KeyProblem::new("", "there is nothing to wait for").hint(hint));
        }
        if self.range.as_ref().is_some_and(|range| range.from.is_some() && range.last.is_some()) {
            let problem =
                KeyProblem::new("range.last", "`last` and `from` both say where the range starts");
            problems.push(problem.hint("keep one"));
        }
        problems
    }
}
