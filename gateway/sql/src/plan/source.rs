//! Plans `FROM`: tables, views, joins and lateral views.

use std::collections::HashSet;

use datafusion::{
    common::{NullHandling, TableReference, UnnestOptions},
    datasource::provider_as_source,
    logical_expr::{Expr, JoinType, LogicalPlanBuilder, cast, lit},
};
use howdah_common::{Context, Error, Kind, Result};

use super::{
    expression::Binder,
    names::qualified,
    planner::QueryPlanner,
    relation::{NamedColumn, Relation, all_columns, gives_just, renamed},
    resolved::{Readable, ResolvedView, TablePart},
};
use crate::{
    error::{Lift, unsupported},
    functions::{self, Typed},
    syntax::ast::{Call, Join, JoinKind, Select, TableName, TableSource},
    types::Type,
};

const MAX_VIEW_DEPTH: usize = 50;

impl QueryPlanner<'_> {
    /// The rows that pass `WHERE`.
    pub(super) fn input(&self, select: &Select) -> Result<Relation> {
        let mut input = match &select.from {
            Some(source) => self.source(source)?,
            None => Relation::new(LogicalPlanBuilder::empty(true), Vec::new()),
        };
        if let Some(filter) = &select.filter {
            let condition = Binder::new(self, &input.columns).bind(filter)?.condition()?;
            input.plan = input.plan.filter(condition).lift()?;
        }
        Ok(input)
    }

    fn source(&self, source: &TableSource) -> Result<Relation> {
        self.nested(|| self.rows_of(source))
    }

    fn rows_of(&self, source: &TableSource) -> Result<Relation> {
        match source {
            TableSource::Table { name, alias, first_rows } => {
                let mut table = self.table(name)?;
                if first_rows.is_some() {
                    table.plan = table.plan.limit(0, *first_rows).lift()?;
                }
                renamed(table, alias.as_ref().unwrap_or(&name.name), &[])
            }
            TableSource::Query(named) => {
                renamed(self.query(&named.query)?, &named.name, &named.columns)
            }
            TableSource::Join(join) => self.join(join),
            TableSource::LateralView(view) => {
                let input = self.source(&view.input)?;
                let mut columns = input.columns.clone();
                let made = self.generate(input, &view.call, view.outer)?;
                let made = renamed(made, &view.alias, &view.columns)?;
                columns.extend(made.columns);
                Ok(Relation::new(made.plan, columns))
            }
        }
    }

    fn table(&self, name: &TableName) -> Result<Relation> {
        let with = self.with.iter().rposition(|named| named.name == name.name);
        if let Some(at) = with.filter(|_| name.database.is_none()) {
            let planner = QueryPlanner { with: self.with[..at].to_vec(), outer: &[], ..*self };
            return renamed(
                planner.query(&self.with[at].query)?,
                &name.name,
                &self.with[at].columns,
            );
        }
        let resolved_name = qualified(name, self.view_database);
        match self.names.get(&resolved_name)? {
            Readable::Table(parts) => {
                self.usage.tables.borrow_mut().push(resolved_name);
                self.union_of(parts)
            }
            Readable::View(view) => self.view(name, view),
        }
    }

    fn view(&self, name: &TableName, view: &ResolvedView) -> Result<Relation> {
        if self.views == MAX_VIEW_DEPTH {
            let message =
                format!("views lie over {MAX_VIEW_DEPTH} deep, or `{name}` is made from itself");
            return Err(
                Error::new(Kind::LimitExceeded, message).hint("make a table of one of them")
            );
        }
        let planner = QueryPlanner {
            with: Vec::new(),
            outer: &[],
            views: self.views + 1,
            view_database: Some(&view.database),
            ..*self
        };
        let rows = view.query.as_ref().map_err(Clone::clone).and_then(|query| planner.query(query));
        let mut rows =
            if self.views == 0 { rows.context(|| format!("in the view `{name}`"))? } else { rows? };
        // A `*` keeps to the columns that it stood for when the view was made.
        let selected: HashSet<_> = view.selected.iter().collect();
        rows.columns.retain(|named| selected.contains(&named.name));
        renamed(rows, &name.name, &view.column_names)
    }

    fn union_of(&self, parts: &[TablePart]) -> Result<Relation> {
        let (first, others) =
            parts.split_first().ok_or_else(|| Error::internal("a table has no scan"))?;
        let mut rows = self.part(first, others.is_empty())?;
        for part in others {
            let more = self.part(part, false)?.plan.build().lift()?;
            rows.plan = rows.plan.union(more).lift()?;
        }
        Ok(rows)
    }

    fn part(&self, part: &TablePart, is_alone: bool) -> Result<Relation> {
        let names = part.columns.iter().map(|_| self.fresh_name()).collect::<Result<Vec<_>>>()?;
        let source = provider_as_source((part.provider)(&names));
        let label = TableReference::bare(self.fresh_name()?);
        let plan = LogicalPlanBuilder::scan(label, source, None).lift()?;
        let fields = plan.schema().fields();
        let mut columns = Vec::new();
        for (at, ((name, ty), mut expr)) in part.columns.iter().zip(all_columns(&plan)).enumerate()
        {
            // A provider may hold a type in another of Arrow's forms than the engine does.
            if *fields[at].data_type() != ty.arrow() {
                expr = cast(expr, ty.arrow());
            }
            let value = part.late_columns.value_at(at, Typed::new(expr, ty.clone()));
            columns.push(NamedColumn::new(name, value.cast(&ty.in_lower_case())?));
        }
        let has_fresh_names = fields.iter().map(|field| field.name()).eq(&names);
        let is_as_scanned = gives_just(&plan, columns.iter().map(|named| &named.value));
        // A union's columns lose the scan's label.
        if is_alone && has_fresh_names && is_as_scanned {
            return Ok(Relation::new(plan, columns));
        }
        self.project(plan, columns)
    }

    fn join(&self, join: &Join) -> Result<Relation> {
        let mut left = self.source(&join.left)?;
        let mut right = self.source(&join.right)?;
        let mut conditions = Vec::new();
        let mut columns = Vec::new();
        for name in &join.using {
            let ours = self.take_key(&mut left, name)?;
            let theirs = self.take_key(&mut right, name)?;
            conditions.push(functions::call("=", vec![ours.clone(), theirs.clone()])?.expr);
            // Hive takes the key from the left alone, so it is NULL where the standard has a value.
            if matches!(join.kind, JoinKind::Right | JoinKind::Full) {
                return Err(unsupported("USING in a RIGHT or FULL join"));
            }
            columns.push(NamedColumn::new(name, ours));
        }
        columns.extend(left.columns);
        let kept = columns.len();
        columns.extend(right.columns);
        if let Some(on) = &join.on {
            conditions.push(Binder::new(self, &columns).bind(on)?.condition()?);
        }
        let kind = match join.kind {
            JoinKind::Inner => JoinType::Inner,
            JoinKind::Left => JoinType::Left,
            JoinKind::Right => JoinType::Right,
            JoinKind::Full => JoinType::Full,
            JoinKind::Semi => JoinType::LeftSemi,
            JoinKind::Anti => JoinType::LeftAnti,
        };
        if matches!(join.kind, JoinKind::Semi | JoinKind::Anti) {
            columns.truncate(kept);
        }
        let right = right.plan.build().lift()?;
        let plan = match conditions.into_iter().reduce(Expr::and) {
            None if kind == JoinType::Inner => left.plan.cross_join(right),
            condition => left.plan.join_on(right, kind, [condition.unwrap_or(lit(true))]),
        };
        if join.using.is_empty() {
            return Ok(Relation::new(plan.lift()?, columns));
        }
        self.project(plan.lift()?, columns)
    }

    fn take_key(&self, side: &mut Relation, name: &str) -> Result<Typed> {
        let key = Binder::new(self, &side.columns).column(None, name)?;
        side.columns.iter_mut().for_each(|named| named.needs_table |= named.name == name);
        Ok(key)
    }

    /// Repeats each row for every one that `call` makes of it, and names only the new columns.
    pub(super) fn generate(&self, input: Relation, call: &Call, outer: bool) -> Result<Relation> {
        let arguments = Binder::new(self, &input.columns).all(&call.arguments)?;
        let mut projection = all_columns(&input.plan);
        let mut columns = Vec::new();
        for (name, array) in functions::generate(&call.name, arguments)? {
            let Typed { expr, ty: Type::Array(item) } = self.place(array, &mut projection)? else {
                return Err(Error::internal("rows are made from what is not an array"));
            };
            columns.push(NamedColumn::new(name, Typed::new(expr, *item)));
        }
        let arrays = columns.iter().filter_map(|named| named.value.expr.try_as_col().cloned());
        let nulls = if outer { NullHandling::PreserveAndExpandEmpty } else { NullHandling::Drop };
        let options = UnnestOptions::new().with_null_handling(nulls);
        let plan = input.plan.project(projection).lift()?;
        Ok(Relation::new(
            plan.unnest_columns_with_options(arrays.collect(), options).lift()?,
            columns,
        ))
    }
}
