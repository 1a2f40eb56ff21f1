//! A column as a table declares it.

use serde::{Deserialize, Serialize};

use crate::types::{Columns, Type};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: Type,
    pub comment: Option<String>,
}

impl From<(String, Type)> for Column {
    fn from((name, ty): (String, Type)) -> Self {
        Self { name, ty, comment: None }
    }
}

/// Their names and types, as queries see them.
pub fn typed(columns: &[Column]) -> Columns {
    columns.iter().map(|column| (column.name.clone(), column.ty.in_lower_case())).collect()
}
