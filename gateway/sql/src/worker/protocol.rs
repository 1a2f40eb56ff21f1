//! What a gateway and its workers tell each other.
//!
//! A worker's stdin has lines of JSON: its setup, and then orders. Its stdout has frames, each of a
//! length in four bytes, a kind in one, and the content.

use std::{io::Write, path::PathBuf, sync::Arc};

use bytes::{Buf, Bytes};
use howdah_common::{Caller, Dataset, Error, Kind, Result, StorePath, Work};
use howdah_engine::Job;
use howdah_store::{Gate, Store};
use serde::{Deserialize, Serialize};
use tokio_util::codec::LengthDelimitedCodec;

use crate::{
    error::{OutOfMemory, is_out_of_memory},
    memory::Pace,
    overseer::Checkpoint,
};

const MAX_FRAME_BYTES: usize = 512 << 20;
const MESSAGE: u8 = b'm';
const ROWS: u8 = b'r';
/// A [`Message::Done`] with that error. JSON would lose its cause.
const OUT_OF_MEMORY: u8 = b'o';

#[derive(Serialize, Deserialize)]
pub enum Order {
    Run(Box<JobOrder>),
    Read {
        caller: Caller,
        data: Dataset,
    },
    WriteLines {
        caller: Caller,
        data: Dataset,
        folder: StorePath,
    },
    CheckLines {
        caller: Caller,
        path: StorePath,
    },
    FormatForHive {
        caller: Caller,
        data: Dataset,
    },
    /// The answer to [`Message::MayChange`]. The other answer is a kill.
    GoOn,
}

/// As much of a [`Job`] as the engine uses.
#[derive(Serialize, Deserialize)]
pub struct JobOrder {
    id: String,
    caller: Caller,
    work: Work,
    output: StorePath,
    scratch: StorePath,
    dir: PathBuf,
    log_path: PathBuf,
    resumed: bool,
    /// How far an earlier worker of this gateway came.
    pub from: Option<Checkpoint>,
    pub pace: Pace,
}

impl JobOrder {
    pub fn new(job: &Job, from: Option<Checkpoint>, pace: Pace) -> Self {
        let Job { id, caller, work, output, scratch, dir, log_path, resumed, .. } = job.clone();
        Self { id, caller, work, output, scratch, dir, log_path, resumed, from, pace }
    }

    pub fn into_job(self, store: Arc<dyn Store>, gate: Gate) -> Job {
        Job {
            name: self.id.clone(),
            id: self.id,
            caller: self.caller,
            work: self.work,
            output: self.output,
            scratch: self.scratch,
            dir: self.dir,
            account: None,
            sandbox: None,
            log_path: self.log_path,
            resumed: self.resumed,
            stop: Default::default(),
            progress: Default::default(),
            store,
            gate,
            sign_in: Default::default(),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub enum WorkerMessage {
    /// A worker that dies before it says this has done nothing of the order.
    Started,
    /// The statements before this one have ended.
    Reached(Checkpoint),
    MayChange,
    Done(Result<serde_json::Value>),
}

pub enum WorkerReply {
    Message(WorkerMessage),
    /// A stretch of an Arrow stream, with one batch.
    Rows(Bytes),
}

impl WorkerReply {
    pub fn codec() -> LengthDelimitedCodec {
        LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME_BYTES).new_codec()
    }

    pub fn of_frame(mut frame: Bytes) -> Result<Self> {
        match frame.try_get_u8() {
            Ok(ROWS) => Ok(Self::Rows(frame)),
            Ok(MESSAGE) => Ok(Self::Message(serde_json::from_slice(&frame)?)),
            Ok(OUT_OF_MEMORY) => {
                let error: Error = serde_json::from_slice(&frame)?;
                Ok(Self::Message(WorkerMessage::Done(Err(error.caused_by(OutOfMemory)))))
            }
            _ => Err(Error::internal("a worker sent a frame of no known kind")),
        }
    }

    pub fn write(self, out: &mut impl Write) -> Result<()> {
        let (kind, content) = match self {
            Self::Message(WorkerMessage::Done(Err(error))) if is_out_of_memory(&error) => {
                (OUT_OF_MEMORY, serde_json::to_vec(&error)?.into())
            }
            Self::Message(message) => (MESSAGE, serde_json::to_vec(&message)?.into()),
            Self::Rows(bytes) => (ROWS, bytes),
        };
        if content.len() >= MAX_FRAME_BYTES {
            let message = format!("a row is over {} MiB long", MAX_FRAME_BYTES >> 20);
            return Err(Error::new(Kind::LimitExceeded, message)
                .hint("keep such values in files of their own"));
        }
        out.write_all(&(content.len() as u32 + 1).to_be_bytes())?;
        out.write_all(&[kind])?;
        out.write_all(&content)?;
        Ok(out.flush()?)
    }
}

pub fn line_of(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::out_of_memory;

    fn received(error: &Error) -> Error {
        let mut frame = Vec::new();
        WorkerReply::Message(WorkerMessage::Done(Err(error.clone()))).write(&mut frame).unwrap();
        match WorkerReply::of_frame(Bytes::from(frame).slice(4..)).unwrap() {
            WorkerReply::Message(WorkerMessage::Done(Err(error))) => error,
            _ => panic!("another reply arrived"),
        }
    }

    #[test]
    fn the_gateway_learns_whether_its_worker_ran_out_of_memory() {
        let full = out_of_memory().context("line 2");
        let other = Error::new(Kind::LimitExceeded, "too wide");
        assert_eq!([received(&full), received(&other)], [full.clone(), other.clone()]);
        assert!(is_out_of_memory(&received(&full)));
        assert!(!is_out_of_memory(&received(&other)));
    }
}
