//! Java's regular expressions, where Rust's can match the same text.

use std::{cell::RefCell, ops::Range, rc::Rc};

use howdah_common::{Error, Result};
use regex::{Captures, Regex};

use crate::error::unsupported;

const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
const CACHED: usize = 64;

// Looked up for every row, where a cache that threads share would cost more than the match.
thread_local! {
    static RECENT: RefCell<Vec<Rc<JavaRegex>>> = const { RefCell::new(Vec::new()) };
}

pub struct JavaRegex {
    source: String,
    regex: Regex,
    /// Java's `$` also matches before a last line break, which Rust's cannot.
    has_end_anchor: bool,
}

impl JavaRegex {
    /// The compiled `pattern`, if it is sure to match `text` as Java's would.
    pub fn for_text(pattern: &str, text: &str) -> Result<Rc<Self>> {
        let known = RECENT.with_borrow(|all| all.iter().find(|one| one.source == pattern).cloned());
        let compiled = known.map_or_else(|| Self::compile(pattern), Ok)?;
        if compiled.has_end_anchor && text.ends_with(LINE_ENDS) {
            return Err(unsupported(format!(
                "`$` in `{pattern}` on text that ends in a line break"
            )));
        }
        Ok(compiled)
    }

    fn compile(pattern: &str) -> Result<Rc<Self>> {
        let Translated { text, has_end_anchor } =
            translate(pattern).ok_or_else(|| refusal(pattern))?;
        let regex = Regex::new(&text).map_err(|cause| {
            let said = cause.to_string();
            refusal(pattern).details(said.lines().last().unwrap_or_default()).caused_by(cause)
        })?;
        let compiled = Rc::new(Self { source: pattern.into(), regex, has_end_anchor });
        RECENT.with_borrow_mut(|all| {
            all.truncate(CACHED);
            all.insert(0, compiled.clone());
        });
        Ok(compiled)
    }

    pub fn regex(&self) -> &Regex {
        &self.regex
    }

    /// Unlike Rust, Java finds an empty match right after another match.
    pub fn matches<'t>(&self, text: &'t str) -> impl Iterator<Item = (Range<usize>, Captures<'t>)> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let groups = (start <= text.len()).then(|| self.regex.captures_at(text, start))??;
            let span = groups.get(0)?.range();
            let step = text[span.end..].chars().next().map_or(1, char::len_utf8);
            start = if span.is_empty() { span.end + step } else { span.end };
            Some((span, groups))
        })
    }

    /// Into at most `limit` pieces. An empty match at the start cuts nothing off.
    pub fn split<'t>(&self, text: &'t str, limit: usize) -> Vec<&'t str> {
        let mut pieces = Vec::new();
        let mut start = 0;
        for (span, _) in self.matches(text).filter(|(span, _)| span.end > 0).take(limit - 1) {
            pieces.push(&text[start..span.start]);
            start = span.end;
        }
        pieces.push(&text[start..]);
        pieces
    }
}

fn refusal(pattern: &str) -> Error {
    unsupported(format!("the regular expression `{pattern}`"))
}

/// A pattern in Rust's spelling.
struct Translated {
    text: String,
    has_end_anchor: bool,
}

fn translate(pattern: &str) -> Option<Translated> {
    let mut out = String::new();
    let mut rest = pattern;
    let mut classes = 0;
    let mut has_end_anchor = false;
    let mut dot_is_all = false;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        match (c, classes) {
            ('\\', _) => rest = escape(rest, &mut out)?,
            ('[', 1..) if rest.starts_with(':') => return None,
            ('[', _) => {
                let start = ["^]", "]"].into_iter().find(|start| rest.starts_with(start));
                let start = start.unwrap_or_default();
                classes += 1;
                rest = &rest[start.len()..];
                out.extend(["[", start]);
            }
            (']', 1..) => {
                classes -= 1;
                out.push(c);
            }
            ('-', 1..) if rest.starts_with('-') => return None,
            ('~', 1..) => out.push_str("\\~"),
            ('.', 0) if !dot_is_all => out.extend(["[^", &String::from_iter(LINE_ENDS), "]"]),
            // Possessive, which Rust would read as a repeat of a repeat.
            ('*' | '+' | '?' | '}', 0) if rest.starts_with('+') => return None,
            ('(', 0) if rest.starts_with('?') && !rest[1..].starts_with([':', '<']) => {
                let (flags, _) = rest[1..].split_once(')').filter(|_| out.is_empty())?;
                // Java's `i` folds only ASCII letters.
                if !flags.chars().all(|f| f == 's' || f == 'i' && pattern.is_ascii()) {
                    return None;
                }
                dot_is_all = flags.contains('s');
                out.push(c);
            }
            _ => {
                has_end_anchor |= (c, classes) == ('$', 0);
                out.push(c);
            }
        }
    }
    Some(Translated { text: out, has_end_anchor })
}

/// Translates what follows a backslash, and returns the rest.
fn escape<'p>(pattern: &'p str, out: &mut String) -> Option<&'p str> {
    let c = pattern.chars().next()?;
    let mut rest = &pattern[c.len_utf8()..];
    let not = if c.is_ascii_uppercase() { "^" } else { "" };
    out.push_str(&match c {
        'd' | 'D' => format!("[{not}0-9]"),
        'w' | 'W' => format!("[{not}0-9A-Za-z_]"),
        's' | 'S' => format!("[{not} \\t-\\r]"),
        'Q' => {
            let (quoted, after) = rest.split_once("\\E").unwrap_or((rest, ""));
            rest = after;
            regex::escape(quoted)
        }
        'p' | 'P' => {
            let (name, after) = rest.strip_prefix('{')?.split_once('}')?;
            rest = after;
            match name.strip_prefix("Is") {
                // Java's named classes are ASCII, and its one- and two-letter ones Unicode's.
                None if name.len() > 2 && is_posix_class(name) => {
                    format!("[{not}[:{}:]]", name.to_lowercase())
                }
                None if name.len() > 2 => return None,
                script => format!("\\{c}{{{}}}", script.unwrap_or(name)),
            }
        }
        'b' | 'B' | 'A' | 'z' | 't' | 'n' | 'r' | 'f' | 'a' | 'x' | 'u' => format!("\\{c}"),
        _ if c.is_ascii_alphanumeric() => return None,
        _ => regex::escape(c.encode_utf8(&mut [0; 4])),
    });
    Some(rest)
}

fn is_posix_class(name: &str) -> bool {
    "Alnum Alpha ASCII Blank Cntrl Digit Graph Lower Print Punct Space Upper XDigit"
        .split(' ')
        .any(|class| class == name)
}
