//! The query syntax of `howdah result search`, which every index shares.

use howdah_common::{Error, Result};

const MAX_PHRASES: usize = 64;

/// Splits a query into what must all be found: its words, and its "quoted phrases".
pub fn phrases(query: &str) -> Result<Vec<String>> {
    let pieces = query.split('"').enumerate().flat_map(|(position, piece)| {
        let quoted = position % 2 == 1;
        piece.split(move |c: char| !quoted && c.is_whitespace())
    });
    let phrases: Vec<_> =
        pieces.filter(|piece| piece.contains(char::is_alphanumeric)).map(String::from).collect();
    if (1..=MAX_PHRASES).contains(&phrases.len()) {
        return Ok(phrases);
    }
    Err(Error::invalid(format!("a search takes from 1 to {MAX_PHRASES} words or quoted phrases")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_in_a_query_is_never_syntax() {
        assert_eq!(phrases(r#"a:b  "old man" - (c "d"#).unwrap(), ["a:b", "old man", "(c", "d"]);
        assert!(phrases(r#" "" * "#).is_err());
        assert!(phrases(&"a ".repeat(65)).is_err());
    }
}
