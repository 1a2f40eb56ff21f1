//! The kinds of sink that a `publish` step can name.
//!
//! To add one, give its keys a file here that implements [`DestinationKind`], and list it below.

mod file;
mod hive;
mod index;
mod kind;
mod kv;
mod table;

pub use file::FileDestination;
pub use hive::HiveDestination;
pub use index::IndexDestination;
pub use kind::{DestinationKind, Placement, ReadAccess};
pub(crate) use kind::{MAX_NAME, is_word};
pub use kv::{KvDestination, KvLayout};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use table::TableDestination;

use crate::KeyProblem;

macro_rules! destinations {
    ($($(#[$doc:meta])* $variant:ident($keys:ty),)*) => {
        /// One sink of a `publish` step.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[derive(strum::IntoStaticStr, strum::VariantNames)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum Destination {
            $($(#[$doc])* $variant($keys),)*
        }

        impl Destination {
            pub fn keys(&self) -> &dyn DestinationKind {
                match self {
                    $(Self::$variant(keys) => keys,)*
                }
            }

            pub(crate) fn keys_mut(&mut self) -> &mut dyn DestinationKind {
                match self {
                    $(Self::$variant(keys) => keys,)*
                }
            }
        }
    };
}

destinations! {
    /// Rows by key: embedded, or in Redis or Valkey.
    Kv(KvDestination),
    /// Full-text search: embedded, or in OpenSearch or Elasticsearch.
    Index(IndexDestination),
    /// One file, in the store or in a configured local folder.
    File(FileDestination),
    /// One partition of a catalog table.
    Hive(HiveDestination),
    /// A relation in PostgreSQL.
    Table(TableDestination),
}

impl Destination {
    /// Every value of [`Self::kind`].
    pub const KINDS: &[&str] = <Self as strum::VariantNames>::VARIANTS;

    pub fn kind(&self) -> &'static str {
        self.into()
    }

    /// The name that `howdah result` knows it by.
    pub fn name(&self) -> &str {
        self.keys().name()
    }

    pub fn connection(&self) -> Option<&str> {
        self.keys().connection()
    }

    /// Its file, if that lies in the store.
    pub fn path_in_store(&self) -> Option<&str> {
        match self.keys().placement() {
            Placement::AtPath(path) => self.connection().is_none().then_some(path),
            Placement::ByName | Placement::InPartition { .. } => None,
        }
    }

    /// Whether the two would fill one place with equal partitions, whatever their names.
    pub fn overlaps(&self, other: &Self) -> bool {
        if self.kind() != other.kind() {
            return false;
        }
        match self.keys().placement() {
            Placement::ByName => false,
            Placement::AtPath(_) => self.connection() == other.connection(),
            Placement::InPartition { table, .. } => {
                other.keys().namespace().is_some_and(|theirs| theirs.eq_ignore_ascii_case(table))
            }
        }
    }

    pub(crate) fn problems(&self) -> Vec<KeyProblem> {
        let mut problems = Vec::new();
        let name = self.name();
        let is_fit = is_word(name) && name.starts_with(|first: char| first.is_ascii_lowercase());
        if !is_fit && !crate::is_template(name) {
            let hint = format!(
                "use up to {MAX_NAME} lower-case letters, digits, `-` and `_`, starting with a \
                 letter; for a result a day, add `partition` to the step"
            );
            problems
                .push(KeyProblem::new("name", format!("`{name}` cannot name a result")).hint(hint));
        }
        problems.extend(self.keys().problems());
        problems
    }
}
