//! The `Gateway` service's methods for files.

use futures::TryStreamExt;
use howdah_common::{Caller, Error, Kind, Listing, Result, StorePath};
use howdah_store::{Change, Destroyer, Store, WriteOptions, byte_stream};
use howdah_thrift::{Call, MAX_ENTRIES, Reply, idl, methods::*, unsigned};

use super::thrift::{audit, bounded};
use crate::assemble::Parts;

const MAX_READ_BYTES: u32 = 8 << 20;

pub async fn dispatch(parts: &Parts, call: &Call, caller: &Caller) -> Result<Option<Reply>> {
    let store = &*parts.store;
    let to_change = |path: &str| {
        audit(caller, call.name(), path);
        StorePath::parse(path)
    };
    let done = |()| idl::Empty {};
    let transfer = async |request: idl::MoveRequest| {
        let (source, target) = (to_change(&request.source)?, to_change(&request.target)?);
        let overwrite = request.overwrite.unwrap_or(false);
        match call.name() {
            "renameFile" => store.rename(caller, &source, &target, overwrite).await.map(done),
            "copyFile" => {
                howdah_store::copy(store, caller, &source, &target, overwrite).await.map(done)
            }
            _ => {
                let mut change = Change::default();
                change.replace(source, target, Destroyer::Unchecked);
                parts.gate.commit(caller, change).await.map(|_| idl::Empty {})
            }
        }
    };
    match call.name() {
        "getFileStatus" => {
            call.handle(GET_FILE_STATUS, async |at| {
                Ok(store.status(caller, &at.path.parse()?).await?.into())
            })
            .await
        }
        "listFiles" => {
            call.handle(LIST_FILES, async |list| {
                let limit = bounded(list.limit, "limit", 1000, 10_000)?.max(1) as usize;
                let start_after = list.start_after.unwrap_or_default();
                Ok(store.list(caller, &list.path.parse()?, &start_after, limit).await?.into())
            })
            .await
        }
        "globFiles" => call.handle(GLOB_FILES, |at| glob(store, caller, at.path)).await,
        "readFile" => call.handle(READ_FILE, |request| read(store, caller, request)).await,
        "getSummary" => {
            call.handle(GET_SUMMARY, async |at| {
                Ok(store.summary(caller, &at.path.parse()?).await?.into())
            })
            .await
        }
        "identifyFiles" => {
            call.handle(IDENTIFY_FILES, async |at| {
                howdah_store::identify(store, caller, &at.path.parse()?)
                    .await
                    .map(idl::Identity::new)
            })
            .await
        }
        "makeFolders" => {
            call.handle(MAKE_FOLDERS, async |at| {
                store.make_folders(caller, &to_change(&at.path)?, None).await.map(done)
            })
            .await
        }
        "writeFile" => {
            call.handle(WRITE_FILE, async |file| {
                let options = WriteOptions {
                    overwrite: file.overwrite.unwrap_or(false),
                    ..Default::default()
                };
                store
                    .write(caller, &to_change(&file.path)?, byte_stream(file.data), options)
                    .await
                    .map(done)
            })
            .await
        }
        "appendFile" => {
            call.handle(APPEND_FILE, async |file| {
                store
                    .append(caller, &to_change(&file.path)?, byte_stream(file.data))
                    .await
                    .map(done)
            })
            .await
        }
        "renameFile" => call.handle(RENAME_FILE, transfer).await,
        "copyFile" => call.handle(COPY_FILE, transfer).await,
        "replaceFolder" => call.handle(REPLACE_FOLDER, transfer).await,
        "deleteFile" => {
            call.handle(DELETE_FILE, async |delete| {
                let recursive = delete.recursive.unwrap_or(false);
                store
                    .delete(caller, &to_change(&delete.path)?, recursive)
                    .await
                    .map(idl::Deleted::new)
            })
            .await
        }
        "setAttributes" => {
            call.handle(SET_ATTRIBUTES, async |changes| {
                let path = to_change(&changes.path)?;
                parts.gate.set_attributes(caller, &path, changes.try_into()?).await.map(done)
            })
            .await
        }
        _ => super::thrift_gate::dispatch(&parts.gate, call, caller).await,
    }
}

async fn glob(store: &dyn Store, caller: &Caller, pattern: String) -> Result<idl::Listing> {
    let entries = howdah_store::glob(store, caller, &pattern).await?;
    if entries.len() > MAX_ENTRIES {
        return Err(Error::new(
            Kind::LimitExceeded,
            format!("`{pattern}` matches over {MAX_ENTRIES} paths"),
        )
        .hint("narrow it, or list the folder in pages"));
    }
    Ok(Listing { entries, remaining: 0 }.into())
}

async fn read(
    store: &dyn Store,
    caller: &Caller,
    request: idl::ReadFileRequest,
) -> Result<idl::FileChunk> {
    let start: u64 = unsigned(request.offset.unwrap_or(0), "offset")?;
    let end = start + u64::from(bounded(request.length, "length", MAX_READ_BYTES, MAX_READ_BYTES)?);
    let (file, content) = store.read(caller, &request.path.parse()?, start..end).await?;
    Ok(idl::FileChunk::new(content.try_collect::<Vec<_>>().await?.concat(), end >= file.length))
}
