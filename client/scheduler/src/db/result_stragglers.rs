//! The `result_stragglers` table: discarded versions that their loader may yet write to.

use howdah_common::Result;
use howdah_sinks::SinkTarget;
use sqlx::{FromRow, Row, any::AnyRow};

use super::{Db, DbResult, Transaction, json_column, result_partitions::PartitionKey, to_json};
use crate::Time;

/// A version to remove once more.
pub(crate) struct DiscardedVersion {
    pub key: PartitionKey,
    pub number: i64,
    pub owner: String,
    pub target: SinkTarget,
    /// From the last removal to the next.
    pub wait_millis: i64,
}

/// Changes nothing if the version is listed already.
pub(crate) async fn insert(db: impl Db<'_>, version: &DiscardedVersion, now: Time) -> Result<()> {
    let sql = "INSERT INTO result_stragglers (name, part, number, owner, target, waited, due_at) \
               VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING";
    let query = version
        .key
        .query(sql)
        .bind(version.number)
        .bind(&version.owner)
        .bind(to_json(&version.target)?)
        .bind(version.wait_millis)
        .bind(now + version.wait_millis);
    query.execute(db).await.db()?;
    Ok(())
}

pub(crate) async fn due(db: impl Db<'_>, name: &str, now: Time) -> Result<Vec<DiscardedVersion>> {
    let from_row = |row: AnyRow| {
        Ok(DiscardedVersion {
            key: PartitionKey::from_row(&row)?,
            number: row.try_get("number")?,
            owner: row.try_get("owner")?,
            target: json_column(&row, "target")?,
            wait_millis: row.try_get("waited")?,
        })
    };
    let sql = "SELECT * FROM result_stragglers WHERE due_at <= $1 AND name = $2";
    sqlx::query(sql).bind(now).bind(name).try_map(from_row).fetch_all(db).await.db()
}

/// Changes nothing if someone else has postponed it since it was read.
pub(crate) async fn postpone(
    db: impl Db<'_>,
    version: &DiscardedVersion,
    wait_millis: i64,
    now: Time,
) -> Result<()> {
    let sql = "UPDATE result_stragglers SET waited = $5, due_at = $6 \
               WHERE name = $1 AND part = $2 AND number = $3 AND waited = $4";
    let query = version.key.query(sql).bind(version.number).bind(version.wait_millis);
    query.bind(wait_millis).bind(now + wait_millis).execute(db).await.db()?;
    Ok(())
}

/// Changes nothing if its wait has changed since it was read.
pub(crate) async fn delete(db: impl Db<'_>, version: &DiscardedVersion) -> Result<()> {
    let sql = "DELETE FROM result_stragglers \
               WHERE name = $1 AND part = $2 AND number = $3 AND waited = $4";
    version.key.query(sql).bind(version.number).bind(version.wait_millis).execute(db).await.db()?;
    Ok(())
}

/// The transaction must hold the result's lock.
pub(crate) async fn transfer(transaction: &mut Transaction, name: &str, owner: &str) -> Result<()> {
    let query = sqlx::query("UPDATE result_stragglers SET owner = $2 WHERE name = $1");
    query.bind(name).bind(owner).execute(&mut **transaction).await.db()?;
    Ok(())
}
