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

pub enum Readable {
    Table(Vec<Part>),
    View(View),
}

/// Finds a table, given its name and the database that it is in if it names none.
pub type Lookup<'a> = &'a dyn Fn(&TableName, &str) -> Result<Readable>;

pub fn plan(query: &Query, options: &Options, lookup: Lookup) -> Result<Relation> {
    let spent = Spent::default();
    Planner::new(options, lookup, &spent).query(query)
}

/// As a `SELECT *` of the view would plan it, so that no view is made that none could read.
pub fn plan_view(query: &Query, options: &Options, lookup: Lookup) -> Result<Relation> {
    let spent = Spent::default();
    let reader = Planner { views: 1, ..Planner::new(options, lookup, &spent) };
    let rows = reader.as_query(|| reader.nested(|| reader.query(query)))?;
    reader.project(rows.plan, rows.columns)
}

/// What a statement has used of its limits.
#[derive(Default)]
struct Spent {
    columns: Cell<usize>,
    queries: Cell<usize>,
    depth: Cell<usize>,
}

#[derive(Clone)]
struct Planner<'a> {
    options: &'a Options,
    lookup: Lookup<'a>,
    database: &'a str,
    spent: &'a Spent,
    /// Each may use those before it.
    with: Vec<&'a NamedQuery>,
    /// The columns of the query that this one is a subquery of.
    outer: &'a [Named],
    /// How many views deep this query lies.
    views: usize,
    /// Whether it is the text of a view in the catalog.
    is_stored: bool,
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
        if gives_just(&plan, &values) {
            return plan.build().lift();
        }
        let named = values.into_iter().enumerate().map(|(at, v)| v.expr.alias(format!("_{at}")));
        plan.project(named).lift()?.build().lift()
    }
}

impl<'a> Planner<'a> {
    fn new(options: &'a Options, lookup: Lookup<'a>, spent: &'a Spent) -> Self {
        let database = &options.environment.database;
        Self {
            options,
            lookup,
            database,
            spent,
            with: Vec::new(),
            outer: &[],
            views: 0,
            is_stored: false,
        }
    }

    fn fresh_name(&self) -> Result<String> {
        let number = self.spent.columns.replace(self.spent.columns.get() + 1);
        if number > MAX_PLAN_COLUMNS {
            return Err(too_large(format!("has over {MAX_PLAN_COLUMNS} columns in all")));
        }
        // DataFusion finds a column by trying every name, and is quickest to reject another length.
        Ok(format!("#{number}{}", "_".repeat(number % NAME_LENGTHS)))
    }

    fn as_query(&self, plan: impl FnOnce() -> Result<Relation>) -> Result<Relation> {
        if self.spent.queries.replace(self.spent.queries.get() + 1) == MAX_PLAN_QUERIES {
            return Err(too_large(format!("has over {MAX_PLAN_QUERIES} subqueries")));
        }
        self.nested(plan)
    }

    fn nested<T>(&self, plan: impl FnOnce() -> Result<T>) -> Result<T> {
        let depth = self.spent.depth.get();
        if depth == MAX_PLAN_DEPTH {
            return Err(too_large(format!("nests over {MAX_PLAN_DEPTH} deep")));
        }
        self.spent.depth.set(depth + 1);
        let planned = plan();
        self.spent.depth.set(depth);
        planned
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

fn too_large(how: String) -> Error {
    Error::new(Kind::LimitExceeded, format!("with its views and WITH written out, the query {how}"))
        .hint("put the rows of a subquery in a temporary table")
}

/// Whether a projection of `values` would only rename the plan's columns. It is then left out, since
/// DataFusion's time for one grows with the square of its width.
fn gives_just<'a>(plan: &LogicalPlanBuilder, values: impl IntoIterator<Item = &'a Typed>) -> bool {
    let own = plan.schema().iter().map(|(table, field)| Some((table, field.name())));
    let given = values.into_iter().map(|value| {
        let column = value.expr.try_as_col()?;
        Some((column.relation.as_ref(), &column.name))
    });
    own.eq(given)
}

fn all_columns(plan: &LogicalPlanBuilder) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}
