//! `${…}`, which Hive replaces anywhere in a statement, quotes included.

use std::ops::Range;

use howdah_common::{Error, Filled, Result};

use crate::limits::{MAX_BYTES, check_tokens, too_large};

const MAX_DEPTH: usize = 40;

/// Where each `${NAME}` lies.
fn references(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("${").filter_map(|(start, _)| {
        let rest = &text[start + 2..];
        let length = rest.find(['}', '$', ' ']).filter(|length| *length > 0)?;
        rest[length..].starts_with('}').then_some(start..start + length + 3)
    })
}

fn name<'a>(text: &'a str, reference: &Range<usize>) -> &'a str {
    &text[reference.start + 2..reference.end - 1]
}

pub fn variable_names(text: &str) -> impl Iterator<Item = &str> {
    references(text).map(|reference| name(text, &reference))
}

/// As Hive does: again in what was put in, and leaving unknown names be.
pub fn substitute(
    statement: Filled,
    look_up: impl Fn(&str) -> Result<Option<Filled>>,
) -> Result<Filled> {
    let mut text = statement;
    for _ in 0..MAX_DEPTH {
        let mut next = Filled::default();
        let mut copied = 0;
        for reference in references(&text.text) {
            let inside = reference.start + 1..reference.end - 1;
            if !text.touching(&inside).is_empty() {
                return Err(Error::invalid("a value would name a Hive variable")
                    .hint("write the whole of `${…}` in the SQL itself"));
            }
            let Some(value) = look_up(name(&text.text, &reference))? else { continue };
            next.append(&text.slice(copied..reference.start));
            next.append(&value);
            copied = reference.end;
            if next.text.len() > MAX_BYTES {
                return Err(too_large(format!(
                    "with its variables filled in, a statement may have {} MiB",
                    MAX_BYTES >> 20
                )));
            }
        }
        next.append(&text.slice(copied..text.text.len()));
        if next.text == text.text {
            check_tokens(&text.text)?;
            return Ok(text);
        }
        text = next;
    }
    Err(Error::invalid("a variable's value uses the variable itself"))
}
