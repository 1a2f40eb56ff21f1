//! Turns sorted records back into lines, for a reducer or a combiner.

use std::io;

use super::pipe::CHUNK_BYTES;
use crate::{config::StreamingConfig, lines::append_record, shuffle::SortedRecords};

pub struct StdinFeed<'a, R> {
    config: &'a StreamingConfig,
    records: R,
    /// A line that repeats too often for one chunk, and how many more times it is due.
    repeating: Vec<u8>,
    repeats_due: usize,
    pub count: u64,
}

impl<'a, R: SortedRecords> StdinFeed<'a, R> {
    pub fn new(config: &'a StreamingConfig, records: R) -> Self {
        Self { config, records, repeating: Vec::new(), repeats_due: 0, count: 0 }
    }

    pub fn fill(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        let StreamingConfig { order, reduce_input_separator: separator, .. } = self.config;
        while out.len() < CHUNK_BYTES {
            if self.repeats_due > 0 {
                let repeats = self.repeats_due.min(CHUNK_BYTES / (self.repeating.len() + 1) + 1);
                append_record(out, &self.repeating, &[], &[], repeats);
                self.repeats_due -= repeats;
                continue;
            }
            let Some(record) = self.records.next()? else { break };
            let (key, value) = order.decode(record.sort_key, record.payload);
            let repeats = record.repeats as usize;
            self.count += u64::from(record.repeats);
            if repeats == 1
                || repeats * (key.len() + separator.len() + value.len() + 1) <= CHUNK_BYTES
            {
                append_record(out, key, separator, value, repeats);
            } else {
                self.repeating = [key, separator, value].concat();
                self.repeats_due = repeats;
            }
        }
        Ok(())
    }
}
