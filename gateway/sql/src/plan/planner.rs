//! What every part of planning shares: the scope of a query, and the limits of a statement.

use std::cell::{Cell, RefCell};

use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use howdah_common::{Error, Kind, Result};

use super::{
    relation::{NamedColumn, Relation},
    resolved::ResolvedNames,
};
use crate::{
    error::Lift,
    functions::{Environment, Typed},
    syntax::ast::{NamedQuery, TableName},
};

/// Views and `WITH` are expanded where they are used, so a short query can make a huge plan.
const MAX_PLAN_COLUMNS: usize = 200_000;
const MAX_PLAN_QUERIES: usize = 10_000;
/// Of queries and expressions within each other, through views and `WITH`.
const MAX_PLAN_DEPTH: usize = 3000;
const NAME_LENGTHS: usize = 32;

/// The session's settings that change what a query means.
#[derive(Debug, Clone)]
pub struct Options {
    pub environment: Environment,
    pub nulls_last: bool,
    pub group_by_position: bool,
}

/// What a statement has used so far.
#[derive(Default)]
pub struct PlanUsage {
    columns: Cell<usize>,
    queries: Cell<usize>,
    depth: Cell<usize>,
    /// Once for each time that it is read.
    pub tables: RefCell<Vec<TableName>>,
}

#[derive(Clone)]
pub struct QueryPlanner<'a> {
    pub options: &'a Options,
    pub names: &'a ResolvedNames,
    pub usage: &'a PlanUsage,
    /// Each may use those before it.
    pub with: Vec<&'a NamedQuery>,
    /// The columns of the query that this one is a subquery of.
    pub outer: &'a [NamedColumn],
    /// How many views deep this query lies.
    pub views: usize,
    /// If it is the text of a view, the database that was current when the view was made.
    pub view_database: Option<&'a str>,
}

impl<'a> QueryPlanner<'a> {
    pub fn new(options: &'a Options, names: &'a ResolvedNames, usage: &'a PlanUsage) -> Self {
        Self { options, names, usage, with: Vec::new(), outer: &[], views: 0, view_database: None }
    }

    pub fn fresh_name(&self) -> Result<String> {
        let number = self.usage.columns.replace(self.usage.columns.get() + 1);
        if number > MAX_PLAN_COLUMNS {
            return Err(too_large(format!("has over {MAX_PLAN_COLUMNS} columns in all")));
        }
        // DataFusion finds a column by trying every name, and is quickest to reject another length.
        Ok(format!("#{number}{}", "_".repeat(number % NAME_LENGTHS)))
    }

    pub fn as_query(&self, plan: impl FnOnce() -> Result<Relation>) -> Result<Relation> {
        if self.usage.queries.replace(self.usage.queries.get() + 1) == MAX_PLAN_QUERIES {
            return Err(too_large(format!("has over {MAX_PLAN_QUERIES} subqueries")));
        }
        self.nested(plan)
    }

    pub fn nested<T>(&self, plan: impl FnOnce() -> Result<T>) -> Result<T> {
        let depth = self.usage.depth.get();
        if depth == MAX_PLAN_DEPTH {
            return Err(too_large(format!("nests over {MAX_PLAN_DEPTH} deep")));
        }
        self.usage.depth.set(depth + 1);
        let planned = plan();
        self.usage.depth.set(depth);
        planned
    }

    /// Adds to `projection` a new column that holds `value`.
    pub fn place(&self, value: Typed, projection: &mut Vec<Expr>) -> Result<Typed> {
        let name = self.fresh_name()?;
        projection.push(value.expr.alias(&name));
        Ok(Typed::column(&name, value.ty))
    }

    /// A relation of nothing but `columns`, computed from `plan`.
    pub fn project(&self, plan: LogicalPlanBuilder, columns: Vec<NamedColumn>) -> Result<Relation> {
        let mut projection = Vec::new();
        let placed = |named: NamedColumn| {
            Ok(NamedColumn { value: self.place(named.value, &mut projection)?, ..named })
        };
        let columns = columns.into_iter().map(placed).collect::<Result<_>>()?;
        Ok(Relation::new(plan.project(projection).lift()?, columns))
    }
}

fn too_large(how: String) -> Error {
    Error::new(Kind::LimitExceeded, format!("with its views and WITH written out, the query {how}"))
        .hint("put the rows of a subquery in a temporary table")
}
