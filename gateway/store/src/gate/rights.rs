//! Passes owners and modes on, so that what was private or shared stays so.

use howdah_common::{Attributes, Caller, FileStatus, Kind, Result, Role, StorePath};

use crate::{HadoopOps, Store};

/// Gives `incoming` the rights of `old`, whose place it is about to take.
pub(super) async fn inherit_rights(
    store: &dyn Store,
    caller: &Caller,
    old: &FileStatus,
    incoming: &StorePath,
) -> Result<()> {
    let new = store.status(caller, incoming).await?;
    if new.kind != old.kind {
        return Ok(());
    }
    copy_rights(store, caller, old, &new).await
}

pub(super) async fn copy_rights(
    store: &dyn Store,
    caller: &Caller,
    model: &FileStatus,
    target: &FileStatus,
) -> Result<()> {
    let Some(hadoop) = store.hadoop_ops() else { return Ok(()) };
    let set = |change: Attributes| async move {
        if change.owner.is_some() && !caller.has(Role::Admin) {
            return Ok(());
        }
        hadoop.set_attributes(caller, &target.path, change).await
    };
    for change in model.rights_for(target) {
        match set(change).await {
            Err(error) if matches!(error.kind, Kind::PermissionDenied | Kind::Unsupported) => {}
            changed => changed?,
        }
    }
    if group_only_bits(model) == 0 {
        return Ok(());
    }
    let now = store.status(caller, &target.path).await?;
    // Under an ACL those bits are its mask, and may give the group itself nothing.
    let opens_to_more = now.group != model.group || has_acl(hadoop, caller, model).await?;
    if opens_to_more && !has_acl(hadoop, caller, &now).await? {
        let permission = Some(now.permission & !group_only_bits(&now));
        set(Attributes { permission, ..Attributes::default() }).await?;
    }
    Ok(())
}

/// What the group may do, and others may not.
fn group_only_bits(status: &FileStatus) -> u16 {
    status.permission & 0o070 & !(status.permission << 3)
}

async fn has_acl(hadoop: &dyn HadoopOps, caller: &Caller, status: &FileStatus) -> Result<bool> {
    let Some(name_node) = hadoop.name_node() else { return Ok(false) };
    Ok(name_node.extended_status(caller, &status.path).await?.has_acl)
}
