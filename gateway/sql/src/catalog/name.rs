//! The names of tables and views.

use std::fmt;

use serde::{Deserialize, Serialize};

pub const DEFAULT_DATABASE: &str = "default";

/// A table's or view's name, with its database.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FullName {
    pub database: String,
    pub name: String,
}

impl fmt::Display for FullName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.name)
    }
}
