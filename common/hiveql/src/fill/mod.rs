//! Puts a template's values into a script, so that each stays a value.
//!
//! Each is written for its place. The script is then read as an engine will read it, variables
//! included, beside the same script with a plain name for each value.
//!
//! Invariant: the two have the same strings, comments and statements, or the script is refused.

use std::{collections::BTreeMap, ops::Range};

use howdah_common::{Error, Filled, PathKind, Result};

use crate::{
    lexer::{Lexeme, TokenKind, is_word_char, tokens, words},
    limits::{MAX_BYTES, check_length, check_tokens, too_large},
    quote::{escape, unescape},
    split::{split_filled, unclosed},
    variables::substitute,
    words::{DESTRUCTIVE, STRUCTURAL, VERBS},
};

/// What stands for every value while their places are found.
const PLAIN: &str = "x";

/// The words that a path follows.
const BEFORE_PATHS: &[&str] =
    &["location", "managedlocation", "directory", "inpath", "to", "jar", "file", "archive"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ValuePosition {
    /// Outside quotes, as a token of its own or the start of one.
    Code,
    /// Outside quotes, just after other letters or digits.
    RestOfName,
    Text,
    QuotedName,
    Comment,
    /// In the arguments of a command, where nothing can be escaped.
    Command,
}

/// `script` holds its values as they were given. `variables` are the job's `${hivevar:…}`.
/// `count` is told how many bytes the variables add to each statement, and may refuse.
pub fn fill(
    script: &Filled,
    variables: &BTreeMap<String, Filled>,
    count: impl Fn(usize) -> Result<()>,
) -> Result<String> {
    if script.values.is_empty() && variables.values().all(|variable| variable.values.is_empty()) {
        return Ok(script.text.clone());
    }
    check_length(&script.text)?;
    check_tokens(&script.text)?;
    let written = write_values(script)?;
    check_values(&written)?;
    let mut expanded_bytes = 0;
    let mut known: BTreeMap<String, Filled> =
        variables.iter().map(|(name, value)| (format!("hivevar:{name}"), value.clone())).collect();
    for (statement, filled) in split_filled(&written)? {
        let length = filled.text.len();
        let expanded = substitute(filled, |name| {
            let spellings = [name.into(), format!("hivevar:{name}"), format!("hiveconf:{name}")];
            Ok(spellings.iter().find_map(|name| known.get(name)).cloned())
        })?;
        expanded_bytes += expanded.text.len();
        if expanded_bytes > MAX_BYTES {
            return Err(too_large(format!(
                "with its variables filled in, a script may have {} MiB",
                MAX_BYTES >> 20
            )));
        }
        count(expanded.text.len().saturating_sub(length))?;
        if statement.starts_with("set") {
            known.extend(assignment(&expanded));
        } else {
            check_values(&expanded)?;
        }
        check_paths(&expanded)?;
    }
    Ok(written.text)
}

/// Dates, paths and names: what can end no string and start no clause.
pub fn is_harmless(text: &str) -> bool {
    text.chars().all(is_harmless_char) && !text.contains("--")
}

fn is_harmless_char(c: char) -> bool {
    c.is_alphanumeric() || "_-.:/+".contains(c)
}

fn write_values(script: &Filled) -> Result<Filled> {
    let mut written = Filled::default();
    let mut copied = 0;
    for (span, place) in script.values.iter().zip(places(&with_plain_values(script))?) {
        written.text.push_str(&script.text[copied..span.start]);
        copied = span.end;
        let value = &script.text[span.clone()];
        match place {
            ValuePosition::Text => written.push_value(&escape(value)),
            ValuePosition::Comment => {
                let blanked = value.replace(|c| !is_harmless_char(c) || c == '/', " ");
                written.push_value(if blanked.is_empty() { " " } else { &blanked });
            }
            ValuePosition::Code | ValuePosition::RestOfName
                if !is_name(value) && !is_number(value) =>
            {
                return Err(not_code(value));
            }
            // Two minus signs would start a comment.
            ValuePosition::Code if written.text.ends_with('-') && value.starts_with('-') => {
                written.text.push(' ');
                written.push_value(value);
            }
            ValuePosition::Code
            | ValuePosition::RestOfName
            | ValuePosition::QuotedName
            | ValuePosition::Command => {
                written.push_value(value);
            }
        }
    }
    written.text.push_str(&script.text[copied..]);
    Ok(written)
}

fn with_plain_values(script: &Filled) -> Filled {
    let mut plain = Filled::default();
    let mut copied = 0;
    for span in &script.values {
        plain.text.push_str(&script.text[copied..span.start]);
        plain.push_value(PLAIN);
        copied = span.end;
    }
    plain.text.push_str(&script.text[copied..]);
    plain
}

/// The place of each value of a script whose values are plain.
fn places(plain: &Filled) -> Result<Vec<ValuePosition>> {
    let mut places = Vec::new();
    let mut values = plain.values.iter().peekable();
    for statement in tokens(&plain.text).split(|token| token.kind == TokenKind::End) {
        let first = statement.iter().find(|token| !token.is_blank());
        let in_command = first.is_some_and(Lexeme::starts_command);
        let in_set = first.is_some_and(|first| first.is("set"));
        for token in statement {
            while let Some(value) = values.next_if(|value| value.start < token.span.end) {
                places.push(match token.kind {
                    TokenKind::Unclosed => return Err(unclosed(token)),
                    TokenKind::Comment | TokenKind::Hint => ValuePosition::Comment,
                    // Quotes stay in a variable, and count where it is used.
                    TokenKind::Text if in_set || !in_command => ValuePosition::Text,
                    _ if in_command => ValuePosition::Command,
                    TokenKind::QuotedName => ValuePosition::QuotedName,
                    _ if value.start > token.span.start => ValuePosition::RestOfName,
                    _ => ValuePosition::Code,
                });
            }
        }
    }
    Ok(places)
}

/// Judges values that have been written for their places.
fn check_values(script: &Filled) -> Result<()> {
    let plain = with_plain_values(script);
    for (span, place) in script.values.iter().zip(places(&plain)?) {
        let value = &script.text[span.clone()];
        let fits = match place {
            ValuePosition::Code => value.split('.').all(is_name) || is_number(value),
            ValuePosition::RestOfName => value.chars().all(is_word_char),
            ValuePosition::QuotedName => !value.contains(['`', ';', '{', '\\', '\n']),
            ValuePosition::Command => is_harmless(value),
            ValuePosition::Text | ValuePosition::Comment => true,
        };
        if !fits {
            return Err(misfit(value, place));
        }
    }
    let found = tokens(&script.text);
    if frame(script, &found) != frame(&plain, &tokens(&plain.text)) {
        return Err(Error::invalid("a value would change where a string or a comment ends")
            .hint("put the value in quotes of its own: '{{ … }}'"));
    }
    for statement in found.split(|token| token.kind == TokenKind::End) {
        for (at, token) in statement.iter().filter(|token| !token.is_blank()).enumerate() {
            let own = script.slice(token.span.clone());
            match token.kind {
                _ if own.values.is_empty() => {}
                TokenKind::Word => check_word(token, at == 0)?,
                TokenKind::Text if is_raw(script, token) => check_raw(&own)?,
                TokenKind::Text => _ = read_string(script, token)?,
                _ => {}
            }
        }
    }
    Ok(())
}

/// The tokens that are not code, placed as they would be if each value were one byte long.
fn frame(script: &Filled, tokens: &[Lexeme]) -> Vec<(TokenKind, Range<usize>)> {
    let mut values = script.values.iter().peekable();
    let mut bytes = 0;
    let mut count = 0;
    // For the bytes that start and end a token, none of which belongs to a value.
    let mut place = |offset: usize| {
        while let Some(value) = values.next_if(|value| value.end <= offset) {
            bytes += value.len();
            count += 1;
        }
        offset + count - bytes
    };
    let mut frame = Vec::new();
    for token in tokens {
        let Range { start, end } = token.span;
        match token.kind {
            TokenKind::Space
            | TokenKind::Word
            | TokenKind::Number
            | TokenKind::Mark
            | TokenKind::Other => {}
            // It ends with its line, perhaps in a value.
            TokenKind::Comment if token.text.starts_with("--") => {
                frame.push((token.kind, place(start)..place(end)));
            }
            kind => frame.push((kind, place(start)..place(end - 1))),
        }
    }
    frame
}

fn check_word(token: &Lexeme, starts_statement: bool) -> Result<()> {
    let is_among = |words: &[&str]| words.iter().any(|word| token.is(word));
    let is_keyword = is_among(STRUCTURAL) && !token.is("null")
        || is_among(DESTRUCTIVE)
        || starts_statement && is_among(VERBS);
    if !is_keyword {
        return Ok(());
    }
    Err(Error::invalid(format!("`{}` is a keyword of SQL, and so no value", token.text))
        .hint("put a name in backticks, or choose between keywords with {% if %}"))
}

/// Spark reads no escapes in `r'…'`.
fn is_raw(script: &Filled, string: &Lexeme) -> bool {
    let before = script.text[..string.span.start].strip_suffix(['r', 'R']);
    before.is_some_and(|before| !before.ends_with(is_word_char))
}

fn check_raw(string: &Filled) -> Result<()> {
    if string.values.iter().any(|span| string.text[span.clone()].contains('\\')) {
        return Err(Error::invalid("a raw string cannot hold this value, since it has no escapes")
            .hint("put the value in a plain string, and join the two with `concat`"));
    }
    Ok(())
}

/// What a string stands for. Fails if a value would be read as part of an escape.
fn read_string(script: &Filled, token: &Lexeme) -> Result<Filled> {
    let body = script.slice(token.span.start + 1..token.span.end - 1);
    let read_apart = || {
        let mut string = Filled::default();
        let mut copied = 0;
        for span in &body.values {
            string.text.push_str(&unescape(&body.text[copied..span.start])?);
            string.push_value(&unescape(&body.text[span.clone()])?);
            copied = span.end;
        }
        string.text.push_str(&unescape(&body.text[copied..])?);
        Some(string)
    };
    let whole = unescape(&body.text);
    read_apart().filter(|apart| Some(&apart.text) == whole.as_ref()).ok_or_else(|| {
        Error::invalid("a backslash comes just before a value").hint("double the backslash")
    })
}

fn check_paths(statement: &Filled) -> Result<()> {
    let found = words(&statement.text);
    let Some(first) = found.first().filter(|_| !statement.values.is_empty()) else { return Ok(()) };
    if first.starts_command() {
        return check_arguments(statement, first.is("set"));
    }
    check_path_option(statement, &found)?;
    let is_import = first.is("import");
    let mut follows_keyword = false;
    // Strings side by side are one.
    for run in found.chunk_by(|a, b| a.kind == TokenKind::Text && b.kind == TokenKind::Text) {
        if run[0].kind == TokenKind::Text && follows_keyword {
            let mut path = Filled::default();
            for token in run {
                path.append(&read_string(statement, token)?);
            }
            path.check_path(PathKind::Pattern)?;
        }
        follows_keyword =
            BEFORE_PATHS.iter().any(|word| run[0].is(word)) || is_import && run[0].is("from");
    }
    Ok(())
}

/// Spark's `OPTIONS (path '…')`, whose key may be quoted or have a `=`.
fn check_path_option(statement: &Filled, words: &[Lexeme]) -> Result<()> {
    let options =
        words.iter().skip_while(|word| !word.is("options")).take_while(|it| it.text != ")");
    let options: Vec<_> = options.filter(|word| word.text != "=").collect();
    for pair in options.windows(2) {
        let is_key = pair[0].text.trim_matches(['\'', '"']).eq_ignore_ascii_case("path");
        if is_key && pair[1].kind == TokenKind::Text {
            read_string(statement, pair[1])?.check_path(PathKind::Pattern)?;
        }
    }
    Ok(())
}

/// Any argument of `dfs` or `ADD` may be a path. One of `SET` is if it is written as one.
fn check_arguments(command: &Filled, is_set: bool) -> Result<()> {
    let mut start = 0;
    let is_gap = |c: char| c.is_ascii_whitespace() || "'\"".contains(c) || is_set && c == '=';
    for word in command.text.split(is_gap) {
        let argument = command.slice(start..start + word.len());
        start += word.len() + 1;
        let starts_with_value = argument.values.first().is_some_and(|value| value.start == 0);
        if !is_set && starts_with_value && word.starts_with('-') {
            return Err(Error::invalid(format!("`{word}` would be an option of the command")));
        }
        if !is_set || !starts_with_value && (word.starts_with('/') || word.contains("://")) {
            argument.check_path(PathKind::Pattern)?;
        }
    }
    Ok(())
}

/// The full name of the variable that a `SET` gives a value, and that value.
fn assignment(command: &Filled) -> Option<(String, Filled)> {
    let (before, value) = command.text.split_once('=')?;
    let key = before.split_whitespace().last()?;
    let name = if key.contains(':') { key.into() } else { format!("hiveconf:{key}") };
    let padded = command.slice(before.len() + 1..command.text.len());
    let start = value.len() - value.trim_start().len();
    let end = start + value.trim().len();
    let clamp = |at: usize| at.clamp(start, end) - start;
    let values = padded.values.iter().map(|span| clamp(span.start)..clamp(span.end)).collect();
    Some((name, Filled { text: value.trim().into(), values }))
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_word_char)
}

fn is_number(text: &str) -> bool {
    text.parse::<f64>().is_ok_and(f64::is_finite)
}

fn not_code(value: &str) -> Error {
    Error::invalid(format!("`{value}` is neither a number nor a plain name"))
        .hint("in SQL, put text in quotes: '{{ … }}'")
}

fn misfit(value: &str, place: ValuePosition) -> Error {
    match place {
        ValuePosition::Command => {
            Error::invalid(format!("`{value}` cannot be part of a SET, ADD or dfs command"))
                .hint("use the template in the query itself, inside quotes")
        }
        ValuePosition::QuotedName | ValuePosition::RestOfName => {
            Error::invalid(format!("`{value}` cannot be part of a name in SQL"))
        }
        ValuePosition::Code | ValuePosition::Text | ValuePosition::Comment => not_code(value),
    }
}

#[cfg(test)]
mod tests;
