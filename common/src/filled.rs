//! Text that knows which of its stretches a template filled in, and the rule for those in a path.

use std::ops::Range;

use crate::{Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filled {
    pub text: String,
    /// Where the values lie, in order. One may be empty.
    pub values: Vec<Range<usize>>,
}

/// How a path is read by whoever is given it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathKind {
    Exact,
    /// As a glob, and by Hadoop also as a list.
    Pattern,
}

impl Filled {
    /// Text that holds no value.
    pub fn written(text: impl Into<String>) -> Self {
        Self { text: text.into(), values: Vec::new() }
    }

    pub fn push_value(&mut self, value: &str) {
        let start = self.text.len();
        self.text.push_str(value);
        self.values.push(start..self.text.len());
    }

    pub fn append(&mut self, other: &Self) {
        let shift = self.text.len();
        self.text.push_str(&other.text);
        self.values.extend(other.values.iter().map(|at| at.start + shift..at.end + shift));
    }

    /// Values are cut to the range. An empty one at either end is kept.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let clamp = |at: usize| at.clamp(range.start, range.end) - range.start;
        let inside = |value: &&Range<usize>| {
            value.is_empty() || value.start < range.end && range.start < value.end
        };
        let values = self.touching(&range).iter().filter(inside);
        let values = values.map(|value| clamp(value.start)..clamp(value.end)).collect();
        Self { text: self.text[range].into(), values }
    }

    /// The values that overlap `range` or end at its edge.
    pub fn touching(&self, range: &Range<usize>) -> &[Range<usize>] {
        let first = self.values.partition_point(|value| value.end < range.start);
        let end = self.values.partition_point(|value| value.start <= range.end);
        &self.values[first..end]
    }

    /// Refuses a value that makes this path name anything but the one place that was meant.
    pub fn check_path(&self, kind: PathKind) -> Result<()> {
        let path = self.text.escape_debug();
        let wildcards = match kind {
            PathKind::Exact => "*?",
            PathKind::Pattern => "*?[]{}\\,",
        };
        for value in &self.values {
            if let Some(found) = self.text[value.clone()].chars().find(|c| wildcards.contains(*c)) {
                return Err(Error::invalid(format!("a value puts `{found}` in the path `{path}`"))
                    .hint("a value names one place: write wildcards in the pipeline file itself"));
            }
        }
        let mut start = 0;
        for part in self.text.split('/') {
            let span = start..start + part.len();
            start = span.end + 1;
            let values = self.touching(&span);
            if values.is_empty() {
                continue;
            }
            if part == ".." {
                return Err(Error::invalid(format!(
                    "a value climbs out of its folder in `{path}`"
                ))
                .hint("a value in a path cannot hold `..`"));
            }
            let has_no_name = part == "." || part.chars().all(|c| "*?".contains(c));
            if has_no_name && !(part.is_empty() && self.is_spare_slash(span.start, values)) {
                return Err(Error::invalid(format!("a value leaves a part of `{path}` empty"))
                    .hint("the path would name the folder above; give the value a name"));
            }
        }
        Ok(())
    }

    /// Whether the empty part at `at` comes only from how whole paths are written: with a slash in
    /// front, with `hdfs:///` in front, or with a slash behind.
    fn is_spare_slash(&self, at: usize, values: &[Range<usize>]) -> bool {
        let before = &self.text[..at];
        let after_scheme = before.split_once(':').is_some_and(|(scheme, slashes)| {
            !scheme.contains('/') && matches!(slashes, "/" | "//")
        });
        let is_harmless = |value: &Range<usize>| {
            let ends_leading_value = value.start == 0 && value.end == at;
            !value.is_empty() && (value.start == at || ends_leading_value || after_scheme)
        };
        values.iter().all(is_harmless)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::StorePath;

    /// Each `@` takes the next value.
    fn fill(template: &str, values: &[&str]) -> Filled {
        let mut filled = Filled::default();
        let mut values = values.iter();
        for c in template.chars() {
            match c {
                '@' => filled.push_value(values.next().unwrap()),
                _ => filled.text.push(c),
            }
        }
        filled
    }

    #[test]
    fn a_value_may_be_a_name_several_names_or_a_whole_path() {
        for (template, value) in [
            ("/a/@", "2024/01"),
            ("/a/@/*", "x y"),
            ("/a/out@", ""),
            ("/backup/@", "/data/x"),
            ("@/x", "/data/"),
            ("@", "hdfs:///data/"),
            ("hdfs://@", "/data"),
            ("/a/@*", "2024-"),
            ("/a/../@", "..x"),
        ] {
            let checked = fill(template, &[value]).check_path(PathKind::Pattern);
            assert_eq!(checked, Ok(()), "{template} with {value}");
        }
        assert_eq!(fill("/a/@", &["Paris, TX [2]"]).check_path(PathKind::Exact), Ok(()));
    }

    #[test]
    fn a_value_is_no_wildcard_no_way_up_and_no_gap() {
        for (template, values) in [
            ("/a/@", &["*"][..]),
            ("/a/@", &["x,/b"]),
            ("/a/@", &["{x}"]),
            ("/a/@*", &[""]),
            ("@/x", &[""]),
            ("/a/@@", &["", ""]),
            ("/a/@@", &[".", "."]),
            ("/a/.@./b", &[""]),
            ("/a/@", &["2024/"]),
            ("/a/@", &["2024//05"]),
            ("/a/@", &["/"]),
            ("hdfs://@/x", &[""]),
        ] {
            let checked = fill(template, values).check_path(PathKind::Pattern);
            assert!(checked.is_err(), "{template} with {values:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn an_accepted_path_is_at_least_as_deep_as_its_template(
            template in "/base(/[.a]{0,2}@[.a]{0,2}@?){1,2}",
            values in prop::collection::vec("[./a* ]{0,4}", 4),
        ) {
            let filled = fill(&template, &values.iter().map(String::as_str).collect::<Vec<_>>());
            if filled.check_path(PathKind::Exact).is_ok() {
                let path = StorePath::parse(&filled.text).unwrap();
                prop_assert!(path.parts().count() >= template.matches('/').count(), "{path}");
                prop_assert!(!path.as_str().contains('*'));
            }
        }
    }
}
