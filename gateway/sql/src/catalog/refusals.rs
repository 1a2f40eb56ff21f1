//! The refusals that every catalog words alike.

use std::fmt::Display;

use howdah_common::{Caller, Error, Kind, Result};

use super::name::FullName;

pub fn no_database(name: &str) -> Error {
    Error::not_found(format!("there is no database `{name}`")).hint("SHOW DATABASES lists them")
}

pub fn no_table(FullName { database, name }: &FullName) -> Error {
    Error::not_found(format!("there is no table `{name}` in the database `{database}`"))
}

pub fn no_partition(name: &str) -> Error {
    Error::not_found(format!("there is no partition {name}")).hint("SHOW PARTITIONS lists them")
}

pub fn database_exists(name: &str) -> Error {
    Error::new(Kind::AlreadyExists, format!("the database `{name}` already exists"))
}

pub fn table_exists(name: &FullName) -> Error {
    Error::new(Kind::AlreadyExists, format!("`{name}` already exists"))
}

pub fn partition_exists(name: &str) -> Error {
    Error::new(Kind::AlreadyExists, format!("the partition {name} already exists"))
        .hint("add IF NOT EXISTS")
}

pub fn database_not_empty(name: &str, table: &str) -> Error {
    Error::new(Kind::NotEmpty, format!("the database `{name}` still has `{table}`"))
        .hint("drop its tables first, or add CASCADE")
}

pub fn check_owner(caller: &Caller, owner: &str, name: impl Display) -> Result<()> {
    if caller.owns(owner) {
        return Ok(());
    }
    Err(Error::new(Kind::PermissionDenied, format!("`{name}` belongs to {owner}"))
        .hint("only its owner or an administrator may change it"))
}
