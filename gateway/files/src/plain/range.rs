//! The `Range` header.
//!
//! `headers::Range` reads it otherwise: it drops a suffix that is longer than the file and a number
//! that is too large, and takes several ranges for one if the others are malformed.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestedRange {
    Between { first: u64, last: u64 },
    Last(u64),
}

impl RequestedRange {
    /// `None` for several ranges or a malformed one, which HTTP lets a server ignore.
    pub fn parse(header: &str) -> Option<Self> {
        let (unit, range) = header.split_once('=')?;
        let number = |text: &str| {
            let is_number = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
            is_number.then(|| text.parse().unwrap_or(u64::MAX))
        };
        if !unit.eq_ignore_ascii_case("bytes") {
            return None;
        }
        let (first, last) = range.trim().split_once('-')?;
        if first.is_empty() {
            return number(last).map(Self::Last);
        }
        let first = number(first)?;
        let last = if last.is_empty() { u64::MAX } else { number(last)? };
        (first <= last).then_some(Self::Between { first, last })
    }

    /// Empty when the file has none of the wanted bytes.
    pub fn within(self, length: u64) -> Range<u64> {
        match self {
            Self::Between { first, last } => first.min(length)..last.saturating_add(1).min(length),
            Self::Last(count) => length.saturating_sub(count)..length,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_form_picks_its_bytes() {
        for (header, expected) in [
            ("bytes=2-4", Some(2..5)),
            ("Bytes=7-", Some(7..10)),
            ("bytes=7-99999999999999999999999", Some(7..10)),
            ("bytes=-3", Some(7..10)),
            ("bytes=-30", Some(0..10)),
            ("bytes=10-", Some(10..10)),
            ("bytes=4-2", None),
            ("bytes=0-1,4-5", None),
            ("lines=0-1", None),
        ] {
            assert_eq!(RequestedRange::parse(header).map(|it| it.within(10)), expected, "{header}");
        }
    }

    proptest! {
        #[test]
        fn a_range_never_leaves_the_file(
            header in "bytes=[0-9]{0,21}[-, +]{1,2}[0-9]{0,21}",
            length in 0..1000_u64,
        ) {
            if let Some(range) = RequestedRange::parse(&header).map(|it| it.within(length)) {
                prop_assert!(range.start <= range.end && range.end <= length);
            }
        }
    }
}
