//! The grammar of queries.

use howdah_common::{Error, Result};

use super::{
    ast::{
        Body, Expr, Join, JoinKind, LateralView, NamedQuery, Query, Select, SetOperator, SortKey,
        TableSource,
    },
    lexer::{Grammar, SqlToken},
    parser::Parser,
};
use crate::error::unsupported;

const JOINS: &[(&str, JoinKind)] = &[
    (",", JoinKind::Inner),
    ("join", JoinKind::Inner),
    ("inner join", JoinKind::Inner),
    ("cross join", JoinKind::Inner),
    ("left join", JoinKind::Left),
    ("left outer join", JoinKind::Left),
    ("right join", JoinKind::Right),
    ("right outer join", JoinKind::Right),
    ("full join", JoinKind::Full),
    ("full outer join", JoinKind::Full),
    ("left semi join", JoinKind::Semi),
    ("left anti join", JoinKind::Anti),
];
const SET_OPERATORS: &[(&str, SetOperator)] = &[
    ("union", SetOperator::Union),
    ("intersect", SetOperator::Intersect),
    ("except", SetOperator::Except),
    ("minus", SetOperator::Except),
];
const MAX_CUBE_KEYS: usize = 12;

impl Parser<'_> {
    pub fn query(&mut self) -> Result<Query> {
        self.nested(|parser| {
            let with = parser.with()?;
            let from = parser.after("from", Self::source)?;
            Ok(Query { with, ..parser.query_of(from)? })
        })
    }

    /// A query within an expression, or in brackets of its own.
    pub fn inner_query(&mut self) -> Result<Query> {
        if self.sees("with") {
            self.only_if_stored("WITH here", "move it to the start of the statement")?;
        }
        match self.grammar {
            Grammar::Hive => self.nested(|parser| parser.query_of(None)),
            Grammar::StoredView => self.query(),
        }
    }

    pub fn with(&mut self) -> Result<Vec<NamedQuery>> {
        let named = |parser: &mut Self| {
            let name = parser.name()?;
            let columns = parser.optional_names()?;
            parser.expect("as")?;
            Ok(NamedQuery { name, columns, query: parser.bracketed(Self::query)? })
        };
        Ok(self.after("with", |parser| parser.list(named))?.unwrap_or_default())
    }

    /// A query whose `FROM` may have come before it. Hive's set operators all bind alike.
    pub fn query_of(&mut self, from: Option<TableSource>) -> Result<Query> {
        let starts_with_from = from.is_some();
        let mut body = self.body(from)?;
        while let Some((_, operator)) = SET_OPERATORS.iter().find(|(word, _)| self.eat(word)) {
            self.deepen()?;
            let all = self.eat_any(&["all", "distinct"]) == Some("all");
            if self.sees("from") != starts_with_from {
                self.only_if_stored(
                    "set operation with FROM first on only one side",
                    "start both sides with SELECT",
                )?;
            }
            let from = self.after("from", Self::source)?;
            let sides = Box::new([body.into(), self.body(from)?.into()]);
            body = Body::Combined { operator: *operator, all, sides };
        }
        if starts_with_from && matches!(body, Body::Combined { .. }) {
            // Hive would apply these to the last side alone.
            self.refuse(&["order by", "cluster by", "distribute by", "sort by", "limit"])?;
        }
        let mut query = Query::from(body);
        if self.eat("order by") {
            query.order_by = self.list(Self::sort_key)?;
        } else if self.eat("cluster by") {
            let ascending = |expr| SortKey { expr, descending: false, nulls_first: None };
            query.order_by = self.keys()?.into_iter().map(ascending).collect();
        } else {
            query.distribute_by = self.after("distribute by", Self::keys)?.unwrap_or_default();
            query.order_by =
                self.after("sort by", |it| it.list(Self::sort_key))?.unwrap_or_default();
        }
        if let Some(first) = self.after("limit", Self::count)? {
            if let Some(limit) = self.after(",", Self::count)? {
                query.offset = first;
                query.limit = Some(limit);
            } else {
                query.offset = self.after("offset", Self::count)?.unwrap_or(0);
                query.limit = Some(first);
            }
        }
        Ok(query)
    }

    fn body(&mut self, from: Option<TableSource>) -> Result<Body> {
        if from.is_none() && self.sees("(") {
            return Ok(Body::Nested(self.bracketed(Self::inner_query)?.into()));
        }
        if from.is_none() && self.eat("values") {
            return self.list(|parser| parser.bracketed(Self::expressions)).map(Body::Values);
        }
        self.expect("select")?;
        let distinct = self.eat_any(&["distinct", "all"]) == Some("distinct");
        let mut select = Select { distinct, items: self.list(Self::item)?, ..Select::default() };
        select.from = if from.is_some() { from } else { self.after("from", Self::source)? };
        select.filter = self.after("where", Self::expression)?;
        if self.eat("group by") {
            self.grouping(&mut select)?;
        }
        select.having = self.after("having", Self::expression)?;
        let named_window = |parser: &mut Self| {
            let name = parser.name()?;
            parser.expect("as")?;
            Ok((name, parser.window()?))
        };
        select.windows = self.after("window", |p| p.list(named_window))?.unwrap_or_default();
        select.qualify = self.after("qualify", Self::expression)?;
        Ok(Body::Select(select.into()))
    }

    fn item(&mut self) -> Result<(Expr, Vec<String>)> {
        let expr = self.expression()?;
        if self.sees("as (") && self.eat("as") {
            return Ok((expr, self.optional_names()?));
        }
        Ok((expr, self.alias()?.into_iter().collect()))
    }

    fn grouping(&mut self, select: &mut Select) -> Result<()> {
        let mut shape = self.eat_any(&["rollup (", "cube ("]);
        select.group_by = self.keys()?;
        match shape {
            Some(_) => self.expect(")")?,
            None => shape = self.eat_any(&["with rollup", "with cube", "grouping sets"]),
        }
        let keys = select.group_by.len();
        let count = 1usize << select.group_by.len().min(20);
        select.grouping_sets = Some(match shape {
            None => return Ok(()),
            Some("rollup (" | "with rollup") => (0..=keys).map(|n| (0..n).collect()).collect(),
            Some("grouping sets") => self.grouping_sets(&select.group_by)?,
            Some(_) if keys > MAX_CUBE_KEYS => {
                return Err(unsupported(format!("a CUBE of over {MAX_CUBE_KEYS} keys")));
            }
            Some(_) => {
                (0..count).map(|set| (0..keys).filter(|at| set >> at & 1 == 1).collect()).collect()
            }
        });
        Ok(())
    }

    /// Brackets around several keys do not make them a struct.
    fn keys(&mut self) -> Result<Vec<Expr>> {
        let is_bracketed = self.sees("(");
        let first = self.expression()?;
        match first {
            Expr::Call(call) if is_bracketed && call.name == "struct" && !self.sees(",") => {
                Ok(call.arguments)
            }
            first => {
                let others = self.after(",", Self::expressions)?.unwrap_or_default();
                Ok(std::iter::once(first).chain(others).collect())
            }
        }
    }

    fn grouping_sets(&mut self, keys: &[Expr]) -> Result<Vec<Vec<usize>>> {
        let set = |parser: &mut Self| {
            if parser.eat("( )") {
                Ok(Vec::new())
            } else if parser.sees("(") {
                parser.bracketed(Self::expressions)
            } else {
                Ok(vec![parser.expression()?])
            }
        };
        let position = |key: &Expr| {
            let at = keys.iter().position(|other| other == key);
            at.ok_or_else(|| Error::invalid("a grouping set has a key that is not in GROUP BY"))
        };
        self.bracketed_list(set)?.iter().map(|set| set.iter().map(position).collect()).collect()
    }

    pub fn source(&mut self) -> Result<TableSource> {
        let mut left = self.viewed_source()?;
        while let Some((phrase, kind)) = JOINS.iter().find(|(phrase, _)| self.eat(phrase)) {
            self.deepen()?;
            if *kind == JoinKind::Anti {
                self.only_if_stored("LEFT ANTI JOIN", "write WHERE NOT EXISTS (…)")?;
            }
            if self.sees("(") && !self.sees_query_in_brackets() {
                self.only_if_stored(
                    "join in brackets on the right of another",
                    "put it first, or make it a subquery with a name",
                )?;
            }
            let right = self.viewed_source()?;
            if *phrase == "," && (self.sees("on") || self.sees("using")) {
                self.only_if_stored("ON or USING after a comma", "write JOIN for the comma")?;
            }
            let on = self.after("on", Self::expression)?;
            let has_keys = on.is_none() && self.eat("using");
            let using = if has_keys { self.bracketed_list(Self::name)? } else { Vec::new() };
            left = TableSource::Join(Join { kind: *kind, left, right, on, using }.into());
        }

        Ok(left)
    }

    fn viewed_source(&mut self) -> Result<TableSource> {
        let mut input = self.plain_source()?;
        while self.eat("lateral view") {
            self.deepen()?;
            let outer = self.eat("outer");
            let call = self.call()?;
            let alias = self.name()?;
            let columns = self.after("as", |parser| parser.list(Self::name))?.unwrap_or_default();
            input =
                TableSource::LateralView(LateralView { input, outer, call, alias, columns }.into());
        }
        Ok(input)
    }

    fn sees_query_in_brackets(&self) -> bool {
        let brackets =
            (0..).take_while(|ahead| *self.peek(*ahead) == SqlToken::Mark("(".into())).count();
        let starts_query = |word: &str| ["select", "with", "from", "values"].contains(&word);
        matches!(self.peek(brackets), SqlToken::Word(word) if starts_query(word))
    }

    fn plain_source(&mut self) -> Result<TableSource> {
        if !self.sees("(") {
            let name = self.table_name()?;
            let first_rows = self.after("tablesample", Self::sample)?;
            return Ok(TableSource::Table { name, first_rows, alias: self.alias()? });
        }
        if !self.sees_query_in_brackets() {
            return self.nested(|parser| parser.bracketed(Self::source));
        }
        let query = self.bracketed(Self::query)?;
        if query.with.is_empty() && matches!(query.body, Body::Nested(_)) {
            self.only_if_stored("subquery in double brackets", "remove the inner pair")?;
        }
        let name = self.alias()?.ok_or_else(|| self.expected("a name for the subquery"))?;
        if self.sees("(") {
            self.only_if_stored(
                "list of columns after a subquery's name",
                &format!("name them inside it with AS, or write WITH {name} (…) AS (…)"),
            )?;
        }
        Ok(TableSource::Query(NamedQuery { name, columns: self.optional_names()?, query }.into()))
    }

    fn sample(&mut self) -> Result<usize> {
        let rows = self.bracketed(|p| p.count().and_then(|rows| p.expect("rows").map(|()| rows)));
        rows.map_err(|_| unsupported("TABLESAMPLE by bucket, share or size"))
    }
}
