//! What a format's module answers for.

use howdah_common::{Column, Result};

use crate::{
    import::{FileDecoder, Survey, Surveyed},
    storage::StorageKind,
};

pub trait RowFormat: Sync {
    /// Blocks. Finds the columns of all the inputs, and how to read them.
    fn survey(&self, survey: &mut Survey) -> Result<Surveyed>;

    /// How to open a dataset that states this format, and perhaps its `columns`.
    fn opening(&self, _columns: &[Column]) -> Opening {
        Opening::Surveyed
    }

    /// Whether an upload may name a `sheet`.
    fn has_sheets(&self) -> bool {
        false
    }

    /// The ways in which it holds a table of the catalog.
    fn storage_kinds(&self) -> &'static [StorageKind] {
        &[]
    }

    /// A small file, for the suite that every format passes.
    #[cfg(test)]
    fn sample(&self) -> super::sample::SampleFile;
}

pub enum Opening {
    /// Like an upload with no options.
    Surveyed,
    /// As plain text.
    AsLines,
    /// The dataset's columns are all that there are, so no file is looked at first.
    AsDeclared {
        decoder: Box<dyn FileDecoder>,
        /// Whether folders named `key=value` give their values to columns.
        takes_folder_values: bool,
    },
}

impl Opening {
    /// For a format whose decoder needs nothing of a survey but the columns.
    pub fn as_declared_or_surveyed(
        columns: &[Column],
        decoder: impl FileDecoder + 'static,
    ) -> Self {
        if columns.is_empty() {
            return Self::Surveyed;
        }
        Self::AsDeclared { decoder: Box::new(decoder), takes_folder_values: true }
    }
}
