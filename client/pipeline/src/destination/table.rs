//! The keys of a `table` sink.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::kind::{DestinationKind, Placement, ReadAccess};
use crate::{Field, KeyProblem, List, Usage};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-first" = ["name", "key", "connection"], "x-read" = ["key"]))]
pub struct TableDestination {
    /// What readers select from, with `_` for each `-`.
    pub name: String,
    /// The default is the connection's current schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// The primary key.
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub key: List<String>,
    /// More indexes, each on a column or a list of columns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub indexes: Vec<List<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
}

impl DestinationKind for TableDestination {
    fn name(&self) -> &str {
        &self.name
    }

    fn connection(&self) -> Option<&str> {
        self.connection.as_deref()
    }

    fn fields(&mut self) -> Vec<Field<'_>> {
        let schema = Field::optional("schema", Usage::Text, &mut self.schema);
        [Field::new("name", Usage::ResultName, &mut self.name)].into_iter().chain(schema).collect()
    }

    fn problems(&self) -> Vec<KeyProblem> {
        let mut problems = Vec::new();
        if self.indexes.iter().any(List::is_empty) {
            let hint = "write it as in `indexes: [day, [a, b]]`";
            problems.push(KeyProblem::new("indexes", "an index lists no column").hint(hint));
        }
        problems
    }

    fn placement(&self) -> Placement<'_> {
        Placement::ByName
    }

    fn namespace(&self) -> Option<&str> {
        self.schema.as_deref()
    }

    fn read_access(&self) -> ReadAccess<'_> {
        ReadAccess::ByKey(&self.key)
    }
}
