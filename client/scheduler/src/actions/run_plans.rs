//! Carries a run's plan out.

use howdah_common::{Caller, Result};

use crate::{
    Scheduler,
    db::{Action, Transaction},
    plans::RunPlan,
    versions::delete_if_unused,
};

impl Scheduler {
    pub(super) async fn carry_out(
        &self,
        transaction: &mut Transaction,
        caller: &Caller,
        mut plan: RunPlan,
        action: Action,
    ) -> Result<()> {
        plan.run.details.roles = Some(caller.roles.clone());
        self.save_edit(transaction, &mut plan.run, &mut plan.flow).await?;
        if plan.old_version.id != plan.run.version_id {
            delete_if_unused(transaction, &plan.old_version.id).await?;
        }
        action.record(&mut **transaction).await
    }
}
