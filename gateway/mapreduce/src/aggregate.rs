//! Hadoop's `aggregate` reducer: a key `Type:id` says how its values are to be summed up.
//!
//! Values arrive sorted by [`counted_item`], so counting distinct ones takes no memory.

use std::collections::BTreeMap;
use std::io;
use std::str::FromStr;

use memchr::memrchr;

const TYPES: &str = "LongValueSum, LongValueMax, LongValueMin, DoubleValueSum, StringValueMax, \
                     StringValueMin, UniqValueCount and ValueHistogram";

/// The summary of one key's values.
pub struct Aggregate {
    key: Vec<u8>,
    id_start: usize,
    accumulator: Accumulator,
}

enum Accumulator {
    LongSum(i64),
    LongMax(i64),
    LongMin(i64),
    DoubleSum(f64),
    StringMax(Option<String>),
    StringMin(Option<String>),
    Distinct(Histogram),
    Histogram(Histogram),
}

/// How many items occurred how often.
#[derive(Default)]
struct Histogram {
    current: Option<(Vec<u8>, i64)>,
    items_by_count: BTreeMap<i64, u64>,
}

/// The part of `value` whose equals must arrive together.
pub fn counted_item<'a>(key: &[u8], value: &'a [u8]) -> &'a [u8] {
    if key.starts_with(b"UniqValueCount:") {
        value
    } else if key.starts_with(b"ValueHistogram:") {
        item_and_count(value).0
    } else {
        &[]
    }
}

fn item_and_count(value: &[u8]) -> (&[u8], &[u8]) {
    memrchr(b'\t', value).map_or((value, b"1"), |tab| (&value[..tab], &value[tab + 1..]))
}

impl Aggregate {
    pub fn new(key: &[u8]) -> io::Result<Self> {
        let colon = key.iter().position(|&byte| byte == b':').unwrap_or(0);
        let accumulator = match &key[..colon] {
            b"LongValueSum" => Accumulator::LongSum(0),
            b"LongValueMax" => Accumulator::LongMax(i64::MIN),
            b"LongValueMin" => Accumulator::LongMin(i64::MAX),
            b"DoubleValueSum" => Accumulator::DoubleSum(0.0),
            b"StringValueMax" => Accumulator::StringMax(None),
            b"StringValueMin" => Accumulator::StringMin(None),
            b"UniqValueCount" => Accumulator::Distinct(Histogram::default()),
            b"ValueHistogram" => Accumulator::Histogram(Histogram::default()),
            _ => {
                return Err(io::Error::other(format!(
                    "`aggregate` needs keys of the form Type:id, and got `{:.80}`; \
                     the types are {TYPES}",
                    String::from_utf8_lossy(key)
                )));
            }
        };
        Ok(Self { key: key.to_vec(), id_start: colon + 1, accumulator })
    }

    pub fn key(&self) -> &[u8] {
        &self.key
    }

    pub fn add(&mut self, value: &[u8], repeats: u32) -> io::Result<()> {
        let times = i64::from(repeats);
        let key = &self.key;
        match &mut self.accumulator {
            Accumulator::LongSum(sum) => {
                *sum = sum.wrapping_add(times.wrapping_mul(number(key, value)?))
            }
            Accumulator::LongMax(max) => *max = number::<i64>(key, value)?.max(*max),
            Accumulator::LongMin(min) => *min = number::<i64>(key, value)?.min(*min),
            Accumulator::DoubleSum(sum) => {
                // Multiplying would round differently.
                let term: f64 = number(key, value.trim_ascii())?;
                (0..repeats).for_each(|_| *sum += term);
            }
            Accumulator::StringMax(best) => keep_string(best, value, std::cmp::Ordering::Greater),
            Accumulator::StringMin(best) => keep_string(best, value, std::cmp::Ordering::Less),
            Accumulator::Distinct(items) => items.add(value, 0),
            Accumulator::Histogram(items) => {
                let (item, count) = item_and_count(value);
                items.add(item, times.wrapping_mul(number(key, count)?));
            }
        }
        Ok(())
    }

    /// Returns the output key and value.
    pub fn finish(self) -> (String, String) {
        let report = match self.accumulator {
            Accumulator::LongSum(n) | Accumulator::LongMax(n) | Accumulator::LongMin(n) => {
                n.to_string()
            }
            Accumulator::DoubleSum(sum) => java_double(sum),
            Accumulator::StringMax(best) | Accumulator::StringMin(best) => best.unwrap_or_default(),
            Accumulator::Distinct(items) => items.finish().values().sum::<u64>().to_string(),
            Accumulator::Histogram(items) => describe(&items.finish()),
        };
        (String::from_utf8_lossy(&self.key[self.id_start..]).into_owned(), report)
    }
}

fn number<T: FromStr>(key: &[u8], value: &[u8]) -> io::Result<T> {
    let text = String::from_utf8_lossy(value);
    text.parse().map_err(|_| {
        io::Error::other(format!(
            "`aggregate` cannot read `{text:.80}` as the kind of number that `{:.80}` needs",
            String::from_utf8_lossy(key)
        ))
    })
}

/// Java orders strings by UTF-16 units.
fn keep_string(best: &mut Option<String>, value: &[u8], wanted: std::cmp::Ordering) {
    let value = String::from_utf8_lossy(value);
    if best.as_ref().is_none_or(|best| value.encode_utf16().cmp(best.encode_utf16()) == wanted) {
        *best = Some(value.into_owned());
    }
}

impl Histogram {
    fn add(&mut self, item: &[u8], count: i64) {
        match &mut self.current {
            Some((current, total)) if current == item => *total = total.wrapping_add(count),
            Some((current, total)) => {
                *self.items_by_count.entry(*total).or_default() += 1;
                item.clone_into(current);
                *total = count;
            }
            None => self.current = Some((item.to_vec(), count)),
        }
    }

    fn finish(mut self) -> BTreeMap<i64, u64> {
        if let Some((_, total)) = self.current {
            *self.items_by_count.entry(total).or_default() += 1;
        }
        self.items_by_count
    }
}

/// The number of items, then the least, median, greatest, mean and deviation of their counts.
fn describe(items_by_count: &BTreeMap<i64, u64>) -> String {
    let counts = || {
        items_by_count
            .iter()
            .flat_map(|(&count, &items)| std::iter::repeat_n(count, items as usize))
    };
    let items = counts().count();
    let [least, median, greatest] =
        [0, items / 2, items.saturating_sub(1)].map(|rank| counts().nth(rank).unwrap_or(0));
    let mean = counts().fold(0, i64::wrapping_add) as f64 / items as f64;
    let squares: f64 = counts().map(|count| count as f64 - mean).map(|gap| gap * gap).sum();
    let deviation = java_double((squares / items as f64).sqrt());
    format!("{items}\t{least}\t{median}\t{greatest}\t{}\t{deviation}", java_double(mean))
}

/// As Java's `Double.toString`.
fn java_double(value: f64) -> String {
    if value.is_infinite() {
        return if value < 0.0 { "-Infinity" } else { "Infinity" }.to_owned();
    }
    if value == 0.0 || value.is_nan() || (1e-3..1e7).contains(&value.abs()) {
        return format!("{value:?}");
    }
    let text = format!("{value:E}");
    if text.contains('.') { text } else { text.replace('E', ".0E") }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(kind: &str, values: &[&str]) -> io::Result<String> {
        let mut aggregate = Aggregate::new(format!("{kind}:a:b").as_bytes())?;
        for value in values {
            aggregate.add(value.as_bytes(), 2)?;
        }
        let (id, report) = aggregate.finish();
        assert_eq!(id, "a:b");
        Ok(report)
    }

    #[test]
    fn each_type_reports_as_hadoop_does() {
        for (kind, values, expected) in [
            ("LongValueSum", &["3", "-1", "+5"][..], "14"),
            ("LongValueMax", &["-3", "-1"], "-1"),
            ("LongValueMin", &["3", "7"], "3"),
            ("DoubleValueSum", &["5000000", " 0.5"], "1.0000001E7"),
            ("StringValueMax", &["\u{10000}", "\u{ffee}"], "\u{ffee}"),
            ("StringValueMin", &["b", "a"], "a"),
            ("UniqValueCount", &["a", "a", "b"], "2"),
            ("ValueHistogram", &["a", "b", "b\t2"], "2\t2\t6\t6\t4.0\t2.0"),
        ] {
            assert_eq!(report(kind, values).unwrap(), expected, "{kind}");
        }
    }

    #[test]
    fn doubles_print_as_in_java() {
        let printed = [0.0, 0.001, 0.0005, 9_999_999.0, 1e7, -1.5e300, f64::NAN].map(java_double);
        assert_eq!(printed, ["0.0", "0.001", "5.0E-4", "9999999.0", "1.0E7", "-1.5E300", "NaN"]);
    }

    #[test]
    fn bad_records_are_named() {
        assert!(report("Sum", &[]).unwrap_err().to_string().contains("`Sum:a:b`"));
        assert!(report("LongValueSum", &["1.5"]).unwrap_err().to_string().contains("`1.5`"));
    }
}
