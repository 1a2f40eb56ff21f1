//! A map task: one split through the mapper, into sorted runs or straight into a part file.

use std::io;

use howdah_common::{Context, Result};

use super::{context::AttemptContext, feed::StdinFeed, input::SplitLines, output::PartFile, pipe};
use crate::{
    config::StreamingProgram,
    shuffle::{RunFileWriter, SortBuffer, SortRecord, SortedRecords},
    splits::Split,
};

/// Beyond this, what a larger buffer saves in merging it loses in page faults and cache misses.
const DEFAULT_SORT_BYTES: usize = 32 << 20;

pub fn run(context: &AttemptContext, split: &Split) -> Result<()> {
    let config = context.config;
    let mut input = SplitLines::new(split, context.channel.input())?;
    let mut feed =
        |out: &mut Vec<u8>| Ok(input.fill(out).context(|| "cannot read its input".into())?);
    let written = if config.reducers == 0 {
        let mut part = PartFile::new(context);
        pipe::run(context, &config.mapper, &mut feed, |line| {
            let (key, value) = config.map_cut.cut(line);
            part.push(key, value)
        })?;
        part.finish()?
    } else {
        let mut sorter = Sorter::new(context)?;
        let written = pipe::run(context, &config.mapper, &mut feed, |line| sorter.push(line))?;
        sorter.spill()?;
        sorter.file.finish()?;
        written
    };
    context.count("MAP_INPUT_RECORDS", input.count);
    context.count("MAP_OUTPUT_RECORDS", written);
    Ok(())
}

struct Sorter<'a> {
    context: &'a AttemptContext<'a>,
    buffer: SortBuffer,
    file: RunFileWriter,
    scratch: Vec<u8>,
}

impl<'a> Sorter<'a> {
    fn new(context: &'a AttemptContext) -> io::Result<Self> {
        let AttemptContext { assignment, config, memory, .. } = context;
        let bytes = config.rules.sort_bytes.unwrap_or(DEFAULT_SORT_BYTES).min(memory / 2);
        let path = assignment.folder.attempt_output(&assignment.id);
        let file = RunFileWriter::create(&path, config.reducers)?;
        Ok(Self { context, buffer: SortBuffer::new(bytes), file, scratch: Vec::new() })
    }

    #[inline]
    fn push(&mut self, line: &[u8]) -> io::Result<()> {
        let config = self.context.config;
        let (key, value) = config.map_cut.cut(line);
        let (sort_key, payload) = config.order.encode(key, value, &mut self.scratch);
        self.buffer.push(sort_key, payload, || config.partitioner.partition(key, config.reducers));
        if self.buffer.is_full() { self.spill() } else { Ok(()) }
    }

    #[cold]
    fn spill(&mut self) -> io::Result<()> {
        for (partition, mut records) in self.buffer.sorted() {
            match &self.context.config.combiner {
                Some(combiner) => {
                    combine(self.context, combiner, records, &mut self.file)?;
                    self.file.end_run(partition);
                }
                None => self.file.write_run(partition, &mut records)?,
            }
        }
        self.buffer.clear();
        Ok(())
    }
}

/// As in Hadoop, what the combiner writes is neither sorted nor partitioned again.
fn combine(
    context: &AttemptContext,
    combiner: &StreamingProgram,
    records: impl SortedRecords,
    file: &mut RunFileWriter,
) -> Result<()> {
    let config = context.config;
    let mut feed = StdinFeed::new(config, records);
    let mut scratch = Vec::new();
    let written = pipe::run(context, combiner, &mut |out| feed.fill(out), |line| {
        let (key, value) = config.reduce_cut.cut(line);
        let (sort_key, payload) = config.order.encode(key, value, &mut scratch);
        file.push(SortRecord { sort_key, payload, repeats: 1 })
    })?;
    context.count("COMBINE_INPUT_RECORDS", feed.count);
    context.count("COMBINE_OUTPUT_RECORDS", written);
    Ok(())
}
