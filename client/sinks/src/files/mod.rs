//! Versions that rest as files, in the gateway's store or in a local folder.

mod ledger;
mod local;
mod operations;
mod store;

pub(crate) use ledger::{LedgerEntries, VersionLedger, nonce};
pub(crate) use local::LocalFiles;
pub(crate) use operations::{FileStamp, SinkFiles, unless_missing};
