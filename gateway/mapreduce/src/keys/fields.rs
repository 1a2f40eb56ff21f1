//! The `sort`-like options, such as `-k2,2nr`, of Hadoop's key-field partitioner and comparator.

use crate::lines::find;

/// The parts of a key that a list of options selects.
#[derive(Clone, Debug)]
pub struct KeyFields {
    separator: Vec<u8>,
    ranges: Vec<FieldRange>,
}

/// One `-k` option. Fields and bytes count from 1, and an end of 0 is open.
#[derive(Clone, Copy, Debug, PartialEq)]
struct FieldRange {
    first_field: usize,
    first_byte: usize,
    last_field: usize,
    last_byte: usize,
    flags: Flags,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Flags {
    pub numeric: bool,
    pub reverse: bool,
}

impl KeyFields {
    /// Gives `None` for no options, and a reason for malformed ones.
    pub fn parse(options: &str, separator: &[u8]) -> Result<Option<Self>, String> {
        if options.is_empty() {
            return Ok(None);
        }
        let mut global = Flags::default();
        let mut ranges = Vec::new();
        let mut words = options.split_whitespace();
        while let Some(word) = words.next() {
            // Hadoop passes over words that it does not know, `-rn` among them.
            if matches!(word, "-n" | "-r" | "-nr") {
                global.take_from(word);
            } else if let Some(attached) = word.strip_prefix("-k") {
                let range = if attached.is_empty() { words.next().unwrap_or("") } else { attached };
                ranges.push(FieldRange::parse(range).ok_or_else(|| {
                    format!("`-k{range}` is not of the form -kFIELD[.BYTE][,FIELD[.BYTE]][n][r]")
                })?);
            }
        }
        if ranges.is_empty() {
            ranges.extend(FieldRange::parse("1"));
        }
        for range in &mut ranges {
            if range.flags == Flags::default() {
                range.flags = global;
            }
        }
        Ok(Some(Self { separator: separator.to_vec(), ranges }))
    }

    /// Each option's bytes of `key`, or `None` where the key ends before they start.
    pub fn select<'a>(&'a self, key: &'a [u8]) -> impl Iterator<Item = (Option<&'a [u8]>, Flags)> {
        self.ranges.iter().map(move |range| (self.slice(key, range), range.flags))
    }

    fn slice<'a>(&self, key: &'a [u8], range: &FieldRange) -> Option<&'a [u8]> {
        let start = self.locate(key, range.first_field)?.0 + range.first_byte - 1;
        if start >= key.len() {
            return None;
        }
        let end = match self.locate(key, range.last_field) {
            Some((offset, length)) if range.last_byte == 0 => offset + length,
            Some((offset, _)) => offset + range.last_byte,
            None => key.len(),
        };
        Some(&key[start..end.clamp(start, key.len())])
    }

    /// A field's offset and length. Hadoop measures each field from the second byte of the
    /// separator before it, so a longer separator shifts later fields, and must here too.
    fn locate(&self, key: &[u8], field: usize) -> Option<(usize, usize)> {
        let mut offset = 0;
        let mut rest = key;
        for _ in 0..field.checked_sub(1)? {
            let length = find(rest, &self.separator)?;
            offset += length + self.separator.len();
            rest = &rest[length + 1..];
        }
        Some((offset, find(rest, &self.separator).unwrap_or(rest.len())))
    }
}

impl FieldRange {
    fn parse(text: &str) -> Option<Self> {
        let mut flags = Flags::default();
        let mut position = |text: &str, default_byte: u32| {
            flags.take_from(text);
            let numbers = text.trim_end_matches(['n', 'r']);
            let (field, byte): (u32, u32) = match numbers.split_once('.') {
                Some((field, byte)) => (field.parse().ok()?, byte.parse().ok()?),
                None => (numbers.parse().ok()?, default_byte),
            };
            Some((field as usize, byte as usize))
        };
        let (first, last) = text.split_once(',').unwrap_or((text, "0"));
        let (first_field, first_byte) = position(first, 1)?;
        let (last_field, last_byte) = position(last, 0)?;
        (first_field > 0 && first_byte > 0).then_some(Self {
            first_field,
            first_byte,
            last_field,
            last_byte,
            flags,
        })
    }
}

impl Flags {
    fn take_from(&mut self, text: &str) {
        self.numeric |= text.contains('n');
        self.reverse |= text.contains('r');
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{seeded, text};

    #[test]
    fn options_select_fields_and_bytes() {
        for (options, expected) in [
            ("-k1,1", Some("ab")),
            ("-k2", Some("cde.f")),
            ("-k 2,2", Some("cde")),
            ("-k2.2,2.2nr", Some("d")),
            ("-k1.2,2.9", Some("b.cde.f")),
            ("-k2,7", Some("cde.f")),
            ("-k4,4", None),
            ("-r", Some("ab.cde.f")),
        ] {
            let fields = KeyFields::parse(options, b".").unwrap().unwrap();
            let selected = fields.select(b"ab.cde.f").next().unwrap().0;
            assert_eq!(selected, expected.map(str::as_bytes), "{options}");
        }
    }

    #[test]
    fn global_flags_apply_only_to_options_without_their_own() {
        let fields = KeyFields::parse("-k1,1 -k2,2n -r", b"\t").unwrap().unwrap();
        let flags: Vec<_> = fields.select(b"").map(|(_, f)| (f.numeric, f.reverse)).collect();
        assert_eq!(flags, [(false, true), (true, false)]);
    }

    #[test]
    fn malformed_options_are_named() {
        for options in ["-k", "-kx", "-k0", "-k1.0", "-k1,", "-k1,2b", "-k99999999999"] {
            let reason = KeyFields::parse(options, b"\t").unwrap_err();
            assert!(reason.contains(options), "{reason}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_selection_lies_within_the_key(range in text(b"0123.,n", 6), key in text(b"a:", 9)) {
            let options = format!("-k{}", String::from_utf8(range).unwrap());
            if let Ok(Some(fields)) = KeyFields::parse(&options, b"::") {
                for part in fields.select(&key).filter_map(|(part, _)| part) {
                    prop_assert!(key.as_ptr_range().contains(&part.as_ptr()));
                }
            }
        }
    }
}
