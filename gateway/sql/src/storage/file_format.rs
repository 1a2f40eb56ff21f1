//! How one table of the catalog stores its rows. `formats` makes these, from the names in
//! statements and in the catalog's files.

use std::{fmt, sync::Arc};

use howdah_common::Format;
use serde::{Serialize, Serializer};

use super::table_storage::{StorageKind, TableStorage};

#[derive(Clone)]
pub struct TableFormat {
    format: Format,
    pub(super) kind: &'static StorageKind,
    pub(super) storage: Arc<dyn TableStorage>,
}

impl TableFormat {
    /// How much of a file's start [`Self::could_hold`] wants.
    pub const START_BYTES: u64 = 16;

    pub fn new(format: Format, kind: &'static StorageKind, storage: Arc<dyn TableStorage>) -> Self {
        Self { format, kind, storage }
    }

    pub fn is_text(&self) -> bool {
        !self.format.is_binary()
    }

    pub fn has_only_strings(&self) -> bool {
        self.kind.has_only_strings
    }

    pub fn keeps_field_case(&self) -> bool {
        self.kind.keeps_field_case
    }

    /// Its `ROW FORMAT` or `STORED AS` clause.
    pub fn clause(&self) -> String {
        self.storage.clause()
    }

    /// Unchanged if it has no spelling of NULL.
    #[must_use]
    pub fn with_null_text(&self, null: &str) -> Self {
        let storage = self.storage.with_null_text(null).unwrap_or_else(|| self.storage.clone());
        Self { storage, ..*self }
    }

    /// Whether a file that starts so could be one of the table's.
    pub fn could_hold(&self, start: &[u8]) -> bool {
        if self.is_text() {
            // Other magic bytes, such as `ORC`, may well start a line.
            !start.starts_with(Format::Parquet.facts().magic)
        } else {
            start.starts_with(self.format.facts().magic)
        }
    }
}

/// As `"key"`, or as `{"key": settings}`.
impl Serialize for TableFormat {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let settings = self.storage.settings();
        if settings.is_null() {
            serializer.serialize_str(self.kind.key)
        } else {
            serializer.collect_map([(self.kind.key, settings)])
        }
    }
}

impl PartialEq for TableFormat {
    fn eq(&self, other: &Self) -> bool {
        self.kind.key == other.kind.key && self.storage.settings() == other.storage.settings()
    }
}

impl fmt::Debug for TableFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.clause())
    }
}
