//! What a step's templates take from earlier steps, and whether those can give it.

use crate::{KeyProblem, OutputNames, Step, did_you_mean, problem::nearest};

/// As in `steps.NAME.first`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum ValueSource {
    Outputs,
    First,
    Values,
    Counters,
    Error,
}

/// When a step needs a value. Each stage is reached only if the one before lets the step run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    When,
    ForEach,
    Work,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UsedValue {
    /// The position of the step that gives it.
    pub step: usize,
    pub source: ValueSource,
    /// The output or the column, unless the template takes them all.
    pub part: Option<String>,
    /// As the template has it, such as `steps.newest.first.id`.
    pub name: String,
    /// The step's key that holds the template.
    pub key: String,
}

impl UsedValue {
    pub fn stage(&self) -> Stage {
        match self.key.as_str() {
            "when" => Stage::When,
            "for_each" => Stage::ForEach,
            _ => Stage::Work,
        }
    }

    /// Whether it is read from the step's rows.
    pub fn is_in_result(&self) -> bool {
        matches!(self.source, ValueSource::First | ValueSource::Values)
    }

    /// What the file alone shows `giver` to lack.
    pub(crate) fn problem(&self, giver: &Step) -> Option<KeyProblem> {
        let step = &giver.name;
        let part = self.part.as_deref();
        let (message, hint) = match (self.source, giver.output_names()) {
            (ValueSource::Outputs, OutputNames::None) if giver.for_each.is_some() => (
                format!("`{step}` has items, so it has no outputs of its own"),
                "have the items print rows, with `columns`, and read `values`".into(),
            ),
            (ValueSource::Outputs, OutputNames::None) => (
                format!("`{step}` has no outputs, which only `shell` and `jar` steps write"),
                format!("read its result, as in `steps.{step}.first.COLUMN`"),
            ),
            (ValueSource::Outputs, OutputNames::Only(names)) => {
                lacking_output(step, part?, &names)?
            }
            (ValueSource::Outputs, OutputNames::Seen(names)) => {
                nearest(part?, &names.iter().map(String::as_str).collect::<Vec<_>>())?;
                lacking_output(step, part?, &names)?
            }
            (ValueSource::First | ValueSource::Values, _) => {
                let columns = giver.kind.column_names()?;
                let column = part?;
                let is_unnamed = column.starts_with("_c");
                if is_unnamed || columns.iter().any(|it| it.eq_ignore_ascii_case(column)) {
                    return None;
                }
                let hint = did_you_mean(column, columns.iter().map(String::as_str));
                (format!("the result of `{step}` has no column `{column}`"), hint)
            }
            (ValueSource::Counters, _) if !giver.kind.has_counters() => (
                format!("`{step}` has no counters"),
                "only `mapreduce` and `jar` steps have them".into(),
            ),
            (ValueSource::Outputs | ValueSource::Counters | ValueSource::Error, _) => return None,
        };
        Some(KeyProblem::new(&self.key, message).hint(hint).at(&self.name))
    }
}

fn lacking_output(step: &str, name: &str, written: &[String]) -> Option<(String, String)> {
    let hint = || did_you_mean(name, written.iter().map(String::as_str));
    written
        .iter()
        .all(|it| it != name)
        .then(|| (format!("`{step}` writes no output `{name}`"), hint()))
}
