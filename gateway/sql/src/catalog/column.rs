//! A column as a table declares it.

use serde::{Deserialize, Serialize};

use crate::types::{ColumnList, Type};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TableColumn {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: Type,
    pub comment: Option<String>,
}

impl From<(String, Type)> for TableColumn {
    fn from((name, ty): (String, Type)) -> Self {
        Self { name, ty, comment: None }
    }
}

/// Their names and types, as queries see them.
pub fn typed(columns: &[TableColumn]) -> ColumnList {
    columns.iter().map(|column| (column.name.clone(), column.ty.in_lower_case())).collect()
}
