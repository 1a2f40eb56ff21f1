//! An attempt's log: its own notes and its jobs' logs, in the order that they were saved.

use std::time::Duration;

use howdah_client::Client;
use howdah_common::{Error, Kind, LogChunk, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Scheduler,
    db::{AttemptId, JournalEntryKind, load_attempts},
    run::Run,
};

/// A page ends at the first piece that takes it past this.
const PAGE_BYTES: usize = 256 << 10;
/// The most that the gateway gives of a job's log at once.
const CHUNK_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LogQuery {
    /// The default is the latest.
    pub attempt: Option<u32>,
    /// From the page before. The default is the start.
    pub cursor: Option<String>,
    /// With no cursor: start this many bytes before the end of the last job's log.
    pub tail: Option<u32>,
    /// How long to wait for more, if there is none yet.
    pub wait_ms: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct LogPage {
    pub attempt: u32,
    pub text: String,
    pub cursor: String,
    /// The cursor of a page before this one, unless this is the first.
    pub earlier: Option<String>,
    /// The attempt has ended and nothing follows.
    pub finished: bool,
}

impl LogQuery {
    pub(crate) fn wait(&self) -> Duration {
        Duration::from_millis(self.wait_ms.unwrap_or(0).min(30_000).into())
    }
}

/// A piece of a job's log that ends with a whole character, and the bytes that it spans.
pub(crate) struct JobText {
    pub text: String,
    start: u64,
    pub end: u64,
    pub finished: bool,
}

impl From<LogChunk> for JobText {
    fn from(LogChunk { bytes, next_offset, finished }: LogChunk) -> Self {
        let whole = if finished { bytes.len() } else { whole_characters(&bytes) };
        let start = next_offset.saturating_sub(bytes.len() as u64);
        let text = String::from_utf8_lossy(&bytes[..whole]).into();
        Self { text, start, end: start + whole as u64, finished }
    }
}

impl JobText {
    /// The cursor of what comes before, given its job's place in the journal.
    pub fn earlier(&self, place: usize) -> Option<String> {
        match self.start {
            0 => (place > 0).then(|| "0.0".into()),
            start => Some(format!("{place}.{}", start.saturating_sub(CHUNK_BYTES))),
        }
    }
}

impl Scheduler {
    pub(crate) async fn read_log(&self, run: &Run, step: &str, query: LogQuery) -> Result<LogPage> {
        let mut attempts = load_attempts(self.database.pool(), &run.id, Some(step)).await?;
        attempts.retain(|attempt| query.attempt.is_none_or(|number| number == attempt.number));
        let attempt = attempts.pop().ok_or_else(|| match query.attempt {
            Some(number) => Error::not_found(format!("step `{step}` has no attempt {number}")),
            None => Error::not_found(format!("step `{step}` has not started")),
        })?;
        let id = AttemptId { run_id: run.id.clone(), step: step.into(), number: attempt.number };
        let journal = id.journal(&self.database).await?;
        let last_job = journal.iter().rposition(|entry| entry.kind == JournalEntryKind::Job);
        let (mut place, mut offset) = match (&query.cursor, query.tail.zip(last_job)) {
            (Some(cursor), _) => parse_cursor(cursor)?,
            (None, Some((tail, job))) => (job, -i64::from(tail.max(1))),
            (None, None) => (0, 0),
        };
        let wait = query.wait();
        let first_place = place;
        let mut earlier = (place > 0).then(|| "0.0".to_owned());
        let gateway = self.gateway_for(&run.owner);
        let ended = attempt.state.is_finished();
        let mut text = String::new();
        while let Some(entry) = journal.get(place).filter(|_| text.len() < PAGE_BYTES) {
            match entry.kind {
                JournalEntryKind::Value => {}
                JournalEntryKind::Note => {
                    text.extend([&serde_json::from_str::<String>(&entry.body)?, "\n"])
                }
                JournalEntryKind::Job => {
                    let wait = if text.is_empty() { wait } else { Duration::ZERO };
                    let key = id.request_key(&entry.label);
                    let chunk = read_job_log(&gateway, &key, offset, wait, ended).await?;
                    let read = JobText::from(chunk);
                    if place == first_place {
                        earlier = read.earlier(place);
                    }
                    text.push_str(&read.text);
                    offset = read.end as i64;
                    if !read.finished {
                        break;
                    }
                }
            }
            place += 1;
            offset = 0;
        }
        let finished = ended && place >= journal.len();
        if text.is_empty() && !finished {
            tokio::time::sleep(wait.min(Duration::from_millis(200))).await;
        }
        let cursor = format!("{place}.{offset}");
        Ok(LogPage { attempt: attempt.number, text, cursor, earlier, finished })
    }
}

async fn read_job_log(
    gateway: &Client,
    key: &str,
    offset: i64,
    wait: Duration,
    ended: bool,
) -> Result<LogChunk> {
    match gateway.find_job(key, None).await {
        // It is saved and not yet submitted; or it was refused, or the gateway has let it go.
        Err(error) if error.kind == Kind::NotFound => {
            let bytes =
                if ended { b"(the gateway has no log of this job)\n".into() } else { Vec::new() };
            Ok(LogChunk { bytes, next_offset: 0, finished: ended })
        }
        job => gateway.read_log(&job?.id, offset, wait).await,
    }
}

pub(crate) fn parse_cursor(cursor: &str) -> Result<(usize, i64)> {
    let parts = cursor
        .split_once('.')
        .and_then(|(place, offset)| place.parse().ok().zip(offset.parse().ok()));
    parts.ok_or_else(|| Error::invalid(format!("`{cursor}` is not a log cursor")))
}

/// How many of `bytes` are left once a character that is cut short at the end is dropped.
pub(crate) fn whole_characters(bytes: &[u8]) -> usize {
    let tail = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let is_cut_short = std::str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
    bytes.len() - if is_cut_short { tail.len() } else { 0 }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_page_never_ends_inside_a_character() {
        let cut = |bytes: &[u8]| super::whole_characters(bytes);
        assert_eq!((cut(&"a€".as_bytes()[..3]), cut("a€".as_bytes()), cut(b"a\xff")), (1, 4, 2));
    }
}
