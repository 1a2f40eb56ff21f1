//! The catalog in a local folder, which processes may share.

mod catalog;
mod files;
mod folders;

pub use catalog::LocalCatalog;
