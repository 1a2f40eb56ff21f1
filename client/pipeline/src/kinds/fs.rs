//! The `fs` step.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Field, KeyProblem, KindFacts, List, Literal, StepKind, Task, Usage, field::store_path_problem,
    is_template,
};

/// One change to the store. Paths are exact: they take no globs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum FsOperation {
    /// Makes a folder and its parents.
    Mkdir(String),
    /// Removes a file, or a folder and all in it. A missing path is no error.
    Delete(String),
    /// Makes an empty file, unless there is one.
    Touch(String),
    /// Renames a file or folder. `to` must not exist.
    Move(FromTo),
    /// Copies a file or folder, replacing `to`.
    Copy(FromTo),
    Chmod(Chmod),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FromTo {
    pub from: String,
    pub to: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Chmod {
    pub path: String,
    /// In octal, as in `750`.
    pub mode: Literal,
}

impl Chmod {
    pub fn bits(&self) -> Result<u16, KeyProblem> {
        u16::from_str_radix(&self.mode, 8).ok().filter(|bits| *bits <= 0o1777).ok_or_else(|| {
            KeyProblem::new("chmod.mode", format!("`{}` is not a mode", self.mode.0))
                .hint("write it in octal, as in 750")
        })
    }
}

impl FsOperation {
    /// Where a copy or a move takes files from, and to.
    pub fn route(&self) -> Option<&FromTo> {
        match self {
            Self::Copy(route) | Self::Move(route) => Some(route),
            Self::Mkdir(_) | Self::Delete(_) | Self::Touch(_) | Self::Chmod(_) => None,
        }
    }

    fn paths(&mut self) -> Vec<(&'static str, &mut String)> {
        match self {
            Self::Mkdir(path) => vec![("mkdir", path)],
            Self::Delete(path) => vec![("delete", path)],
            Self::Touch(path) => vec![("touch", path)],
            Self::Move(FromTo { from, to }) => vec![("move.from", from), ("move.to", to)],
            Self::Copy(FromTo { from, to }) => vec![("copy.from", from), ("copy.to", to)],
            Self::Chmod(Chmod { path, .. }) => vec![("chmod.path", path)],
        }
    }
}

impl StepKind for List<FsOperation> {
    fn about() -> KindFacts {
        KindFacts {
            summary: "Make, move, copy or delete files",
            leaves_result: false,
            data_key: None,
        }
    }

    fn task(&self) -> Task<'_> {
        Task::Fs
    }

    fn fields(&mut self) -> Vec<Field<'_>> {
        let operations = self.0.iter_mut().enumerate();
        operations
            .flat_map(|(at, operation)| {
                let field = move |(key, path)| Field::new(format!("{at}.{key}"), Usage::Path, path);
                operation.paths().into_iter().map(field)
            })
            .collect()
    }

    fn problems(&self) -> Vec<KeyProblem> {
        let mut problems = Vec::new();
        if self.is_empty() {
            let hint = "list any of mkdir, delete, touch, move, copy and chmod";
            problems.push(KeyProblem::new("", "there is nothing to do").hint(hint));
        }
        for Field { key, text, .. } in self.clone().fields() {
            problems.extend(store_path_problem(&key, text));
            if text.contains(['*', '?']) && !is_template(text) {
                let problem =
                    KeyProblem::new(key, format!("`{text}` is a glob, and `fs` takes exact paths"));
                problems.push(problem.hint("name the folder, or list the paths with `for_each`"));
            }
        }
        for (at, operation) in self.iter().enumerate() {
            if let FsOperation::Chmod(chmod) = operation {
                problems.extend(chmod.bits().err().map(|problem| problem.under(&at.to_string())));
            }
        }
        problems
    }
}
