//! Hadoop's partitioners, hash for hash.

use super::fields::KeyFields;

#[derive(Clone, Debug)]
pub enum Partitioner {
    /// `HashPartitioner` on a `Text` key.
    Hash,
    /// `KeyFieldBasedPartitioner`, with its options if it has any.
    KeyField(Option<KeyFields>),
}

impl Partitioner {
    pub fn partition(&self, key: &[u8], reducers: u32) -> u32 {
        if reducers == 1 { 0 } else { (self.hash(key) & i32::MAX).cast_unsigned() % reducers }
    }

    fn hash(&self, key: &[u8]) -> i32 {
        match self {
            Self::Hash => hash_bytes(1, key),
            // This partitioner sees the key as a Java string, in which invalid UTF-8 is replaced.
            Self::KeyField(None) => {
                String::from_utf8_lossy(key).encode_utf16().map(i32::from).fold(0, mix)
            }
            Self::KeyField(Some(fields)) => fields
                .select(String::from_utf8_lossy(key).as_bytes())
                .filter_map(|(part, _)| part)
                .fold(0, hash_bytes),
        }
    }
}

fn hash_bytes(seed: i32, bytes: &[u8]) -> i32 {
    bytes.iter().map(|byte| i32::from(byte.cast_signed())).fold(seed, mix)
}

fn mix(hash: i32, unit: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_are_hadoops() {
        for (key, hash) in [("", 1), ("a", 128), ("hello", 127_791_473), ("é", -1017)] {
            assert_eq!(Partitioner::Hash.hash(key.as_bytes()), hash);
        }
        assert_eq!(Partitioner::Hash.partition("é".as_bytes(), 10), 1);
        assert_eq!(Partitioner::KeyField(None).hash("é".as_bytes()), 233);
    }

    #[test]
    fn the_field_hash_starts_at_zero_and_skips_absent_fields() {
        let fields = KeyFields::parse("-k1,1 -k5,5 -k3,3", b"\t").unwrap();
        assert_eq!(Partitioner::KeyField(fields).hash(b"a\tx\tb"), 97 * 31 + 98);
    }
}
