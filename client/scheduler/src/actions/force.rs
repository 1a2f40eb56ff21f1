//! Publishing a run's results in spite of what held them back, on a person's word.

use std::collections::HashMap;

use howdah_common::{Caller, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Redone,
    access::{DatabaseAccess, commit},
    planner::{Planner, changed},
    run_plans::carry_out_redo,
};
use crate::{
    DataIdentity, Scheduler, Time,
    db::{self, AuditEntry, check_overrides::CheckOverride},
    plans::{ForcePlan, RunSnapshot, plan_force, plan_id},
    results::{Forced, Results},
    run::Run,
};

const MAX_REASON_BYTES: usize = 2000;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ForceRequest {
    /// Kept with the versions that it lets through.
    pub reason: String,
    /// Also lets its results replace those of a later slot. A run that only a later slot has held
    /// back does not need it.
    #[serde(default)]
    pub replace_later: bool,
    /// Changes nothing, takes an empty reason, and says what would be done.
    #[serde(default)]
    pub dry_run: bool,
    /// That of a dry run. The request is refused unless its plan is still the same.
    pub plan_id: Option<String>,
}

impl Scheduler {
    /// Overrules only what has held a step back: a run that is forced past its checks still leaves
    /// a later slot's results alone, unless it is told otherwise or is forced again.
    pub async fn force(
        &self,
        caller: &Caller,
        run: &Run,
        request: ForceRequest,
    ) -> Result<Vec<Redone>> {
        let reason = request.reason.trim();
        let is_fit = (1..=MAX_REASON_BYTES).contains(&reason.len()) && !reason.contains('\0');
        if !is_fit && !request.dry_run {
            return Err(Error::invalid(format!(
                "give a reason of up to {MAX_REASON_BYTES} bytes, for the record"
            )));
        }
        self.foresee_refusals(caller, &self.version(&run.version_id).await?.pipeline).await?;
        let make = |state: &RunSnapshot| {
            plan_force(state, &caller.user, request.replace_later, Time::now())
        };
        let mut planner = Planner::new(self);
        let mut digests = HashMap::new();
        if !request.dry_run {
            let draft =
                planner.plan_run(&mut DatabaseAccess::preview(self).await?, &run.id, make).await?;
            for data in draft.data {
                digests.insert(data.clone(), self.gateway_for(&run.owner).identify(&data).await?);
            }
        }
        let mut access = DatabaseAccess::new(self, request.dry_run).await?;
        let ForcePlan { mut plan, publishes, data } =
            planner.plan_run(&mut access, &run.id, make).await?;
        for publish in &publishes {
            plan.notes.extend(Results::cautions(access.db(), &plan.run, publish).await?);
        }
        let redone =
            vec![Redone::of(&plan, None, &plan_id(&plan.changes(), request.plan_id.as_deref())?)];
        let DatabaseAccess::Change(mut transaction) = access else { return Ok(redone) };
        for data in &data {
            let forced = Forced { by: caller.user.clone(), reason: reason.into() };
            let digest = digests.get(data).cloned().ok_or_else(|| changed(run))?;
            let word = CheckOverride { forced, digest };
            db::check_overrides::save(&mut transaction, &run.id, data, &word).await?;
        }
        AuditEntry::on_run(caller, "force", run).detail(reason).record(&mut *transaction).await?;
        carry_out_redo(self, &mut transaction, caller, plan).await?;
        commit(self, transaction).await?;
        Ok(redone)
    }

    /// Who, if anyone, has let this run publish this very data.
    pub(crate) async fn check_override(
        &self,
        run_id: &str,
        data: &DataIdentity,
    ) -> Result<Option<Forced>> {
        let found = db::check_overrides::find(self.database.pool(), run_id, &data.path).await?;
        Ok(found.filter(|found| found.digest == data.digest).map(|found| found.forced))
    }
}
