//! Reads results, and files as users save them: what all formats share of that.
//!
//! Every row is surveyed before any is read, so a column's type fits all of its values.
//!
//! Invariant: what could be read two ways is refused, with its line and the option that settles it.
//! Invariant: whatever is skipped or taken for missing is reported in the notes.

pub mod bounds;
pub mod clock;
pub mod columnar;
mod dataset_reader;
mod dates;
pub mod exact;
mod excerpt;
mod folders;
pub mod grid;
pub mod header;
mod inference;
mod input;
pub mod json_value;
pub mod lines;
pub mod names;
pub mod numbers;
mod profile;
pub mod record;
mod source;
mod survey;
mod survey_cache;
pub mod unpack;
pub mod widen;

pub use exact::Spelling;
pub use excerpt::shortened;
pub use input::InputFile;
pub use source::OpenedDataset;
pub use survey::{FileDecoder, Survey, Surveyed};
