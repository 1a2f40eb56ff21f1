//! The parts of a file that can be read at the same time.

use std::ops::Range;

use howdah_common::{FileStatus, Result};

use super::{batches::Emit, files::CallerStore, projection::Projection};

/// The rows that start within a range of a file's bytes.
#[derive(Debug, Clone)]
pub struct FileSplit {
    pub file: FileStatus,
    pub range: Range<u64>,
}

impl FileSplit {
    pub fn whole(file: FileStatus) -> Self {
        Self { range: 0..file.length, file }
    }
}

pub trait PieceReader: Send + Sync {
    /// Blocks. A column that the file lacks is NULL.
    fn read(
        &self,
        files: &CallerStore,
        piece: &FileSplit,
        projection: &Projection,
        emit: Emit,
    ) -> Result<()>;

    /// Whether `read` may be given less than a whole file.
    fn splits(&self) -> bool;
}
