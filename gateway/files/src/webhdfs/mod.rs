//! WebHDFS, at `/webhdfs/v1`.
//!
//! Content and status go through the store, which is the quick way. Every other operation is
//! offered to the store's NameNode, and is emulated when the store has none.

mod answer;
mod blocks;
mod checksum;
mod content;
mod dispatch;
mod emulation;
mod name_node;
mod parameters;
mod status;
mod token;

pub use self::{
    answer::{WebHdfsError, WebHdfsResult},
    dispatch::serve,
    token::{Credential, secret_in, token_file},
};
