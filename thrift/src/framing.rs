//! Cuts a byte stream into whole messages, in any of the four transports and in bounded memory.

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use howdah_common::{Error, Kind, Result};
use thrift::{
    TConfiguration,
    protocol::{
        TBinaryInputProtocol, TBinaryOutputProtocol, TCompactInputProtocol, TCompactOutputProtocol,
        TInputProtocol, TOutputProtocol, TType,
    },
};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    sync::{OwnedSemaphorePermit, Semaphore},
};

pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
pub const MAX_ENTRIES: usize = 100_000;
/// A message this small is never refused for want of memory.
const SMALL_BYTES: usize = 32 << 10;
const FRAME_HEADER: usize = 4;

const BINARY_MARK: u8 = 0x80;
const COMPACT_MARK: u8 = 0x82;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transport {
    pub compact: bool,
    pub framed: bool,
}

impl Transport {
    /// `limit` bounds what a length inside `bytes` can make the reader allocate.
    pub fn reader<'a>(
        self,
        bytes: &'a mut &[u8],
        limit: usize,
    ) -> thrift::Result<Box<dyn TInputProtocol + 'a>> {
        let limits = TConfiguration::builder()
            .max_string_size(Some(limit))
            .max_container_size(Some(limit.min(MAX_ENTRIES)))
            .build()?;
        Ok(if self.compact {
            Box::new(TCompactInputProtocol::with_config(bytes, limits))
        } else {
            Box::new(TBinaryInputProtocol::with_config(bytes, true, limits))
        })
    }

    pub fn encode(
        self,
        write: impl FnOnce(&mut dyn TOutputProtocol) -> thrift::Result<()>,
    ) -> Result<Vec<u8>> {
        let header = if self.framed { FRAME_HEADER } else { 0 };
        let mut bytes = vec![0; header];
        let written = if self.compact {
            write(&mut TCompactOutputProtocol::new(&mut bytes))
        } else {
            write(&mut TBinaryOutputProtocol::new(&mut bytes, true))
        };
        written.map_err(malformed)?;
        let length = bytes.len() - header;
        if length > MAX_MESSAGE_BYTES {
            return Err(too_large());
        }
        bytes[..header].copy_from_slice(&(length as u32).to_be_bytes()[..header]);
        Ok(bytes)
    }
}

pub struct ThriftMessage {
    pub transport: Transport,
    pub bytes: Vec<u8>,
    _memory: Option<OwnedSemaphorePermit>,
}

/// What has been read from one connection and not yet used.
#[derive(Default)]
pub struct Inbox {
    bytes: Vec<u8>,
    /// How many of them belong to messages that have been taken.
    taken: usize,
    /// Bytes that the large messages of all connections may hold between them.
    budget: Option<Arc<Semaphore>>,
    memory: Option<OwnedSemaphorePermit>,
    transport: Option<Transport>,
}

impl Inbox {
    pub fn sharing(budget: Arc<Semaphore>) -> Self {
        Self { budget: Some(budget), ..Self::default() }
    }

    /// The transport of the latest message, once its first bytes have shown it.
    pub fn transport(&self) -> Option<Transport> {
        self.transport
    }

    /// Waits, holding no buffer, for a message to begin. `false` when the peer has closed.
    pub async fn begins(&mut self, stream: &mut (impl AsyncRead + Unpin)) -> bool {
        let mut first = [0; 512];
        if self.bytes.is_empty() {
            let length = stream.read(&mut first).await.unwrap_or(0);
            self.bytes.extend_from_slice(&first[..length]);
        }
        !self.bytes.is_empty()
    }

    pub async fn receive(
        &mut self,
        stream: &mut (impl AsyncRead + Unpin),
    ) -> Result<ThriftMessage> {
        loop {
            let began = Instant::now();
            if let Some(message) = self.take_message()? {
                return Ok(message);
            }
            // An unframed message is scanned afresh after each read. Resting in step with that
            // work keeps one that trickles in from using a whole core.
            if began.elapsed() > Duration::from_micros(500) {
                tokio::time::sleep(began.elapsed() * 2).await;
            }
            self.make_room()?;
            if stream.read_buf(&mut self.bytes).await? == 0 {
                return Err(Error::unavailable("the connection closed inside a message"));
            }
        }
    }

    /// Grows with the bytes that really arrive, never with the lengths that they claim.
    fn make_room(&mut self) -> Result<()> {
        self.bytes.drain(..std::mem::take(&mut self.taken));
        let held = self.bytes.len();
        if held < self.bytes.capacity() {
            return Ok(());
        }
        let most = MAX_MESSAGE_BYTES + FRAME_HEADER;
        if held >= most {
            return Err(too_large());
        }
        let more = held.max(4096).min(most - held);
        if let Some(budget) = self.budget.clone().filter(|_| held + more > SMALL_BYTES) {
            let permit = budget.try_acquire_many_owned(more as u32).map_err(|_| {
                Error::unavailable("too many large messages are arriving at once")
                    .hint("try again, or move files over HTTP")
            })?;
            match &mut self.memory {
                Some(memory) => memory.merge(permit),
                none => *none = Some(permit),
            }
        }
        self.bytes.reserve_exact(more);
        Ok(())
    }

    fn take_message(&mut self) -> Result<Option<ThriftMessage>> {
        let waiting = &self.bytes[self.taken..];
        let transport = match *waiting {
            [mark @ (BINARY_MARK | COMPACT_MARK), ..] => {
                Transport { compact: mark == COMPACT_MARK, framed: false }
            }
            [_, _, _, _, mark @ (BINARY_MARK | COMPACT_MARK), ..] => {
                Transport { compact: mark == COMPACT_MARK, framed: true }
            }
            [] | [0 | 1] | [0 | 1, _] | [0 | 1, _, _] | [0 | 1, _, _, _] => return Ok(None),
            _ => return Err(Error::invalid("this is not Thrift's binary or compact protocol")),
        };
        self.transport = Some(transport);
        let start = if transport.framed { FRAME_HEADER } else { 0 };
        let length = if transport.framed {
            waiting.first_chunk().map(|header| u32::from_be_bytes(*header) as usize)
        } else {
            unframed_length(transport, waiting)?
        };
        match length {
            Some(length) if length > MAX_MESSAGE_BYTES => Err(too_large()),
            Some(length) if start + length <= waiting.len() => {
                let start = self.taken + start;
                Ok(Some(self.cut_out(transport, start..start + length)))
            }
            _ => Ok(None),
        }
    }

    /// Moving the rest after each of many small messages would take quadratic time, so it moves
    /// only once it is the smaller part.
    fn cut_out(&mut self, transport: Transport, place: Range<usize>) -> ThriftMessage {
        let rest = self.bytes.len() - place.end;
        if rest > place.end {
            self.taken = place.end;
            return ThriftMessage { transport, bytes: self.bytes[place].to_vec(), _memory: None };
        }
        let mut bytes = std::mem::take(&mut self.bytes);
        self.bytes = bytes.split_off(place.end);
        self.taken = 0;
        bytes.drain(..place.start);
        let mut memory = self.memory.take();
        if let Some(memory) = memory.as_mut().filter(|_| rest > SMALL_BYTES) {
            self.memory = memory.split(rest.min(memory.num_permits()));
        }
        ThriftMessage { transport, bytes, _memory: memory }
    }
}

/// `None` while the message is incomplete.
fn unframed_length(transport: Transport, bytes: &[u8]) -> Result<Option<usize>> {
    let mut rest = bytes;
    let scanned = transport.reader(&mut rest, MAX_MESSAGE_BYTES).and_then(|mut reader| {
        reader.read_message_begin()?;
        reader.skip(TType::Struct)
    });
    match scanned {
        Ok(()) => Ok(Some(bytes.len() - rest.len())),
        Err(thrift::Error::Transport(end)) if end.kind == thrift::TransportErrorKind::EndOfFile => {
            Ok(None)
        }
        Err(error) => Err(malformed(error)),
    }
}

fn too_large() -> Error {
    Error::new(Kind::LimitExceeded, "a Thrift message may have 16 MiB")
        .hint("split a long script, move large files over HTTP, and ask for smaller pages")
}

pub fn malformed(error: thrift::Error) -> Error {
    let cause = match &error {
        thrift::Error::Protocol(error) => error.message.clone(),
        thrift::Error::Transport(error) => error.message.clone(),
        other => other.to_string(),
    };
    Error::invalid(format!("malformed Thrift message: {cause}")).caused_by(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(length: usize, filler: u8) -> Vec<u8> {
        [&(length as u32).to_be_bytes()[..], &[BINARY_MARK], &vec![filler; length - 1]].concat()
    }

    #[tokio::test]
    async fn small_messages_behind_a_large_one_are_neither_moved_for_each_nor_left_uncounted() {
        const BUDGET: usize = 1 << 20;
        let small: Vec<_> = (0..20_000).map(|number| frame(6, number as u8)).collect();
        let stream = [frame(140 << 10, 0), small.concat()].concat();
        let budget = Arc::new(Semaphore::new(BUDGET));
        let mut inbox = Inbox::sharing(budget.clone());
        let mut stream = &stream[..];

        assert_eq!(inbox.receive(&mut stream).await.unwrap().bytes.len(), 140 << 10);
        assert!(inbox.bytes.len() > SMALL_BYTES);
        assert_eq!(budget.available_permits(), BUDGET - inbox.bytes.len());

        let mut moves = 0;
        for sent in &small {
            let before = inbox.bytes.as_ptr();
            assert_eq!(inbox.receive(&mut stream).await.unwrap().bytes, sent[FRAME_HEADER..]);
            moves += usize::from(inbox.bytes.as_ptr() != before);
        }
        assert!(moves < 1000, "{moves}");
        assert_eq!(budget.available_permits(), BUDGET);
    }
}
