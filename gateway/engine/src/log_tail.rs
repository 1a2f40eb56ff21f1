//! The end of a log, for an error's details.

use std::{
    io::{self, SeekFrom},
    path::Path,
};

use tokio::{
    fs::File,
    io::{AsyncReadExt, AsyncSeekExt},
};

const SHOWN_LINES: usize = 20;

/// The last `bytes` of a local file. Empty if it cannot be read.
pub async fn read_end(path: &Path, bytes: u64) -> String {
    let end = try_read_end(path, bytes).await.unwrap_or_default();
    String::from_utf8_lossy(&end).into()
}

async fn try_read_end(path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path).await?;
    let start = file.metadata().await?.len().saturating_sub(bytes);
    file.seek(SeekFrom::Start(start)).await?;
    let mut end = Vec::new();
    file.take(bytes).read_to_end(&mut end).await?;
    Ok(end)
}

/// As much as an error shows.
pub fn last_lines(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")
}
