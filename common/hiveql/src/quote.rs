//! Writes names and strings as HiveQL, and reads them back.

use std::ops::Range;

use howdah_common::quote_name;

/// `TABLE` or `DATABASE.TABLE`.
pub fn quote_table(table: &str) -> String {
    table.split('.').map(quote_name).collect::<Vec<_>>().join(".")
}

pub fn unquote_name(quoted: &str) -> String {
    quoted[1..quoted.len() - 1].replace("``", "`")
}

/// A string that no splitter of scripts and no `${…}` can see into.
pub fn quote_text(text: &str) -> String {
    format!("'{}'", escape(text))
}

/// `text` as it stands between either kind of quote. Codes are octal, since Hive 1.2 misreads `\u`.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\\' | '\'' | '"' => escaped.extend(['\\', c]),
            // Hive fills in `${…}` even inside quotes, and what comes before may be a `$`.
            '{' if escaped.is_empty() || escaped.ends_with('$') => escaped.push_str("\\{"),
            '\n' => escaped.push_str("\\n"),
            '\r' => escaped.push_str("\\r"),
            '\t' => escaped.push_str("\\t"),
            ';' | '\0'..='\x1f' => escaped.push_str(&format!("\\{:03o}", u32::from(c))),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// The string that `body` stands for between quotes. `None` if it ends in a lone backslash.
pub fn unescape(body: &str) -> Option<String> {
    // Java's strings, in which two escapes may make one character.
    let mut units: Vec<u16> = Vec::new();
    let mut rest = body;
    while let Some((plain, escaped)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        rest = &escaped[read_escape(escaped, &mut units)?..];
    }
    units.extend(rest.encode_utf16());
    Some(String::from_utf16_lossy(&units))
}

/// Reads what follows a backslash, and returns its length.
fn read_escape(text: &str, units: &mut Vec<u16>) -> Option<usize> {
    let code = |span: Range<usize>, radix: u32| {
        let digits = text.get(span).filter(|digits| digits.chars().all(|c| c.is_digit(radix)));
        u16::from_str_radix(digits?, radix).ok()
    };
    let first = text.chars().next()?;
    let (unit, length) = match (first, code(1..5, 16), code(0..3, 8)) {
        ('u', Some(unit), _) => (unit, 5),
        ('0' | '1', _, Some(unit)) => (unit, 3),
        ('0', ..) => (0, 1),
        ('b', ..) => (8, 1),
        ('t', ..) => (9, 1),
        ('n', ..) => (10, 1),
        ('r', ..) => (13, 1),
        ('Z', ..) => (26, 1),
        _ => {
            // These two keep their backslash, for `LIKE`.
            units.extend(matches!(first, '%' | '_').then_some(u16::from(b'\\')));
            units.extend_from_slice(first.encode_utf16(&mut [0; 2]));
            return Some(first.len_utf8());
        }
    };
    units.push(unit);
    Some(length)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{tokens, variable_names};

    #[test]
    fn a_value_cannot_leave_its_quotes() {
        assert_eq!(quote_text("\\d'; ${x}\n\u{1}é"), r"'\\d\'\073 $\{x}\n\001é'");
        assert_eq!(quote_name("a`b"), "`a``b`");
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn what_is_quoted_is_one_token_and_reads_back(
            text in "[a07u%;'\"`\\\\${}\n\t\u{0}é🐘-]{0,8}",
        ) {
            let string = quote_text(&text);
            let name = quote_name(&text);
            prop_assert_eq!((tokens(&string).len(), tokens(&name).len()), (1, 1));
            prop_assert_eq!(variable_names(&string).count(), 0);
            prop_assert_eq!(unescape(&string[1..string.len() - 1]), Some(text.clone()));
            prop_assert_eq!(unquote_name(&name), text);
        }
    }
}
