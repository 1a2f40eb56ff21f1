//! The keys of an `index` sink.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::kind::{DestinationKind, Placement, ReadAccess};
use crate::{Field, KeyProblem, List, Usage};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-first" = ["name", "id", "text"], "x-read" = ["search", "key"]))]
pub struct IndexDestination {
    pub name: String,
    /// The column that identifies a document. The default is the row's number.
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub id: List<String>,
    /// The columns to search. The default is every string column.
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub text: List<String>,
    /// OpenSearch mappings, laid over those made from the columns.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub mappings: Map<String, Value>,
    /// OpenSearch index settings, such as analyzers and shards.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub settings: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
}

impl DestinationKind for IndexDestination {
    fn name(&self) -> &str {
        &self.name
    }

    fn connection(&self) -> Option<&str> {
        self.connection.as_deref()
    }

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![Field::new("name", Usage::ResultName, &mut self.name)]
    }

    fn problems(&self) -> Vec<KeyProblem> {
        Vec::new()
    }

    fn placement(&self) -> Placement<'_> {
        Placement::ByName
    }

    fn namespace(&self) -> Option<&str> {
        None
    }

    fn read_access(&self) -> ReadAccess<'_> {
        ReadAccess::BySearch(&self.text)
    }
}
