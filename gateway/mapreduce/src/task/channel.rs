//! Lets a task's own thread read its input and write its output through the coordinator.

use std::{
    io::{self, BufRead, Read, Write},
    sync::Arc,
};

use bytes::{Buf, Bytes};
use howdah_common::{Error, Kind, Result};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::protocol::{CoordinatorLink, MAX_PIECE_BYTES};

pub struct TaskChannel {
    pub link: Arc<dyn CoordinatorLink>,
    pub attempt: String,
    pub runtime: Handle,
    pub stop: CancellationToken,
}

impl TaskChannel {
    pub fn input(&self) -> impl BufRead {
        ChannelInput { channel: self, piece: Bytes::new() }
    }

    pub fn send(&self, bytes: &[u8]) -> io::Result<()> {
        self.wait_for(self.link.write(&self.attempt, Bytes::copy_from_slice(bytes)))
    }

    pub fn still_wanted(&self) -> io::Result<()> {
        if self.stop.is_cancelled() { Err(stopped().into()) } else { Ok(()) }
    }

    fn wait_for<T>(&self, call: impl Future<Output = Result<T>>) -> io::Result<T> {
        let answer = self.runtime.block_on(self.stop.run_until_cancelled(call));
        Ok(answer.ok_or_else(stopped)??)
    }
}

fn stopped() -> Error {
    Error::new(Kind::Cancelled, "its worker was stopped")
}

impl Write for &TaskChannel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = bytes.len().min(MAX_PIECE_BYTES);
        self.send(&bytes[..length]).map(|()| length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct ChannelInput<'a> {
    channel: &'a TaskChannel,
    piece: Bytes,
}

impl BufRead for ChannelInput<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.piece.is_empty() {
            self.piece = self.channel.wait_for(self.channel.link.read(&self.channel.attempt))?;
        }
        Ok(&self.piece)
    }

    fn consume(&mut self, length: usize) {
        self.piece.advance(length);
    }
}

impl Read for ChannelInput<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(out)?;
        self.consume(length);
        Ok(length)
    }
}
