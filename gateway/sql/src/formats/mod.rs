//! The formats that users' files and results are in, one file each.
//!
//! Invariant: a value arrives as its file holds it, or is refused with its file, row and column.
//! [`howdah_common::signatures`] says which format a file is in, and `Input` unpacks it.

mod csv;
mod json;
mod mapper;
mod orc;
mod orc_file;
mod parquet;
mod parquet_footer;
mod text;
mod xlsx;

use std::ops::Range;

use howdah_common::{Format as Name, ImportOptions, Result};
use howdah_engine::Job;
pub use json::value_of as value_of_json;
pub use mapper::{MapperLines, write_for_mapper};
pub use orc::Orc;
pub use parquet::Parquet;
use tokio_util::sync::CancellationToken;

use crate::{
    import::{Input, Spelling},
    storage::{Emit, Reader},
    types::Columns,
};

/// Its methods block.
pub trait Format: Send + Sync {
    /// Finds the columns of all the inputs, and keeps what it needs to read them.
    fn survey(&mut self, survey: &mut Survey) -> Result<Columns>;

    /// Emits the rows that start within `range`. A column that the input lacks is NULL.
    fn read(&self, reader: &Reader, input: &Input, range: &Range<u64>, emit: Emit) -> Result<()>;

    /// Whether `read` may be given less than a whole file.
    fn splits(&self) -> bool;
}

pub fn named(name: Name) -> Box<dyn Format> {
    match name {
        Name::Text | Name::Auto => Box::new(text::Text),
        Name::Csv => Box::new(csv::Csv::usually_separated_by(b',')),
        Name::Tsv => Box::new(csv::Csv::usually_separated_by(b'\t')),
        Name::Jsonl => Box::new(json::Json),
        Name::Parquet => Box::new(Parquet),
        Name::Orc => Box::new(Orc),
        Name::Xlsx => Box::new(xlsx::Xlsx::default()),
    }
}

/// What a format is asked to look at, and what it has to say besides the columns.
pub struct Survey<'a> {
    pub inputs: &'a [Input],
    /// Types for some of the columns, by their tidy names.
    pub declared: &'a Columns,
    /// The columns that folders' names hold.
    pub folder_keys: &'a [String],
    pub options: &'a ImportOptions,
    pub spelling: &'a Spelling,
    pub abandoned: &'a CancellationToken,
    /// Whatever was skipped or taken for missing.
    pub notes: Vec<String>,
    /// Whether the files' own columns differ from each other.
    pub has_widened: bool,
}

impl Survey<'_> {
    pub fn check_wanted(&self) -> Result<()> {
        if self.abandoned.is_cancelled() { Err(Job::cancelled()) } else { Ok(()) }
    }
}
