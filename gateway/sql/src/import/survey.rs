//! The first pass over users' files, which finds their columns and how to decode them.

use std::ops::Range;

use howdah_common::{ImportOptions, Result};
use howdah_engine::Job;
use tokio_util::sync::CancellationToken;

use super::{exact::Spelling, input::InputFile};
use crate::{
    storage::{Emit, Projection},
    types::ColumnList,
};

/// What a format is asked to look at, and what it has to say besides the columns.
pub struct Survey<'a> {
    pub inputs: &'a [InputFile],
    /// Types for some of the columns, by their tidy names.
    pub declared: &'a ColumnList,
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

pub struct Surveyed {
    pub columns: ColumnList,
    pub decoder: Box<dyn FileDecoder>,
}

/// Reads the files that a survey looked at.
///
/// Invariant: it holds no [`InputFile`], and so nobody's rights, since it may be kept for later.
pub trait FileDecoder: Send + Sync {
    /// Blocks. Emits the rows that start within `range`. A column that the input lacks is NULL.
    fn read(
        &self,
        projection: &Projection,
        input: &InputFile,
        range: &Range<u64>,
        emit: Emit,
    ) -> Result<()>;

    /// Whether `read` may be given less than a whole file.
    fn splits(&self) -> bool;
}
