//! The `Gateway` service's methods that destroy by way of the gate, and those for the trash.

use howdah_common::{Caller, Result};
use howdah_store::{DeleteOptions, Gate};
use howdah_thrift::{ThriftCall, ThriftReply, idl, methods::*};

use super::audit::{AuditedMove, audit, audited_move, audited_path};

pub async fn dispatch(
    gate: &Gate,
    call: &ThriftCall,
    caller: &Caller,
) -> Result<Option<ThriftReply>> {
    let done = |()| idl::Empty {};
    match call.name() {
        "safeRename" => {
            call.handle(SAFE_RENAME, async |request| {
                let AuditedMove { source, target, overwrite } =
                    audited_move(caller, call.name(), request)?;
                gate.rename(caller, &source, &target, overwrite).await.map(done)
            })
            .await
        }
        "safeCopy" => {
            call.handle(SAFE_COPY, async |request| {
                let AuditedMove { source, target, overwrite } =
                    audited_move(caller, call.name(), request)?;
                gate.copy(caller, &source, &target, overwrite).await.map(done)
            })
            .await
        }
        "safeReplace" => {
            call.handle(SAFE_REPLACE, async |request| {
                let AuditedMove { source, target, .. } =
                    audited_move(caller, call.name(), request)?;
                gate.replace(caller, &source, &target).await.map(done)
            })
            .await
        }
        "safeDelete" => {
            call.handle(SAFE_DELETE, async |delete| {
                let options = DeleteOptions {
                    recursive: delete.recursive.unwrap_or(false),
                    skip_trash: delete.skip_trash.unwrap_or(false),
                };
                let path = audited_path(caller, call.name(), &delete.path)?;
                Ok(gate.delete(caller, &path, options).await?.into())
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
