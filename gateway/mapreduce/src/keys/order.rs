//! Turns every ordering into plain byte order, so that sorting and merging know only that.
//!
//! A record travels as a sort key and a payload. By default these are its key and value. Otherwise
//! the sort key is an encoding, made once, whose bytes compare as the ordering would, and the
//! payload holds both key and value.

use super::fields::KeyFields;
use crate::aggregate;

#[derive(Clone, Debug, Default)]
pub struct KeyOrder {
    /// The options of `KeyFieldBasedComparator`.
    pub fields: Option<KeyFields>,
    /// Also sorts the items that `aggregate` counts, so that it need not remember them.
    pub aggregate: bool,
}

impl KeyOrder {
    fn is_plain(&self) -> bool {
        self.fields.is_none() && !self.aggregate
    }

    /// Returns the sort key and the payload.
    #[inline]
    pub fn encode<'a>(
        &self,
        key: &'a [u8],
        value: &'a [u8],
        scratch: &'a mut Vec<u8>,
    ) -> (&'a [u8], &'a [u8]) {
        if self.is_plain() {
            return (key, value);
        }
        scratch.clear();
        for (part, flags) in self.fields.iter().flat_map(|fields| fields.select(key)) {
            let start = scratch.len();
            scratch.push(u8::from(part.is_some()));
            match part {
                Some(part) if flags.numeric => push_number(scratch, part),
                Some(part) => push_text(scratch, part),
                None => {}
            }
            if flags.reverse {
                invert(&mut scratch[start..]);
            }
        }
        if self.aggregate {
            push_text(scratch, key);
            scratch.extend_from_slice(aggregate::counted_item(key, value));
        }
        let sort_key_length = scratch.len();
        scratch.extend_from_slice(&(key.len() as u32).to_le_bytes());
        scratch.extend_from_slice(key);
        scratch.extend_from_slice(value);
        scratch.split_at(sort_key_length)
    }

    /// Returns the key and the value.
    #[inline]
    pub fn decode<'a>(&self, sort_key: &'a [u8], payload: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        match payload.split_first_chunk() {
            Some((length, both)) if !self.is_plain() => {
                both.split_at(u32::from_le_bytes(*length) as usize)
            }
            _ => (sort_key, payload),
        }
    }
}

/// No encoded text is a prefix of another, so more may follow it and it can be inverted.
fn push_text(out: &mut Vec<u8>, text: &[u8]) {
    for piece in text.split_inclusive(|&byte| byte == 0) {
        out.extend_from_slice(piece);
        if piece.ends_with(&[0]) {
            out.push(1);
        }
    }
    out.extend_from_slice(&[0, 0]);
}

/// A number is an optional minus, digits and an optional fraction, of any length.
fn push_number(out: &mut Vec<u8>, text: &[u8]) {
    const NEGATIVE: u8 = 0;
    const ZERO: u8 = 1;
    const POSITIVE: u8 = 2;

    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let digits = leading_digits(unsigned);
    let decimals = unsigned[digits.len()..].strip_prefix(b".").map(leading_digits);
    let whole = &digits[digits.iter().take_while(|&&digit| digit == b'0').count()..];
    let mut fraction = decimals.unwrap_or_default();
    while let Some(shorter) = fraction.strip_suffix(b"0") {
        fraction = shorter;
    }
    if whole.is_empty() && fraction.is_empty() {
        // Text that is no number sorts beside zero, by its first byte.
        let word = unsigned.first().filter(|_| digits.is_empty() && decimals.is_none());
        out.extend_from_slice(&[ZERO, word.copied().unwrap_or(b'0')]);
        return;
    }
    let negative = unsigned.len() < text.len();
    out.push(if negative { NEGATIVE } else { POSITIVE });
    let start = out.len();
    out.push(whole.len().min(255) as u8);
    if whole.len() >= 255 {
        out.extend_from_slice(&(whole.len() as u32).to_be_bytes());
    }
    out.extend_from_slice(whole);
    out.extend_from_slice(fraction);
    out.push(0);
    if negative {
        invert(&mut out[start..]);
    }
}

fn leading_digits(text: &[u8]) -> &[u8] {
    &text[..text.iter().take_while(|byte| byte.is_ascii_digit()).count()]
}

fn invert(bytes: &mut [u8]) {
    for byte in bytes {
        *byte = !*byte;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{seeded, text};

    fn sort_key(options: &str, key: &[u8]) -> Vec<u8> {
        let order =
            KeyOrder { fields: KeyFields::parse(options, b"\t").unwrap(), aggregate: false };
        let mut scratch = Vec::new();
        let (sort_key, payload) = order.encode(key, b"value", &mut scratch);
        assert_eq!(order.decode(sort_key, payload), (key, &b"value"[..]));
        sort_key.to_vec()
    }

    #[test]
    fn numbers_of_any_size_ascend() {
        let big = "9".repeat(255);
        let bigger = format!("1{}", "0".repeat(300));
        let keys = ["", "-10", "-9.5", "-.5", "0", "NA", "0.05", "1e9", "02", &big, &bigger];
        assert!(
            keys.is_sorted_by(|a, b| sort_key("-n", a.as_bytes()) < sort_key("-n", b.as_bytes()))
        );
        assert_eq!(sort_key("-n", b"-0.0"), sort_key("-n", b"0"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn encoded_numbers_compare_as_numbers(a in -3000i32..3000, b in -3000i32..3000) {
            let key = |n| sort_key("-k1,1nr", format!("{}", f64::from(n) / 100.0).as_bytes());
            prop_assert_eq!(key(a).cmp(&key(b)), b.cmp(&a));
        }

        #[test]
        fn encoded_fields_compare_one_by_one(
            fields in prop::array::uniform4(text(b"\0\x01\xff", 3)),
        ) {
            let [a1, a2, b1, b2] = &fields;
            let key = |x: &[u8], y: &[u8]| sort_key("-k1,1r -k2,2", &[x, y, b"end"].join(&b'\t'));
            prop_assert_eq!(key(a1, a2).cmp(&key(b1, b2)), b1.cmp(a1).then(a2.cmp(b2)));
        }
    }
}
