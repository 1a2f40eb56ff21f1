//! Holds one spill's worth of records, and sorts them.

use std::io;

use super::record::{SortRecord, SortedRecords, leading_word};

/// Before each record in the arena: its sort key's length, its payload's length and its repeats.
const HEADER_BYTES: usize = 12;
const REPEATS_AT: usize = 8;
/// How much of a key one round of sorting looks at.
const DIGIT_BYTES: usize = 7;
const WARMED_RECORDS: usize = 32;
const MAX_RECENT_SLOTS: usize = 1 << 17;

pub struct SortBuffer {
    arena: Vec<u8>,
    entries: Vec<SortEntry>,
    /// By hash of sort key, the latest record that had it. A record equal to that one only adds to
    /// its repeats, so jobs that count things sort each distinct key about once.
    recent: Vec<Recent>,
    limit: usize,
}

/// From the top: 32 bits of partition, a 64-bit digit of the key, and 32 bits of arena offset.
/// Sorting these numbers touches no record, and is stable because offsets only grow.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SortEntry(u128);

#[derive(Clone, Copy, Default)]
struct Recent {
    /// More bits of the hash, never 0 once the slot is used.
    tag: u32,
    offset: u32,
}

impl SortBuffer {
    /// The largest `limit` that leaves every offset within 32 bits.
    pub const MAX_BYTES: usize = 2 << 30;

    pub fn new(limit: usize) -> Self {
        let limit = limit.min(Self::MAX_BYTES);
        let most_entries = limit / (HEADER_BYTES + size_of::<SortEntry>()) + 1;
        Self {
            // Reserved whole, so that growing never holds two copies. Unused pages cost nothing.
            arena: Vec::with_capacity(limit),
            entries: Vec::with_capacity(most_entries),
            recent: vec![
                Recent::default();
                (most_entries / 4).next_power_of_two().min(MAX_RECENT_SLOTS)
            ],
            limit,
        }
    }

    #[inline]
    pub fn push(&mut self, sort_key: &[u8], payload: &[u8], partition: impl FnOnce() -> u32) {
        let hash = hash(sort_key);
        let slot = (hash >> 32) as usize & (self.recent.len() - 1);
        let tag = hash as u32 | 1;
        let recent = self.recent[slot];
        if recent.tag == tag {
            let latest = record_at(&self.arena, recent.offset);
            if same(latest.payload, payload)
                && same(latest.sort_key, sort_key)
                && latest.repeats < u32::MAX
            {
                let repeats = (latest.repeats + 1).to_ne_bytes();
                self.arena[recent.offset as usize + REPEATS_AT..][..4].copy_from_slice(&repeats);
                return;
            }
        }
        let offset = self.arena.len() as u32;
        self.recent[slot] = Recent { tag, offset };
        self.entries.push(SortEntry::new(partition(), sort_key, offset));
        let header = [sort_key.len() as u32, payload.len() as u32, 1].map(u32::to_ne_bytes);
        self.arena.extend_from_slice(header.as_flattened());
        self.arena.extend_from_slice(sort_key);
        self.arena.extend_from_slice(payload);
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.arena.len() + size_of_val(&self.entries[..]) >= self.limit
    }

    /// Each partition that has records, with those records in order. Call [`Self::clear`] next.
    pub fn sorted(&mut self) -> impl Iterator<Item = (u32, impl SortedRecords)> {
        sort(&mut self.entries, &self.arena);
        let arena = &self.arena;
        self.entries
            .chunk_by(|a, b| a.partition() == b.partition())
            .map(move |entries| (entries[0].partition(), Sorted { arena, entries }))
    }

    pub fn clear(&mut self) {
        self.arena.clear();
        self.entries.clear();
        self.recent.fill(Recent::default());
    }
}

/// Sorts by the first digit of each key, then each group that still ties by its next digit.
fn sort(entries: &mut [SortEntry], arena: &[u8]) {
    entries.sort_unstable();
    // Sorted stretches that have yet to be searched for ties, and how much of the key they know.
    let mut pending = vec![(entries, DIGIT_BYTES)];
    while let Some((entries, depth)) = pending.pop() {
        let Some(start) = entries.windows(2).position(|pair| pair[0].is_undecided_with(pair[1]))
        else {
            continue;
        };
        let entries = &mut entries[start..];
        let length =
            entries.iter().take_while(|&&entry| entries[0].is_undecided_with(entry)).count();
        let (tied, rest) = entries.split_at_mut(length);
        for entry in tied.iter_mut() {
            let key = record_at(arena, entry.offset()).sort_key;
            *entry = SortEntry::new(entry.partition(), &key[depth..], entry.offset());
        }
        tied.sort_unstable();
        if !rest.is_empty() {
            pending.push((rest, depth));
        }
        pending.push((tied, depth + DIGIT_BYTES));
    }
}

impl SortEntry {
    /// The digit is seven bytes of `key`, then its length up to 8, which puts a prefix first.
    #[inline]
    fn new(partition: u32, key: &[u8], offset: u32) -> Self {
        let digit = leading_word(key) & !0xff | key.len().min(DIGIT_BYTES + 1) as u64;
        Self(u128::from(partition) << 96 | u128::from(digit) << 32 | u128::from(offset))
    }

    fn partition(self) -> u32 {
        (self.0 >> 96) as u32
    }

    fn offset(self) -> u32 {
        self.0 as u32
    }

    /// Whether the digits are equal, and both keys go on beyond them.
    fn is_undecided_with(self, other: Self) -> bool {
        self.0 >> 32 == other.0 >> 32 && usize::from((self.0 >> 32) as u8) > DIGIT_BYTES
    }
}

struct Sorted<'a> {
    arena: &'a [u8],
    entries: &'a [SortEntry],
}

impl SortedRecords for Sorted<'_> {
    #[inline]
    fn next(&mut self) -> io::Result<Option<SortRecord<'_>>> {
        if self.entries.len().is_multiple_of(WARMED_RECORDS) {
            warm(self.arena, self.entries);
        }
        Ok(self.entries.split_off_first().map(|entry| record_at(self.arena, entry.offset())))
    }
}

/// Sorted records lie all over the arena. Touching the next few together lets their cache misses
/// overlap, where reading them one by one would wait for each.
fn warm(arena: &[u8], entries: &[SortEntry]) {
    let starts = entries.iter().take(WARMED_RECORDS).map(|entry| entry.offset() as usize);
    let bytes = starts.flat_map(|start| [0, 64, 112].map(|ahead| arena.get(start + ahead)));
    std::hint::black_box(bytes.flatten().fold(0, |all, byte| all ^ byte));
}

#[inline]
fn record_at(arena: &[u8], offset: u32) -> SortRecord<'_> {
    let (header, body) = arena[offset as usize..].split_at(HEADER_BYTES);
    let field = |index: usize| u32::from_ne_bytes(header.as_chunks().0[index]);
    let (sort_key, rest) = body.split_at(field(0) as usize);
    SortRecord { sort_key, payload: &rest[..field(1) as usize], repeats: field(2) }
}

/// Equality that spares short slices a call to `memcmp`.
#[inline]
fn same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && if a.len() <= 8 { leading_word(a) == leading_word(b) } else { a == b }
}

/// Keys that collide cost only a missed repeat, so this need not resist an adversary.
#[inline]
fn hash(key: &[u8]) -> u64 {
    let mix = |state: u64, word: u64| {
        let product = u128::from(state ^ word) * 0x9e37_79b9_7f4a_7c15;
        (product >> 64) as u64 ^ product as u64
    };
    let first = mix(key.len() as u64, leading_word(key).swap_bytes());
    match key.get(8..) {
        Some(rest) => rest.chunks(8).map(leading_word).fold(first, mix),
        None => first,
    }
}
