//! Java's properties files.

use std::{collections::BTreeMap, sync::LazyLock};

use howdah_common::{Error, Result};
use java_properties::PropertiesIter;
use regex::{Captures, Regex};

/// An escaped backslash, or the two escapes of a character beyond 16 bits.
static PAIR: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\\\\|\\u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})").ok()
});

/// A later value of a name replaces an earlier one.
pub fn parse(bytes: &[u8]) -> Result<BTreeMap<String, String>> {
    let text = str::from_utf8(bytes);
    let mut text =
        text.map_err(|_| Error::invalid("it is not UTF-8 text").hint("write UTF-8"))?.to_owned();
    // The library takes each escape by itself.
    if let Some(pair) = PAIR.as_ref() {
        text = pair.replace_all(&text, joined).into_owned();
    }
    let mut properties = BTreeMap::new();
    PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8)
        .read_into(|name, value| drop(properties.insert(name, value)))
        .map_err(|error| Error::invalid(error.to_string()).hint("write Java properties"))?;
    Ok(properties)
}

/// In ASCII, so that it reads the same in every encoding.
pub fn line(name: &str, value: &str) -> String {
    let escaped = |text: &str| -> String {
        let unit = |unit: u16| match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii_alphanumeric() || b"./_-".contains(&byte) => {
                char::from(byte).into()
            }
            _ => format!("\\u{unit:04x}"),
        };
        text.encode_utf16().map(unit).collect()
    };
    format!("{}={}\n", escaped(name), escaped(value))
}

fn joined(found: &Captures<'_>) -> String {
    let half = |at| u16::from_str_radix(found.get(at)?.as_str(), 16).ok();
    match half(1).zip(half(2)) {
        Some((high, low)) => String::from_utf16_lossy(&[high, low]),
        None => found[0].into(),
    }
}

#[cfg(test)]
mod tests {
    proptest::proptest! {
        #[test]
        fn a_line_reads_back(name in "\\PC{1,8}", value in "(\\PC|[\n\r\t\\\\]){0,12}") {
            let read = super::parse(super::line(&name, &value).as_bytes()).unwrap();
            proptest::prop_assert_eq!(read, [(name, value)].into());
        }
    }

    #[test]
    fn values_arrive_as_java_stored_them() {
        let stored = "#Sat Jan 02\nurl=hdfs\\://a\\nb\nname Zo\\u00eb \\uD83D\\uDE00 é\nraw=\\\\uD83D\\\\uDE00\n";
        let values: Vec<_> = super::parse(stored.as_bytes()).unwrap().into_values().collect();
        assert_eq!(values, ["Zoë 😀 é", "\\uD83D\\uDE00", "hdfs://a\nb"]);
    }
}
