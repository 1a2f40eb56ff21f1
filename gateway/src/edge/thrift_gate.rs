//! The `Gateway` service's methods that destroy by way of the gate, and those for the trash.

use howdah_common::{Caller, Result, StorePath};
use howdah_store::{DeleteOptions, Gate};
use howdah_thrift::{Call, Reply, idl, methods::*};

use super::thrift::audit;

pub async fn dispatch(gate: &Gate, call: &Call, caller: &Caller) -> Result<Option<Reply>> {
    let to_change = |path: &str| {
        audit(caller, call.name(), path);
        StorePath::parse(path)
    };
    let transfer = async |request: idl::MoveRequest| {
        let (source, target) = (to_change(&request.source)?, to_change(&request.target)?);
        let overwrite = request.overwrite.unwrap_or(false);
        match call.name() {
            "safeRename" => gate.rename(caller, &source, &target, overwrite).await?,
            "safeCopy" => gate.copy(caller, &source, &target, overwrite).await?,
            _ => gate.replace(caller, &source, &target).await?,
        }
        Ok(idl::Empty {})
    };
    match call.name() {
        "safeRename" => call.handle(SAFE_RENAME, transfer).await,
        "safeCopy" => call.handle(SAFE_COPY, transfer).await,
        "safeReplace" => call.handle(SAFE_REPLACE, transfer).await,
        "safeDelete" => {
            call.handle(SAFE_DELETE, async |delete| {
                let options = DeleteOptions {
                    recursive: delete.recursive.unwrap_or(false),
                    skip_trash: delete.skip_trash.unwrap_or(false),
                };
                Ok(gate.delete(caller, &to_change(&delete.path)?, options).await?.into())
            })
            .await
        }
        "expungeTrash" => {
            call.handle(EXPUNGE_TRASH, async |expunge| {
                if expunge.immediate.unwrap_or(false) {
                    audit(caller, call.name(), "all");
                    gate.trash().empty(caller).await?;
                } else {
                    audit(caller, call.name(), "what has expired");
                    gate.trash().expunge(caller).await?;
                }
                Ok(idl::Empty {})
            })
            .await
        }
        "getTrashUsage" => {
            call.handle(GET_TRASH_USAGE, async |_| Ok(gate.trash().usage(caller).await?.into()))
                .await
        }
        _ => Ok(None),
    }
}
