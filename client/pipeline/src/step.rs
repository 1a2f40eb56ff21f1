//! A checked step: the keys that every step has, and its kind.

use std::{collections::HashSet, ops::Deref, sync::Arc};

use howdah_common::Result;
use serde_json::Value;

use crate::{
    AnyStepKind, CallRole, Field, FsOperation, InnerStepKeys, KeyProblem, List, MAX_ITEMS, Notify,
    OutputNames, Publish, StepKeys, Timeout, Upload, Usage, UsedValue, Verify, Wait, budget,
    field::store_path_problem,
    identifiers::is_variable,
    is_template,
    template::{Syntax, check_chains, expression},
};

#[derive(Clone, Debug)]
pub struct Step {
    /// The keys beside the kind.
    pub keys: StepKeys,
    pub kind: AnyStepKind,
    /// The positions of all the steps that come first, named or implied.
    pub after: Vec<usize>,
    /// Those of them whose result it reads.
    pub reads: Vec<usize>,
    /// What its templates take from them, beyond their paths and states.
    pub uses: Vec<UsedValue>,
    pub role: CallRole,
    /// The pipeline's frame that it lies in, if it is a called file's.
    pub(crate) frame: Option<usize>,
    /// The frames of the call that it opens.
    pub(crate) opened: Vec<usize>,
    /// That of its file, from the outermost one's.
    pub(crate) folder: Arc<str>,
}

impl Deref for Step {
    type Target = StepKeys;

    fn deref(&self) -> &StepKeys {
        &self.keys
    }
}

impl Step {
    pub(crate) fn new(
        mut keys: StepKeys,
        read: impl Fn(&str) -> Result<String>,
    ) -> Result<Self, KeyProblem> {
        let mut kind = take_kind(&mut keys)?;
        let InnerStepKeys { output, env } = kind.take_step_keys();
        keys.env.extend(env);
        if let Some(output) = output
            && keys.output.replace(output).is_some()
        {
            return Err(KeyProblem::new("output", "`output` is given twice").hint("keep one"));
        }
        let read_script = |file: &str| {
            let text = read(file)?;
            budget::spend(text.len())?;
            Ok(text.trim_start_matches('\u{feff}').to_owned())
        };
        kind.load_script(&read_script).map_err(|problem| problem.under(kind.name()))?;
        Ok(Self {
            keys,
            kind,
            after: Vec::new(),
            reads: Vec::new(),
            uses: Vec::new(),
            role: CallRole::None,
            frame: None,
            opened: Vec::new(),
            folder: "".into(),
        })
    }

    pub fn upload(&self) -> Option<&Upload> {
        self.kind.keys()
    }

    pub fn fs(&self) -> Option<&List<FsOperation>> {
        self.kind.keys()
    }

    pub fn wait(&self) -> Option<&Wait> {
        self.kind.keys()
    }

    pub fn verify(&self) -> Option<&Verify> {
        self.kind.keys()
    }

    pub fn publish(&self) -> Option<&Publish> {
        self.kind.keys()
    }

    pub fn notify(&self) -> Option<&Notify> {
        self.kind.keys()
    }

    /// Each item would have its own.
    pub(crate) fn output_names(&self) -> OutputNames {
        if self.for_each.is_some() { OutputNames::None } else { self.kind.output_names() }
    }

    /// Every templated value, by its key below the step.
    pub(crate) fn fields(&mut self) -> Vec<Field<'_>> {
        let kind = self.kind.name();
        let fields = self.kind.fields().into_iter();
        let mut fields: Vec<_> = fields.map(|field| field.under(kind)).collect();
        fields.extend(Field::map("env", &mut self.keys.env));
        fields.extend(Field::optional("output", Usage::Path, &mut self.keys.output));
        if let Some(repeat) = &mut self.keys.repeat {
            fields.extend(Field::optional("repeat.from", Usage::Data, &mut repeat.from));
            fields.extend(Field::optional("repeat.until", Usage::Sql, &mut repeat.until));
        }
        fields
    }

    /// Refuses a template or an expression that chains more than `most` tokens.
    pub(crate) fn check_chains(&mut self, most: usize) -> Result<(), KeyProblem> {
        let check = |key: &str, text: &str, syntax| {
            check_chains(text, syntax, most).map_err(|error| KeyProblem::from_error(key, error))
        };
        if let Some(when) = self.when.as_deref() {
            check("when", expression(when), Syntax::Expression)?;
        }
        match self.for_each.as_deref() {
            Some(Value::String(list)) => {
                check("for_each", expression(list), Syntax::Expression)?;
            }
            Some(Value::Array(items)) => {
                for item in items.iter().filter_map(Value::as_str) {
                    check("for_each", item, Syntax::Template)?;
                }
            }
            _ => {}
        }
        for field in self.fields() {
            check(&field.key, field.text, Syntax::Template)?;
        }
        Ok(())
    }

    /// For a step that leaves none.
    pub(crate) fn lack_of_result(&self) -> &'static str {
        match self.kind.name() {
            "shell" => "leaves no result unless it has `columns`",
            "call" => "leaves no result unless its file's last step does",
            _ => "leaves no result",
        }
    }

    pub(crate) fn problems(&self) -> Vec<KeyProblem> {
        let kind = self.kind.name();
        let mut problems: Vec<_> =
            self.kind.problems().into_iter().map(|problem| problem.under(kind)).collect();
        problems.extend(self.output.as_deref().and_then(|path| store_path_problem("output", path)));
        match self.for_each.as_deref() {
            None | Some(Value::String(_)) => {}
            Some(Value::Array(items)) if items.len() <= MAX_ITEMS => {}
            Some(other) => {
                let problem = KeyProblem::new(
                    "for_each",
                    format!("`for_each` takes a list of up to {MAX_ITEMS} items"),
                );
                let problem = KeyProblem { is_over_limit: other.is_array(), ..problem };
                problems.push(problem.hint("write [a, b], or params.NAME for a list parameter"));
            }
        }
        problems.extend(self.keys_unfit_for_a_call());
        let mut refuse = |key: &str, message: String, hint: &str| {
            problems.push(KeyProblem::new(key, message).hint(hint));
        };
        for name in self.env.keys().filter(|name| !is_variable(name)) {
            let message = format!("`{name}` cannot name a variable");
            refuse(&format!("env.{name}"), message, "use letters, digits and `_`");
        }
        let no_result = format!("a `{kind}` step {}", self.lack_of_result());
        if self.output.is_some() && !self.kind.leaves_result() {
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
            if (repeat.from.is_some() || repeat.until.is_some()) && !self.kind.leaves_result() {
                refuse("repeat", no_result, "remove `from` and `until`");
            }
        }
        let gates = self.verify().is_some() || self.publish().is_some();
        if gates && (self.repeat.is_some() || self.for_each.is_some()) {
            let key = if self.repeat.is_some() { "repeat" } else { "for_each" };
            let hint = "the result of a `for_each` step holds the rows of all its items";
            refuse(key, format!("a `{kind}` step runs once"), hint);
        }
        let mut names = HashSet::new();
        for (key, file) in self.kind.files() {
            let key = format!("{kind}.{key}");
            if !file.in_store && is_template(file.path) {
                let hint = "local files are stored with the pipeline; use a `store:` path";
                refuse(&key, "a local file's path cannot be a template".into(), hint);
            } else if !names.insert(file.name) {
                let hint = "add `#other-name` to one of them";
                refuse(&key, format!("two files are named `{}`", file.name), hint);
            }
        }
        problems
    }
}

fn take_kind(keys: &mut StepKeys) -> Result<AnyStepKind, KeyProblem> {
    let mut given = keys.take_kinds().into_iter();
    let Some(first) = given.next() else {
        let kinds: Vec<_> = StepKeys::kinds().into_keys().collect();
        return Err(KeyProblem::new("", format!("step `{}` does nothing", keys.name))
            .hint(format!("give it one of: {}", kinds.join(", "))));
    };
    if let Some(second) = given.next() {
        let message =
            format!("step `{}` is both `{}` and `{}`", keys.name, first.name(), second.name());
        return Err(KeyProblem::new(second.name(), message).hint("split it into two steps"));
    }
    Ok(first)
}
