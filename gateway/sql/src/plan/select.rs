//! Plans what a `SELECT` does with its input.

use std::collections::HashSet;

use datafusion::logical_expr::{Expr, SortExpr};
use howdah_common::{Error, Result};

use super::{
    expression::Binder,
    grouping::{Grouping, Substitution},
    planner::QueryPlanner,
    relation::{NamedColumn, Relation, gives_just, renamed},
    window_passes::Windows,
};
use crate::{
    error::Lift,
    functions::{GENERATORS, Typed},
    syntax::ast::{self, Query, Select, SortKey},
    types::Type,
};

impl QueryPlanner<'_> {
    pub(super) fn select(
        &self,
        input: Relation,
        select: &Select,
        query: &Query,
    ) -> Result<Relation> {
        if let [(ast::Expr::Call(call), names)] = &select.items[..]
            && GENERATORS.contains(&call.name.as_str())
        {
            let made = renamed(self.generate(input, call, false)?, &call.name, names)?;
            let items = vec![(ast::Expr::Star(None), Vec::new())];
            return self.select(made, &Select { items, ..select.clone() }, query);
        }
        let mut binder = Binder::new(self, &input.columns);
        let keys = select.group_by.iter().map(|key| binder.bind(self.group_key(key, select)));
        let keys: Vec<Typed> = keys.collect::<Result<_>>()?;
        let in_keys: HashSet<_> =
            keys.iter().flat_map(|key| key.expr.column_refs()).cloned().collect();
        binder.grouping = Some(Grouping::new(self, keys, select.grouping_sets.clone(), &input)?);
        binder.windows = Some(Windows::new(&select.windows));
        let mut items = binder.items(&select.items)?;
        binder.aliases = items.clone();
        let qualify = binder.condition(select.qualify.as_ref())?;
        // In HAVING an alias hides a column of its name, unless the groups are made from that
        // column.
        let is_key = |named: &NamedColumn| {
            named.value.expr.try_as_col().is_some_and(|c| in_keys.contains(c))
        };
        binder
            .aliases
            .retain(|item| !input.columns.iter().any(|c| c.name == item.name && is_key(c)));
        binder.prefers_aliases = true;
        let having = binder.condition(select.having.as_ref())?;
        binder.aliases = items.clone();
        binder.all(&query.distribute_by)?;
        let order = query.order_by.iter().map(|key| binder.output_order(key));
        let mut order = order.collect::<Result<Vec<_>>>()?;
        let grouping = binder.grouping.take();
        let windows = binder.windows.take();

        let mut plan = input.plan;
        let mut grouped = None;
        if let Some(grouping) = grouping.filter(|grouping| having.is_some() || grouping.is_needed())
        {
            let (groups, substitution) = grouping.apply(plan, &input.columns)?;
            plan = groups;
            grouped = Some(substitution);
        }
        let lifted = |expr: Expr| match &grouped {
            Some(substitution) => substitution.apply(expr),
            None => Ok(expr),
        };
        if let Some(having) = having {
            plan = plan.filter(lifted(having)?).lift()?;
        }
        for pass in windows.into_iter().flat_map(Windows::into_passes) {
            plan = plan.window(pass.into_iter().map(lifted).collect::<Result<Vec<_>>>()?).lift()?;
        }
        if let Some(qualify) = qualify {
            plan = plan.filter(lifted(qualify)?).lift()?;
        }
        let exprs = items.iter_mut().map(|item| &mut item.value.expr);
        for expr in exprs.chain(order.iter_mut().map(|key| &mut key.expr)) {
            *expr = lifted(std::mem::take(expr))?;
        }
        self.output(Relation { plan, columns: items, order }, select.distinct, &input.columns)
    }

    fn group_key<'q>(&self, key: &'q ast::Expr, select: &'q Select) -> &'q ast::Expr {
        let item = position(key).and_then(|at| select.items.get(at.checked_sub(1)?));
        item.filter(|_| self.options.group_by_position).map_or(key, |(expr, _)| expr)
    }

    /// Computes the columns that `wanted` describes, and sorts by its order.
    fn output(&self, wanted: Relation, distinct: bool, input: &[NamedColumn]) -> Result<Relation> {
        let mut projection = Vec::new();
        let mut columns = Vec::new();
        let mut computed = Vec::new();
        let is_as_input = gives_just(&wanted.plan, wanted.columns.iter().map(|item| &item.value));
        for item in wanted.columns {
            let value = if is_as_input {
                item.value.clone()
            } else {
                self.place(item.value.clone(), &mut projection)?
            };
            computed.push((item.value.expr, value.expr.clone()));
            columns.push(NamedColumn::new(item.name, value));
        }
        let mut order = wanted.order;
        order.retain(|key| !matches!(key.expr, Expr::Literal(..)));
        let selected =
            Substitution::new(computed, &wanted.plan, input, "selected, as DISTINCT needs");
        for key in &mut order {
            key.expr = match selected.apply(key.expr.clone()) {
                Err(_) if !distinct => {
                    let name = self.fresh_name()?;
                    projection.push(key.expr.clone().alias(&name));
                    Typed::column(&name, Type::Void).expr
                }
                expr => expr?,
            };
        }
        // Every column is then selected, so no key has needed one of its own.
        let mut plan =
            if is_as_input { wanted.plan } else { wanted.plan.project(projection).lift()? };
        if distinct {
            plan = plan.distinct().lift()?;
        }
        if !order.is_empty() {
            plan = plan.sort(order.clone()).lift()?;
        }
        Ok(Relation { plan, columns, order })
    }
}

fn position(expr: &ast::Expr) -> Option<usize> {
    if let ast::Expr::Number(digits) = expr { digits.parse().ok() } else { None }
}

impl Binder<'_> {
    fn condition(&mut self, expr: Option<&ast::Expr>) -> Result<Option<Expr>> {
        expr.map(|expr| self.bind(expr)?.condition()).transpose()
    }

    fn items(&mut self, items: &[(ast::Expr, Vec<String>)]) -> Result<Vec<NamedColumn>> {
        let mut bound = Vec::new();
        for (expr, aliases) in items {
            let name = match (expr, &aliases[..]) {
                (ast::Expr::Star(table), []) => {
                    bound.extend(self.star(table.as_deref())?);
                    continue;
                }
                (_, [name]) | (ast::Expr::Name(name) | ast::Expr::Field(_, name), []) => {
                    name.clone()
                }
                (_, []) => format!("_c{}", bound.len()),
                _ => return Err(Error::invalid("a value cannot have several names")),
            };
            bound.push(NamedColumn::new(name, self.bind(expr)?));
        }
        Ok(bound)
    }

    fn output_order(&mut self, key: &SortKey) -> Result<SortExpr> {
        let value = match position(&key.expr) {
            None => self.bind(&key.expr)?,
            Some(at) => {
                let item = at.checked_sub(1).and_then(|at| self.aliases.get(at));
                let missing = || Error::invalid(format!("ORDER BY {at} names no selected column"));
                item.ok_or_else(missing)?.value.clone()
            }
        };
        Ok(self.sorted(value, key))
    }

    pub(super) fn sorted(&self, value: Typed, key: &SortKey) -> SortExpr {
        let by_default = key.descending == self.planner.options.nulls_last;
        value.expr.sort(!key.descending, key.nulls_first.unwrap_or(by_default))
    }
}
