//! Plans whole queries: `WITH`, `VALUES`, set operations, ordering and limits.

use datafusion::{
    common::{Column, NullEquality},
    functions_window::row_number::row_number_udwf,
    logical_expr::{Expr, JoinType, LogicalPlan, LogicalPlanBuilder, Union, expr::WindowFunction},
};
use howdah_common::{Error, Result};

use super::{
    expression::Binder,
    planner::{Options, PlanUsage, QueryPlanner},
    relation::{NamedColumn, Relation, all_columns, gives_just},
    resolved::ResolvedNames,
};
use crate::{
    error::{Lift, unsupported},
    functions::{Typed, common_type, unify},
    syntax::ast::{self, Body, Query, Select, SetOperator, TableName},
    types::Type,
};

pub struct PlannedQuery {
    pub rows: Relation,
    /// Those that it reads, through views too, once for each time.
    pub tables: Vec<TableName>,
}

pub fn plan(query: &Query, options: &Options, names: &ResolvedNames) -> Result<PlannedQuery> {
    let usage = PlanUsage::default();
    let rows = QueryPlanner::new(options, names, &usage).query(query)?;
    Ok(PlannedQuery { rows, tables: usage.tables.into_inner() })
}

/// As a `SELECT *` of the view would plan it, so that no view is made that none could read.
pub fn plan_view(query: &Query, options: &Options, names: &ResolvedNames) -> Result<Relation> {
    let usage = PlanUsage::default();
    let reader = QueryPlanner { views: 1, ..QueryPlanner::new(options, names, &usage) };
    let rows = reader.as_query(|| reader.nested(|| reader.query(query)))?;
    reader.project(rows.plan, rows.columns)
}

impl QueryPlanner<'_> {
    pub(super) fn query(&self, query: &Query) -> Result<Relation> {
        let mut planner: QueryPlanner = self.clone();
        planner.with.extend(&query.with);
        let mut relation = self.as_query(|| planner.body(query))?;
        if query.limit.is_some() {
            relation.plan = relation.plan.limit(query.offset, query.limit).lift()?;
        }
        Ok(relation)
    }

    fn body(&self, query: &Query) -> Result<Relation> {
        let relation = match &query.body {
            Body::Select(select) => return self.select(self.input(select)?, select, query),
            Body::Values(rows) => self.values(rows)?,
            Body::Nested(query) => self.query(query)?,
            Body::Combined { operator, all, sides } => {
                self.combine(*operator, *all, self.query(&sides[0])?, self.query(&sides[1])?)?
            }
        };
        if query.order_by.is_empty() {
            return Ok(relation);
        }
        let everything =
            Select { items: vec![(ast::Expr::Star(None), vec![])], ..Select::default() };
        self.select(relation, &everything, query)
    }

    fn values(&self, rows: &[Vec<ast::Expr>]) -> Result<Relation> {
        let mut binder = Binder::new(self, &[]);
        let mut rows = rows.iter().map(|row| binder.all(row)).collect::<Result<Vec<_>>>()?;
        let width = rows[0].len();
        if let Some(at) = rows.iter().position(|row| row.len() != width) {
            let number = at + 1;
            let found = rows[at].len();
            let message =
                format!("row {number} of VALUES has {found} values, and the first {width}");
            return Err(Error::invalid(message));
        }
        let types = (0..width).map(|at| unify(rows.iter_mut().map(|row| &mut row[at])));
        let types = types.collect::<Result<Vec<_>>>()?;
        let rows = rows.into_iter().map(|row| row.into_iter().map(|value| value.expr).collect());
        let plan = LogicalPlanBuilder::values(rows.collect()).lift()?;
        let columns = all_columns(&plan).into_iter().zip(types).zip(1..);
        let columns = columns
            .map(|((expr, ty), n)| NamedColumn::new(format!("col{n}"), Typed::new(expr, ty)));
        self.project(plan, columns.collect())
    }

    fn combine(
        &self,
        operator: SetOperator,
        all: bool,
        left: Relation,
        right: Relation,
    ) -> Result<Relation> {
        let ours = left.described();
        let theirs = right.described();
        if ours.len() != theirs.len() {
            let ours = ours.len();
            let theirs = theirs.len();
            let message =
                format!("one side of the set operation has {ours} columns, and the other {theirs}");
            return Err(Error::invalid(message));
        }
        let shared =
            |((name, our), (_, their)): (&(String, Type), &(String, Type))| match common_type(
                our, their,
            )? {
                Type::String if our.is_numeric() || their.is_numeric() => {
                    Err(unsupported(format!(
                        "a set operation whose column `{name}` is {our} on one side and {their} \
                         on the other"
                    )))
                }
                ty => Ok(ty),
            };
        let types = ours.iter().zip(&theirs).map(shared).collect::<Result<Vec<_>>>()?;
        let converted = |side: Relation| {
            let columns = side.columns.into_iter().zip(&types);
            let columns =
                columns.map(|(named, ty)| Ok(NamedColumn::new(named.name, named.value.cast(ty)?)));
            let columns: Vec<_> = columns.collect::<Result<_>>()?;
            if matches!(side.plan.plan(), LogicalPlan::Union(_))
                && gives_just(&side.plan, columns.iter().map(|named| &named.value))
            {
                return Ok(Relation::new(side.plan, columns));
            }
            self.project(side.plan, columns)
        };
        let left = converted(left)?;
        let right = converted(right)?;
        let plan = match operator {
            SetOperator::Union => united(left.plan, right.plan)?,
            SetOperator::Intersect => {
                self.matched(left.plan, right.plan, JoinType::LeftSemi, all)?
            }
            SetOperator::Except => self.matched(left.plan, right.plan, JoinType::LeftAnti, all)?,
        };
        Ok(Relation::new(if all { plan } else { plan.distinct().lift()? }, left.columns))
    }

    /// With `all`, each copy of a row is numbered, and so matches only one on the other side.
    fn matched(
        &self,
        left: LogicalPlanBuilder,
        right: LogicalPlanBuilder,
        join: JoinType,
        all: bool,
    ) -> Result<LogicalPlanBuilder> {
        let numbered = |side: LogicalPlanBuilder| {
            if !all {
                return Ok(side);
            }
            let mut number = WindowFunction::new(row_number_udwf(), Vec::new());
            number.params.partition_by = all_columns(&side);
            side.window([Expr::from(number).alias(self.fresh_name()?)]).lift()
        };
        let left = numbered(left)?;
        let right = numbered(right)?;
        let keys: (Vec<Column>, Vec<Column>) = (left.schema().columns(), right.schema().columns());
        left.join_detailed(right.build().lift()?, join, keys, None, NullEquality::NullEqualsNull)
            .lift()
    }
}

/// A chain becomes one union of many, which the optimizer would otherwise copy at each link.
fn united(left: LogicalPlanBuilder, right: LogicalPlanBuilder) -> Result<LogicalPlanBuilder> {
    let mut inputs = match left.build().lift()? {
        LogicalPlan::Union(union) => union.inputs,
        single => vec![single.into()],
    };
    inputs.push(right.build().lift()?.into());
    Ok(LogicalPlan::Union(Union::try_new_with_loose_types(inputs).lift()?).into())
}
