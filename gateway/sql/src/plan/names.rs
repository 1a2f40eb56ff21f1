//! Finds the tables and views that a query names, so that they can be resolved before planning.
//!
//! Invariant: it finds every name that the planner asks for. The patterns name every field, so
//! that a new clause cannot be passed over.

use std::collections::HashMap;

use super::resolved::ResolvedView;
use crate::syntax::ast::{
    Body, Call, Expr, Join, LateralView, Query, Select, SortKey, TableName, TableSource, Window,
};

pub fn names_in_query(query: &Query) -> Vec<TableName> {
    let mut finder = NameFinder::default();
    finder.query(query);
    finder.found.into_iter().cloned().collect()
}

pub fn names_in_view(view: &ResolvedView) -> Vec<TableName> {
    let Ok(query) = &view.query else { return Vec::new() };
    names_in_query(query).iter().map(|name| qualified(name, Some(&view.database))).collect()
}

/// A name in a view gets the view's database, and so never means one of the job's own tables.
pub(super) fn qualified(name: &TableName, view_database: Option<&str>) -> TableName {
    let database = name.database.as_deref().or(view_database).map(String::from);
    TableName { database, name: name.name.clone() }
}

#[derive(Default)]
struct NameFinder<'a> {
    found: Vec<&'a TableName>,
    /// What `WITH` has defined under each name, the innermost last.
    defined: HashMap<&'a str, Vec<Definition>>,
}

#[derive(Default)]
struct Definition {
    is_read: bool,
}

impl<'a> NameFinder<'a> {
    fn query(&mut self, query: &'a Query) {
        let Query { with, body, order_by, distribute_by, offset: _, limit: _ } = query;
        for named in with {
            self.defined.entry(&named.name).or_default().push(Definition::default());
        }
        self.body(body);
        self.sort_keys(order_by);
        self.expressions(distribute_by);
        // Each sees only those before it. One that nothing reads is never planned.
        for named in with.iter().rev() {
            let definition = self.defined.get_mut(named.name.as_str()).and_then(Vec::pop);
            if definition.is_some_and(|definition| definition.is_read) {
                self.query(&named.query);
            }
        }
    }

    fn body(&mut self, body: &'a Body) {
        match body {
            Body::Select(select) => self.select(select),
            Body::Values(rows) => self.expressions(rows.iter().flatten()),
            Body::Nested(query) => self.query(query),
            Body::Combined { operator: _, all: _, sides } => {
                sides.iter().for_each(|side| self.query(side));
            }
        }
    }

    fn select(&mut self, select: &'a Select) {
        let Select {
            distinct: _,
            items,
            from,
            filter,
            group_by,
            grouping_sets: _,
            having,
            windows,
            qualify,
        } = select;
        if let Some(source) = from {
            self.source(source);
        }
        self.expressions(items.iter().map(|(expr, _)| expr));
        self.expressions(filter.iter().chain(group_by).chain(having).chain(qualify));
        for (_, window) in windows {
            self.window(window);
        }
    }

    fn source(&mut self, source: &'a TableSource) {
        match source {
            TableSource::Table { name, alias: _, first_rows: _ } => self.table(name),
            TableSource::Query(named) => self.query(&named.query),
            TableSource::Join(join) => {
                let Join { kind: _, left, right, on, using: _ } = &**join;
                self.source(left);
                self.source(right);
                self.expressions(on);
            }
            TableSource::LateralView(view) => {
                let LateralView { input, outer: _, call, alias: _, columns: _ } = &**view;
                self.source(input);
                self.call(call);
            }
        }
    }

    fn table(&mut self, name: &'a TableName) {
        let definition = self.defined.get_mut(name.name.as_str()).and_then(|all| all.last_mut());
        match definition {
            Some(definition) if name.database.is_none() => definition.is_read = true,
            _ => self.found.push(name),
        }
    }

    fn expressions(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        for expr in exprs {
            self.expression(expr);
        }
    }

    fn expression(&mut self, expr: &'a Expr) {
        match expr {
            Expr::Null
            | Expr::Boolean(_)
            | Expr::Number(_)
            | Expr::Text(_)
            | Expr::Name(_)
            | Expr::Star(_) => {}
            Expr::Field(inner, _) | Expr::Cast(inner, _) | Expr::Interval(inner, _) => {
                self.expression(inner);
            }
            Expr::Call(call) => self.call(call),
            Expr::Case(parts) => self.expressions(parts),
            Expr::InQuery(value, query) => {
                self.expression(value);
                self.query(query);
            }
            Expr::Exists(query) | Expr::Subquery(query) => self.query(query),
        }
    }

    fn call(&mut self, call: &'a Call) {
        let Call { name: _, arguments, distinct: _, ignore_nulls: _, over } = call;
        self.expressions(arguments);
        if let Some(window) = over {
            self.window(window);
        }
    }

    fn window(&mut self, window: &'a Window) {
        let Window { base: _, partition_by, order_by, frame: _ } = window;
        self.expressions(partition_by);
        self.sort_keys(order_by);
    }

    fn sort_keys(&mut self, keys: &'a [SortKey]) {
        self.expressions(keys.iter().map(|key| &key.expr));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::parse_query;

    fn found(query: &str) -> String {
        let names = names_in_query(&parse_query(query).unwrap());
        let mut names: Vec<_> = names.iter().map(ToString::to_string).collect();
        names.sort();
        names.join(" ")
    }

    #[test]
    fn a_name_is_found_in_any_clause() {
        let query = "SELECT (SELECT 1 FROM a), sum(n) OVER (ORDER BY (SELECT 1 FROM b))
            FROM c LATERAL VIEW explode((SELECT m FROM d)) x AS y
            JOIN (SELECT 1 FROM e UNION SELECT 1 FROM f) u ON EXISTS (SELECT 1 FROM g)
            WHERE n IN (SELECT n FROM h) HAVING CASE WHEN n THEN (SELECT 1 FROM i) END
            ORDER BY (SELECT 1 FROM other.j)";
        assert_eq!(found(query), "a b c d e f g h i other.j");
    }

    #[test]
    fn with_hides_a_table_only_from_what_follows_it() {
        assert_eq!(found("WITH t AS (SELECT * FROM t) SELECT * FROM t, d.t"), "d.t t");
        assert_eq!(
            found("WITH a AS (SELECT * FROM b), b AS (SELECT * FROM a) SELECT * FROM b"),
            "b"
        );
        assert_eq!(found("SELECT * FROM (WITH t AS (SELECT 1) SELECT * FROM t) s, t"), "t");
        assert_eq!(found("WITH unread AS (SELECT * FROM a) SELECT * FROM b"), "b");
    }
}
