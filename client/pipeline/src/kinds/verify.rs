//! The `verify` step: checks on a result, which guard every `publish` of it.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Field, KeyProblem, KindFacts, List, Literal, StepKind, Task, Usage, is_template};

/// Checks a result. A failed check fails the step, unless it is under `warn`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(extend("x-first" = ["data", "rows", "unique", "not_null", "assert"]))]
pub struct Verify {
    /// The step whose result is checked, or a store path.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub data: String,
    /// Bounds on the number of rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<Bounds>,
    /// Columns whose values, taken together, are in one row only.
    #[serde(skip_serializing_if = "List::is_empty")]
    pub unique: List<String>,
    /// More sets of columns, each unique on its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unique_each: Vec<List<String>>,
    /// Columns that are never NULL.
    #[serde(skip_serializing_if = "List::is_empty")]
    pub not_null: List<String>,
    /// Bounds on each value of a column.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub range: IndexMap<String, Bounds>,
    /// The only values that a column may hold.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub allowed: IndexMap<String, Vec<Literal>>,
    /// A regular expression that the whole of each value matches.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub pattern: IndexMap<String, String>,
    /// Columns that must be there, each with its Hive type, or `any`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub columns: IndexMap<String, String>,
    /// Checks written in SQL.
    #[serde(skip_serializing_if = "List::is_empty")]
    pub assert: List<Assertion>,
    /// How far the result may differ from the last good run's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    /// The same checks, but a failure only warns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warn: Option<Box<Verify>>,
}

/// Both ends count.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Bounds {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<Literal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<Literal>,
}

/// One of `each_row`, `overall` and `no_rows`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Assertion {
    /// What reports call this check. The default is its SQL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A condition that is true of every row, such as `price >= cost`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub each_row: Option<String>,
    /// A condition on aggregates, such as `avg(price) < 100`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overall: Option<String>,
    /// A query that returns the offending rows, and so must return none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_rows: Option<String>,
}

/// Each limit is a percentage, such as `20%`, up or down.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Change {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<Literal>,
    /// Limits on the sums of columns.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub sum: IndexMap<String, Literal>,
}

/// Reads `20%` as 20. The sign is required, since `0.2` could mean either.
pub fn percentage(text: &str) -> Option<f64> {
    let number: f64 = text.trim().strip_suffix('%')?.trim_end().parse().ok()?;
    (number.is_finite() && number >= 0.0).then_some(number)
}

impl StepKind for Verify {
    fn about() -> KindFacts {
        KindFacts { summary: "Check a result", leaves_result: false, data_key: Some("data") }
    }

    fn task(&self) -> Task<'_> {
        Task::Verify
    }

    /// Patterns are not templates, as braces mean something else there.
    fn fields(&mut self) -> Vec<Field<'_>> {
        let mut found = Vec::new();
        if !self.data.is_empty() {
            found.push(Field::new("data", Usage::Data, &mut self.data));
        }
        found.extend(self.rows.iter_mut().flat_map(|rows| rows.fields("rows")));
        for (column, bounds) in &mut self.range {
            found.extend(bounds.fields(&format!("range.{column}")));
        }
        for (column, values) in &mut self.allowed {
            for (position, value) in values.iter_mut().enumerate() {
                let key = format!("allowed.{column}.{position}");
                found.push(Field::new(key, Usage::Text, &mut value.0));
            }
        }
        for (position, assertion) in self.assert.0.iter_mut().enumerate() {
            let Assertion { each_row, overall, no_rows, .. } = assertion;
            for (form, sql) in [("each_row", each_row), ("overall", overall), ("no_rows", no_rows)]
            {
                let key = format!("assert.{position}.{form}");
                found.extend(sql.as_mut().map(|sql| Field::new(key, Usage::Sql, sql)));
            }
        }
        if let Some(Change { rows, sum }) = &mut self.change {
            let rows = rows.as_mut().map(|limit| ("change.rows".to_owned(), limit));
            let sums =
                sum.iter_mut().map(|(column, limit)| (format!("change.sum.{column}"), limit));
            let limits = rows.into_iter().chain(sums);
            found.extend(limits.map(|(key, limit)| Field::new(key, Usage::Text, &mut limit.0)));
        }
        if let Some(warn) = &mut self.warn {
            found.extend(warn.fields().into_iter().map(|text| text.under("warn")));
        }
        found
    }

    fn problems(&self) -> Vec<KeyProblem> {
        let mut problems = self.problems_of_checks();
        if self.data.is_empty() {
            let hint = "add `data: STEP`, naming the step whose result to check";
            problems.push(KeyProblem::new("", "`verify` has no `data`").hint(hint));
        }
        let no_checks = Self { data: self.data.clone(), ..Self::default() };
        if *self == no_checks {
            let hint = "add one, such as `rows: { min: 1 }`";
            problems.push(KeyProblem::new("", "`verify` has no checks").hint(hint));
        }
        if let Some(warn) = &self.warn {
            if !warn.data.is_empty() || warn.warn.is_some() || **warn == Self::default() {
                let hint = "list checks under it, such as `rows: { min: 100 }`, and nothing else";
                problems
                    .push(KeyProblem::new("warn", "`warn` takes one or more checks").hint(hint));
            }
            problems
                .extend(warn.problems_of_checks().into_iter().map(|problem| problem.under("warn")));
        }
        problems
    }
}

impl Verify {
    fn problems_of_checks(&self) -> Vec<KeyProblem> {
        let mut problems = Vec::new();
        if let Some(rows) = &self.rows {
            problems.extend(rows.problem("rows"));
            for (end, count) in [("min", &rows.min), ("max", &rows.max)] {
                if let Some(count) = count.as_deref()
                    && !is_template(count)
                    && count.parse::<u64>().is_err()
                {
                    let message = format!("`{count}` is not a number of rows");
                    problems.push(
                        KeyProblem::new(format!("rows.{end}"), message)
                            .hint("write digits only, as in `1000`"),
                    );
                }
            }
        }
        if self.unique_each.iter().any(List::is_empty) {
            let hint = "write it as in `unique_each: [id, [day, seat]]`";
            problems.push(KeyProblem::new("unique_each", "a set of columns is empty").hint(hint));
        }
        problems.extend(
            self.range
                .iter()
                .filter_map(|(column, bounds)| bounds.problem(&format!("range.{column}"))),
        );
        for (column, _) in self.allowed.iter().filter(|(_, values)| values.is_empty()) {
            let message = format!("no value is allowed in `{column}`");
            problems.push(
                KeyProblem::new(format!("allowed.{column}"), message)
                    .hint("list the values, as in `[a, b]`"),
            );
        }
        for (column, pattern) in &self.pattern {
            if let Err(error) = regex::Regex::new(pattern) {
                let error = error.to_string();
                let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                let message = format!("`{pattern}` is not a usable regular expression: {cause}");
                let hint = "put it in single quotes, so that YAML keeps its backslashes";
                problems.push(KeyProblem::new(format!("pattern.{column}"), message).hint(hint));
            }
        }
        for (position, assertion) in self.assert.iter().enumerate() {
            let forms = [&assertion.each_row, &assertion.overall, &assertion.no_rows];
            let given: Vec<_> = forms.into_iter().flatten().collect();
            if !matches!(given[..], [sql] if !sql.trim().is_empty()) {
                problems.push(
                    KeyProblem::new(
                        format!("assert.{position}"),
                        "an assertion takes exactly one of `each_row`, `overall` and `no_rows`",
                    )
                    .hint("write it as in `- each_row: price >= cost`"),
                );
            }
        }
        problems.extend(self.change.iter().flat_map(Change::problems));
        problems
    }
}

impl Bounds {
    fn problem(&self, key: &str) -> Option<KeyProblem> {
        match (self.min.as_deref(), self.max.as_deref()) {
            (None, None) => {
                Some(KeyProblem::new(key, "there is no bound").hint("give `min`, `max` or both"))
            }
            (Some(min), Some(max)) if min.parse::<f64>().ok()? > max.parse().ok()? => Some(
                KeyProblem::new(key, format!("`min` ({min}) is above `max` ({max})"))
                    .hint("swap them"),
            ),
            _ => None,
        }
    }

    fn fields(&mut self, key: &str) -> Vec<Field<'_>> {
        let ends = [("min", &mut self.min), ("max", &mut self.max)].into_iter();
        ends.filter_map(|(end, value)| {
            Some(Field::new(end, Usage::Text, &mut value.as_mut()?.0).under(key))
        })
        .collect()
    }
}

impl Change {
    fn problems(&self) -> Vec<KeyProblem> {
        let rows = self.rows.iter().map(|limit| ("change.rows".to_owned(), limit));
        let sums = self.sum.iter().map(|(column, limit)| (format!("change.sum.{column}"), limit));
        let mut problems: Vec<_> = rows
            .chain(sums)
            .filter(|(_, limit)| !is_template(limit) && percentage(limit).is_none())
            .map(|(key, limit)| {
                KeyProblem::new(key, format!("`{}` is not a percentage", limit.0))
                    .hint("write it as in `20%`")
            })
            .collect();
        if *self == Self::default() {
            problems.push(
                KeyProblem::new("change", "`change` has no limit")
                    .hint("write it as in `change: { rows: 20% }`"),
            );
        }
        problems
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(yaml: &str) -> Verify {
        serde_saphyr::from_str(yaml).unwrap()
    }

    #[test]
    fn literals_keep_their_spelling_through_storage() {
        let verify = parse("{data: a, allowed: {zip: [007, 1.50, no]}, unique: id}");
        let spelt: Vec<&str> = verify.allowed["zip"].iter().map(|value| &**value).collect();
        assert_eq!(spelt, ["007", "1.50", "no"]);
        assert_eq!(*verify.unique, ["id"]);
        let stored = serde_json::to_string(&verify).unwrap();
        assert_eq!(serde_json::from_str::<Verify>(&stored).unwrap(), verify);
    }

    #[test]
    fn each_problem_points_at_its_key() {
        for (yaml, key) in [
            ("{data: a}", ""),
            ("{rows: {min: 1}}", ""),
            ("{data: a, rows: {}}", "rows"),
            ("{data: a, rows: {min: 5, max: 2}}", "rows"),
            ("{data: a, rows: {max: 1k}}", "rows.max"),
            ("{data: a, allowed: {x: []}}", "allowed.x"),
            ("{data: a, pattern: {x: '('}}", "pattern.x"),
            ("{data: a, assert: [{name: x}]}", "assert.0"),
            ("{data: a, change: {rows: 0.2}}", "change.rows"),
            ("{data: a, warn: {}}", "warn"),
            ("{data: a, warn: {change: {sum: {x: -1%}}}}", "warn.change.sum.x"),
        ] {
            let keys: Vec<_> =
                parse(yaml).problems().iter().map(|problem| problem.key.clone()).collect();
            assert_eq!(keys, [key], "{yaml}");
        }
    }

    #[test]
    fn templates_are_judged_once_filled_in() {
        let mut verify = parse("{data: a, warn: {rows: {min: '{{ params.n }}'}}}");
        assert_eq!(verify.problems(), []);
        *verify.fields().pop().unwrap().text = "many".into();
        assert_eq!(verify.problems()[0].key, "warn.rows.min");
    }
}
