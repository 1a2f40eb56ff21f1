//! Turns a pipeline file into a checked pipeline.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Deref,
};

use serde_json::Value;
use strum::VariantNames;

use crate::{
    Action, Field, Flaw, MAX_ITEMS, PipelineFile, Problems, Schedule, StepKeys, Timeout, Usage,
    budget, graph, is_template,
    kinds::store_path_flaw,
    limits::{Limits, MAX_STEPS, MOST_PROBLEMS},
    names,
    template::{Syntax, check_chains, expression},
    ties, yaml,
};

/// A pipeline whose keys, names and order have been checked.
#[derive(Clone, Debug)]
pub struct Pipeline {
    /// The keys above the steps. Its own `steps` is empty.
    pub file: PipelineFile,
    pub schedule: Schedule,
    pub steps: Vec<Step>,
    pub source: String,
    positions: HashMap<String, usize>,
}

#[derive(Clone, Debug)]
pub struct Step {
    /// The keys beside the kind, which has moved to `action`.
    pub keys: StepKeys,
    pub action: Action,
    /// The positions of all the steps that come first, named or implied.
    pub after: Vec<usize>,
    /// Those of them whose result it reads.
    pub reads: Vec<usize>,
}

impl Deref for Step {
    type Target = StepKeys;

    fn deref(&self) -> &StepKeys {
        &self.keys
    }
}

const MAX_NAME_LENGTH: usize = 100;

impl Pipeline {
    /// `read` gives the text of a file that a `sql` step names, or says why it cannot.
    pub fn compile(
        source: &str,
        read: impl Fn(&str) -> howdah_common::Result<String>,
    ) -> Result<Self, Problems> {
        Self::compile_within(Limits::NEW, source, read)
    }

    /// As [`Self::compile`], for a stored version, which may be older than today's limits.
    pub fn load(
        source: &str,
        read: impl Fn(&str) -> howdah_common::Result<String>,
    ) -> Result<Self, Problems> {
        Self::compile_within(Limits::STORED, source, read)
    }

    fn compile_within(
        limits: Limits,
        source: &str,
        read: impl Fn(&str) -> howdah_common::Result<String>,
    ) -> Result<Self, Problems> {
        let _file = limits.budget.start();
        let source = source.trim_start_matches('\u{feff}');
        let mut file = yaml::parse(source)?;
        let mut flaws = file_flaws(&file);
        let schedule = Schedule::new(&file.schedule.clone().unwrap_or_default());
        let schedule = schedule.map_err(|flaw| flaws.push(flaw.under("schedule"))).ok();

        let written = std::mem::take(&mut file.steps);
        let count = written.len();
        let mut positions = HashMap::new();
        let mut steps = Vec::new();
        for (at, keys) in written.into_iter().enumerate() {
            if flaws.len() >= MOST_PROBLEMS || flaws.iter().any(|flaw| flaw.is_over_limit) {
                break;
            }
            let mut own = Vec::new();
            if positions.insert(keys.name.clone(), at).is_some() {
                let flaw = Flaw::new("name", format!("two steps are named `{}`", keys.name));
                own.push(flaw.hint("give each step a name of its own"));
            }
            match Step::new(keys, &read) {
                Ok(mut step) => {
                    own.extend(step.long_chain(limits.chain));
                    own.extend(step.flaws());
                    steps.push(step);
                }
                Err(flaw) => own.push(flaw),
            }
            flaws.extend(
                own.into_iter().take(MOST_PROBLEMS).map(|flaw| flaw.under(&format!("steps.{at}"))),
            );
        }
        if steps.len() == count && !flaws.iter().any(|flaw| flaw.is_over_limit) {
            flaws.extend(names::link(&file, &positions, &mut steps));
            ties::link(&mut steps);
            flaws.extend(graph::cycle(&steps));
            // Each of those stops early once the budget is used up.
            if let Err(error) = budget::check() {
                flaws = vec![Flaw::from_error("steps", error)];
            }
        }
        match schedule {
            Some(schedule) if flaws.is_empty() => {
                Ok(Self { file, schedule, steps, source: source.into(), positions })
            }
            _ => Err(yaml::locate(source, flaws)),
        }
    }

    /// The files that [`Self::compile`] will ask for.
    pub fn sql_files(source: &str) -> BTreeSet<String> {
        let steps = yaml::parse(source).map(|file| file.steps).unwrap_or_default();
        steps.into_iter().filter_map(|step| step.sql?.file).collect()
    }

    /// The file as JSON, whatever its keys, for an editor that shows it in forms.
    pub fn read_keys(source: &str) -> Option<Value> {
        yaml::untyped(source)
    }

    pub fn name(&self) -> &str {
        &self.file.name
    }

    pub fn position(&self, step: &str) -> Option<usize> {
        self.positions.get(step).copied()
    }

    /// As [`Self::position`], for a name that a person gave.
    pub fn find(&self, step: &str) -> howdah_common::Result<usize> {
        self.position(step).ok_or_else(|| {
            let message = format!("pipeline `{}` has no step `{step}`", self.name());
            howdah_common::Error::invalid(message)
                .hint(crate::did_you_mean(step, self.steps.iter().map(|step| step.name.as_str())))
        })
    }

    /// The pipelines that it waits for or follows, each with its key in the file.
    pub fn upstreams(&self) -> Vec<(String, &str)> {
        let after = self.schedule.after.names();
        let mut found: Vec<_> = after.map(|name| ("schedule.after".to_owned(), &**name)).collect();
        for (at, step) in self.steps.iter().enumerate() {
            if let Action::Wait(wait) = &step.action {
                let key = format!("steps.{at}.wait.pipeline");
                found.extend(wait.pipeline.iter().map(|name| (key.clone(), &**name)));
            }
        }
        found
    }

    /// Gives flaws, whose keys start at the top of the file, their lines and columns.
    pub fn locate(&self, flaws: Vec<Flaw>) -> Problems {
        yaml::locate(&self.source, flaws)
    }
}

fn file_flaws(file: &PipelineFile) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    let mut refuse = |key: &str, message: String, hint: &str| {
        flaws.push(Flaw::new(key, message).hint(hint));
    };
    let in_name = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if !is_name(&file.name, |c| c.is_ascii_alphabetic(), in_name) {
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
        let flaw = Flaw::new("steps", format!("a pipeline has 1 to {MAX_STEPS} steps"));
        let flaw = Flaw { is_over_limit: !file.steps.is_empty(), ..flaw };
        flaws.push(flaw.hint("`for_each` runs one step for many items"));
    }
    flaws
}

fn is_name(name: &str, first: fn(char) -> bool, rest: fn(char) -> bool) -> bool {
    name.starts_with(first) && name.chars().all(rest) && name.len() <= MAX_NAME_LENGTH
}

fn is_variable(name: &str) -> bool {
    is_name(name, |c| !c.is_ascii_digit(), |c| c.is_ascii_alphanumeric() || c == '_')
}

impl Step {
    fn new(
        mut keys: StepKeys,
        read: impl Fn(&str) -> howdah_common::Result<String>,
    ) -> Result<Self, Flaw> {
        let mut action = take_action(&mut keys)?;
        let (output, env) = match &mut action {
            Action::Upload(upload) => (upload.output.take(), None),
            Action::MapReduce(job) => (job.output.take(), Some(&mut job.env)),
            Action::Jar(jar) => (jar.output.take(), None),
            Action::Sql(sql) => (sql.output.take(), None),
            Action::Shell(shell) => (None, Some(&mut shell.env)),
            _ => (None, None),
        };
        keys.env.extend(env.map(std::mem::take).unwrap_or_default());
        if let Some(output) = output
            && keys.output.replace(output).is_some()
        {
            return Err(Flaw::new("output", "`output` is given twice").hint("keep one"));
        }
        if let Action::Sql(sql) = &mut action
            && let Some(file) = &sql.file
        {
            if sql.query.is_some() {
                return Err(
                    Flaw::new("sql.file", "`query` and `file` both give the SQL").hint("keep one")
                );
            }
            let text = read(file).and_then(|text| budget::spend(text.len()).map(|()| text));
            let text = text.map_err(|error| Flaw::from_error("sql.file", error))?;
            sql.query = Some(text.trim_start_matches('\u{feff}').into());
        }
        Ok(Self { keys, action, after: Vec::new(), reads: Vec::new() })
    }

    /// Every templated value, by its key below the step.
    pub(crate) fn fields(&mut self) -> Vec<Field<'_>> {
        let kind = self.action.name();
        let fields = self.action.kind().fields().into_iter();
        let mut fields: Vec<_> = fields.map(|field| field.under(kind)).collect();
        fields.extend(Field::map("env", &mut self.keys.env));
        fields.extend(Field::optional("output", Usage::Path, &mut self.keys.output));
        if let Some(repeat) = &mut self.keys.repeat {
            fields.extend(Field::optional("repeat.from", Usage::Data, &mut repeat.from));
            fields.extend(Field::optional("repeat.until", Usage::Sql, &mut repeat.until));
        }
        fields
    }

    fn long_chain(&mut self, most: usize) -> Option<Flaw> {
        let check = |key: &str, text: &str, syntax| {
            check_chains(text, syntax, most).err().map(|error| Flaw::from_error(key, error))
        };
        let (list, items) = match self.for_each.as_deref() {
            Some(Value::Array(items)) => (None, &items[..]),
            other => (other.and_then(Value::as_str), &[][..]),
        };
        let expressions = [("when", self.when.as_deref()), ("for_each", list)];
        let in_keys = expressions
            .into_iter()
            .find_map(|(key, text)| check(key, expression(text?), Syntax::Expression))
            .or_else(|| {
                items.iter().find_map(|item| check("for_each", item.as_str()?, Syntax::Template))
            });
        in_keys.or_else(|| {
            self.fields().iter().find_map(|field| check(&field.key, field.text, Syntax::Template))
        })
    }

    pub(crate) fn flaws(&mut self) -> Vec<Flaw> {
        let kind = self.action.name();
        let mut flaws: Vec<_> =
            self.action.kind().flaws().into_iter().map(|flaw| flaw.under(kind)).collect();
        flaws.extend(self.output.as_deref().and_then(|path| store_path_flaw("output", path)));
        match self.for_each.as_deref() {
            None | Some(Value::String(_)) => {}
            Some(Value::Array(items)) if items.len() <= MAX_ITEMS => {}
            Some(other) => {
                let flaw = Flaw::new(
                    "for_each",
                    format!("`for_each` takes a list of up to {MAX_ITEMS} items"),
                );
                let flaw = Flaw { is_over_limit: other.is_array(), ..flaw };
                flaws.push(flaw.hint("write [a, b], or params.NAME for a list parameter"));
            }
        }
        let mut refuse = |key: &str, message: String, hint: &str| {
            flaws.push(Flaw::new(key, message).hint(hint));
        };
        let in_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
        if !is_name(&self.name, |c| c.is_ascii_lowercase(), in_name) {
            let hint = "use lower-case letters, digits and `_`, starting with a letter";
            refuse("name", format!("`{}` cannot name a step", self.name), hint);
        }
        for name in self.env.keys().filter(|name| !is_variable(name)) {
            let message = format!("`{name}` cannot name a variable");
            refuse(&format!("env.{name}"), message, "use letters, digits and `_`");
        }
        let no_result = format!("a `{kind}` step leaves no result");
        if self.output.is_some() && !self.action.leaves_result() {
            refuse("output", no_result.clone(), "remove `output`");
        }
        if matches!(self.timeout, Some(Timeout::After(limit)) if limit.millis() == 0) {
            refuse("timeout", "the step would have no time".into(), "write `none` for no limit");
        }
        if let Some(repeat) = &self.repeat {
            if self.for_each.is_some() {
                refuse("repeat", "a step cannot both fan out and repeat".into(), "use two steps");
            }
            if !(1..=MAX_ITEMS).contains(&(repeat.max as usize)) {
                refuse("repeat.max", format!("`max` is 1 to {MAX_ITEMS}"), "count the rounds");
            }
            if (repeat.from.is_some() || repeat.until.is_some()) && !self.action.leaves_result() {
                refuse("repeat", no_result, "remove `from` and `until`");
            }
        }
        let gates = matches!(self.action, Action::Verify(_) | Action::Publish(_));
        if gates && (self.repeat.is_some() || self.for_each.is_some()) {
            let key = if self.repeat.is_some() { "repeat" } else { "for_each" };
            let hint = "the result of a `for_each` step holds the rows of all its items";
            refuse(key, format!("a `{kind}` step runs once"), hint);
        }
        let mut names = std::collections::HashSet::new();
        for (key, file) in self.action.files() {
            let key = format!("{kind}.{key}");
            if !file.in_store && is_template(file.path) {
                let hint = "local files are stored with the pipeline; use a `store:` path";
                refuse(&key, "a local file's path cannot be a template".into(), hint);
            } else if !names.insert(file.name) {
                let hint = "add `#other-name` to one of them";
                refuse(&key, format!("two files are named `{}`", file.name), hint);
            }
        }
        flaws
    }
}

fn take_action(keys: &mut StepKeys) -> Result<Action, Flaw> {
    let given = [
        keys.upload.take().map(Box::new).map(Action::Upload),
        keys.mapreduce.take().map(Box::new).map(Action::MapReduce),
        keys.jar.take().map(Box::new).map(Action::Jar),
        keys.sql.take().map(Box::new).map(Action::Sql),
        keys.shell.take().map(Box::new).map(Action::Shell),
        keys.fs.take().map(Box::new).map(Action::Fs),
        keys.wait.take().map(Box::new).map(Action::Wait),
        keys.verify.take().map(Box::new).map(Action::Verify),
        keys.publish.take().map(Box::new).map(Action::Publish),
    ];
    let mut given = given.into_iter().flatten();
    match (given.next(), given.next()) {
        (Some(action), None) => Ok(action),
        (Some(first), Some(second)) => {
            let (name, first, second) = (&keys.name, first.name(), second.name());
            Err(Flaw::new(second, format!("step `{name}` is both `{first}` and `{second}`"))
                .hint("split it into two steps"))
        }
        (None, _) => Err(Flaw::new("", format!("step `{}` does nothing", keys.name))
            .hint(format!("give it one of: {}", Action::VARIANTS.join(", ")))),
    }
}
