//! Carries a run's plan out.

use howdah_common::{Caller, Result};

use crate::{
    Scheduler,
    db::{self, AuditEntry, Transaction},
    engine::save_edit,
    plans::RunPlan,
};

pub(super) async fn carry_out(
    scheduler: &Scheduler,
    transaction: &mut Transaction,
    caller: &Caller,
    mut plan: RunPlan,
    action: AuditEntry,
) -> Result<()> {
    plan.run.details.roles = Some(caller.roles.clone());
    save_edit(scheduler, transaction, &mut plan.run, &mut plan.flow).await?;
    if plan.old_version.id != plan.run.version_id {
        db::versions::delete_if_unused(transaction, &plan.old_version.id).await?;
    }
    action.record(&mut **transaction).await
}

/// Carries it out, and records it as a redo.
pub(super) async fn carry_out_redo(
    scheduler: &Scheduler,
    transaction: &mut Transaction,
    caller: &Caller,
    plan: RunPlan,
) -> Result<()> {
    let name = if plan.run.details.forced_by.is_some() { "force_redo" } else { "redo" };
    let action = AuditEntry::on_run(caller, name, &plan.run).detail(plan.step_names().join(", "));
    carry_out(scheduler, transaction, caller, plan, action).await
}
