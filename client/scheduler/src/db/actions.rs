//! The `actions` table: who did what.

use howdah_common::{Caller, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Database, Db, DbResult, Transaction};
use crate::Time;
use crate::{ids::new_id, run::Run, stored_pipeline::StoredPipeline};

/// Something that a person did.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, sqlx_macros::FromRow)]
#[schemars(rename = "Action")]
pub struct AuditEntry {
    pub id: String,
    pub taken_at: Time,
    pub taken_by: String,
    /// Whose pipeline it was done to.
    pub owner: String,
    pub pipeline: String,
    pub run_id: Option<String>,
    /// Such as `apply`, `redo` or `skip`.
    pub action: String,
    pub detail: String,
}

impl AuditEntry {
    pub fn new(caller: &Caller, action: &str, pipeline: &str, owner: &str) -> Self {
        Self {
            id: new_id(),
            taken_at: Time::now(),
            taken_by: caller.user.clone(),
            owner: owner.into(),
            pipeline: pipeline.into(),
            run_id: None,
            action: action.into(),
            detail: String::new(),
        }
    }

    pub fn on_run(caller: &Caller, action: &str, run: &Run) -> Self {
        Self {
            run_id: Some(run.id.clone()),
            ..Self::new(caller, action, &run.pipeline, &run.owner)
        }
    }

    pub fn on_pipeline(caller: &Caller, action: &str, pipeline: &StoredPipeline) -> Self {
        Self::new(caller, action, &pipeline.name, &pipeline.owner)
    }

    #[must_use]
    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    /// Call it in the transaction that does the deed.
    pub async fn record(self, db: impl Db<'_>) -> Result<()> {
        let Self { id, taken_at, taken_by, owner, pipeline, run_id, action, detail } = self;
        tracing::info!(
            target: "audit", user = taken_by, pipeline, run = run_id, detail, "{action}"
        );
        let sql = "INSERT INTO actions (id, taken_at, taken_by, owner, pipeline, run_id, action, \
                   detail) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
        let query = sqlx::query(sql).bind(id).bind(taken_at).bind(taken_by).bind(owner);
        query.bind(pipeline).bind(run_id).bind(action).bind(detail).execute(db).await.db()?;
        Ok(())
    }
}

/// The last time at which a redo may have moved the run to its version from another.
pub(crate) async fn last_possible_move(db: impl Db<'_>, run: &Run) -> Result<Option<Time>> {
    let sql = "SELECT MAX(taken_at) FROM actions \
        WHERE run_id = $1 AND action IN ('redo', 'force_redo') \
        AND (SELECT created_at FROM versions WHERE id = $2) > COALESCE(\
            (SELECT MIN(taken_at) FROM actions WHERE run_id = $1 AND action = 'run'), $3)";
    let query = sqlx::query_scalar(sql).bind(&run.id).bind(&run.version_id).bind(run.created_at);
    query.fetch_one(db).await.db()
}

/// Those on a run stay for as long as it does.
pub(crate) async fn delete_before(database: &Database, time: Time) -> Result<()> {
    let sql = "DELETE FROM actions WHERE taken_at < $1 AND run_id IS NULL";
    sqlx::query(sql).bind(time).execute(database.writer()).await.db()?;
    Ok(())
}

pub(crate) async fn delete_of_run(transaction: &mut Transaction, run_id: &str) -> Result<()> {
    let delete = sqlx::query("DELETE FROM actions WHERE run_id = $1").bind(run_id);
    delete.execute(&mut **transaction).await.db()?;
    Ok(())
}
