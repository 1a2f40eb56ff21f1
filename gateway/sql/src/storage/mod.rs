//! Rows in files: how tables and results are laid out, read and written.
//!
//! Invariant: all reading and writing goes through the store, as the caller.
//! Invariant: memory does not grow with the size of a file.

mod blocking;
mod delimited;
mod files;
mod json;
pub mod lines;
mod quoted;
mod seekable;
pub mod size;
mod write;

use std::{ops::Range, sync::Arc};

use arrow::{
    array::{ArrayRef, RecordBatch, RecordBatchOptions, timezone::Tz},
    datatypes::SchemaRef,
};
pub use blocking::{Emit, blocking, decoding, produce};
pub use delimited::Delimiters;
pub use files::Files;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use howdah_common::{Error, FileStatus, Result};
pub use quoted::Quoting;
pub use seekable::Seekable;
use serde::{Deserialize, Serialize};
pub use write::FileWriter;

use crate::{
    error::unsupported,
    formats::{Format, Orc, Parquet},
    import::{Input, Surveyed},
    types::{Columns, Type, schema_of},
    value::Builder,
};

const BATCH_ROWS: usize = 8192;
/// Even a missing value takes room, so a batch of many columns has few rows.
const BATCH_CELLS: usize = 1 << 20;
/// A batch of long rows ends at about this size.
pub const BATCH_BYTES: usize = 4 << 20;

pub type Batches = BoxStream<'static, Result<RecordBatch>>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileFormat {
    /// Hive's text tables.
    Delimited(Delimiters),
    /// Hive's `OpenCSVSerde`.
    Quoted(Quoting),
    Jsonl,
    Parquet,
    Orc,
    /// Written only: the first value of each row, as a line.
    Lines,
    /// Written only: a table as mappers get it.
    MapperLines,
    /// Read only: results and users' files, whose values arrive exact. The rest follow Hive.
    #[serde(skip)]
    Surveyed(Arc<Surveyed>),
}

impl FileFormat {
    /// What a table is when it names no format.
    pub fn text() -> Self {
        Self::Delimited(Delimiters::default())
    }
}

/// How a table's files are written.
#[derive(Debug, Clone)]
pub struct Layout {
    pub format: FileFormat,
    pub columns: Columns,
    pub header_lines: usize,
    /// Where an instant is read off the clock, if its file does not say. `None` is UTC.
    pub zone: Option<Tz>,
}

/// The rows that start within a range of a file's bytes.
#[derive(Debug, Clone)]
pub struct Piece {
    pub file: FileStatus,
    pub range: Range<u64>,
}

impl Piece {
    pub fn whole(file: FileStatus) -> Self {
        Self { range: 0..file.length, file }
    }
}

/// Reads some of the columns of any piece of a table.
pub struct Reader {
    files: Files,
    pub layout: Layout,
    /// Positions in the layout's columns.
    wanted: Vec<usize>,
    pub schema: SchemaRef,
}

impl Layout {
    pub fn new(format: FileFormat, columns: Columns) -> Self {
        Self { format, columns, header_lines: 0, zone: None }
    }

    /// Cuts a file into pieces that can be read at the same time.
    pub fn pieces(&self, file: &FileStatus, size: u64) -> Vec<Piece> {
        let splits = match &self.format {
            FileFormat::Surveyed(surveyed) => surveyed.splits(),
            _ => true,
        };
        let size = if splits { size } else { file.length }.max(1);
        let piece = |start: u64| Piece {
            file: file.clone(),
            range: start..(start + size).min(file.length),
        };
        (0..file.length).step_by(size as usize).map(piece).collect()
    }

    pub fn reader(&self, files: &Files, wanted: Vec<usize>) -> Arc<Reader> {
        let columns: Columns = wanted.iter().map(|at| self.columns[*at].clone()).collect();
        Arc::new(Reader {
            files: files.clone(),
            layout: self.clone(),
            wanted,
            schema: schema_of(&columns, Type::arrow),
        })
    }
}

impl Reader {
    pub fn read(self: Arc<Self>, piece: Piece) -> Batches {
        let path = piece.file.path.as_str().replace("%2F", "/");
        let batches = produce(move |emit| decoding(|| self.read_piece(&piece, emit)));
        batches.map_err(move |error| error.context(format!("cannot read {path}"))).boxed()
    }

    fn read_piece(&self, Piece { file, range }: &Piece, emit: Emit) -> Result<()> {
        let stored = || Input::as_stored(&self.files, file);
        match &self.layout.format {
            FileFormat::Surveyed(surveyed) => surveyed.read(self, file, range, emit),
            FileFormat::Parquet => Parquet.read(self, &stored(), range, emit),
            FileFormat::Orc => Orc.read(self, &stored(), range, emit),
            _ => Input::all_in(&self.files, file)?.iter().try_for_each(|input| {
                input.check_is_text()?;
                if !input.is_same_to_hadoop() {
                    return Err(unsupported("a table's text that Hive would not unpack or decode")
                        .hint(
                            "use UTF-8, as it is or in a .gz, .bz2 or .zst; or an `upload` step",
                        ));
                }
                lines::read(self, input, range, emit)
            }),
        }
    }

    pub fn files(&self) -> &Files {
        &self.files
    }

    /// `None` for a table of the catalog.
    pub fn surveyed(&self) -> Option<&Surveyed> {
        if let FileFormat::Surveyed(surveyed) = &self.layout.format { Some(surveyed) } else { None }
    }

    pub fn encoding(&self) -> Option<&str> {
        self.surveyed()?.options.encoding.as_deref()
    }

    /// The wanted columns: each one's position in the layout, its name and its type.
    pub fn columns(&self) -> impl Iterator<Item = (usize, &str, &Type)> {
        self.wanted
            .iter()
            .map(|at| (*at, self.layout.columns[*at].0.as_str(), &self.layout.columns[*at].1))
    }

    pub fn rows<'a>(&'a self, emit: Emit<'a>) -> Rows<'a> {
        Rows {
            builders: self.builders(),
            reader: self,
            emit,
            most_rows: self.batch_rows(),
            rows: 0,
            bytes: 0,
        }
    }

    fn builders(&self) -> Vec<Builder> {
        self.columns().map(|(_, _, ty)| Builder::new(ty, self.batch_rows())).collect()
    }

    fn batch_rows(&self) -> usize {
        batch_rows(self.wanted.len())
    }
}

/// Gathers rows, and emits them a batch at a time.
pub struct Rows<'a> {
    /// One for each wanted column.
    pub builders: Vec<Builder>,
    reader: &'a Reader,
    emit: Emit<'a>,
    most_rows: usize,
    rows: usize,
    bytes: usize,
}

impl Rows<'_> {
    /// `bytes` is the row's size in its file.
    pub fn end_row(&mut self, bytes: usize) -> Result<()> {
        self.rows += 1;
        self.bytes += bytes;
        if self.rows < self.most_rows && self.bytes < BATCH_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        let builders = std::mem::replace(&mut self.builders, self.reader.builders());
        let types = self.reader.columns().map(|(_, _, ty)| ty);
        let arrays = builders.into_iter().zip(types).map(|(builder, ty)| builder.finish(ty));
        let full = batch(&self.reader.schema, arrays.collect::<Result<_>>()?, self.rows)?;
        (self.rows, self.bytes) = (0, 0);
        (self.emit)(full)
    }
}

pub fn batch_rows(columns: usize) -> usize {
    (BATCH_CELLS / columns.max(1)).clamp(1, BATCH_ROWS)
}

/// Keeps its number of rows even with no columns.
pub fn batch(schema: &SchemaRef, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), arrays, &options).map_err(Error::internal)
}

/// The batch with the types of `schema`, which differ only in how values are held.
pub fn recast(source: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let arrays = source.columns().iter().zip(schema.fields());
    let arrays = arrays.map(|(array, field)| {
        arrow::compute::cast(array, field.data_type()).map_err(Error::internal)
    });
    batch(schema, arrays.collect::<Result<_>>()?, source.num_rows())
}
