//! Functions that match text against patterns, or take it apart.

use howdah_common::{Error, Kind, Result};
use regex::Captures;

use super::{
    java_regex::JavaRegex,
    scalar::{Arguments, Function, function},
    typed::Typed,
};
use crate::{
    error::unsupported,
    types::Type,
    value::{MapEntries, Value},
};

pub const FUNCTIONS: &[Function] = &[
    function("like(string, string) boolean", |row| Ok(like(row.text(0), row.text(1)).into())),
    function("rlike|regexp(text, text!) boolean", |row| {
        let regex = JavaRegex::for_text(row.text(1), row.text(0))?;
        Ok((!row.text(1).is_empty() && regex.regex().is_match(row.text(0))).into())
    }),
    function("regexp_extract(string, string, int?) string", |row| {
        match JavaRegex::for_text(row.text(1), row.text(0))?.regex().captures(row.text(0)) {
            Some(groups) => Ok(group(&groups, row.int_or(2, 1))?.into()),
            None => Ok("".into()),
        }
    }),
    function("regexp_replace(string, string, string) string", replace),
    function("split(string, string) array<string>", |row| {
        let regex = JavaRegex::for_text(row.text(1), row.text(0))?;
        Ok(regex.split(row.text(0), usize::MAX).into_iter().collect())
    }),
    function("str_to_map(string, string?, string?) map<string,string>", str_to_map).seeing_nulls(),
    function("parse_url(string, string, string?) string", parse_url),
];

/// Whether it asks for a constant prefix, suffix or part. Arrow's own LIKE is then Hive's, and far
/// quicker than [`like`].
pub fn is_plain_like(text: &Typed, pattern: &Typed) -> bool {
    let is_plain = |pattern: String| {
        let inner = pattern.strip_prefix('%').unwrap_or(&pattern);
        let inner = inner.strip_suffix('%').unwrap_or(inner);
        !inner.is_empty() && !inner.contains(['%', '_', '\\'])
    };
    [text, pattern].iter().all(|one| one.ty == Type::String)
        && text.scalar().is_none()
        && pattern.constant().is_some_and(is_plain)
}

/// `%` is any run of characters and `_` any one, unless a backslash comes before it.
fn like(mut text: &str, mut pattern: &str) -> bool {
    // Where to go on if the last `%` has to take one more character.
    let mut retry = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('%') {
            if rest.is_empty() {
                return true;
            }
            pattern = rest;
            retry = Some((text, rest));
            continue;
        }
        let escaped = pattern.strip_prefix('\\').filter(|rest| rest.starts_with(['%', '_']));
        let mut wanted = escaped.unwrap_or(pattern).chars();
        let mut found = text.chars();
        match (wanted.next(), found.next()) {
            (None, None) => return true,
            (Some(one), Some(other)) if one == other || one == '_' && escaped.is_none() => {
                text = found.as_str();
                pattern = wanted.as_str();
            }
            _ => {
                let Some((earlier, rest)) = retry else { return false };
                let Some(taken) = earlier.chars().next() else { return false };
                text = &earlier[taken.len_utf8()..];
                pattern = rest;
                retry = Some((text, rest));
            }
        }
    }
}

fn group<'t>(groups: &Captures<'t>, number: i64) -> Result<Option<&'t str>> {
    let at = usize::try_from(number).ok().filter(|at| *at < groups.len()).ok_or_else(|| {
        Error::new(Kind::JobFailed, format!("the regular expression has no group {number}"))
    })?;
    Ok(groups.get(at).map(|found| found.as_str()))
}

fn replace<'a>(row: &Arguments<'a>) -> Result<Value<'a>> {
    let text = row.text(0);
    let mut out = String::new();
    let mut start = 0;
    let regex = JavaRegex::for_text(row.text(1), text)?;
    for (span, groups) in regex.matches(text) {
        out.push_str(&text[start..span.start]);
        expand(row.text(2), &groups, &mut out)?;
        start = span.end;
    }
    Ok((out + &text[start..]).into())
}

/// `$1` is a group, and a backslash makes the next character plain.
fn expand(replacement: &str, groups: &Captures, out: &mut String) -> Result<()> {
    let refusal = || unsupported(format!("the replacement `{replacement}`"));
    let mut chars = replacement.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => out.push(chars.next().ok_or_else(refusal)?),
            '$' => {
                let mut number = chars.next().and_then(|c| c.to_digit(10)).ok_or_else(refusal)?;
                while let Some(longer) =
                    chars.peek().and_then(|c| Some(number * 10 + c.to_digit(10)?))
                    && (longer as usize) < groups.len()
                {
                    number = longer;
                    chars.next();
                }
                out.extend(group(groups, number.into())?);
            }
            _ => out.push(c),
        }
    }
    Ok(())
}

fn str_to_map<'a>(row: &Arguments<'a>) -> Result<Value<'a>> {
    let Some(text) = row.values[0].borrowed_text() else { return Ok(Value::Map(Vec::new())) };
    let mut pairs = JavaRegex::for_text(row.text_or(1, ","), text)?.split(text, usize::MAX);
    while pairs.last() == Some(&"") && !text.is_empty() {
        pairs.pop();
    }
    let mut entries = MapEntries::default();
    for pair in pairs {
        let halves = JavaRegex::for_text(row.text_or(2, ":"), pair)?.split(pair, 2);
        entries.put(halves[0].into(), halves.get(1).copied().into());
    }
    Ok(entries.into_map())
}

/// As Java's `URL` does it: nothing is decoded, and only the protocols that it knows are URLs.
fn parse_url<'a>(row: &Arguments<'a>) -> Result<Value<'a>> {
    let cut =
        |text: &'a str, at: char| text.split_once(at).map_or((text, None), |(a, b)| (a, Some(b)));
    let (protocol, Some(rest)) = cut(row.text(0).trim_matches(|c| c <= ' '), ':') else {
        return Ok(Value::Null);
    };
    let protocol = protocol.to_lowercase();
    if !["http", "https", "ftp", "file", "mailto"].contains(&protocol.as_str()) {
        return Ok(Value::Null);
    }
    let (rest, fragment) = cut(rest, '#');
    let (authority, file) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len())),
        None => ("", rest),
    };
    let (path, query) = cut(file, '?');
    let (user, address) =
        authority.rsplit_once('@').map_or((None, authority), |(u, a)| (Some(u), a));
    let host_end = address.find(']').map_or(address.find(':'), |at| Some(at + 1));
    let (host, port) = address.split_at(host_end.unwrap_or(address.len()));
    if port.len() > 1 && port.strip_prefix(':').is_none_or(|port| port.parse::<i32>().is_err()) {
        return Ok(Value::Null);
    }
    Ok(match (row.text(1), row.values.len()) {
        ("QUERY", 3) => {
            let query = query.unwrap_or("");
            let pattern = format!("(?:&|^){}=([^&]*)", row.text(2));
            let groups = JavaRegex::for_text(&pattern, query)?.regex().captures(query);
            groups.and_then(|groups| groups.get(1)).map(|found| found.as_str()).into()
        }
        (_, 3) => Value::Null,
        ("PROTOCOL", _) => protocol.into(),
        ("AUTHORITY", _) => rest.starts_with("//").then_some(authority).into(),
        ("USERINFO", _) => user.into(),
        ("HOST", _) => host.into(),
        ("FILE", _) => file.into(),
        ("PATH", _) => path.into(),
        ("QUERY", _) => query.into(),
        ("REF", _) => fragment.into(),
        _ => Value::Null,
    })
}
