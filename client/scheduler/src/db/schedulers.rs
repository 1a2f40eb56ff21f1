//! The `schedulers` table: a row for each scheduler that is alive, as far as is known.
//!
//! A run is *held* while its holder has a row. [`HELD`] and [`Run::is_held`] alone say so.

use howdah_common::Result;

use super::{Database, Db, DbResult};
use crate::Time;
use crate::run::Run;

/// True of a row of `runs` that is held.
pub(crate) const HELD: &str = "EXISTS (SELECT 1 FROM schedulers WHERE schedulers.id = runs.holder)";

impl Run {
    pub(crate) async fn is_held(&self, db: impl Db<'_>) -> Result<bool> {
        let query = sqlx::query("SELECT id FROM schedulers WHERE id = $1").bind(&self.holder);
        Ok(query.fetch_optional(db).await.db()?.is_some())
    }
}

/// A scheduler that looks for work, by its id.
#[derive(Clone, Copy)]
pub(crate) enum Claimant<'a> {
    /// It takes whatever nobody holds.
    Daemon(&'a str),
    /// It takes only what it has reserved, by holding it.
    Command(&'a str),
}

impl<'a> Claimant<'a> {
    pub fn id(self) -> &'a str {
        match self {
            Self::Daemon(id) | Self::Command(id) => id,
        }
    }
}

#[derive(sqlx_macros::FromRow)]
pub(crate) struct LeaseRow {
    pub id: String,
    pub expires_at: Time,
}

pub(crate) async fn renew(database: &Database, id: &str, expires_at: Time) -> Result<()> {
    let sql = "INSERT INTO schedulers (id, expires_at) VALUES ($1, $2) \
               ON CONFLICT (id) DO UPDATE SET expires_at = $2";
    sqlx::query(sql).bind(id).bind(expires_at).execute(database.writer()).await.db()?;
    Ok(())
}

pub(crate) async fn others(database: &Database, own_id: &str) -> Result<Vec<LeaseRow>> {
    let query = sqlx::query_as("SELECT id, expires_at FROM schedulers WHERE id <> $1");
    query.bind(own_id).fetch_all(database.pool()).await.db()
}

/// The ids of those whose leases last past `now`.
pub(crate) async fn living(database: &Database, now: Time) -> Result<Vec<String>> {
    let query = sqlx::query_scalar("SELECT id FROM schedulers WHERE expires_at > $1");
    query.bind(now).fetch_all(database.pool()).await.db()
}

pub(crate) async fn has_other_lasting_past(
    db: impl Db<'_>,
    own_id: &str,
    time: Time,
) -> Result<bool> {
    let query = sqlx::query("SELECT id FROM schedulers WHERE id <> $1 AND expires_at > $2");
    Ok(query.bind(own_id).bind(time).fetch_optional(db).await.db()?.is_some())
}

/// It changes nothing if the lease has been renewed since it was read.
pub(crate) async fn strike_off(database: &Database, lease: &LeaseRow) -> Result<()> {
    let query = sqlx::query("DELETE FROM schedulers WHERE id = $1 AND expires_at = $2");
    query.bind(&lease.id).bind(lease.expires_at).execute(database.writer()).await.db()?;
    Ok(())
}

pub(crate) async fn leave(database: &Database, own_id: &str) -> Result<()> {
    let query = sqlx::query("DELETE FROM schedulers WHERE id = $1").bind(own_id);
    query.execute(database.writer()).await.db()?;
    Ok(())
}
