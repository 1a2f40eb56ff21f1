//! The `Gateway` service's methods for files.

use futures::TryStreamExt;
use howdah_common::{Caller, Error, Kind, Listing, Result};
use howdah_store::{Deletion, Destroyer, Store, StoreChange, WriteOptions, byte_stream};
use howdah_thrift::{MAX_ENTRIES, ThriftCall, ThriftReply, idl, methods::*, unsigned};

use super::{
    audit::{AuditedMove, audited_move, audited_path},
    limits::bounded,
};
use crate::assemble::GatewayParts;

const MAX_READ_BYTES: u32 = 8 << 20;

pub async fn dispatch(
    parts: &GatewayParts,
    call: &ThriftCall,
    caller: &Caller,
) -> Result<Option<ThriftReply>> {
    let store = &*parts.store;
    let to_change = |path: &str| audited_path(caller, call.name(), path);
    let done = |()| idl::Empty {};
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
                let path = to_change(&file.path)?;
                store.write(caller, &path, byte_stream(file.data), options).await.map(done)
            })
            .await
        }
        "appendFile" => {
            call.handle(APPEND_FILE, async |file| {
                let path = to_change(&file.path)?;
                let hadoop = store.hadoop_ops_to("append to a file")?;
                hadoop.append(caller, &path, byte_stream(file.data)).await.map(done)
            })
            .await
        }
        "renameFile" => {
            call.handle(RENAME_FILE, async |request| {
                let AuditedMove { source, target, overwrite } =
                    audited_move(caller, call.name(), request)?;
                let hadoop = store.hadoop_ops_to("rename in one step")?;
                hadoop.rename(caller, &source, &target, overwrite).await.map(done)
            })
            .await
        }
        "copyFile" => {
            call.handle(COPY_FILE, async |request| {
                let AuditedMove { source, target, overwrite } =
                    audited_move(caller, call.name(), request)?;
                howdah_store::copy(store, caller, &source, &target, overwrite).await.map(done)
            })
            .await
        }
        "replaceFolder" => {
            call.handle(REPLACE_FOLDER, async |request| {
                let AuditedMove { source, target, .. } =
                    audited_move(caller, call.name(), request)?;
                let mut change = StoreChange::default();
                change.replace(source, target, Destroyer::Unchecked);
                parts.gate.commit(caller, change).await?;
                Ok(idl::Empty {})
            })
            .await
        }
        "deleteFile" => {
            call.handle(DELETE_FILE, async |delete| {
                let recursive = delete.recursive.unwrap_or(false);
                let path = to_change(&delete.path)?;
                let deletion = store.delete(caller, &path, recursive).await?;
                Ok(idl::Deleted::new(deletion == Deletion::Deleted))
            })
            .await
        }
        "setAttributes" => {
            call.handle(SET_ATTRIBUTES, async |changes| {
                let path = to_change(&changes.path)?;
                if let Some(model) = &changes.rights_of {
                    parts.gate.pass_on_rights(caller, &model.parse()?, &path).await?;
                }
                parts.gate.set_attributes(caller, &path, changes.try_into()?).await.map(done)
            })
            .await
        }
        _ => Ok(None),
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
