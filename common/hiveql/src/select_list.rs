//! Says which columns a script's result can have, well enough to catch a misspelt one.

use crate::lexer::{Lexeme, TokenKind, each_token};

/// The names that end the items of the last statement's select list. Every column that has a name of
/// its own is among them. `None` where that cannot be told, as with a `*` or a template.
pub fn possible_columns(sql: &str) -> Option<Vec<String>> {
    const ENDS_LIST: &str = "from where group order having limit union except intersect";
    let tokens: Vec<_> = each_token(sql).filter(|token| !token.is_blank()).collect();
    let mut statements = tokens.split(|token| token.kind == TokenKind::End);
    let last = statements.rfind(|statement| !statement.is_empty())?;
    if !last[0].is("select") && !last[0].is("with") || sql.contains("{%") {
        return None;
    }
    let outer = outside_brackets(last);
    let list = outer.into_iter().skip_while(|token| !token.is("select")).skip(1);
    let list: Vec<_> =
        list.take_while(|token| !ENDS_LIST.split(' ').any(|word| token.is(word))).collect();
    if list.iter().any(|token| token.is("transform") || matches!(token.text, "{" | "$")) {
        return None;
    }
    let mut names = Vec::new();
    for item in list.split(|token| token.is(",")) {
        // A call may be of a function that names its own columns, and a quoted name a pattern.
        let name = item.last()?.name()?;
        if !name.chars().all(|c| c.is_alphanumeric() || c == '_') || name == "end" {
            return None;
        }
        names.push(name);
    }
    Some(names)
}

/// A pair of brackets is left as its closing one.
fn outside_brackets<'t, 'a>(tokens: &'t [Lexeme<'a>]) -> Vec<&'t Lexeme<'a>> {
    let mut depth = 0_usize;
    let mut outer = Vec::new();
    for token in tokens {
        match token.text {
            "(" | "[" => depth += 1,
            ")" | "]" => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 {
            outer.push(token);
        }
    }
    outer
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_told_only_where_they_are_certain() {
        for (sql, expected) in [
            ("SELECT max(id) AS Id, t.b, `c` FROM t", Some("id b c")),
            (
                "SET a=b; WITH w AS (SELECT x FROM t) SELECT DISTINCT y, 1 + 2 z FROM w;",
                Some("y z"),
            ),
            ("SELECT count(*) n FROM t WHERE d = '{{ run.date }}' UNION SELECT m", Some("n")),
            ("SELECT * FROM t", None),
            ("SELECT a, t.* FROM t", None),
            ("SELECT explode(m) FROM t", None),
            ("SELECT a, {{ params.more }} FROM t", None),
            ("SELECT ${hivevar:list}, a FROM t", None),
            ("SHOW TABLES", None),
        ] {
            let names = possible_columns(sql).map(|names| names.join(" "));
            assert_eq!(names.as_deref(), expected, "{sql}");
        }
    }
}
