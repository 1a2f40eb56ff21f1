//! The `columns` key, which several kinds of step have.

use howdah_common::{Column, ColumnType};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::KeyProblem;

/// Column names with their Hive types, in order.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Columns(pub IndexMap<String, String>);

impl Columns {
    /// `None` if none are given.
    pub(crate) fn names(&self) -> Option<Vec<String>> {
        (!self.0.is_empty()).then(|| self.0.keys().cloned().collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn parse(&self) -> Result<Vec<Column>, KeyProblem> {
        let column = |(name, text): (&String, &String)| match text.parse::<ColumnType>() {
            Ok(column_type) => Ok(Column::new(name, column_type)),
            Err(error) => Err(KeyProblem::from_error(format!("columns.{name}"), error)),
        };
        self.0.iter().map(column).collect()
    }
}
