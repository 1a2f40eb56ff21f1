//! Checks that refuse a new version. A stored one is not held to them, so it always loads.

use std::{cell::LazyCell, collections::BTreeSet};

use crate::{
    Destination, KeyProblem, Pipeline, Publish, Step, budget, graph,
    limits::{MAX_ALERTS, MAX_PARAMS, MAX_SINKS, MAX_UPSTREAMS, check_params_size},
    template::expression,
    ties::{Checks, DataLocation},
};

impl Pipeline {
    pub fn lint(&self) -> Vec<KeyProblem> {
        let _file = budget::NEW_FILE.start();
        let mut problems = self.excesses();
        if !problems.is_empty() {
            return problems;
        }
        if let Some(written) = &self.as_written {
            // Each called file has been through this, and `clashes.rs` looks across files.
            return written.lint();
        }
        let checks = Checks::new(&self.steps);
        let mut earlier: Vec<(usize, &Publish)> = Vec::new();
        for (at, step) in self.steps.iter().enumerate() {
            let Some(publish) = step.publish() else { continue };
            if budget::check().is_err() {
                break;
            }
            let in_order = LazyCell::new(|| self.in_order_with(at));
            problems.extend(self.late_checks(&checks, at));
            problems.extend(earlier.iter().find_map(|other| {
                self.race(*other, (at, publish), |other| in_order.contains(&other))
            }));
            earlier.push((at, publish));
        }
        problems.extend(self.clashing_outputs());
        problems.extend(self.param_problems());
        problems.extend(self.unusable_file_names());
        problems.extend(self.templates_in_tested_paths());
        // Those stop early once the budget is used up.
        budget::check()
            .map_or_else(|error| vec![KeyProblem::from_error("steps", error)], |()| problems)
    }

    fn sinks(&self) -> impl Iterator<Item = &Destination> {
        self.steps.iter().filter_map(Step::publish).flat_map(|publish| publish.to.iter())
    }

    fn excesses(&self) -> Vec<KeyProblem> {
        let recipients = self.file.alerts.iter().map(|alert| alert.email.len().max(1)).sum();
        let counts = [
            ("params", self.file.params.len(), MAX_PARAMS, "parameters"),
            ("alerts", recipients, MAX_ALERTS, "recipients of alerts"),
            ("steps", self.sinks().count(), MAX_SINKS, "sinks"),
            ("steps", self.upstreams().len(), MAX_UPSTREAMS, "pipelines to wait for or follow"),
        ];
        let mut problems = Vec::new();
        for (key, _, most, what) in counts.into_iter().filter(|(_, count, most, _)| count > most) {
            let problem =
                KeyProblem::over_limit(key, format!("a pipeline has up to {most} {what}"));
            problems.push(problem.hint("split the pipeline"));
        }
        problems.extend(
            check_params_size(&self.file.params)
                .err()
                .map(|error| KeyProblem::from_error("params", error)),
        );
        problems
    }

    fn unusable_file_names(&self) -> Vec<KeyProblem> {
        let mut problems = Vec::new();
        for (at, step) in self.steps.iter().enumerate() {
            for (key, file) in step.kind.files() {
                let has_slash = file.name.contains('/') && !crate::is_template(file.name);
                if has_slash || matches!(file.name, "" | "." | "..") {
                    let key = format!("steps.{at}.{}.{key}", step.kind.name());
                    let message = format!("`{}` cannot be a name in the working folder", file.name);
                    let hint = format!("write `{}#NAME`, with no `/` in NAME", file.path);
                    problems.push(KeyProblem::new(key, message).hint(hint));
                }
            }
        }
        problems
    }

    fn templates_in_tested_paths(&self) -> impl Iterator<Item = KeyProblem> {
        let has_template = |step: &Step| {
            step.when.as_deref().is_some_and(|when| expression(when).contains("{{"))
                && step.tests_files()
        };
        self.steps.iter().enumerate().filter(move |(_, step)| has_template(step)).map(|(at, _)| {
            let message =
                "`when` is one expression, so a template in its quotes stays as it is written";
            KeyProblem::new(format!("steps.{at}.when"), message)
                .hint("join the parts with `~`, as in `exists('/in/' ~ run.date)`")
        })
    }

    /// A follower has its upstream's slots, and in another zone would take them for other dates.
    pub fn zone_problem(&self, upstream: &str, its_zone: &str) -> Option<KeyProblem> {
        let keys = self.file.schedule.as_ref()?;
        let follows = keys.after.names().any(|name| name == upstream);
        (follows && keys.timezone.is_none() && its_zone != "UTC").then(|| {
            let message = format!(
                "`{upstream}` has its slots in {its_zone}, and this schedule names no zone"
            );
            KeyProblem::new("schedule.after", message).hint(format!(
                "add `timezone: {its_zone}` for the same `run.date`, or else `timezone: UTC`"
            ))
        })
    }

    /// The steps that come before the one at `position`, or after it.
    fn in_order_with(&self, position: usize) -> BTreeSet<usize> {
        let mut steps = self.with_ancestors(position);
        steps.append(&mut graph::with_descendants(&self.steps, position));
        steps
    }

    fn clashing_outputs(&self) -> Vec<KeyProblem> {
        // What names the step itself or its item differs from one step to the next.
        let is_shared = |output: &&str| !output.contains("step.") && !output.contains("item");
        let outputs = self.steps.iter().enumerate();
        let outputs =
            outputs.filter_map(|(at, step)| Some((at, step.output.as_deref().filter(is_shared)?)));
        let mut problems = Vec::new();
        let mut earlier = Vec::<(usize, DataLocation)>::new();
        let published = self.published_files();
        for (at, output) in outputs {
            if budget::check().is_err() {
                break;
            }
            let place = DataLocation::path(output);
            let in_order = LazyCell::new(|| self.in_order_with(at));
            let step = &self.steps[at];
            let key = format!("steps.{at}.output");
            // Steps with a `when` may be branches, of which one runs.
            let races = |(other, path): &&(usize, DataLocation)| {
                let is_branch = step.when.is_some() && self.steps[*other].when.is_some();
                place.overlaps(path) && !is_branch && !in_order.contains(other)
            };
            if let Some((other, _)) = earlier.iter().find(races) {
                let one = &self.steps[*other].name;
                let other = &step.name;
                let message = format!(
                    "`{one}` and `{other}` could write {output} at once, and chance would pick what stays"
                );
                problems.push(KeyProblem::new(&key, message).hint("give each a folder of its own"));
            }
            if let Some((name, _)) = published.iter().find(|(_, file)| place.overlaps(file)) {
                let message = format!(
                    "the result `{name}` is published in {output}, which this step replaces"
                );
                problems.push(
                    KeyProblem::new(&key, message).hint("write the output to a folder of its own"),
                );
            }
            earlier.push((at, place));
        }
        problems
    }

    /// The store's files that are published, each with its result's name.
    fn published_files(&self) -> Vec<(&str, DataLocation)> {
        let files = self
            .sinks()
            .filter_map(|sink| Some((sink.name(), DataLocation::path(sink.path_in_store()?))));
        files.collect()
    }

    fn late_checks(&self, checks: &Checks, publish: usize) -> Vec<KeyProblem> {
        let step = &self.steps[publish];
        let late = checks
            .of(&self.steps, publish)
            .into_iter()
            .filter(|at| step.after.binary_search(at).is_err());
        let problem = |at: usize| {
            let check = &self.steps[at].name;
            let name = &step.name;
            let message = format!("`{check}` checks what `{name}` publishes, but only afterwards");
            KeyProblem::new(format!("steps.{at}.verify.data"), message)
                .hint(format!("move `{check}` above `{name}`, or give it `needs` of its own"))
        };
        late.map(problem).collect()
    }

    fn race(
        &self,
        first: (usize, &Publish),
        second: (usize, &Publish),
        has_order_with: impl Fn(usize) -> bool,
    ) -> Option<KeyProblem> {
        let clashes = |sink: &Destination| {
            first.1.to.iter().any(|other| {
                if other.name() != sink.name() && !other.overlaps(sink) {
                    return false;
                }
                let partitions = (first.1.partition_of(other), second.1.partition_of(sink));
                if other.name() == sink.name() {
                    may_be_equal(&partitions.0, &partitions.1)
                } else {
                    partitions.0 == partitions.1
                }
            })
        };
        let place = second.1.to.iter().position(clashes)?;
        if has_order_with(first.0) {
            return None;
        }
        let sink = &second.1.to[place];
        let one = &self.steps[first.0].name;
        let other = &self.steps[second.0].name;
        let message = format!(
            "`{one}` and `{other}` could publish `{}` at once, and chance would pick what readers get",
            sink.name()
        );
        let key = format!("steps.{}.publish.to.{place}.{}.name", second.0, sink.kind());
        let hint = format!("publish to two places, or add `{one}` to the `needs` of `{other}`");
        Some(KeyProblem::new(key, message).hint(hint))
    }
}

/// Whether some run could fill both in alike. Only what is written at their ends can rule that out.
fn may_be_equal(first: &str, second: &str) -> bool {
    let ends = |text: &str| {
        let start = text.split('{').next().unwrap_or_default().to_owned();
        (start, text.rsplit('}').next().unwrap_or_default().to_owned())
    };
    if !crate::is_template(first) && !crate::is_template(second) {
        return first == second;
    }
    let (first_start, first_end) = ends(first);
    let (second_start, second_end) = ends(second);
    first_start.chars().zip(second_start.chars()).all(|(a, b)| a == b)
        && first_end.chars().rev().zip(second_end.chars().rev()).all(|(a, b)| a == b)
}
