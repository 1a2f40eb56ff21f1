//! Plans `FROM`: tables, views, joins and lateral views.

use std::{collections::HashSet, sync::Arc};

use datafusion::{
    common::{NullHandling, TableReference, UnnestOptions},
    datasource::provider_as_source,
    logical_expr::{Expr, JoinType, LogicalPlanBuilder, lit},
};
use howdah_common::{Context, Error, Kind, Result};

use super::{Named, Planner, Readable, Relation, all_columns, expression::Binder, gives_just};
use crate::{
    catalog::Part,
    error::{Lift, unsupported},
    functions::{self, Typed},
    storage::LateValues,
    syntax::{
        ast::{Call, Join, JoinKind, Select, Source, TableName},
        parse_stored_view,
    },
    types::Type,
};

const MAX_VIEW_DEPTH: usize = 50;

impl Planner<'_> {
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

    fn source(&self, source: &Source) -> Result<Relation> {
        self.nested(|| self.rows_of(source))
    }

    fn rows_of(&self, source: &Source) -> Result<Relation> {
        match source {
            Source::Table { name, alias, first_rows } => {
                let mut table = self.table(name)?;
                if first_rows.is_some() {
                    table.plan = table.plan.limit(0, *first_rows).lift()?;
                }
                renamed(table, alias.as_ref().unwrap_or(&name.name), &[])
            }
            Source::Query(named) => renamed(self.query(&named.query)?, &named.name, &named.columns),
            Source::Join(join) => self.join(join),
            Source::LateralView(view) => {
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
            let planner = Planner { with: self.with[..at].to_vec(), outer: &[], ..*self };
            return renamed(
                planner.query(&self.with[at].query)?,
                &name.name,
                &self.with[at].columns,
            );
        }
        // With its database, a name never means one of the job's own tables.
        let database = name.database.clone().or(self.is_stored.then(|| self.database.into()));
        match (self.lookup)(&TableName { database, ..name.clone() }, self.database)? {
            Readable::Table(parts) => {
                let is_alone = parts.len() == 1;
                let mut parts = parts.into_iter().map(|part| self.part(part, is_alone));
                let mut rows =
                    parts.next().ok_or_else(|| Error::internal("a table has no scan"))??;
                for part in parts {
                    rows.plan = rows.plan.union(part?.plan.build().lift()?).lift()?;
                }
                Ok(rows)
            }
            Readable::View(_) if self.views == MAX_VIEW_DEPTH => {
                let message = format!(
                    "views lie over {MAX_VIEW_DEPTH} deep, or `{name}` is made from itself"
                );
                Err(Error::new(Kind::LimitExceeded, message).hint("make a table of one of them"))
            }
            Readable::View(view) => {
                let (database, views) = (&view.database, self.views + 1);
                let planner = Planner {
                    database,
                    with: Vec::new(),
                    outer: &[],
                    views,
                    is_stored: true,
                    ..*self
                };
                let mut rows = match parse_stored_view(&view.text)
                    .and_then(|query| planner.query(&query))
                {
                    rows if self.views == 0 => rows.context(|| format!("in the view `{name}`"))?,
                    rows => rows?,
                };
                // A `*` keeps to the columns that it stood for when the view was made.
                let selected: HashSet<_> = view.selected.iter().collect();
                rows.columns.retain(|named| selected.contains(&named.name));
                let names: Vec<_> = view.columns.into_iter().map(|column| column.name).collect();
                renamed(rows, &name.name, &names)
            }
        }
    }

    fn part(&self, Part { mut scan, lacked }: Part, is_alone: bool) -> Result<Relation> {
        let names = scan.columns().into_iter().map(|_| self.fresh_name());
        scan.names_in_plan = names.collect::<Result<_>>()?;
        let late_values = scan.layout.late_values();
        let (columns, source) = (scan.columns(), provider_as_source(Arc::new(scan)));
        let label = TableReference::bare(self.fresh_name()?);
        let plan = LogicalPlanBuilder::scan(label, source, None).lift()?;
        let columns = columns.into_iter().zip(all_columns(&plan)).enumerate();
        let columns = columns.map(|(at, ((name, ty), expr))| {
            let wanted = ty.in_lower_case();
            let mut value = Typed::new(expr, ty);
            if lacked.contains(&at) {
                value = in_old_partition(value, late_values);
            }
            Ok(Named::new(name, value.cast(&wanted)?))
        });
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        // A union's columns lose the scan's label.
        if is_alone && gives_just(&plan, columns.iter().map(|named| &named.value)) {
            return Ok(Relation::new(plan, columns));
        }
        self.project(plan, columns)
    }

    fn join(&self, join: &Join) -> Result<Relation> {
        let (mut left, mut right) = (self.source(&join.left)?, self.source(&join.right)?);
        let (mut conditions, mut columns) = (Vec::new(), Vec::new());
        for name in &join.using {
            let (ours, theirs) =
                (self.take_key(&mut left, name)?, self.take_key(&mut right, name)?);
            conditions.push(functions::call("=", vec![ours.clone(), theirs.clone()])?.expr);
            // Hive takes the key from the left alone, so it is NULL where the standard has a value.
            if matches!(join.kind, JoinKind::Right | JoinKind::Full) {
                return Err(unsupported("USING in a RIGHT or FULL join"));
            }
            columns.push(Named::new(name, ours));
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
        match join.using.is_empty() {
            true => Ok(Relation::new(plan.lift()?, columns)),
            false => self.project(plan.lift()?, columns),
        }
    }

    fn take_key(&self, side: &mut Relation, name: &str) -> Result<Typed> {
        let key = Binder::new(self, &side.columns).column(None, name)?;
        side.columns.iter_mut().for_each(|named| named.needs_table |= named.name == name);
        Ok(key)
    }

    /// Repeats each row for every one that `call` makes of it, and names only the new columns.
    pub(super) fn generate(&self, input: Relation, call: &Call, outer: bool) -> Result<Relation> {
        let arguments = Binder::new(self, &input.columns).all(&call.arguments)?;
        let (mut projection, mut columns) = (all_columns(&input.plan), Vec::new());
        for (name, array) in functions::generate(&call.name, arguments)? {
            let Typed { expr, ty: Type::Array(item) } = self.place(array, &mut projection)? else {
                return Err(Error::internal("rows are made from what is not an array"));
            };
            columns.push(Named::new(name, Typed::new(expr, *item)));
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

/// A column that was added without `CASCADE`, in a partition from before.
fn in_old_partition(stored: Typed, late_values: LateValues) -> Typed {
    match late_values {
        LateValues::Read => stored,
        LateValues::Refused => functions::refusing_late_values(stored),
        LateValues::Null => Typed::null(),
    }
}

/// The relation as the table `table`, with `names` for its columns if there are any.
pub(super) fn renamed(mut relation: Relation, table: &str, names: &[String]) -> Result<Relation> {
    let (given, needed) = (names.len(), relation.columns.len());
    if given != 0 && given != needed {
        return Err(Error::invalid(format!("`{table}` has {needed} columns, but {given} names")));
    }
    for (at, named) in relation.columns.iter_mut().enumerate() {
        named.table = Some(table.into());
        named.name = names.get(at).unwrap_or(&named.name).clone();
    }
    Ok(relation)
}
