//! Functions of strings. Positions count characters, from 1.

use howdah_common::{Error, Kind, Result};

use super::scalar::{Arguments, Function, copies, function};
use crate::{types::Type, value::Value};

pub const FUNCTIONS: &[Function] = &[
    function("length|char_length|character_length(text!) int", |row| {
        Ok(row.text(0).chars().count().into())
    }),
    function("length(binary) int", |row| Ok(row.bytes(0).len().into())),
    function("octet_length(bytes) int", |row| Ok(row.bytes(0).len().into())),
    function("lower|lcase(string) string", |row| Ok(row.text(0).to_lowercase().into())),
    function("upper|ucase(string) string", |row| Ok(row.text(0).to_uppercase().into())),
    function("initcap(text) string", |row| Ok(initcap(row.text(0)).into())),
    function("trim(string, string?) string", |row| {
        Ok(row.text(0).trim_matches(|c| row.text_or(1, " ").contains(c)).into())
    }),
    function("ltrim(string, string?) string", |row| {
        Ok(row.text(0).trim_start_matches(|c| row.text_or(1, " ").contains(c)).into())
    }),
    function("rtrim(string, string?) string", |row| {
        Ok(row.text(0).trim_end_matches(|c| row.text_or(1, " ").contains(c)).into())
    }),
    function("reverse(string) string", |row| {
        Ok(String::from_iter(row.text(0).chars().rev()).into())
    }),
    function("concat(string, string*) string", |row| {
        Ok((0..row.values.len()).map(|at| row.text(at)).collect::<String>().into())
    }),
    function("concat_ws(text, any, any*)", |row| Ok(concat_ws(row))).seeing_nulls().resolved_by(
        |arguments| {
            let is_text = |ty: &Type| matches!(ty, Type::String | Type::Void);
            let fits = |ty: &Type| matches!(ty, Type::Array(item) if is_text(item)) || is_text(ty);
            Ok(arguments.iter().all(|argument| fits(&argument.ty)).then_some(Type::String))
        },
    ),
    function("substr|substring(string, bigint, bigint?) string", |row| {
        let start = row.int(1);
        let length = row.int_or(2, i32::MAX.into());
        let are_ints = i32::try_from(start).is_ok() && i32::try_from(length).is_ok();
        Ok(are_ints.then(|| substring(row.text(0), start, length)).into())
    }),
    function("substring_index(string, string, int) string", |row| {
        Ok(substring_index(row.text(0), row.text(1), row.int(2)).into())
    }),
    function("instr(string, string) int", |row| Ok(locate(row.text(1), row.text(0), 1).into())),
    function("locate(string, string, int?) int", |row| {
        let start = row.int_or(2, i64::from(row.values.len() == 2));
        let known = !row.values[..2].iter().any(Value::is_null);
        Ok(known.then(|| locate(row.text(0), row.text(1), start)).into())
    })
    .seeing_nulls(),
    function("lpad(string, int, string) string", |row| pad(row, PadSide::Left)),
    function("rpad(string, int, string) string", |row| pad(row, PadSide::Right)),
    function("repeat(string, int) string", |row| {
        Ok(row.text(0).repeat(copies(row.int(1), row.text(0).len())?).into())
    }),
    function("space(int) string", |row| Ok(" ".repeat(copies(row.int(0), 1)?).into())),
    function("replace(string, string, string) string", |row| {
        Ok(row.text(0).replace(row.text(1), row.text(2)).into())
    }),
    function("translate(text, text, text) string", |row| {
        let translated = |c| match row.text(1).chars().position(|old| old == c) {
            Some(at) => row.text(2).chars().nth(at),
            None => Some(c),
        };
        Ok(row.text(0).chars().filter_map(translated).collect::<String>().into())
    }),
    function("ascii(string) int", |row| {
        Ok(i32::from(row.text(0).bytes().next().unwrap_or(0) as i8).into())
    }),
    function("chr(bigint) string", |row| {
        Ok(String::from_iter((row.int(0) >= 0).then_some(char::from(row.int(0) as u8))).into())
    }),
    function("find_in_set(string, string) int", |row| {
        Ok(row
            .text(1)
            .split(',')
            .position(|item| item == row.text(0))
            .map_or(0, |at| at + 1)
            .into())
    }),
    function("elt(int, string, string*) string", |row| {
        let at = usize::try_from(row.int(0)).ok().filter(|at| *at > 0);
        Ok(at.and_then(|at| row.values.get(at)).cloned().into())
    })
    .seeing_nulls(),
    function("field(text, text, text*) int", |row| {
        let found = row.values[1..].iter().position(|v| !v.is_null() && *v == row.values[0]);
        Ok(found.map_or(0, |at| at + 1).into())
    })
    .seeing_nulls(),
    function("levenshtein(text, text) int", |row| {
        Ok(strsim::levenshtein(row.text(0), row.text(1)).into())
    }),
    function("assert_true(boolean)", |row| match row.values[0] {
        Value::Boolean(true) => Ok(Value::Null),
        _ => Err(Error::new(Kind::JobFailed, "assert_true: the condition does not hold")),
    })
    .seeing_nulls()
    .volatile()
    .resolved_by(|_| Ok(Some(Type::Void))),
];

fn initcap(text: &str) -> String {
    let lower = text.to_lowercase();
    let words = lower.split_inclusive(char::is_whitespace).flat_map(|word| {
        let mut chars = word.chars();
        chars.next().into_iter().flat_map(char::to_uppercase).chain(chars)
    });
    words.collect()
}

fn concat_ws(row: &Arguments) -> Value<'static> {
    let parts = row.values[1..].iter().flat_map(|value| match value {
        // Java prints an array's NULL items.
        Value::Array(items) => items.iter().map(|v| v.borrowed_text().unwrap_or("null")).collect(),
        single => Vec::from_iter(single.borrowed_text()),
    });
    row.values[0].borrowed_text().map(|between| Vec::from_iter(parts).join(between)).into()
}

/// The text after `count` characters.
fn skip(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or("", |(at, _)| &text[at..])
}

fn substring(text: &str, start: i64, length: i64) -> &str {
    let before = if start < 0 { text.chars().count() as i64 + start } else { (start - 1).max(0) };
    let Ok(before) = before.try_into() else { return "" };
    let Ok(length) = length.try_into() else { return "" };
    let rest = skip(text, before);
    &rest[..rest.len() - skip(rest, length).len()]
}

fn substring_index<'a>(text: &'a str, delimiter: &str, count: i64) -> &'a str {
    let nth = (count.unsigned_abs() as usize).saturating_sub(1);
    // Matches may overlap.
    let found =
        || text.char_indices().map(|(at, _)| at).filter(|at| text[*at..].starts_with(delimiter));
    match count {
        _ if count == 0 || delimiter.is_empty() => "",
        1.. => found().nth(nth).map_or(text, |at| &text[..at]),
        // Hive drops only the first character of the match.
        _ => found().nth_back(nth).map_or(text, |at| skip(&text[at..], 1)),
    }
}

fn locate(wanted: &str, text: &str, start: i64) -> usize {
    let Ok(before) = usize::try_from(start - 1) else { return 0 };
    if wanted.is_empty() {
        return usize::from(before <= text.chars().count());
    }
    let rest = skip(text, before);
    let found = rest.find(wanted);
    found.map_or(0, |at| before + rest[..at].chars().count() + 1)
}

enum PadSide {
    Left,
    Right,
}

fn pad(row: &Arguments, side: PadSide) -> Result<Value<'static>> {
    let kept = substring(row.text(0), 1, row.int(1));
    let padding = row.text(2);
    let missing = copies(row.int(1), 4)? - kept.chars().count();
    if row.int(1) < 0 || missing > 0 && padding.is_empty() {
        return Ok(Value::Null);
    }
    let padding: String = padding.chars().cycle().take(missing).collect();
    Ok(match side {
        PadSide::Left => (padding + kept).into(),
        PadSide::Right => (kept.to_owned() + &padding).into(),
    })
}
