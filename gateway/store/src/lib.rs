//! Files in folders, whatever holds them, and the gate and the trash that guard them.
//!
//! Invariant: every call carries its caller.
//! Invariant: a written file appears whole or not at all.
//!
//! Deliberately absent: HTTP, which is in `howdah-files`.

mod access;
pub mod conformance;
mod dataset;
#[cfg(test)]
mod fuzz;
mod gate;
mod glob;
mod hadoop_ops;
mod local;
mod local_name;
mod lock;
#[cfg(test)]
mod memory;
mod old_swap;
mod open_files;
mod places;
mod reach;
mod store;
mod stream;
mod trash;
mod tree;

pub use self::{
    access::FileAccess,
    dataset::{data_files, identify},
    gate::{
        ChangeWatch, DeleteOptions, Destroyer, Gate, GateSettings, HomeRecord, ScratchFolders,
        StoreChange, TableFolder, TableFolders, foreign_table,
    },
    glob::{glob, is_glob},
    hadoop_ops::{
        AclGrant, AclScope, ExtendedStatus, HadoopOps, NameNode, NameNodeReply, Truncation,
        check_concat,
    },
    local::LocalStore,
    lock::Lock,
    old_swap::restore_swapped,
    open_files::include_flushed,
    places::SpecialFolders,
    reach::{RenameReach, is_boundary},
    store::{
        Deletion, Durability, FileContent, IfExists, STAGED_PREFIX, Store, WriteOptions, is_after,
        name_order,
    },
    stream::{ByteStream, byte_stream},
    trash::{ReadyTrash, Trash},
    tree::{
        PAGE_ENTRIES, copy, find, is_a_folder, list_all, read_bytes, require_own, walk, write_bytes,
    },
};
