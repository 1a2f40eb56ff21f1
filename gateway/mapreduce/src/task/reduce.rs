//! A reduce task: one partition's runs, merged, through the reducer and into a part file.

use std::io;

use howdah_common::Result;

use super::{context::AttemptContext, feed::StdinFeed, output::PartFile, pipe};
use crate::{
    aggregate::Aggregate,
    config::Reducer,
    shuffle::{Merge, RECORDS_BETWEEN_CHECKS, SortedRecords, runs_of},
};

pub fn run(context: &AttemptContext, maps: u32) -> Result<()> {
    let AttemptContext { assignment, config, .. } = context;
    let mut runs = Vec::new();
    for map in 0..maps {
        runs.extend(runs_of(&assignment.folder.map_output(map), assignment.attempt.task.index)?);
    }
    let has_input = !runs.is_empty();
    let scratch = assignment.folder.attempt(&assignment.id);
    let merge = Merge::open(runs, context.memory / 2, &scratch, &|| context.still_wanted())?;
    let mut part = PartFile::new(context);
    let read = match &config.reducer {
        Reducer::Program(reducer) => {
            let mut feed = StdinFeed::new(config, merge);
            pipe::run(context, reducer, &mut |out| feed.fill(out), |line| {
                let (key, value) = config.reduce_cut.cut(line);
                // Hadoop runs a reducer that has no input, but discards what it writes.
                if has_input { part.push(key, value) } else { Ok(()) }
            })?;
            feed.count
        }
        Reducer::Identity => for_each_record(context, merge, |key, value, repeats| {
            (0..repeats).try_for_each(|_| part.push(key, value))
        })?,
        Reducer::Aggregate => aggregate(context, merge, &mut part)?,
    };
    context.count("REDUCE_INPUT_RECORDS", read);
    context.count("REDUCE_OUTPUT_RECORDS", part.finish()?);
    Ok(())
}

fn aggregate(context: &AttemptContext, merge: Merge, part: &mut PartFile) -> io::Result<u64> {
    let mut write = |finished: Option<Aggregate>| {
        let report = finished.map(Aggregate::finish);
        report.map_or(Ok(()), |(id, report)| part.push(id.as_bytes(), report.as_bytes()))
    };
    let mut current: Option<Aggregate> = None;
    let read = for_each_record(context, merge, |key, value, repeats| {
        write(current.take_if(|aggregate| aggregate.key() != key))?;
        match &mut current {
            Some(aggregate) => aggregate.add(value, repeats),
            None => current.insert(Aggregate::new(key)?).add(value, repeats),
        }
    })?;
    write(current).map(|()| read)
}

/// Returns the number of records, with every repeat counted.
fn for_each_record(
    context: &AttemptContext,
    mut merge: Merge,
    mut each: impl FnMut(&[u8], &[u8], u32) -> io::Result<()>,
) -> io::Result<u64> {
    let mut read = 0;
    loop {
        context.still_wanted()?;
        for _ in 0..RECORDS_BETWEEN_CHECKS {
            let Some(record) = merge.next()? else { return Ok(read) };
            let (key, value) = context.config.order.decode(record.sort_key, record.payload);
            each(key, value, record.repeats)?;
            read += u64::from(record.repeats);
        }
    }
}
