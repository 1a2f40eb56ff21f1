//! A plan, with the names and types that Hive gives its columns.

use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, SortExpr};
use howdah_common::{Error, Result};

use crate::{error::Lift, functions::Typed, types::ColumnList};

/// Rows, and the names that a query may use for their columns.
pub struct Relation {
    /// It may have more columns than are named.
    pub plan: LogicalPlanBuilder,
    pub columns: Vec<NamedColumn>,
    /// What the rows were last sorted by.
    pub order: Vec<SortExpr>,
}

#[derive(Debug, Clone)]
pub struct NamedColumn {
    pub table: Option<String>,
    pub name: String,
    pub value: Typed,
    /// As are both sides' keys in a join with `USING`.
    pub needs_table: bool,
}

impl NamedColumn {
    pub fn new(name: impl Into<String>, value: Typed) -> Self {
        Self { table: None, name: name.into(), value, needs_table: false }
    }

    pub fn is_in(&self, table: Option<&str>) -> bool {
        if table.is_some() { self.table.as_deref() == table } else { !self.needs_table }
    }
}

impl Relation {
    pub fn new(plan: LogicalPlanBuilder, columns: Vec<NamedColumn>) -> Self {
        Self { plan, columns, order: Vec::new() }
    }

    pub fn described(&self) -> ColumnList {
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

/// Whether a projection of `values` would only rename the plan's columns. It is then left out,
/// since DataFusion's time for one grows with the square of its width.
pub fn gives_just<'a>(
    plan: &LogicalPlanBuilder,
    values: impl IntoIterator<Item = &'a Typed>,
) -> bool {
    let own = plan.schema().iter().map(|(table, field)| Some((table, field.name())));
    let given = values.into_iter().map(|value| {
        let column = value.expr.try_as_col()?;
        Some((column.relation.as_ref(), &column.name))
    });
    own.eq(given)
}

pub fn all_columns(plan: &LogicalPlanBuilder) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}

/// The relation as the table `table`, with `names` for its columns if there are any.
pub fn renamed(mut relation: Relation, table: &str, names: &[String]) -> Result<Relation> {
    let given = names.len();
    let needed = relation.columns.len();
    if given != 0 && given != needed {
        return Err(Error::invalid(format!("`{table}` has {needed} columns, but {given} names")));
    }
    for (at, named) in relation.columns.iter_mut().enumerate() {
        named.table = Some(table.into());
        named.name = names.get(at).unwrap_or(&named.name).clone();
    }
    Ok(relation)
}
