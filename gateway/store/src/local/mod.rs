//! The store on a folder of ordinary files.
//!
//! Invariant: no path, symbolic link included, reaches outside the root.
//! Invariant: a call is held to HDFS's rules for owners and modes, with admins as superusers.

mod adopt;
mod call;
mod checks;
mod content;
mod draft;
mod errors;
mod label;
mod layout;
mod listing;
mod names;
mod node;
mod root;
mod sorted_names;
mod status;
mod store;
#[cfg(test)]
mod tests;

pub use store::LocalStore;
