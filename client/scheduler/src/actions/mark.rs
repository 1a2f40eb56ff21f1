//! Setting one of a run's steps by hand.

use howdah_common::{Caller, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    access::{DatabaseAccess, commit},
    planner::Planner,
    run_plans::carry_out,
};
use crate::{
    PlannedStep, Scheduler, State, Time,
    db::AuditEntry,
    plans::{RunSnapshot, plan_id},
    run::Run,
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MarkRequest {
    /// `skipped` or `succeeded`.
    pub state: State,
    /// Why, for the record.
    #[serde(default)]
    pub note: String,
    #[serde(default)]
    pub dry_run: bool,
    /// That of a dry run. The request is refused unless its plan is still the same.
    pub plan_id: Option<String>,
}

/// What setting a step by hand does.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Marked {
    pub run: String,
    /// The steps that will then run.
    pub steps: Vec<String>,
    /// Those, and the steps that will not, each with its reason.
    pub planned_steps: Vec<PlannedStep>,
    /// What else follows from it.
    pub notes: Vec<String>,
    pub plan_id: String,
}

impl Scheduler {
    /// Skips a step or calls it succeeded. The steps that it alone held up then run.
    pub async fn mark(
        &self,
        caller: &Caller,
        run: &Run,
        step: &str,
        request: MarkRequest,
    ) -> Result<Marked> {
        let action = match request.state {
            State::Skipped => "skip",
            State::Succeeded => "succeed",
            other => {
                let message = format!("a step can be marked skipped or succeeded, not {other}");
                return Err(Error::invalid(message));
            }
        };
        self.foresee_refusals(caller, &self.version(&run.version_id).await?.pipeline).await?;
        let make =
            |state: &RunSnapshot| state.plan_mark(step, request.state, &caller.user, Time::now());
        let mut planner = Planner::new(self);
        if !request.dry_run {
            planner.plan_run(&mut DatabaseAccess::preview(self).await?, &run.id, make).await?;
        }
        let mut access = DatabaseAccess::new(self, request.dry_run).await?;
        let plan = planner.plan_run(&mut access, &run.id, make).await?;
        let marked = Marked {
            run: run.id.clone(),
            steps: plan.step_names(),
            planned_steps: plan.steps.clone(),
            notes: plan.notes.clone(),
            plan_id: plan_id(&(action, step, plan.changes()), request.plan_id.as_deref())?,
        };
        if let DatabaseAccess::Change(mut transaction) = access {
            let detail = format!("{step} {}", request.note.replace('\0', ""));
            let action = AuditEntry::on_run(caller, action, run).detail(detail.trim_end());
            carry_out(self, &mut transaction, caller, plan, action).await?;
            commit(self, transaction).await?;
        }
        Ok(marked)
    }
}
