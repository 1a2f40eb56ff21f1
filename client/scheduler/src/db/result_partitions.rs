//! The `result_partitions` table: which version of each partition was decided to be live.
//!
//! Invariant: every change to a partition or to its versions' liveness is made under its row's
//! lock. Several are locked in the order of their keys.

use std::fmt;

use howdah_common::{Error, Kind, Result};
use sqlx::{
    Any, FromRow, Row,
    any::{AnyArguments, AnyRow},
    query::Query,
};

use super::{Db, DbResult, Transaction};

/// One partition of one result.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, sqlx_macros::FromRow)]
pub(crate) struct PartitionKey {
    pub name: String,
    /// As it is stored: empty for a result that has no partitions.
    pub part: String,
}

#[derive(Clone, Debug)]
pub(crate) struct PartitionRecord {
    pub key: PartitionKey,
    pub last_version: i64,
    pub live: Option<i64>,
    /// Rises with each decision.
    pub fence: i64,
    pub switch: SwitchState,
}

/// Whether the sink is known to show the live version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SwitchState {
    Pending,
    Done,
}

impl PartitionKey {
    pub fn partition(&self) -> Option<&str> {
        (!self.part.is_empty()).then_some(&self.part)
    }

    /// Binds `$1` and `$2`.
    pub(super) fn query<'q>(&self, sql: &'static str) -> Query<'q, Any, AnyArguments> {
        sqlx::query(sql).bind(&self.name).bind(&self.part)
    }
}

impl fmt::Display for PartitionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.partition() {
            None => write!(f, "`{}`", self.name),
            Some(partition) => write!(f, "`{}` ({partition})", self.name),
        }
    }
}

impl SwitchState {
    pub(super) fn in_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(if row.try_get::<i64, _>("switching")? == 0 { Self::Done } else { Self::Pending })
    }
}

fn from_row(row: AnyRow) -> sqlx::Result<PartitionRecord> {
    Ok(PartitionRecord {
        key: PartitionKey::from_row(&row)?,
        last_version: row.try_get("last_version")?,
        live: row.try_get("live")?,
        fence: row.try_get("fence")?,
        switch: SwitchState::in_row(&row)?,
    })
}

pub(crate) async fn load(db: impl Db<'_>, key: &PartitionKey) -> Result<Option<PartitionRecord>> {
    let query = key.query("SELECT * FROM result_partitions WHERE name = $1 AND part = $2");
    query.try_map(from_row).fetch_optional(db).await.db()
}

/// The partitions of a result whose switch is pending.
pub(crate) async fn switching(db: impl Db<'_>, name: &str) -> Result<Vec<PartitionKey>> {
    let sql = "SELECT name, part FROM result_partitions WHERE switching = 1 AND name = $1";
    sqlx::query_as(sql).bind(name).fetch_all(db).await.db()
}

pub(crate) async fn count_live(db: impl Db<'_>, name: &str) -> Result<u64> {
    let sql = "SELECT count(*) FROM result_partitions WHERE name = $1 AND live IS NOT NULL";
    let count: i64 = sqlx::query_scalar(sql).bind(name).fetch_one(db).await.db()?;
    Ok(count.cast_unsigned())
}

/// Creates the row if need be.
pub(crate) async fn lock(
    transaction: &mut Transaction,
    key: &PartitionKey,
) -> Result<PartitionRecord> {
    let sql = "INSERT INTO result_partitions (name, part, last_version, fence, switching) \
               VALUES ($1, $2, 0, 0, 0) \
               ON CONFLICT (name, part) DO UPDATE SET name = $1 RETURNING *";
    key.query(sql).try_map(from_row).fetch_one(&mut **transaction).await.db()
}

/// Uses up the numbers up to `number`. Expects `locked`'s last version.
pub(crate) async fn set_last_version(
    transaction: &mut Transaction,
    locked: &PartitionRecord,
    number: i64,
) -> Result<()> {
    let sql = "UPDATE result_partitions SET last_version = $4 \
               WHERE name = $1 AND part = $2 AND last_version = $3";
    let query = locked.key.query(sql).bind(locked.last_version).bind(number);
    change(transaction, locked, query).await
}

/// Records the decision to show `version`. Expects `locked`'s fence.
pub(crate) async fn begin_switch(
    transaction: &mut Transaction,
    locked: &PartitionRecord,
    version: i64,
    fence: i64,
) -> Result<()> {
    let sql = "UPDATE result_partitions SET live = $4, fence = $5, switching = 1 \
               WHERE name = $1 AND part = $2 AND fence = $3";
    let query = locked.key.query(sql).bind(locked.fence).bind(version).bind(fence);
    change(transaction, locked, query).await
}

/// Records what the sink shows. Expects a pending switch, at `locked`'s fence.
pub(crate) async fn end_switch(
    transaction: &mut Transaction,
    locked: &PartitionRecord,
    shown: Option<i64>,
) -> Result<()> {
    let sql = "UPDATE result_partitions SET live = $4, switching = 0 \
               WHERE name = $1 AND part = $2 AND fence = $3 AND switching = 1";
    let query = locked.key.query(sql).bind(locked.fence).bind(shown);
    change(transaction, locked, query).await
}

async fn change(
    transaction: &mut Transaction,
    locked: &PartitionRecord,
    query: Query<'_, Any, AnyArguments>,
) -> Result<()> {
    if query.execute(&mut **transaction).await.db()?.rows_affected() == 0 {
        return Err(Error::new(Kind::Conflict, format!("{} was changed meanwhile", locked.key)));
    }
    Ok(())
}
