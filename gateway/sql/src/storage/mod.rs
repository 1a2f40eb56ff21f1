//! Rows in files, whatever their format: how tables and results are laid out, read and written.
//!
//! Invariant: all reading and writing goes through the store, as the caller.
//! Invariant: memory does not grow with the size of a file.
//! Deliberately absent: the formats themselves, which implement the traits here.

mod batches;
mod blocking;
mod encoder;
mod file_format;
mod files;
mod layout;
mod piece;
mod projection;
mod seekable;
pub mod size;
mod table_storage;
mod write;

pub use batches::{BATCH_BYTES, BatchStream, Emit, batch, batch_rows, recast};
pub use blocking::{blocking, decoding};
pub use encoder::{FileEncoder, line_encoder};
pub use file_format::TableFormat;
pub use files::CallerStore;
pub use layout::{StoredLayout, TableReader};
pub use piece::{FileSplit, PieceReader};
pub use projection::{Projection, RowBuffer};
pub use seekable::Seekable;
pub use table_storage::{
    LateValues, SerdeProperties, StorageKind, TableStorage, unknown_property, without_properties,
};
pub use write::FileWriter;
