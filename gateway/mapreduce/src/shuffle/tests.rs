//! The whole shuffle, from a buffer to a merge.

use proptest::prelude::*;

use super::*;
use crate::testing::{seeded, text};

type Pair = (Vec<u8>, Vec<u8>);

fn partition_of(key: &[u8]) -> u32 {
    key.len() as u32 % 2
}

fn write_map_output(path: &std::path::Path, records: &[Pair], buffer_bytes: usize) {
    let mut buffer = SortBuffer::new(buffer_bytes);
    let mut file = RunFileWriter::create(path, 2).unwrap();
    let mut spill = |buffer: &mut SortBuffer| {
        for (partition, mut records) in buffer.sorted() {
            file.write_run(partition, &mut records).unwrap();
        }
        buffer.clear();
    };
    for (key, value) in records {
        buffer.push(key, value, || partition_of(key));
        if buffer.is_full() {
            spill(&mut buffer);
        }
    }
    spill(&mut buffer);
    file.finish().unwrap();
}

/// Keys share long prefixes and hold zeros, which is where sorting by padded words could err.
fn pair() -> impl Strategy<Value = Pair> {
    (0usize..4, text(b"\0\xff", 3), text(b"12", 1))
        .prop_map(|(stem, tail, value)| ([vec![0; stem * 5], tail].concat(), value))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, ..seeded() })]

    #[test]
    fn the_shuffle_is_a_stable_sort_whatever_the_memory(
        maps in prop::collection::vec(prop::collection::vec(pair(), 0..150), 0..4),
        buffer_bytes in 1usize..6000,
        merge_bytes in 0usize..3000,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = |map: usize| folder.path().join(map.to_string());
        for (map, records) in maps.iter().enumerate() {
            write_map_output(&path(map), records, buffer_bytes);
            prop_assert!(is_intact(&path(map)));
        }
        for partition in 0..2 {
            let runs = (0..maps.len()).flat_map(|map| runs_of(&path(map), partition).unwrap());
            let scratch = tempfile::tempdir().unwrap();
            let merge = Merge::open(runs.collect(), merge_bytes, scratch.path(), &|| Ok(()));
            let mut merge = merge.unwrap();
            let mut merged = Vec::new();
            while let Some(record) = merge.next().unwrap() {
                let pair = (record.sort_key.to_vec(), record.payload.to_vec());
                merged.extend(std::iter::repeat_n(pair, record.repeats as usize));
            }
            let mut expected = maps.concat();
            expected.retain(|(key, _)| partition_of(key) == partition);
            expected.sort_by(|a, b| a.0.cmp(&b.0));
            prop_assert_eq!(merged, expected);
        }
    }
}

#[test]
fn a_record_larger_than_every_buffer_gets_through() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("map");
    let large = (vec![b'k'; 700_000], vec![b'v'; 900_000]);
    write_map_output(&path, &[large.clone(), (b"aa".into(), vec![])], 1000);
    let runs = runs_of(&path, 0).unwrap();
    let mut merge = Merge::open(runs, 1000, folder.path(), &|| Ok(())).unwrap();
    assert_eq!(merge.next().unwrap().unwrap().sort_key, b"aa");
    let record = merge.next().unwrap().unwrap();
    assert!(record.sort_key == large.0 && record.payload == large.1);
}

#[test]
fn a_damaged_file_is_not_intact() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("map");
    write_map_output(&path, &[(b"key".into(), b"value".into())], 1000);
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[4] ^= 1;
    for damaged in [&bytes[..], &bytes[..9], &[], &[0; 64]] {
        std::fs::write(&path, damaged).unwrap();
        assert!(!is_intact(&path));
    }
}
