//! Writes a task's part file.

use std::io;

use super::{channel::TaskChannel, context::AttemptContext};
use crate::{codec::CompressingWriter, config::OutputOptions, lines::append_record};

const BATCH_BYTES: usize = 512 << 10;

pub struct PartFile<'a> {
    options: &'a OutputOptions,
    channel: &'a TaskChannel,
    /// Made on first use, since even an unused encoder writes a header.
    encoder: Option<CompressingWriter<io::BufWriter<&'a TaskChannel>>>,
    batch: Vec<u8>,
    records: u64,
}

impl<'a> PartFile<'a> {
    pub fn new(context: &'a AttemptContext) -> Self {
        Self {
            options: &context.config.output,
            channel: context.channel,
            encoder: None,
            batch: Vec::new(),
            records: 0,
        }
    }

    #[inline]
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        append_record(&mut self.batch, key, &self.options.separator, value, 1);
        self.records += 1;
        if self.batch.len() >= BATCH_BYTES {
            self.encoder = Some(self.encode_batch()?);
        }
        Ok(())
    }

    /// Returns the number of records.
    pub fn finish(mut self) -> io::Result<u64> {
        if self.records > 0 || !self.options.lazy {
            // Sending nothing makes the file, should it be empty.
            self.encode_batch()?.finish()?.into_inner()?.send(&[])?;
        }
        Ok(self.records)
    }

    fn encode_batch(&mut self) -> io::Result<CompressingWriter<io::BufWriter<&'a TaskChannel>>> {
        let mut encoder = match self.encoder.take() {
            Some(encoder) => encoder,
            None => {
                let out = io::BufWriter::with_capacity(BATCH_BYTES, self.channel);
                CompressingWriter::new(self.options.codec, out)?
            }
        };
        encoder.write_all(&self.batch)?;
        self.batch.clear();
        Ok(encoder)
    }
}
