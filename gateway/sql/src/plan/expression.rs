//! Resolves the names in expressions, and gives them their types.

use std::{cell::OnceCell, collections::HashMap, rc::Rc, sync::Arc};

use arrow::datatypes::Field;
use datafusion::{
    common::tree_node::TreeNode,
    logical_expr::{self as logical, Expr, LogicalPlan, lit},
};
use howdah_common::{Error, Kind, Result};

use super::{
    grouping::Grouping,
    planner::QueryPlanner,
    relation::{NamedColumn, Relation},
    window_passes::Windows,
};
use crate::{
    error::{Lift, nearest, unsupported},
    functions::{self, AGGREGATES, Aggregation, GENERATORS, RANKINGS, Typed},
    limits::check_type,
    syntax::ast::{self, Call, Query},
    types::Type,
};

const MAX_OPERATIONS: usize = 100_000;

pub struct Binder<'a> {
    pub planner: &'a QueryPlanner<'a>,
    columns: &'a [NamedColumn],
    /// The same, from the first look-up on.
    by_name: Rc<OnceCell<HashMap<&'a str, Vec<&'a NamedColumn>>>>,
    /// What has been selected, for the clauses that follow.
    pub aliases: Vec<NamedColumn>,
    pub prefers_aliases: bool,
    /// `None` where aggregates are not allowed.
    pub grouping: Option<Grouping<'a>>,
    pub windows: Option<Windows<'a>>,
}

impl<'a> Binder<'a> {
    pub fn new(planner: &'a QueryPlanner<'a>, columns: &'a [NamedColumn]) -> Self {
        Self {
            planner,
            columns,
            by_name: Rc::default(),
            aliases: Vec::new(),
            prefers_aliases: false,
            grouping: None,
            windows: None,
        }
    }

    /// One that knows nothing but the input's columns.
    fn of_input(&self) -> Self {
        Self { by_name: self.by_name.clone(), ..Self::new(self.planner, self.columns) }
    }

    fn columns_named(&self, name: &str) -> &[&'a NamedColumn] {
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
            for named in self.columns {
                by_name.entry(named.name.as_str()).or_default().push(named);
            }
            by_name
        });
        by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn all(&mut self, exprs: &[ast::Expr]) -> Result<Vec<Typed>> {
        exprs.iter().map(|expr| self.bind(expr)).collect()
    }

    pub fn bind(&mut self, expr: &ast::Expr) -> Result<Typed> {
        let planner = self.planner;
        let value = planner.nested(|| self.value_of(expr))?;
        if matches!(expr, ast::Expr::Call(_) | ast::Expr::Case(_) | ast::Expr::Cast(..)) {
            check_size(&value)?;
        }
        Ok(value)
    }

    fn value_of(&mut self, expr: &ast::Expr) -> Result<Typed> {
        use ast::Expr as E;
        match expr {
            E::Null => Ok(Typed::null()),
            E::Boolean(truth) => Ok(Typed::boolean(lit(*truth))),
            E::Number(written) => functions::number(written),
            E::Text(text) => Ok(Typed::text(text)),
            E::Name(name) if name == "grouping__id" => self.grouping("GROUPING__ID")?.id(None),
            E::Name(name) => self.column(None, name),
            E::Field(whole, name) => match &**whole {
                E::Name(table) if self.names_table(table, name) => self.column(Some(table), name),
                _ => functions::field(self.bind(whole)?, name),
            },
            E::Call(call) => self.call(call),
            E::Cast(value, ty) => self.bind(value)?.cast(&ty.in_lower_case()),
            E::Case(parts) => functions::case(self.all(parts)?),
            E::Star(_) => Err(unsupported("`*` within an expression")),
            E::Interval(..) => Err(unsupported("an INTERVAL that is not added to a date or time")
                .hint(
                    "if its unit is meant as a name, put AS before it; or use the cluster engine",
                )),
            E::Exists(query) => {
                let plan = self.subquery(query)?.plan.build().lift()?;
                Ok(Typed::boolean(logical::exists(plan.into())))
            }
            E::Subquery(query) => {
                let (rows, value) = self.single_column(query)?;
                Ok(Typed::new(logical::scalar_subquery(self.only(rows, &value)?), value.ty))
            }
            E::InQuery(value, query) => {
                let (rows, item) = self.single_column(query)?;
                let [value, item] = functions::comparable_as_keys(self.bind(value)?, item)?;
                Ok(Typed::boolean(logical::in_subquery(value.expr, self.only(rows, &item)?)))
            }
        }
    }

    fn subquery(&self, query: &Query) -> Result<Relation> {
        QueryPlanner { outer: self.columns, ..self.planner.clone() }.query(query)
    }

    fn single_column(&self, query: &Query) -> Result<(Relation, Typed)> {
        let rows = self.subquery(query)?;
        let [value] = <[Typed; 1]>::try_from(rows.values())
            .map_err(|_| unsupported("a subquery of several columns as a value"))?;
        Ok((rows, value))
    }

    fn only(&self, rows: Relation, value: &Typed) -> Result<Arc<LogicalPlan>> {
        let rows = self.planner.project(rows.plan, vec![NamedColumn::new("", value.clone())])?;
        rows.plan.build().map(Arc::new).lift()
    }

    /// Whether `first.second` is a table's column, rather than a struct's field.
    fn names_table(&self, first: &str, second: &str) -> bool {
        let all = |name| self.columns_named(name).iter().copied().chain(self.planner.outer);
        all(second).any(|named| named.table.as_deref() == Some(first) && named.name == second)
            || !all(first).any(|named| named.name == first)
                && !self.aliases.iter().any(|named| named.name == first)
    }

    pub fn column(&self, table: Option<&str>, name: &str) -> Result<Typed> {
        let spelt = table.map_or(name.into(), |table| format!("{table}.{name}"));
        let find = |columns: &mut dyn Iterator<Item = &NamedColumn>| {
            let mut found = columns.filter(|named| named.name == name && named.is_in(table));
            match found.next() {
                Some(first) if found.any(|other| other.value != first.value) => {
                    Err(Error::invalid(format!("`{spelt}` could be more than one column")).hint(
                        "put its table's name before it, or give the columns different names",
                    ))
                }
                first => Ok(first.map(|named| named.value.clone())),
            }
        };
        let aliases = if table.is_none() { &self.aliases[..] } else { &[] };
        let among_aliases = || find(&mut aliases.iter());
        let among_columns = || find(&mut self.columns_named(name).iter().copied());
        let mut scopes: [&dyn Fn() -> _; 2] = [&among_columns, &among_aliases];
        if self.prefers_aliases {
            scopes.reverse();
        }
        for scope in scopes {
            if let Some(value) = scope()? {
                return Ok(value);
            }
        }
        if let Some(Typed { expr: Expr::Column(column), ty }) =
            find(&mut self.planner.outer.iter())?
        {
            let field = Field::new(&column.name, ty.arrow(), true);
            return Ok(Typed::new(Expr::OuterReferenceColumn(field.into(), column), ty));
        }
        let error = Error::invalid(format!("there is no column `{spelt}`"));
        let known = self.columns.iter().filter(|named| named.is_in(table));
        Err(nearest(error, name, known.map(|named| named.name.as_str())))
    }

    pub fn star(&self, table: Option<&str>) -> Result<Vec<NamedColumn>> {
        let columns: Vec<_> =
            self.columns.iter().filter(|named| named.is_in(table)).cloned().collect();
        match (table, columns.is_empty()) {
            (Some(table), true) => Err(Error::invalid(format!("FROM has no table `{table}`"))),
            (None, true) => Err(Error::invalid("`*` needs a FROM")),
            _ => Ok(columns),
        }
    }

    fn grouping(&mut self, name: &str) -> Result<&mut Grouping<'a>> {
        self.grouping.as_mut().ok_or_else(|| {
            Error::invalid(format!("`{name}` cannot be used here")).hint(
                "aggregates belong in SELECT, HAVING and ORDER BY, and not inside one another",
            )
        })
    }

    fn call(&mut self, call: &Call) -> Result<Typed> {
        let name = call.name.as_str();
        let is_aggregate = AGGREGATES.contains(&name);
        match (&call.over, name, &call.arguments[..]) {
            (Some(window), ..) if is_aggregate || RANKINGS.contains(&name) => {
                self.windowed(call, window)
            }
            (Some(_), ..) => Err(unsupported(format!("`{name}` with OVER"))),
            _ if RANKINGS.contains(&name) => {
                Err(Error::invalid(format!("`{name}` needs OVER (…)")))
            }
            _ if is_aggregate => {
                let mut inner = self.of_input();
                let arguments = inner.aggregate_arguments(call)?;
                let grouping = self.grouping(name)?;
                if call.distinct {
                    grouping.admit_distinct(&arguments)?;
                }
                aggregate(call, &arguments, &mut |one| grouping.add(one, call.distinct))
            }
            _ if GENERATORS.contains(&name) => Err(Error::invalid(format!(
                "`{name}` makes rows, so it cannot stand beside other values"
            ))
            .hint(format!("move it to LATERAL VIEW {name}(…) made AS …"))),
            (_, "grouping", keys) => {
                let keys = self.of_input().all(keys)?;
                self.grouping(name)?.id(Some(keys))
            }
            (_, "+" | "-", [moment, ast::Expr::Interval(amount, unit)])
            | (_, "+", [ast::Expr::Interval(amount, unit), moment]) => {
                let sign = if name == "+" { 1 } else { -1 };
                functions::add_interval(self.bind(moment)?, sign, self.bind(amount)?, unit)
            }
            _ if call.distinct => Err(unsupported(format!("DISTINCT in `{name}`"))),
            (_, _, arguments) => {
                functions::call_in(&self.planner.options.environment, name, self.all(arguments)?)
            }
        }
    }

    pub(super) fn aggregate_arguments(&mut self, call: &Call) -> Result<Vec<Typed>> {
        match (call.name.as_str(), &call.arguments[..], call.distinct) {
            ("count", [ast::Expr::Star(None)], false) => Ok(vec![Typed::int(1)]),
            ("count", [_, _, ..], false) => {
                Err(Error::invalid("`count` of several values needs DISTINCT"))
            }
            ("count" | "sum" | "avg" | "min" | "max" | "collect_set" | "collect_list", all, _)
            | (_, all, false) => self.all(all),
            (name, ..) => Err(unsupported(format!("DISTINCT in `{name}`"))),
        }
    }
}

/// Some functions repeat their arguments, so that calls within calls would multiply.
fn check_size(value: &Typed) -> Result<()> {
    let mut operations = 0;
    let is_too_large = value.expr.exists(|part| {
        operations += usize::from(!matches!(part, Expr::Literal(..) | Expr::Column(_)));
        Ok(operations > MAX_OPERATIONS)
    });
    if is_too_large.lift()? {
        let message = format!("written out, an expression has over {MAX_OPERATIONS} operations");
        return Err(Error::new(Kind::LimitExceeded, message)
            .hint("select its inner parts in a subquery, and use their names"));
    }
    check_type(&value.ty)
}

pub(super) fn aggregate(
    call: &Call,
    arguments: &[Typed],
    compute: &mut dyn FnMut(Aggregation) -> Result<Typed>,
) -> Result<Typed> {
    match (call.name.as_str(), arguments) {
        ("sum", [text]) if call.distinct && text.ty == Type::String => {
            functions::sum_of_distinct_text(text, compute)
        }
        (name, _) => functions::aggregate(name, arguments, compute),
    }
}
