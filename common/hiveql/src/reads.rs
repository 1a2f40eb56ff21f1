//! Finds the tables that a script reads, well enough to order steps. It must cope with templates
//! that are not filled in yet.

use std::collections::BTreeSet;

use crate::lexer::{Lexeme, each_token};

/// Names in lower case, and the marks that shape a `FROM` clause.
fn outline(sql: &str) -> Vec<String> {
    let kept = |token: Lexeme| {
        let is_mark = ["(", ")", ",", ".", ";", "{"].contains(&token.text);
        token.name().or_else(|| is_mark.then(|| token.text.into()))
    };
    each_token(sql).filter_map(kept).collect()
}

/// The unqualified names that follow `FROM` or `JOIN`, less those that a `WITH` defines.
pub fn tables_read(sql: &str) -> BTreeSet<String> {
    let unqualified = all_tables_read(sql).into_iter().filter(|(database, _)| database.is_none());
    unqualified.map(|(_, name)| name).collect()
}

/// The same and the qualified ones, each with its database if it names one.
pub fn all_tables_read(sql: &str) -> BTreeSet<(Option<String>, String)> {
    const ENDS_FROM: &str = "select where group order having limit union except intersect window \
                             sort distribute cluster insert lateral";
    let tokens = outline(sql);
    let word = |at: usize| tokens.get(at).map_or("", String::as_str);
    let mut tables = BTreeSet::new();
    let mut defined = BTreeSet::new();
    // For each open bracket, whether its FROM clause is open.
    let mut outer = Vec::new();
    let mut in_from = false;
    let mut table_is_next = false;
    for (at, token) in tokens.iter().map(String::as_str).enumerate() {
        let expected = std::mem::take(&mut table_is_next);
        match token {
            "(" => {
                outer.push(in_from);
                in_from = expected;
                table_is_next = expected;
            }
            ")" => in_from = outer.pop().unwrap_or(false),
            ";" => {
                in_from = false;
                defined.clear();
            }
            "," => table_is_next = in_from,
            "from" | "join" => {
                in_from = true;
                table_is_next = true;
            }
            "with" => in_from = false,
            "{" | "." => {}
            _ if ENDS_FROM.split_whitespace().any(|end| end == token) => in_from = false,
            database if expected && word(at + 1) == "." => {
                tables.insert((Some(database.to_owned()), word(at + 2).to_owned()));
            }
            name if expected && !defined.contains(name) => {
                tables.insert((None, name.to_owned()));
            }
            name if (word(at + 1), word(at + 2)) == ("as", "(")
                && matches!(word(at.wrapping_sub(1)), "with" | ",") =>
            {
                defined.insert(name);
            }
            _ => {}
        }
    }
    tables
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_are_found_wherever_a_query_reads_them() {
        let read = |sql| tables_read(sql).into_iter().collect::<Vec<_>>().join(" ");
        assert_eq!(
            read("select x, y from A t, `b` left join c on t.x = c.x, d order by e, f"),
            "a b c d"
        );
        assert_eq!(read("SELECT * FROM (SELECT x, y FROM a) s, (b JOIN c) -- FROM d"), "a b c");
        assert_eq!(read("WITH w AS (SELECT 1 FROM a), v AS (SELECT 2) SELECT * FROM w, v"), "a");
        assert_eq!(read("FROM a INSERT INTO t SELECT x, y /* FROM b */ ; SELECT \"from c\""), "a");
        assert_eq!(read("SELECT x FROM a LATERAL VIEW explode(m) t AS k, v"), "a");
        assert_eq!(read("SET x=/logs/*/it's;\nSELECT x FROM a"), "a");
    }
}
