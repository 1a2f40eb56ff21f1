//! The `check_overrides` table: a person's word that a run may publish, whatever its checks say.

use howdah_common::{Result, StorePath};
use serde::{Deserialize, Serialize};

use super::{Db, DbResult, Transaction, json_column, to_json};
use crate::Forced;

/// A person's word, and the files that it was given for.
#[derive(Serialize, Deserialize)]
pub(crate) struct CheckOverride {
    #[serde(flatten)]
    pub forced: Forced,
    #[serde(default)]
    pub digest: String,
}

/// For a run that this transaction has locked.
pub(crate) async fn save(
    transaction: &mut Transaction,
    run_id: &str,
    data: &StorePath,
    word: &CheckOverride,
) -> Result<()> {
    let sql = "INSERT INTO check_overrides (run_id, data, details) VALUES ($1, $2, $3) \
               ON CONFLICT (run_id, data) DO UPDATE SET details = $3";
    let query = sqlx::query(sql).bind(run_id).bind(data.as_str()).bind(to_json(word)?);
    query.execute(&mut **transaction).await.db()?;
    Ok(())
}

pub(crate) async fn find(
    db: impl Db<'_>,
    run_id: &str,
    data: &StorePath,
) -> Result<Option<CheckOverride>> {
    let sql = "SELECT details FROM check_overrides WHERE run_id = $1 AND data = $2";
    let query = sqlx::query(sql).bind(run_id).bind(data.as_str());
    query.try_map(|row| json_column(&row, "details")).fetch_optional(db).await.db()
}
