//! A folder as a listing, as one tar, or as its part files merged.

use std::{io, mem};

use async_stream::try_stream;
use axum::response::Response;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use howdah_common::{Error, FileStatus, Kind, Result, signatures::ContentKind};
use howdah_store::{ByteStream, byte_stream, data_files, walk};

use crate::{
    body::{attachment, started, streamed},
    call::FileCall,
};

const PAGE_ENTRIES: usize = 10_000;
/// Small files on HDFS spend their time waiting, so the next few are opened ahead.
const OPENED_AHEAD: usize = 8;
const SMALL_FILE_BYTES: u64 = 256 << 10;
const TAR_BLOCK: u64 = 512;
static ZEROS: [u8; 2 * TAR_BLOCK as usize] = [0; _];

/// Has the shape of [`howdah_common::Listing`], and is sent a page at a time.
pub async fn listing(call: &FileCall) -> Result<Response> {
    let store = call.store.clone();
    let caller = call.caller.clone();
    let path = call.path.clone();
    let mut left = call.number::<usize>("limit")?.unwrap_or(usize::MAX);
    let mut after = call.text("after").unwrap_or_default().to_owned();
    let pages = try_stream! {
        let mut text = br#"{"entries":["#.to_vec();
        let mut separator = "";
        loop {
            let page = store.list(&caller, &path, &after, left.min(PAGE_ENTRIES)).await?;
            for entry in &page.entries {
                text.extend(mem::replace(&mut separator, ",").bytes());
                serde_json::to_writer(&mut text, entry)?;
            }
            left = left.saturating_sub(page.entries.len());
            match page.entries.last().filter(|_| left > 0 && page.remaining > 0) {
                Some(last) => after = last.path.name().into(),
                None => {
                    text.extend(format!("],\"remaining\":{}}}\n", page.remaining).bytes());
                    yield Bytes::from(text);
                    break;
                }
            }
            yield Bytes::from(mem::take(&mut text));
        }
    };
    streamed(Box::pin(pages), "application/json").await
}

/// Unpacks to one folder with this folder's name.
pub async fn tar(call: &FileCall) -> Result<Response> {
    let mut entries = walk(&*call.store, &call.caller, &call.path, |_| true).await?;
    entries.retain(|entry| !entry.path.is_root());
    let base = call.path.parent().unwrap_or_else(|| call.path.clone());
    let members = opened(call, entries).map(move |opened| {
        let (status, content) = opened?;
        let header = tar_header(&status, status.path.below(&base).unwrap_or_default())?;
        let padding = status.length.next_multiple_of(TAR_BLOCK) - status.length;
        let padding = byte_stream(&ZEROS[..padding as usize]);
        Ok::<_, Error>(byte_stream(header).chain(content).chain(padding))
    });
    let archive = members.try_flatten().chain(byte_stream(&ZEROS[..])).boxed();
    attachment(archive, &format!("{}.tar", name(call)), None).await
}

/// The files that Hadoop would read as the folder's data, end to end in name order.
pub async fn merged(call: &FileCall) -> Result<Response> {
    let files = data_files(&*call.store, &call.caller, &call.path).await?;
    let is_binary = |file: &&FileStatus| matches!(ContentKind::of_name(file.path.name()), Some(ContentKind::Rows(it)) if it.is_binary());
    if let Some(file) = files.iter().find(is_binary).filter(|_| files.len() > 1) {
        return Err(Error::invalid(format!("`{}` would be unreadable if merged", file.path))
            .hint("fetch the folder with `format=tar`"));
    }
    let lengths: Vec<_> = files.iter().map(|file| file.length).collect();
    let total = lengths.iter().sum();
    let parts = opened(call, files).zip(stream::iter(lengths)).map(|(opened, listed)| {
        let (status, content) = opened?;
        let changed = || format!("`{}` changed while its folder was being sent", status.path);
        if status.length == listed {
            Ok(content)
        } else {
            Err(Error::new(Kind::Conflict, changed()))
        }
    });
    attachment(parts.try_flatten().boxed(), name(call), Some(total)).await
}

fn name(call: &FileCall) -> &str {
    if call.path.is_root() { "files" } else { call.path.name() }
}

fn opened(
    call: &FileCall,
    entries: Vec<FileStatus>,
) -> BoxStream<'static, Result<(FileStatus, ByteStream)>> {
    let store = call.store.clone();
    let caller = call.caller.clone();
    let open = move |entry: FileStatus| {
        let store = store.clone();
        let caller = caller.clone();
        async move {
            if entry.is_folder() {
                return Ok((entry, stream::empty().boxed()));
            }
            let (status, content) = store.read(&caller, &entry.path, 0..u64::MAX).await?;
            let is_small = status.length <= SMALL_FILE_BYTES;
            Ok((status, if is_small { started(content).await? } else { content }))
        }
    };
    stream::iter(entries).map(open).buffered(OPENED_AHEAD).boxed()
}

/// One block, or more for a long name.
fn tar_header(status: &FileStatus, name: &str) -> io::Result<Vec<u8>> {
    let mut header = tar::Header::new_gnu();
    let kind = if status.is_folder() { tar::EntryType::Directory } else { tar::EntryType::Regular };
    let slash = if status.is_folder() { "/" } else { "" };
    header.set_entry_type(kind);
    header.set_size(status.length);
    header.set_mode(status.permission.into());
    header.set_mtime(status.modified.as_second().max(0) as u64);
    header.set_uid(0);
    header.set_gid(0);
    let mut builder = tar::Builder::new(Vec::new());
    builder.append_data(&mut header, format!("{name}{slash}"), io::empty())?;
    Ok(mem::take(builder.get_mut()))
}
