//! Reading a job's log while it grows.

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Seek, SeekFrom},
    path::Path,
    sync::Arc,
    time::Duration,
};

use howdah_common::{Caller, LogChunk, Result};
use tokio::{task::spawn_blocking, time::Instant};

use super::{lookup::POLL, state::Jobs};

const MAX_CHUNK_BYTES: u64 = 1 << 20;

impl Jobs {
    pub async fn read_log(
        self: &Arc<Self>,
        caller: &Caller,
        id: &str,
        offset: i64,
        wait: Duration,
    ) -> Result<LogChunk> {
        let deadline = Instant::now() + wait;
        // The state is read before the log, so that the last lines cannot be missed.
        let mut status = self.get(caller, id).await?;
        loop {
            let path = self.folders.log(id);
            let mut chunk = spawn_blocking(move || read(&path, offset)).await??;
            chunk.finished &= status.state.is_finished();
            if chunk.finished || !chunk.bytes.is_empty() || Instant::now() >= deadline {
                return Ok(chunk);
            }
            status = self.wait(caller, id, None, POLL).await?;
        }
    }
}

/// `finished` says only that the file's present end was reached.
fn read(path: &Path, offset: i64) -> io::Result<LogChunk> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Ok(LogChunk { finished: true, ..LogChunk::default() });
        }
        opened => opened?,
    };
    let length = file.metadata()?.len();
    let start = u64::try_from(offset).unwrap_or(length.saturating_add_signed(offset)).min(length);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    let next_offset = start + file.take(MAX_CHUNK_BYTES).read_to_end(&mut bytes)? as u64;
    Ok(LogChunk { bytes, next_offset, finished: next_offset >= length })
}
