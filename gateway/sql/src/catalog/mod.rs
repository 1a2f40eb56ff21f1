//! The definitions of databases, tables and views, and the catalogs that keep them.

mod column;
#[cfg(test)]
mod conformance;
mod kinds;
mod local;
mod name;
mod operations;
pub mod partition;
mod refusals;
mod table;

pub use column::{TableColumn, typed};
pub use kinds::CatalogKind;
pub use name::{DEFAULT_DATABASE, FullName};
pub use operations::{
    Catalog, DatabaseDefinition, FileChange, IfViewExists, NewPartitions, Trashed,
};
pub use partition::{PartitionSpec, Partitions};
pub use refusals::{check_owner, no_partition, no_table, table_exists};
pub use table::{CatalogEntry, IfNameTaken, Table, TableChange, View};
