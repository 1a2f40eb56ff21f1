//! Turns a pipeline file into a checked pipeline.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use crate::{
    KeyProblem, Pipeline, PipelineFile, Problems, Schedule, Step, budget, graph,
    identifiers::{is_pipeline_name, is_variable},
    limits::{FileLimits, MAX_STEPS, MOST_PROBLEMS},
    names, ties, yaml,
};

impl Pipeline {
    /// `read` gives the text of a script that a step names, or says why it cannot.
    pub fn compile(
        source: &str,
        read: impl Fn(&str) -> howdah_common::Result<String>,
    ) -> Result<Self, Problems> {
        Self::compile_within(FileLimits::NEW, source, read)
    }

    /// As [`Self::compile`], for a stored version, which may be older than today's limits.
    pub fn load(
        source: &str,
        read: impl Fn(&str) -> howdah_common::Result<String>,
    ) -> Result<Self, Problems> {
        Self::compile_within(FileLimits::STORED, source, read)
    }

    fn compile_within(
        limits: FileLimits,
        source: &str,
        read: impl Fn(&str) -> howdah_common::Result<String>,
    ) -> Result<Self, Problems> {
        let _file = limits.budget.start();
        let source = source.trim_start_matches('\u{feff}');
        let mut file = yaml::parse(source)?;
        let mut problems = file_problems(&file);
        let schedule = Schedule::new(&file.schedule.clone().unwrap_or_default());
        let schedule = schedule.map_err(|problem| problems.push(problem.under("schedule"))).ok();

        let written = std::mem::take(&mut file.steps);
        let count = written.len();
        let mut positions = HashMap::new();
        let mut steps = Vec::new();
        for (at, keys) in written.into_iter().enumerate() {
            if problems.len() >= MOST_PROBLEMS
                || problems.iter().any(|problem| problem.is_over_limit)
            {
                break;
            }
            let mut own = Vec::new();
            if positions.insert(keys.name.clone(), at).is_some() {
                let problem =
                    KeyProblem::new("name", format!("two steps are named `{}`", keys.name));
                own.push(problem.hint("give each step a name of its own"));
            }
            match Step::new(keys, &read) {
                Ok(mut step) => {
                    own.extend(step.check_chains(limits.chain).err());
                    own.extend(step.problems());
                    steps.push(step);
                }
                Err(problem) => own.push(problem),
            }
            problems.extend(
                own.into_iter()
                    .take(MOST_PROBLEMS)
                    .map(|problem| problem.under(&format!("steps.{at}"))),
            );
        }
        if steps.len() == count && !problems.iter().any(|problem| problem.is_over_limit) {
            problems.extend(names::link(&file, &positions, &mut steps));
            ties::link(&mut steps);
            problems.extend(graph::cycle(&steps));
            // Each of those stops early once the budget is used up.
            if let Err(error) = budget::check() {
                problems = vec![KeyProblem::from_error("steps", error)];
            }
        }
        match schedule {
            Some(schedule) if problems.is_empty() => {
                Ok(Self { file, schedule, steps, source: source.into(), positions })
            }
            _ => Err(yaml::locate(source, problems)),
        }
    }

    /// The files that [`Self::compile`] will ask for.
    pub fn sql_files(source: &str) -> BTreeSet<String> {
        let steps = yaml::parse(source).map(|file| file.steps).unwrap_or_default();
        let kinds = steps.into_iter().flat_map(|mut step| step.take_kinds());
        kinds.filter_map(|kind| kind.script_file().map(String::from)).collect()
    }

    /// The file as JSON, whatever its keys, for an editor that shows it in forms.
    pub fn read_keys(source: &str) -> Option<Value> {
        yaml::untyped(source)
    }
}

fn file_problems(file: &PipelineFile) -> Vec<KeyProblem> {
    let mut problems = Vec::new();
    let mut refuse = |key: &str, message: String, hint: &str| {
        problems.push(KeyProblem::new(key, message).hint(hint));
    };
    if !is_pipeline_name(&file.name) {
        let hint = "use up to 100 letters, digits, `-` and `_`, starting with a letter";
        refuse("name", format!("`{}` cannot name a pipeline", file.name), hint);
    }
    if file.max_parallel == Some(0) {
        refuse("max_parallel", "no step could run".into(), "make `max_parallel` at least 1");
    }
    for name in file.params.keys().filter(|name| !is_variable(name)) {
        let message = format!("`{name}` cannot name a parameter");
        refuse(&format!("params.{name}"), message, "use letters, digits and `_`");
    }
    let schedule = file.schedule.clone().unwrap_or_default();
    if file.deadline.zip(schedule.delay).is_some_and(|(deadline, delay)| deadline <= delay) {
        let hint = "`deadline` counts from the slot, so make it longer than `delay`";
        refuse("deadline", "every run would be late before it starts".into(), hint);
    }
    if schedule.after.names().any(|name| *name == file.name) {
        let hint = "`wait: { previous: true }` waits for the slot before";
        refuse("schedule.after", "a pipeline cannot start itself".into(), hint);
    }
    for (at, alert) in file.alerts.iter().enumerate() {
        if alert.webhook.is_none() && alert.email.is_empty() {
            let hint = "give `webhook` or `email`";
            refuse(&format!("alerts.{at}"), "the alert goes nowhere".into(), hint);
        }
    }
    if !(1..=MAX_STEPS).contains(&file.steps.len()) {
        let problem = KeyProblem::new("steps", format!("a pipeline has 1 to {MAX_STEPS} steps"));
        let problem = KeyProblem { is_over_limit: !file.steps.is_empty(), ..problem };
        problems.push(problem.hint("`for_each` runs one step for many items"));
    }
    problems
}
