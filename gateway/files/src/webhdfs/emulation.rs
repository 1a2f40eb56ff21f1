//! The NameNode's answers, from a store that has no NameNode for the path.

use std::num::NonZeroU16;

use axum::{http::StatusCode, response::IntoResponse};
use howdah_common::{Attributes, Error, Kind, Result, Role, StorePath};
use howdah_store::{Deletion, FileAccess, LocalStore, Trash, Truncation};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    answer::{WebHdfsError, WebHdfsResult, answer},
    blocks, checksum,
    parameters::{options, permission},
    status,
};
use crate::call::{FileCall, missing_parameter};

pub async fn serve(call: &FileCall, operation: &str) -> WebHdfsResult {
    let FileCall { store, caller, path, .. } = call;
    let of_content = |error| WebHdfsError::of_content(error, path);
    let unchanged = Attributes::default();
    match operation {
        "GETFILELINKSTATUS" => status::of_one(call).await,
        "GETHOMEDIRECTORY" => Ok(answer("Path", format!("/user/{}", caller.user))),
        "GETTRASHROOT" => {
            Ok(answer("Path", Trash::folder_for(&**store, caller, path).await?.as_str()))
        }
        "GETSERVERDEFAULTS" => Ok(answer("FsServerDefaults", server_defaults())),
        "GETSTATUS" => Ok(answer("FsStatus", disk_status(call)?)),
        "GETCONTENTSUMMARY" | "GETQUOTAUSAGE" => summary(call, operation).await,
        "GETFILEBLOCKLOCATIONS" => blocks::locations(call).await,
        "GET_BLOCK_LOCATIONS" => blocks::located(call).await,
        "GETFILECHECKSUM" => {
            let (file, content) = call.read(0..u64::MAX).await.map_err(of_content)?;
            Ok(answer("FileChecksum", checksum::of(content, file.block_size).await?))
        }
        "CHECKACCESS" => check_access(call).await,
        "MKDIRS" => {
            store.make_folders(caller, path, Some(permission(call)?.unwrap_or(0o755))).await?;
            Ok(answer("boolean", true))
        }
        "DELETE" => {
            let recursive = call.flag("recursive")?.unwrap_or(false);
            let deletion = store.delete(caller, path, recursive).await?;
            Ok(answer("boolean", deletion == Deletion::Deleted))
        }
        "RENAME" => rename(call).await,
        "TRUNCATE" => {
            let length = call.number("newlength")?.ok_or_else(|| missing_parameter("newlength"))?;
            let hadoop = store.hadoop_ops_to("truncate a file")?;
            let truncation = hadoop.truncate(caller, path, length).await.map_err(of_content)?;
            Ok(answer("boolean", truncation == Truncation::Done))
        }
        "CONCAT" => {
            let sources = call.text("sources").ok_or_else(|| missing_parameter("sources"))?;
            let sources: Vec<_> =
                sources.split(',').map(StorePath::parse).collect::<Result<_>>()?;
            store.hadoop_ops_to("concatenate files")?.concat(caller, path, &sources).await?;
            Ok(StatusCode::OK.into_response())
        }
        "SETPERMISSION" => {
            let permission = Some(permission(call)?.unwrap_or(0o755));
            change(call, Attributes { permission, ..unchanged }).await
        }
        "SETOWNER" => match ["owner", "group"].map(|name| call.text(name).map(String::from)) {
            [None, None] => Err(Error::invalid("both `owner` and `group` are empty").into()),
            [owner, group] => change(call, Attributes { owner, group, ..unchanged }).await,
        },
        "SETTIMES" => {
            let modified = time(call, "modificationtime")?;
            let accessed = time(call, "accesstime")?;
            change(call, Attributes { modified, accessed, ..unchanged }).await
        }
        "SETREPLICATION" => {
            let replication = call.number("replication")?.map(NonZeroU16::get);
            let is_file = call.find(path).await?.is_some_and(|found| !found.is_folder());
            if is_file {
                change(call, Attributes { replication, ..unchanged }).await?;
            }
            Ok(answer("boolean", is_file))
        }
        _ if store.local_folder().is_some() => {
            Err(Error::unsupported(format!("{operation} needs HDFS, and this store is local"))
                .into())
        }
        _ => Err(Error::unsupported(format!("{operation} needs a path within a mount")).into()),
    }
}

async fn rename(call: &FileCall) -> WebHdfsResult {
    let FileCall { store, caller, path, .. } = call;
    let hadoop = store.hadoop_ops_to("rename in one step")?;
    let target = call.text("destination").ok_or_else(|| missing_parameter("destination"))?;
    let mut target = StorePath::parse(target)?;
    if let Some(options) = options(call, "renameoptions", &["NONE", "OVERWRITE", "TO_TRASH"])? {
        return match hadoop.rename(caller, path, &target, options.contains(&"OVERWRITE")).await {
            Ok(()) => Ok(StatusCode::OK.into_response()),
            Err(error) if matches!(error.kind, Kind::InvalidArgument | Kind::NotEmpty) => {
                Err(WebHdfsError::io(error.message))
            }
            Err(error) => Err(error.into()),
        };
    }
    // The older form moves into a folder, and answers most failures with `false`.
    if call.find(&target).await?.is_some_and(|found| found.is_folder()) {
        target = target.join(path.name())?;
    }
    let is_moved = match hadoop.rename(caller, path, &target, false).await {
        Ok(()) => true,
        Err(error) => match error.kind {
            Kind::AlreadyExists => target == *path,
            Kind::NotFound | Kind::InvalidArgument => false,
            _ => return Err(error.into()),
        },
    };
    Ok(answer("boolean", is_moved))
}

async fn change(call: &FileCall, attributes: Attributes) -> WebHdfsResult {
    let hadoop = call.store.hadoop_ops_to("change a file's attributes")?;
    hadoop.set_attributes(&call.caller, &call.path, attributes).await?;
    Ok(StatusCode::OK.into_response())
}

/// -1 stands for "leave it".
fn time(call: &FileCall, name: &str) -> Result<Option<Timestamp>> {
    if call.text(name).is_some_and(|text| text.parse() == Ok(-1_i64)) {
        return Ok(None);
    }
    call.parsed(name, "milliseconds since 1970, or -1", |text| {
        let millis = text.parse().ok().filter(|&millis| millis >= 0)?;
        Timestamp::from_millisecond(millis).ok()
    })
}

async fn check_access(call: &FileCall) -> WebHdfsResult {
    let access = call.parsed("fsaction", "like `rw-`", |text| text.parse::<FileAccess>().ok())?;
    let access = access.ok_or_else(|| missing_parameter("fsaction"))?;
    call.store.check_access(&call.caller, &call.path, access).await?;
    call.caller.require(if access.writes() { Role::Write } else { Role::Read })?;
    Ok(StatusCode::OK.into_response())
}

async fn summary(call: &FileCall, operation: &str) -> WebHdfsResult {
    let total = call.store.summary(&call.caller, &call.path).await?;
    let mut usage = json!({
        "quota": -1,
        "spaceConsumed": total.space_used,
        "spaceQuota": -1,
        "typeQuota": {},
    });
    if operation == "GETQUOTAUSAGE" {
        usage["fileAndDirectoryCount"] = (total.files + total.folders).into();
        return Ok(answer("QuotaUsage", usage));
    }
    usage["directoryCount"] = total.folders.into();
    usage["fileCount"] = total.files.into();
    usage["length"] = total.length.into();
    usage["ecPolicy"] = "".into();
    for name in ["DirectoryCount", "FileCount", "Length", "SpaceConsumed"] {
        usage[format!("snapshot{name}")] = 0.into();
    }
    Ok(answer("ContentSummary", usage))
}

fn server_defaults() -> Value {
    /// Hadoop's number for CRC32C.
    const CHECKSUM_TYPE: u8 = 2;
    json!({
        "blockSize": LocalStore::BLOCK_SIZE,
        "bytesPerChecksum": checksum::BYTES_PER_CRC,
        "checksumType": CHECKSUM_TYPE,
        "defaultStoragePolicyId": 7,
        "encryptDataTransfer": false,
        "fileBufferSize": 4096,
        "keyProviderUri": "",
        "replication": 1,
        "trashInterval": 0,
        "writePacketSize": 65536,
    })
}

fn disk_status(call: &FileCall) -> Result<Value> {
    let root = call.store.local_folder();
    let root = root.ok_or_else(|| Error::unsupported("this store does not know its size"))?;
    let disk = rustix::fs::statvfs(root).map_err(std::io::Error::from)?;
    Ok(json!({
        "capacity": disk.f_blocks * disk.f_frsize,
        "remaining": disk.f_bavail * disk.f_frsize,
        "used": disk.f_blocks.saturating_sub(disk.f_bfree) * disk.f_frsize,
    }))
}
