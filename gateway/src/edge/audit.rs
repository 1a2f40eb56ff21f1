//! The audit log.

use howdah_common::{Caller, Result, StorePath};
use howdah_thrift::idl;

/// Records a change that `caller` asks for, before it is tried.
pub fn audit(caller: &Caller, action: &str, subject: &str) {
    tracing::info!(target: "audit", user = caller.user, action, subject);
}

/// Records that `path` is to be changed, even if it turns out not to be a path.
pub fn audited_path(caller: &Caller, action: &str, path: &str) -> Result<StorePath> {
    audit(caller, action, path);
    StorePath::parse(path)
}

pub struct AuditedMove {
    pub source: StorePath,
    pub target: StorePath,
    pub overwrite: bool,
}

pub fn audited_move(
    caller: &Caller,
    action: &str,
    request: idl::MoveRequest,
) -> Result<AuditedMove> {
    Ok(AuditedMove {
        source: audited_path(caller, action, &request.source)?,
        target: audited_path(caller, action, &request.target)?,
        overwrite: request.overwrite.unwrap_or(false),
    })
}
