//! Turns a pipeline file into a checked pipeline.

use std::{collections::HashMap, sync::Arc};

use howdah_common::Result as Fallible;
use serde_json::Value;

use crate::{
    Call, KeyProblem, Pipeline, PipelineFile, Problems, Schedule, Step, budget, graph,
    identifiers::{is_pipeline_name, is_step_name, is_variable},
    is_template,
    kinds::CalledFile,
    limits::{FileLimits, MAX_CALL_DEPTH, MAX_STEPS, MOST_PROBLEMS},
    local_paths::{folder_of, tidy, within},
    names, ties, yaml,
};

/// A file that compiling reads.
pub struct NamedFile {
    /// From the folder of the outermost file.
    pub path: String,
    /// Whether it is a pipeline, which may name more.
    pub is_called: bool,
}

/// Compiles a file and those that it calls, each of them once.
struct Compiler<'a> {
    limits: FileLimits,
    read: &'a dyn Fn(&str) -> Fallible<String>,
    /// The called files that are being compiled, the outermost first.
    open: Vec<String>,
    done: HashMap<String, Result<Arc<CalledFile>, Vec<KeyProblem>>>,
}

impl Pipeline {
    /// `read` gives the text of a script or a pipeline that a step names, or says why it cannot.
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
        let mut compiler = Compiler { limits, read: &read, open: Vec::new(), done: HashMap::new() };
        compiler.compile(source, "")?.with_calls_laid_out()
    }

    /// The files that [`Self::compile`] will ask for in `source`, which lies at `path`. That is
    /// empty for the outermost file.
    pub fn named_files(source: &str, path: &str) -> Vec<NamedFile> {
        let file = yaml::parse(source.trim_start_matches('\u{feff}'));
        let steps = file.map(|file| file.steps).unwrap_or_default();
        let kinds = steps.into_iter().flat_map(|mut step| step.take_kinds());
        let named = kinds.filter_map(|kind| {
            let path = within(folder_of(path), kind.script_file()?);
            Some(NamedFile { path, is_called: kind.keys::<Call>().is_some() })
        });
        named.collect()
    }

    /// The file as JSON, whatever its keys, for an editor that shows it in forms.
    pub fn read_keys(source: &str) -> Option<Value> {
        yaml::untyped(source)
    }
}

impl Compiler<'_> {
    /// `folder` is that of the file, from the outermost one's.
    fn compile(&mut self, source: &str, folder: &str) -> Result<Pipeline, Problems> {
        let read = self.read;
        let read = |path: &str| read(&within(folder, path));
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
            if !is_step_name(&keys.name) {
                let problem =
                    KeyProblem::new("name", format!("`{}` cannot name a step", keys.name));
                own.push(
                    problem.hint("use lower-case letters, digits and `_`, starting with a letter"),
                );
            }
            match Step::new(keys, read) {
                Ok(mut step) => {
                    own.extend(step.check_chains(self.limits.chain).err());
                    if let Some(call) = step.kind.keys_mut::<Call>() {
                        own.extend(self.link_call(call, folder));
                    }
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
            Some(schedule) if problems.is_empty() => Ok(Pipeline {
                file,
                schedule,
                steps,
                source: source.into(),
                positions,
                frames: Vec::new(),
                as_written: None,
            }),
            _ => Err(yaml::locate(source, problems)),
        }
    }

    fn link_call(&mut self, call: &mut Call, folder: &str) -> Vec<KeyProblem> {
        // The step's own problems say so.
        if is_template(&call.file) {
            return Vec::new();
        }
        match self.called(tidy(&within(folder, &call.file))) {
            Ok(called) => call.called = Some(called),
            Err(problems) => return problems,
        }
        call.param_problems().into_iter().map(|problem| problem.under("call")).collect()
    }

    fn called(&mut self, path: String) -> Result<Arc<CalledFile>, Vec<KeyProblem>> {
        if let Some(start) = self.open.iter().position(|open| *open == path) {
            let circle = self.open[start..].join("` calls `");
            let message = format!("the files form a cycle: `{circle}` calls `{path}`");
            let problem = KeyProblem::new("call.file", message);
            return Err(vec![problem.hint("`repeat` and `for_each` run a step more than once")]);
        }
        if self.open.len() == MAX_CALL_DEPTH {
            let message = format!("calls nest over {MAX_CALL_DEPTH} deep");
            return Err(vec![KeyProblem::over_limit("call.file", message).hint("flatten them")]);
        }
        if let Some(done) = self.done.get(&path) {
            return done.clone();
        }
        self.open.push(path.clone());
        let compiled = self.compile_called(&path);
        self.open.pop();
        self.done.insert(path, compiled.clone());
        compiled
    }

    fn compile_called(&mut self, path: &str) -> Result<Arc<CalledFile>, Vec<KeyProblem>> {
        let source = (self.read)(path).and_then(|text| budget::spend(text.len()).map(|()| text));
        let source = source.map_err(|error| vec![KeyProblem::from_error("call.file", error)])?;
        let within_file = |problems: Problems| -> Vec<_> {
            problems.0.into_iter().map(|it| KeyProblem::in_called_file(path, it)).collect()
        };
        let pipeline = self.compile(&source, folder_of(path)).map_err(within_file)?;
        let problems = if self.limits.lints_called { pipeline.lint() } else { Vec::new() };
        if !problems.is_empty() {
            return Err(within_file(pipeline.locate(problems)));
        }
        Ok(Arc::new(CalledFile { path: path.into(), pipeline }))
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
