//! Mutated scripts, through all that reads HiveQL as text.

use std::collections::BTreeMap;

use howdah_common::Filled;
use howdah_fuzz::{
    Fuzz,
    hiveql::{DICTIONARY, samples},
};

use crate::*;

#[test]
fn tokens_and_statements() {
    Fuzz::new(samples(), DICTIONARY).text(|script| {
        let found = tokens(script);
        assert_eq!(found.iter().map(|token| token.text).collect::<String>(), script);
        assert!(found.iter().all(|token| script[token.span.clone()] == *token.text));
        for statement in split(script).unwrap_or_default() {
            assert!(!statement.text.is_empty());
        }
        let quoted = quote_text(script);
        assert_eq!(tokens(&quoted).len(), 1);
        assert_eq!(unescape(&quoted[1..quoted.len() - 1]).as_deref(), Some(script));
        assert_eq!(unquote_name(&quote_name(script)), script);
    });
}

#[test]
fn reads_and_writes() {
    Fuzz::new(samples(), DICTIONARY).text(|script| {
        tables_read(script);
        let mut footprint = Footprint::default();
        for statement in split(script).unwrap_or_default() {
            footprint.add(&statement.text);
            for write in SqlWrite::all_in(&statement.text) {
                if let SqlWrite::Directory(_, place) = write {
                    assert!(statement.text.get(place).is_some());
                }
            }
        }
    });
}

#[test]
fn variables() {
    Fuzz::new(samples(), DICTIONARY).text(|script| {
        let unknown = substitute(Filled::written(script), |_| Ok(None));
        assert_eq!(unknown.unwrap().text, script);
        if let Ok(known) = substitute(Filled::written(script), |_| Ok(Some(Filled::written("v")))) {
            assert_eq!(variable_names(&known.text).next(), None);
        }
    });
}

/// What lies between `«` and `»` is a value.
#[test]
fn values() {
    let with_values = |sample: String| {
        sample.replace(" 1", " «1»").replace("'a", "'«a'; --»").replace("staff", "«staff»")
    };
    let dictionary = [DICTIONARY, &["«…»", "'«…»'", "«»", "«№», ", "SELECT '«a»';"]].concat();
    Fuzz::new(samples().into_iter().map(with_values), &dictionary).text(|marked| {
        let mut script = Filled::default();
        let mut plain = String::new();
        for piece in marked.split('»') {
            let (written, value) = piece.split_once('«').unzip();
            script.text.push_str(written.unwrap_or(piece));
            plain.push_str(written.unwrap_or(piece));
            if let Some(value) = value {
                script.push_value(value);
                plain.push('x');
            }
        }
        if let Ok(filled) = fill(&script, &BTreeMap::new(), |_| Ok(())) {
            let ends =
                |text| tokens(text).iter().filter(|token| token.kind == TokenKind::End).count();
            assert_eq!(ends(&filled), ends(&plain), "a value changed where statements end");
        }
    });
}
