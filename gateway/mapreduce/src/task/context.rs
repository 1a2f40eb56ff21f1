//! What every step of an attempt works with.

use std::{cell::RefCell, io};

use super::{channel::TaskChannel, launch::ProgramLauncher, stderr::Stderr};
use crate::{
    config::StreamingConfig,
    protocol::{Assignment, TaskCounters},
};

pub struct AttemptContext<'a> {
    pub assignment: &'a Assignment,
    pub config: &'a StreamingConfig,
    pub channel: &'a TaskChannel,
    /// In bytes, for all of the attempt's buffers.
    pub memory: usize,
    pub launcher: ProgramLauncher,
    /// Shared by a mapper and the combiners that run while it waits.
    pub stderr: RefCell<Stderr>,
}

impl AttemptContext<'_> {
    pub fn still_wanted(&self) -> io::Result<()> {
        self.channel.still_wanted()
    }

    pub fn count(&self, name: &str, amount: u64) {
        self.stderr.borrow_mut().summary.counters.add(
            TaskCounters::TASK,
            name,
            amount.cast_signed(),
        );
    }
}
