//! Pieces of what a step tells people.

/// Such as `1 row` or `12,345 rows`.
pub(crate) fn count(number: u64, noun: &str) -> String {
    let mut digits = number.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    format!("{digits} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Quotes `text` for a command that people will paste.
pub(crate) fn shell_word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| "?".into(), Into::into)
}
