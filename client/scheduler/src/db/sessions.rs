//! The `sessions` table: the database's share of each signed-in browser's token.

use howdah_common::Result;

use super::{Database, DbResult};
use crate::Time;

pub struct ConsoleSessions<'a>(&'a Database);

impl<'a> ConsoleSessions<'a> {
    pub(crate) fn new(database: &'a Database) -> Self {
        Self(database)
    }

    pub async fn insert(&self, id: &str, share: &str, expires_at: Time) -> Result<()> {
        let sql = "INSERT INTO sessions (id, share, expires_at) VALUES ($1, $2, $3)";
        sqlx::query(sql)
            .bind(id)
            .bind(share)
            .bind(expires_at)
            .execute(self.0.writer())
            .await
            .db()?;
        Ok(())
    }

    /// None if the session has been deleted, or has expired by `now`.
    pub async fn share(&self, id: &str, now: Time) -> Result<Option<String>> {
        let sql = "SELECT share FROM sessions WHERE id = $1 AND expires_at > $2";
        sqlx::query_scalar(sql).bind(id).bind(now).fetch_optional(self.0.pool()).await.db()
    }

    pub async fn delete(&self, id: &str) -> Result<()> {
        let sql = "DELETE FROM sessions WHERE id = $1";
        sqlx::query(sql).bind(id).execute(self.0.writer()).await.db()?;
        Ok(())
    }

    pub async fn delete_expired(&self, now: Time) -> Result<()> {
        let sql = "DELETE FROM sessions WHERE expires_at < $1";
        sqlx::query(sql).bind(now).execute(self.0.writer()).await.db()?;
        Ok(())
    }
}
