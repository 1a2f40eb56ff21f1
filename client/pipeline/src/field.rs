//! The values of a step that may hold templates.

use indexmap::IndexMap;

use crate::{KeyProblem, List, Literal, problem::join_keys};

pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

/// A value that may hold a template.
#[derive(Debug)]
pub struct Field<'a> {
    /// As in [`KeyProblem::key`].
    pub key: String,
    pub usage: Usage,
    pub text: &'a mut String,
    /// Its name, if it is the value of a `${hivevar:NAME}`.
    pub variable: Option<&'a str>,
}

/// Where a template's values end up, which decides what they may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Text,
    /// Words for people, which are never taken for a path.
    Message,
    /// A published result's name, which only parameters may fill in.
    ResultName,
    Path,
    /// A store path that may hold wildcards.
    Pattern,
    /// A pattern on the user's machine. A value that starts it may lie anywhere.
    LocalPattern,
    /// A pattern that is filled in later, once for each `time` of a range.
    RangePattern,
    Sql,
    /// The value of a `${hivevar:NAME}`. [`Field::sql_variables`] makes these.
    SqlVariable,
    /// A step's name, or a store path.
    Data,
    /// A step's name, or a pattern.
    Input,
}

impl<'a> Field<'a> {
    pub fn new(key: impl Into<String>, usage: Usage, text: &'a mut String) -> Self {
        Self { key: key.into(), usage, text, variable: None }
    }

    #[must_use]
    pub fn under(mut self, parent: &str) -> Self {
        self.key = join_keys(parent, &self.key);
        self
    }

    pub fn optional(key: &str, usage: Usage, text: &'a mut Option<String>) -> Option<Self> {
        text.as_mut().map(|text| Self::new(key, usage, text))
    }

    pub fn list(key: &str, usage: Usage, list: &'a mut List<String>) -> Vec<Self> {
        let field = |(at, text)| Self::new(format!("{key}.{at}"), usage, text);
        list.0.iter_mut().enumerate().map(field).collect()
    }

    /// They must come before the SQL, which is judged with them pasted in.
    pub fn sql_variables(key: &str, map: &'a mut IndexMap<String, Literal>) -> Vec<Self> {
        let field = |(name, value): (&'a String, &'a mut Literal)| Self {
            variable: Some(name),
            ..Self::new(format!("{key}.{name}"), Usage::SqlVariable, &mut value.0)
        };
        map.iter_mut().map(field).collect()
    }

    pub fn literal(key: &str, text: &'a mut Option<Literal>) -> Option<Self> {
        text.as_mut().map(|text| Self::new(key, Usage::Text, &mut text.0))
    }

    pub fn map(key: &str, map: &'a mut IndexMap<String, Literal>) -> Vec<Self> {
        map.iter_mut()
            .map(|(name, value)| Self::new(format!("{key}.{name}"), Usage::Text, &mut value.0))
            .collect()
    }
}

/// A problem if `text` is no store path, unless it is still a template.
pub(crate) fn store_path_problem(key: &str, text: &str) -> Option<KeyProblem> {
    let error = howdah_common::StorePath::parse(text).err();
    error.filter(|_| !is_template(text)).map(|error| KeyProblem::from_error(key, error))
}
