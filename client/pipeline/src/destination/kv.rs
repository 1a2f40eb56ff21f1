//! The keys of a `kv` sink.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::kind::{DestinationKind, Placement, ReadAccess};
use crate::{Field, KeyProblem, List, Usage};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-first" = ["name", "key"], "x-read" = ["key"]))]
pub struct KvDestination {
    pub name: String,
    /// The key's column. Several are joined with `:`.
    pub key: List<String>,
    #[serde(default, rename = "type")]
    pub layout: KvLayout,
    /// The one column to store. The default is the whole row, as JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The numeric column that orders a `zset`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum KvLayout {
    /// One hash: `HGET NAME KEY`.
    #[default]
    Hash,
    /// One sorted set: `ZSCORE NAME KEY`.
    Zset,
    /// `NAME:VERSION:KEY`, with the live version in `NAME:current`.
    Keys,
}

impl DestinationKind for KvDestination {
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
        let mut problems = Vec::new();
        let is_zset = self.layout == KvLayout::Zset;
        if self.key.is_empty() {
            problems.push(
                KeyProblem::new("key", "`key` lists no column").hint("name the key's column"),
            );
        }
        if is_zset && self.score.is_none() {
            problems.push(
                KeyProblem::new("type", "a `zset` needs a score").hint("add `score: COLUMN`"),
            );
        }
        if !is_zset && self.score.is_some() {
            problems.push(
                KeyProblem::new("score", "only a `zset` has scores").hint("add `type: zset`"),
            );
        }
        if is_zset && self.value.is_some() {
            problems
                .push(KeyProblem::new("value", "a `zset` holds no values").hint("remove `value`"));
        }
        problems
    }

    fn placement(&self) -> Placement<'_> {
        Placement::ByName
    }

    fn namespace(&self) -> Option<&str> {
        None
    }

    fn read_access(&self) -> ReadAccess<'_> {
        ReadAccess::ByKey(&self.key)
    }
}
