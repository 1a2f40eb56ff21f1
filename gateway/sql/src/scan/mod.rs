//! Reads files in the store for DataFusion, as Hive reads them and with the caller's rights.

mod exec;
mod parts;
mod provider;

pub use parts::{part_of_scan, parts_of_table};
pub use provider::Scan;
