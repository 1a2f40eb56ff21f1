//! Helpers for this crate's unit tests.

use proptest::prelude::*;

pub fn seeded() -> ProptestConfig {
    ProptestConfig { failure_persistence: None, ..ProptestConfig::default() }
}

/// Up to `longest` bytes of `alphabet`.
pub fn text(alphabet: &'static [u8], longest: usize) -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(prop::sample::select(alphabet), 0..=longest)
}

/// The slow and obvious way to read lines as Hadoop does.
pub fn lines_of(text: &[u8]) -> Vec<Vec<u8>> {
    let text = std::str::from_utf8(text).unwrap();
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    text.lines().map(Vec::from).collect()
}
