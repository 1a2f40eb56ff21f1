//! Turns queries into DataFusion's plans, resolving names and types by Hive's rules.
//!
//! DataFusion's own SQL is never used, so a query can reach only the tables that it is handed.
//! Invariant: every column of a plan has a name of its own, which the user never sees.

mod expression;
mod grouping;
mod query;
mod select;
mod source;
mod window;

use std::cell::Cell;

use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, SortExpr};
use howdah_common::{Error, Kind, Result};

use crate::{
    catalog::{Part, View},
    error::Lift,
    functions::{Environment, Typed},
    syntax::ast::{NamedQuery, Query, TableName},
    types::Columns,
};

/// Views and `WITH` are expanded where they are used, so a short query can make a huge plan.
const MAX_PLAN_COLUMNS: usize = 200_000;

/// The session's settings that change what a query means.
#[derive(Debug, Clone)]
pub struct Options {
    pub environment: Environment,
    pub nulls_last: bool,
    pub group_by_position: bool,
}

pub enum Readable {
    Table(Vec<Part>),
    View(View),
}

/// Finds a table, given its name and the database that it is in if it names none.
pub type Lookup<'a> = &'a dyn Fn(&TableName, &str) -> Result<Readable>;

pub fn plan(query: &Query, options: &Options, lookup: Lookup) -> Result<Relation> {
    let (columns_made, database) = (&Cell::new(0), &options.environment.database);
    Planner { options, lookup, database, columns_made, with: Vec::new(), outer: &[], views: 0 }
        .query(query)
}

#[derive(Clone)]
struct Planner<'a> {
    options: &'a Options,
    lookup: Lookup<'a>,
    database: &'a str,
    columns_made: &'a Cell<usize>,
    /// Each may use those before it.
    with: Vec<&'a NamedQuery>,
    /// The columns of the query that this one is a subquery of.
    outer: &'a [Named],
    /// How many views deep this query lies.
    views: usize,
}

/// Rows, and the names that a query may use for their columns.
pub struct Relation {
    /// It may have more columns than are named.
    pub plan: LogicalPlanBuilder,
    pub columns: Vec<Named>,
    /// What the rows were last sorted by.
    pub order: Vec<SortExpr>,
}

#[derive(Debug, Clone)]
pub struct Named {
    table: Option<String>,
    pub name: String,
    pub value: Typed,
    /// As are both sides' keys in a join with `USING`.
    needs_table: bool,
}

impl Named {
    fn new(name: impl Into<String>, value: Typed) -> Self {
        Self { table: None, name: name.into(), value, needs_table: false }
    }
}

impl Relation {
    fn new(plan: LogicalPlanBuilder, columns: Vec<Named>) -> Self {
        Self { plan, columns, order: Vec::new() }
    }

    pub fn described(&self) -> Columns {
        self.columns.iter().map(|named| (named.name.clone(), named.value.ty.clone())).collect()
    }

    pub fn values(&self) -> Vec<Typed> {
        self.columns.iter().map(|named| named.value.clone()).collect()
    }

    /// The plan that gives just `values`, sorted by the last `sorted` of them before all else.
    pub fn finish(self, values: Vec<Typed>, sorted: usize) -> Result<LogicalPlan> {
        let mut plan = self.plan;
        if sorted > 0 {
            let first = values[values.len() - sorted..].iter().filter(|key| key.scalar().is_none());
            let keys: Vec<_> = first.map(|key| key.expr.clone().sort(true, true)).collect();
            if !keys.is_empty() {
                plan = plan.sort([keys, self.order].concat()).lift()?;
            }
        }
        let named = values.into_iter().enumerate().map(|(at, v)| v.expr.alias(format!("_{at}")));
        plan.project(named).lift()?.build().lift()
    }
}

impl Planner<'_> {
    fn fresh_name(&self) -> Result<String> {
        let number = self.columns_made.replace(self.columns_made.get() + 1);
        if number > MAX_PLAN_COLUMNS {
            return Err(Error::new(Kind::LimitExceeded, "the query is too large to plan")
                .hint("put the rows of a subquery that it repeats in a temporary table"));
        }
        Ok(format!("#{number}"))
    }

    /// Adds to `projection` a new column that holds `value`.
    fn place(&self, value: Typed, projection: &mut Vec<Expr>) -> Result<Typed> {
        let name = self.fresh_name()?;
        projection.push(value.expr.alias(&name));
        Ok(Typed::column(&name, value.ty))
    }

    /// A relation of nothing but `columns`, computed from `plan`.
    fn project(&self, plan: LogicalPlanBuilder, columns: Vec<Named>) -> Result<Relation> {
        let mut projection = Vec::new();
        let placed =
            |named: Named| Ok(Named { value: self.place(named.value, &mut projection)?, ..named });
        let columns = columns.into_iter().map(placed).collect::<Result<_>>()?;
        Ok(Relation::new(plan.project(projection).lift()?, columns))
    }
}

fn all_columns(plan: &LogicalPlanBuilder) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}
