//! `howdah fs`: the store's files, with the arguments of `hadoop fs`.

mod attributes;
mod change;
mod command;
mod delete;
mod get;
mod inspect;
mod put;
mod read;
mod store_client;
mod transfer;

pub use command::{FsCommand, without_hadoop_dashes};
