//! What the names in a query stand for, as the planner is handed it.

use std::{collections::HashMap, ops::Range, sync::Arc};

use datafusion::catalog::TableProvider;
use howdah_common::{Error, Result};

use crate::{
    functions::{self, Typed},
    syntax::ast::{Query, TableName},
    types::ColumnList,
};

/// A name that could not be resolved keeps its error, which the planner raises where it meets it.
#[derive(Default)]
pub struct ResolvedNames(HashMap<TableName, Result<Readable>>);

impl ResolvedNames {
    pub fn contains(&self, name: &TableName) -> bool {
        self.0.contains_key(name)
    }

    pub fn insert(&mut self, name: TableName, readable: Result<Readable>) {
        self.0.insert(name, readable);
    }

    pub(super) fn get(&self, name: &TableName) -> Result<&Readable> {
        match self.0.get(name) {
            Some(readable) => readable.as_ref().map_err(Clone::clone),
            None => Err(Error::internal(format!("`{name}` was not resolved before planning"))),
        }
    }
}

pub enum Readable {
    /// The rows of all its parts, of which there is at least one.
    Table(Vec<TablePart>),
    View(Box<ResolvedView>),
}

pub struct ResolvedView {
    /// An error if its text does not parse.
    pub query: Result<Query>,
    /// The database that was current, and what the query called its columns, when it was made.
    pub database: String,
    pub selected: Vec<String>,
    pub column_names: Vec<String>,
}

/// Some of a table's rows.
pub struct TablePart {
    /// In the order of the provider's schema.
    pub columns: ColumnList,
    pub provider: MakeProvider,
    pub late_columns: LateColumns,
}

/// It is offered a name for each column. A provider may keep its own instead, at the cost of a
/// projection, whose planning grows with the square of its width.
pub type MakeProvider = Box<dyn Fn(&[String]) -> Arc<dyn TableProvider> + Send + Sync>;

/// How to read the columns that a table gained without `CASCADE`, in partitions from before.
pub enum LateColumns {
    AsStored,
    Null(Range<usize>),
    RefusedUnlessNull(Range<usize>),
}

impl LateColumns {
    pub(super) fn value_at(&self, position: usize, stored: Typed) -> Typed {
        match self {
            Self::Null(late) if late.contains(&position) => Typed::null(),
            Self::RefusedUnlessNull(late) if late.contains(&position) => {
                functions::refusing_late_values(stored)
            }
            Self::AsStored | Self::Null(_) | Self::RefusedUnlessNull(_) => stored,
        }
    }
}
