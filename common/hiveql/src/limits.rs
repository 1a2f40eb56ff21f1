//! How large a script may be. Daemons read scripts too, so these bound their time and memory.

use howdah_common::{Error, Kind, Result};

use crate::lexer::each_token;

/// Of a script, and of each statement once its variables are filled in.
pub const MAX_BYTES: usize = 16 << 20;
pub const MAX_STATEMENTS: usize = 100_000;
/// Of one statement, with its spaces and comments.
pub const MAX_TOKENS: usize = 4_000_000;
/// Hive's metastore holds no longer name of a table or a database.
pub const MAX_NAME_BYTES: usize = 256;

pub fn check_length(script: &str) -> Result<()> {
    if script.len() > MAX_BYTES {
        return Err(too_large(format!("a script may have {} MiB", MAX_BYTES >> 20)));
    }
    Ok(())
}

/// For text whose tokens are about to be held all at once.
pub fn check_tokens(text: &str) -> Result<()> {
    if text.len() > MAX_TOKENS && each_token(text).nth(MAX_TOKENS).is_some() {
        return Err(too_many_tokens());
    }
    Ok(())
}

pub fn too_many_tokens() -> Error {
    too_large(format!("a statement may have {MAX_TOKENS} words, marks and spaces"))
}

pub fn too_large(limit: String) -> Error {
    Error::new(Kind::LimitExceeded, limit)
        .hint("split it up, and put long lists of values in a file that a table reads")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use howdah_common::Filled;

    use super::*;
    use crate::{SqlWrite, fill, split, substitute};

    #[test]
    fn a_script_past_a_limit_is_refused() {
        assert_eq!(split(&"a;".repeat(MAX_STATEMENTS)).unwrap().len(), MAX_STATEMENTS);
        for (script, limit) in [
            ("a".repeat(MAX_BYTES + 1), "16 MiB"),
            ("a;".repeat(MAX_STATEMENTS + 1), "100000 statements"),
            ("$".repeat(MAX_TOKENS + 1), "4000000 words"),
        ] {
            let error = split(&script).unwrap_err();
            assert!(error.kind == Kind::LimitExceeded && error.message.contains(limit), "{error}");
        }
    }

    #[test]
    fn variables_cannot_multiply_without_end() {
        let doubling = |_: &str| Ok(Some(Filled::written(format!("${{a}}${{a}}{:9999}", ""))));
        let error = substitute(Filled::written("${a}"), doubling).unwrap_err();
        assert_eq!(error.kind, Kind::LimitExceeded);

        let mut script = Filled::written(format!("SET a={};", "x".repeat(1 << 20)));
        (0..100).for_each(|n| script.text.push_str(&format!("SET b{n}=${{a}};")));
        script.push_value("1");
        assert_eq!(
            fill(&script, &BTreeMap::new(), |_| Ok(())).unwrap_err().kind,
            Kind::LimitExceeded
        );
    }

    #[test]
    fn a_drop_of_a_partition_with_no_brackets_is_read_to_its_end() {
        assert_eq!(SqlWrite::all_in("ALTER TABLE t DROP PARTITION a = 1").len(), 1);
    }
}
