//! Gathers a map's entries, each key once.

use std::collections::HashMap;

use super::datum::Value;

/// Up to so many keys, looking through them is quicker than an index.
const SEARCHED: usize = 32;

#[derive(Default)]
pub struct MapEntries<'a> {
    list: Vec<(Value<'a>, Value<'a>)>,
    /// The positions of the keys after the first [`SEARCHED`], by how they print.
    later: HashMap<String, Vec<usize>>,
}

impl<'a> MapEntries<'a> {
    pub fn has(&self, key: &Value<'a>) -> bool {
        self.position(key).is_some()
    }

    /// A key that comes again keeps its place, and takes the later value.
    pub fn put(&mut self, key: Value<'a>, value: Value<'a>) {
        if let Some(at) = self.position(&key) {
            self.list[at].1 = value;
            return;
        }
        if self.list.len() >= SEARCHED {
            self.later.entry(key.to_string()).or_default().push(self.list.len());
        }
        self.list.push((key, value));
    }

    pub fn into_map(self) -> Value<'a> {
        Value::Map(self.list)
    }

    fn position(&self, key: &Value<'a>) -> Option<usize> {
        let later = if self.later.is_empty() { None } else { self.later.get(&key.to_string()) };
        let candidates =
            (0..self.list.len().min(SEARCHED)).chain(later.into_iter().flatten().copied());
        candidates.into_iter().find(|at| self.list[*at].0 == *key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_many_keys_is_kept_once() {
        let mut entries = MapEntries::default();
        (0..200).for_each(|n| entries.put(Value::Int(n % 100), Value::Int(n)));
        let expected = (0..100).map(|n| (Value::Int(n), Value::Int(n + 100))).collect();
        assert!(entries.into_map() == Value::Map(expected));
    }
}
