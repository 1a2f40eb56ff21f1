//! Loads what a run's plan goes by, and carries the plan out.

use std::collections::HashSet;

use howdah_common::{Error, Kind, Result};
use sqlx::AnyConnection;

use super::Access;
use crate::{
    Scheduler, State, StepRecord, Time,
    db::{Action, DbResult, Files, Run, Transaction, load_steps},
    plans::{RunPlan, RunState},
    versions::delete_if_unused,
};

impl Scheduler {
    pub(super) async fn run_state(&self, access: &mut Access, id: &str) -> Result<RunState> {
        self.run_state_after(access, id, &HashSet::new()).await
    }

    /// As it will be once the runs in `redone` have been set going again.
    pub(super) async fn run_state_after(
        &self,
        access: &mut Access,
        id: &str,
        redone: &HashSet<String>,
    ) -> Result<RunState> {
        let run = access.run(id).await?;
        if run.files == Files::Removing {
            return Err(Error::new(Kind::Conflict, "retention is removing this run's folder")
                .hint("try again in a moment"));
        }
        let db = access.db();
        let records = load_steps(&mut *db, id).await?;
        let mut flow = self.flow_of(db, &run, records.clone()).await?;
        if records.iter().any(StepRecord::lacks_fingerprint) && flow.plan.version.problem.is_none()
        {
            flow.infer_fingerprints(last_possible_move(db, &run).await?);
        }
        Ok(RunState {
            is_live: run.state == State::Running && run.is_held(&mut *db).await?,
            held_back_by: run.held_back_by(&mut *db).await?,
            redone_reads: self.redone_reads(db, &run, &flow, redone).await?,
            run,
            flow,
            records,
        })
    }

    pub(super) async fn carry_out(
        &self,
        transaction: &mut Transaction,
        mut plan: RunPlan,
        action: Action,
    ) -> Result<()> {
        self.save_edit(transaction, &mut plan.run, &mut plan.flow).await?;
        if plan.old_version.id != plan.run.version_id {
            delete_if_unused(transaction, &plan.old_version.id).await?;
        }
        action.record(&mut **transaction).await
    }
}

/// The last time at which a redo may have moved the run to its version from another.
async fn last_possible_move(db: &mut AnyConnection, run: &Run) -> Result<Option<Time>> {
    let sql = "SELECT MAX(taken_at) FROM actions \
        WHERE run_id = $1 AND action IN ('redo', 'force_redo') \
        AND (SELECT created_at FROM versions WHERE id = $2) > COALESCE(\
            (SELECT MIN(taken_at) FROM actions WHERE run_id = $1 AND action = 'run'), $3)";
    let query = sqlx::query_scalar(sql).bind(&run.id).bind(&run.version_id).bind(run.created_at);
    query.fetch_one(db).await.db()
}
