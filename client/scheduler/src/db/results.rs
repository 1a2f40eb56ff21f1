//! The `results` table: whose each published name is, and who holds it.
//!
//! Invariant: a result's row is locked before any of its partitions.

use howdah_common::{Error, Kind, Result};

use super::{Db, DbResult, Transaction};
use crate::Time;

#[derive(Clone, Debug, sqlx_macros::FromRow)]
pub(crate) struct ResultRecord {
    pub name: String,
    pub kind: String,
    pub pipeline: String,
    pub owner: String,
    /// Who has stopped runs from switching any of its partitions.
    pub held_by: Option<String>,
}

pub(crate) async fn load(db: impl Db<'_>, name: &str) -> Result<Option<ResultRecord>> {
    sqlx::query_as("SELECT * FROM results WHERE name = $1").bind(name).fetch_optional(db).await.db()
}

/// In order of name.
pub(crate) async fn all(db: impl Db<'_>) -> Result<Vec<ResultRecord>> {
    sqlx::query_as("SELECT * FROM results ORDER BY name").fetch_all(db).await.db()
}

/// Those with a switch to finish, or with versions that may have to be removed.
pub(crate) async fn needing_upkeep(db: impl Db<'_>, now: Time) -> Result<Vec<ResultRecord>> {
    let sql = "SELECT * FROM results WHERE name IN (\
               SELECT name FROM result_partitions WHERE switching = 1 \
               UNION SELECT name FROM result_versions WHERE state IN ('staging', 'discarding') \
               UNION SELECT name FROM result_stragglers WHERE due_at <= $1)";
    sqlx::query_as(sql).bind(now).fetch_all(db).await.db()
}

/// Whether someone other than `user` keeps a version under this name.
pub(crate) async fn is_taken_by_another(db: impl Db<'_>, name: &str, user: &str) -> Result<bool> {
    let sql = "SELECT name FROM results WHERE name = $1 AND owner <> $2 \
               AND EXISTS (SELECT 1 FROM result_versions WHERE name = $1 AND state = 'kept')";
    Ok(sqlx::query(sql).bind(name).bind(user).fetch_optional(db).await.db()?.is_some())
}

/// Takes the name if it has no version, and returns its record either way.
pub(crate) async fn claim(
    transaction: &mut Transaction,
    wanted: &ResultRecord,
) -> Result<ResultRecord> {
    let ResultRecord { name, kind, pipeline, owner, .. } = wanted;
    let sql = "INSERT INTO results (name, kind, pipeline, owner) VALUES ($1, $2, $3, $4) \
               ON CONFLICT (name) DO UPDATE SET kind = $2, pipeline = $3, owner = $4 \
               WHERE NOT EXISTS (SELECT 1 FROM result_versions WHERE name = $1)";
    let query = sqlx::query(sql).bind(name).bind(kind).bind(pipeline).bind(owner);
    query.execute(&mut **transaction).await.db()?;
    let record = load(&mut **transaction, name).await?;
    record.ok_or_else(|| Error::internal(format!("the result `{name}` was not recorded")))
}

/// `None`, with nothing locked, if the result is not `owner`'s.
pub(crate) async fn lock(
    transaction: &mut Transaction,
    name: &str,
    owner: &str,
) -> Result<Option<ResultRecord>> {
    let sql = "UPDATE results SET held_by = held_by WHERE name = $1 AND owner = $2 RETURNING *";
    let locked = sqlx::query_as(sql).bind(name).bind(owner).fetch_all(&mut **transaction);
    Ok(locked.await.db()?.pop())
}

/// Expects `result`'s owner. A hold stays, but is no longer released with the old owner's others.
pub(crate) async fn transfer(
    transaction: &mut Transaction,
    result: &ResultRecord,
    pipeline: &str,
    owner: &str,
) -> Result<()> {
    let sql = "UPDATE results SET pipeline = $3, owner = $4, \
               hold_id = CASE WHEN owner = $4 THEN hold_id END WHERE name = $1 AND owner = $2";
    let query = sqlx::query(sql).bind(&result.name).bind(&result.owner).bind(pipeline).bind(owner);
    require_changed(result, query.execute(&mut **transaction).await.db()?.rows_affected())
}

/// Expects `result`'s owner. Results that are given one `hold_id` are released together.
pub(crate) async fn hold(
    transaction: &mut Transaction,
    result: &ResultRecord,
    by: &str,
    hold_id: &str,
) -> Result<()> {
    let sql = "UPDATE results SET held_by = $3, hold_id = $4 WHERE name = $1 AND owner = $2";
    let query = sqlx::query(sql).bind(&result.name).bind(&result.owner).bind(by).bind(hold_id);
    require_changed(result, query.execute(&mut **transaction).await.db()?.rows_affected())
}

/// Returns the results that were held: this one, and those that were held along with it.
pub(crate) async fn release(
    transaction: &mut Transaction,
    name: &str,
) -> Result<Vec<ResultRecord>> {
    let sql = "UPDATE results SET held_by = NULL, hold_id = NULL WHERE held_by IS NOT NULL \
               AND (name = $1 OR hold_id = (SELECT hold_id FROM results WHERE name = $1)) \
               RETURNING *";
    sqlx::query_as(sql).bind(name).fetch_all(&mut **transaction).await.db()
}

fn require_changed(result: &ResultRecord, rows: u64) -> Result<()> {
    if rows == 0 {
        let message = format!("the result `{}` was transferred meanwhile", result.name);
        return Err(Error::new(Kind::Conflict, message));
    }
    Ok(())
}
