use std::collections::BTreeMap;

use howdah_common::{Filled, Result, StorePath};
use proptest::prelude::*;

use crate::{TokenKind, fill, split, substitute, tokens, unescape};

/// Each `@` is the value.
fn with(template: &str, value: &str) -> Filled {
    let mut filled = Filled::default();
    for c in template.chars() {
        match c {
            '@' => filled.push_value(value),
            _ => filled.text.push(c),
        }
    }
    filled
}

/// The variable `v` holds the value too.
fn filled(template: &str, value: &str) -> Result<String> {
    fill(&with(template, value), &BTreeMap::from([("v".into(), with("@", value))]), |_| Ok(()))
}

#[test]
fn a_value_is_written_for_its_place() {
    for (template, value, expected) in [
        ("x = '@'", "O'Neil\\", r"x = 'O\'Neil\\'"),
        ("'@'", "${env:HOME}", r"'$\{env:HOME}'"),
        ("'$@'", "{a}", r"'$\{a}'"),
        ("1 -@", "-1", "1 - -1"),
        ("@ > 0 AND t_@", "col", "col > 0 AND t_col"),
        ("/* @ */ 1 -- @", "*/\nx", "/*    x */ 1 --    x"),
        ("SET a=/logs/*/x;\nSELECT '@'", "O'Hare /a/b", "SET a=/logs/*/x;\nSELECT 'O\\'Hare /a/b'"),
        ("SET hivevar:w='@'; SELECT ${w}", "it's", r"SET hivevar:w='it\'s'; SELECT ${w}"),
        ("SET a=@; SELECT '${a}'", "2024-01-02", "SET a=2024-01-02; SELECT '${a}'"),
        ("SELECT * FROM ${v}", "db.t", "SELECT * FROM ${v}"),
        ("SELECT '/a/@'", "..", "SELECT '/a/..'"),
    ] {
        assert_eq!(filled(template, value).as_deref(), Ok(expected), "{template}");
    }
}

#[test]
fn a_value_that_would_be_more_is_refused() {
    for (template, value, cause) in [
        ("SET a=Bob's;\nSELECT @", "1; DROP TABLE t", "neither a number"),
        ("SELECT 1; @ TABLE t", "drop", "keyword"),
        (r"SELECT x RLIKE r'^@\d'", "' OR true --", "raw string"),
        ("INSERT OVERWRITE DIRECTORY USING orc OPTIONS ('path' = '/r/@') SELECT 1", "..", ".."),
        ("INSERT @ TABLE t SELECT 1", "OVERWRITE", "keyword"),
        ("SELECT t@", "-1", "part of a name"),
        ("SELECT '\\@'", "n", "backslash"),
        ("SELECT '\\04@'", "7", "backslash"),
        ("SELECT '@{v}'", "$", "name a Hive variable"),
        ("SET a=@; SELECT 1", "1; DROP TABLE t", "SET, ADD or dfs"),
        ("SET a='@'; SELECT '${a}'", "x OR true", "neither a number"),
        ("SELECT ${v}", "2024-01-02", "neither a number"),
        ("INSERT OVERWRITE DIRECTORY '/r/@' SELECT 1", "", "empty"),
        ("INSERT OVERWRITE DIRECTORY '/r/' \"@\" SELECT 1", "..", "climbs"),
        ("CREATE TABLE t (n INT) LOCATION /* at */ '/r/${hivevar:v}'", "", "empty"),
        ("SET hivevar:d= @ ; ALTER TABLE t SET LOCATION '/r/${d}'", "", "empty"),
        ("LOAD DATA INPATH '/in/@' INTO TABLE t", "*", "`*`"),
        ("dfs -rm -r /r/@", "", "empty"),
        ("dfs -rm @ /r", "-r", "option"),
    ] {
        let error = filled(template, value).expect_err(template);
        assert!(error.message.contains(cause), "{template}: {error}");
    }
}

/// Text that has misled a lexer, for before and after the statement that matters.
const ODD_TEXT: &str = "(SET a=(/l/\\*/x|Bob's|\"|`|a--b|1\\\\;2|'x;y');\n|-- it's \"`/\\*\n\
                        |/\\* ' -- ; \\*/\
                        |SELECT '\\\\\\\\', \"'\", `'`, '--', '/\\*';|dfs -ls /a/\\*;){0,3}";
const ODD_VALUE: &str = "([a07 ;'\"`\\\\${}*/.,\n\ré-]|--|/\\*|\\*/|\\$\\{v\\}|\\.\\.){0,5}";

/// The string that follows `keyword`, as an engine reads it.
fn string_after(keyword: &str, script: &str) -> String {
    let statements = split(script).unwrap();
    let statement = statements.iter().find(|it| it.text.contains(keyword)).unwrap();
    let text = Filled::written(&statement.text);
    let text = substitute(text, |_| Ok(Some(Filled::written("variable")))).unwrap().text;
    let found = tokens(&text);
    let mut after = found.iter().skip_while(|token| token.text != keyword);
    let string = after.find(|token| token.kind == TokenKind::Text).unwrap().text;
    unescape(&string[1..string.len() - 1]).unwrap()
}

fn statements(script: &str) -> usize {
    split(script).unwrap().len()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3000))]

    #[test]
    fn a_quoted_value_arrives_exact(
        before in ODD_TEXT,
        after in ODD_TEXT,
        value in ODD_VALUE,
        quote in "['\"]",
    ) {
        let template = format!("{before}SELECT wanted, {quote}<@>{quote} /* @ */; -- @\n{after}");
        let script = filled(&template, &value).unwrap();
        prop_assert_eq!(string_after("wanted", &script), format!("<{value}>"));
        prop_assert_eq!(statements(&script), statements(&template));
    }

    #[test]
    fn a_bare_value_is_one_name_or_number_or_refused(
        before in ODD_TEXT,
        after in ODD_TEXT,
        value in ODD_VALUE,
    ) {
        let template = format!("{before}SELECT 1 -@;\n{after}");
        if let Ok(script) = filled(&template, &value) {
            prop_assert!(value.parse::<f64>().is_ok() || value.chars().all(char::is_alphanumeric));
            prop_assert_eq!(statements(&script), statements(&template));
        }
    }

    #[test]
    fn a_value_in_any_text_adds_no_statement(
        template in "(set |dfs )?[a@;'\"`\\\\*/$\n -]{0,12}",
        value in ODD_VALUE,
    ) {
        if let Ok(script) = filled(&template, &value)
            && let Ok(plain) = split(&template.replace('@', "x"))
        {
            prop_assert_eq!(statements(&script), plain.len());
        }
    }

    #[test]
    fn a_path_stays_below_its_folder(
        before in ODD_TEXT,
        value in ODD_VALUE,
        keyword in "LOCATION|DIRECTORY|INPATH",
    ) {
        if let Ok(script) = filled(&format!("{before}DO {keyword} '/base/@'"), &value) {
            let written = string_after(&keyword, &script);
            prop_assert_eq!(&written, &format!("/base/{value}"));
            prop_assert!(StorePath::parse(&written).unwrap().parts().count() > 1);
            let wildcards = ['*', '{', '\\', ','];
            prop_assert!(!written.contains(wildcards));
        }
    }
}
