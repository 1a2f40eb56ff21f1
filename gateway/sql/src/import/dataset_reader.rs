//! Reads a dataset's files: unpacks each, decodes it, and adds what its folders' names hold.

use howdah_common::{Error, Result, StorePath};

use super::{exact::Spelling, folders, input::InputFile, survey::FileDecoder};
use crate::storage::{CallerStore, Emit, FileSplit, PieceReader, Projection};

pub struct DatasetReader {
    pub decoder: Box<dyn FileDecoder>,
    /// `None` where folders' names hold no columns.
    pub root: Option<StorePath>,
    pub spelling: Spelling,
}

impl PieceReader for DatasetReader {
    fn read(
        &self,
        files: &CallerStore,
        piece: &FileSplit,
        projection: &Projection,
        emit: Emit,
    ) -> Result<()> {
        for input in InputFile::all_in(files, &piece.file)? {
            // What is packed can only be read from its start, so its first piece stands for all.
            let range = if input.is_as_stored() {
                piece.range.clone()
            } else if piece.range.start == 0 {
                0..u64::MAX
            } else {
                continue;
            };
            let levels = match &self.root {
                Some(root) => folders::levels(root, &input)?,
                None => Vec::new(),
            };
            let mut emit = |rows| emit(folders::fill(rows, &levels, projection, &self.spelling)?);
            self.decoder
                .read(projection, &input, &range, &mut emit)
                .map_err(|error| input.member_path().into_iter().fold(error, Error::context))?;
        }
        Ok(())
    }

    fn splits(&self) -> bool {
        self.decoder.splits()
    }
}
