//! Hadoop's glob syntax: `?`, `*`, `[abc]`, `[a-z]`, `[^a]` or `[!a]`, `{ab,c/d}` and `\c`.

use std::collections::{BTreeMap, BTreeSet};

use howdah_common::{Caller, Error, FileStatus, Kind, Result, StorePath};
use regex::Regex;

use crate::{Store, find, list_all};

const MAX_ALTERNATIVES: usize = 10_000;
/// Of all the alternatives together.
const MAX_EXPANDED_BYTES: usize = 4 << 20;
/// Each is compiled, which costs far more than a plain name.
const MAX_WILDCARDS: usize = 1000;

/// All that matches, in path order; nothing, when nothing does. As in Hadoop, `*` matches hidden
/// names too.
pub async fn glob(store: &dyn Store, caller: &Caller, pattern: &str) -> Result<Vec<FileStatus>> {
    let bad = |error: Error| error.context(format!("cannot use the pattern `{pattern}`"));
    let alternatives = expand_braces(StorePath::parse(pattern)?.as_str()).map_err(bad)?;
    let alternatives: BTreeSet<_> =
        alternatives.iter().map(|text| StorePath::parse(text)).collect::<Result<_>>()?;
    let compiled = compile_all(&alternatives).map_err(bad)?;
    let mut found = BTreeMap::new();
    for alternative in &alternatives {
        let parts: Vec<_> = alternative.parts().map(|part| &compiled[part]).collect();
        for status in search(store, caller, &parts).await? {
            found.insert(status.path.clone(), status);
        }
    }
    Ok(found.into_values().collect())
}

/// Whether the text has any of a pattern's special characters.
pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{', '\\'])
}

enum GlobPart {
    Name(String),
    Wildcard(Regex),
}

/// A path that matches the pattern so far.
struct GlobCandidate {
    path: StorePath,
    /// Known for what a listing gave, and fetched at the end for the rest.
    status: Option<FileStatus>,
}

async fn search(
    store: &dyn Store,
    caller: &Caller,
    parts: &[&GlobPart],
) -> Result<Vec<FileStatus>> {
    let mut candidates = vec![GlobCandidate { path: StorePath::root(), status: None }];
    for part in parts {
        let mut next = Vec::new();
        for GlobCandidate { path, status } in candidates {
            if status.is_none_or(|status| status.is_folder()) {
                next.extend(matches_in(store, caller, &path, part).await?);
            }
        }
        candidates = next;
    }
    let mut found = Vec::new();
    for GlobCandidate { path, status } in candidates {
        match status {
            Some(status) => found.push(status),
            None => found.extend(find(store, caller, &path).await?),
        }
    }
    Ok(found)
}

async fn matches_in(
    store: &dyn Store,
    caller: &Caller,
    folder: &StorePath,
    part: &GlobPart,
) -> Result<Vec<GlobCandidate>> {
    let wildcard = match part {
        GlobPart::Name(name) => {
            return Ok(vec![GlobCandidate { path: folder.join(name)?, status: None }]);
        }
        GlobPart::Wildcard(wildcard) => wildcard,
    };
    let mut entries = match list_all(store, caller, folder).await {
        Err(error) if error.kind == Kind::NotFound => Vec::new(),
        entries => entries?,
    };
    entries.retain(|entry| entry.path != *folder && wildcard.is_match(entry.path.name()));
    let candidate =
        |entry: FileStatus| GlobCandidate { path: entry.path.clone(), status: Some(entry) };
    Ok(entries.into_iter().map(candidate).collect())
}

fn expand_braces(pattern: &str) -> Result<Vec<String>> {
    let mut pending = vec![pattern.to_owned()];
    let mut plain = Vec::new();
    let mut expanded_bytes = 0;
    while let Some(pattern) = pending.pop() {
        let marks = first_group(&pattern)?;
        if let [open, .., close] = marks[..] {
            let head = &pattern[..open];
            let tail = &pattern[close + 1..];
            let choices = marks.windows(2).map(|pair| &pattern[pair[0] + 1..pair[1]]);
            pending.extend(choices.map(|choice| format!("{head}{choice}{tail}")));
        } else {
            expanded_bytes += pattern.len();
            plain.push(pattern);
        }
        if pending.len() + plain.len() > MAX_ALTERNATIVES {
            return Err(too_many(format!("{MAX_ALTERNATIVES} alternatives")));
        }
        if expanded_bytes > MAX_EXPANDED_BYTES {
            return Err(too_many(format!("{} MiB of paths", MAX_EXPANDED_BYTES >> 20)));
        }
    }
    Ok(plain)
}

/// Where the first outermost group has its `{`, its commas and its `}`.
fn first_group(pattern: &str) -> Result<Vec<usize>> {
    let mut marks = Vec::new();
    let mut depth = 0;
    let mut in_class = false;
    let mut characters = pattern.char_indices();
    while let Some((at, character)) = characters.next() {
        match (character, depth) {
            ('\\', _) => {
                characters.next();
            }
            ('[' | ']', _) => in_class = character == '[',
            _ if in_class => {}
            ('{', 0) => {
                marks = vec![at];
                depth = 1;
            }
            ('{', _) => depth += 1,
            (',', 1) => marks.push(at),
            ('}', 1) => return Ok([marks, vec![at]].concat()),
            ('}', 2..) => depth -= 1,
            _ => {}
        }
    }
    if depth == 0 { Ok(Vec::new()) } else { Err(unclosed('{')) }
}

/// Each different part once, since alternatives share most of theirs.
fn compile_all(alternatives: &BTreeSet<StorePath>) -> Result<BTreeMap<&str, GlobPart>> {
    let texts: BTreeSet<_> = alternatives.iter().flat_map(StorePath::parts).collect();
    if texts.iter().filter(|text| text.contains(['*', '?', '['])).count() > MAX_WILDCARDS {
        return Err(too_many(format!("{MAX_WILDCARDS} different names with wildcards")));
    }
    texts.into_iter().map(|text| Ok((text, compile(text)?))).collect()
}

fn compile(part: &str) -> Result<GlobPart> {
    let mut name = String::new();
    let mut expression = String::from("(?s)^");
    let mut wild = false;
    let mut in_class = false;
    let mut characters = part.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, in_class) {
            ('*' | '?', false) => {
                wild = true;
                expression.push_str(if character == '*' { ".*" } else { "." });
            }
            ('[', false) => {
                wild = true;
                in_class = true;
                let negated = characters.next_if(|next| matches!(next, '^' | '!')).is_some();
                expression.push_str(if negated { "[^" } else { "[" });
            }
            (']' | '-', true) => {
                in_class = character == '-';
                expression.push(character);
            }
            _ => {
                let literal = if character == '\\' { characters.next() } else { Some(character) };
                let literal = literal.ok_or_else(|| Error::invalid("nothing follows its `\\`"))?;
                name.push(literal);
                expression.push_str(&regex::escape(literal.encode_utf8(&mut [0; 4])));
            }
        }
    }
    if !wild {
        return Ok(GlobPart::Name(name));
    }
    if in_class {
        return Err(unclosed('['));
    }
    let wildcard = Regex::new(&(expression + "$")).map_err(|error| {
        Error::invalid("a `[…]` is empty, or has a range that runs backwards").caused_by(error)
    })?;
    Ok(GlobPart::Wildcard(wildcard))
}

fn too_many(limit: String) -> Error {
    Error::new(Kind::LimitExceeded, format!("its braces give more than {limit}"))
        .hint("use a wildcard in place of braces, or several patterns")
}

fn unclosed(opener: char) -> Error {
    Error::invalid(format!("its `{opener}` is never closed"))
        .hint(format!("write `\\{opener}` for the character itself"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn matches(pattern: &str, name: &str) -> Result<bool> {
        let parts: Result<Vec<_>> = expand_braces(pattern)?.iter().map(|it| compile(it)).collect();
        Ok(parts?.iter().any(|part| match part {
            GlobPart::Name(literal) => literal == name,
            GlobPart::Wildcard(wildcard) => wildcard.is_match(name),
        }))
    }

    #[test]
    fn each_construct_matches_what_hadoop_matches() {
        for (pattern, yes, no) in [
            ("a?c", "aéc", "ac"),
            ("*.txt", ".a\nb.txt", "a_txt"),
            ("[a-c]x", "bx", "dx"),
            ("[^a]", "b", "a"),
            ("[!a]", "!", "a"),
            ("[{,]", ",", "a"),
            ("{a,b{c,d}}e", "bde", "be"),
            ("x{,y}", "x", "y"),
            ("a\\*", "a*", "ab"),
            ("a+(b)|}*", "a+(b)|}", "aab"),
        ] {
            assert!(matches(pattern, yes).unwrap(), "{pattern} must match {yes}");
            assert!(!matches(pattern, no).unwrap(), "{pattern} must not match {no}");
        }
    }

    #[test]
    fn broken_and_explosive_patterns_are_refused() {
        for pattern in ["a{b", "a[b", "[]", "[z-a]", "a\\"] {
            assert_eq!(matches(pattern, "a").unwrap_err().kind, Kind::InvalidArgument, "{pattern}");
        }
        assert_eq!(matches(&"{a,b}".repeat(40), "a").unwrap_err().kind, Kind::LimitExceeded);
    }

    #[test]
    fn braces_do_not_multiply_the_cost_of_the_rest() {
        let compiled = |pattern: String| {
            let paths = expand_braces(&pattern)?.into_iter().map(|text| text.parse().unwrap());
            compile_all(&paths.collect()).map(|parts| parts.len())
        };
        let braces = "{a,b}".repeat(10);
        assert_eq!(compiled(format!("/{braces}/*/*")).unwrap(), 1024 + 1);
        for rest in ["*".into(), "/long/name".repeat(450)] {
            assert_eq!(compiled(format!("/{braces}{rest}")).unwrap_err().kind, Kind::LimitExceeded);
        }
    }

    proptest! {
        #[test]
        fn an_escaped_name_matches_itself(name in r"[a\\*?\[\]{},^!é.&~-]{1,10}") {
            // Unescaped, the name is a random pattern, which may be refused but must not panic.
            let _ = matches(&name, "a");
            let escaped: String = name.chars().flat_map(|character| ['\\', character]).collect();
            let with_star = format!("{escaped}*");
            prop_assert!(matches(&escaped, &name).unwrap());
            prop_assert!(matches(&with_star, &name).unwrap());
        }
    }
}
