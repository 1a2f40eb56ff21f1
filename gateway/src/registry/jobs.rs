//! The `jobs` table. A write names the holder that it expects, so a stale gateway changes nothing.

use howdah_common::{Caller, JobSpec, JobState, JobStatus, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::database::{Registry, database_error};

#[derive(Clone, Serialize, Deserialize)]
pub struct JobRequest {
    pub caller: Caller,
    pub job: JobSpec,
    /// An admin stands behind it, so it does not end with its user's tokens.
    #[serde(default)]
    pub is_vouched: bool,
}

pub struct JobRow {
    pub status: JobStatus,
    pub holder: Option<String>,
    pub kill_requested: bool,
    /// How many gateways in a row have died while it ran.
    pub crashes: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobInsert {
    Inserted,
    /// The owner has used the request key before.
    KeyTaken,
}

#[derive(sqlx_macros::FromRow)]
pub struct HeldJob {
    pub id: String,
    pub holder: String,
}

#[derive(sqlx_macros::FromRow)]
struct JobColumns {
    status: String,
    holder: Option<String>,
    kill_requested: bool,
    crashes: i64,
}

fn decode(JobColumns { status, holder, kill_requested, crashes }: JobColumns) -> Result<JobRow> {
    Ok(JobRow { status: serde_json::from_str(&status)?, holder, kill_requested, crashes })
}

impl Registry {
    pub async fn insert_job(
        &self,
        status: &JobStatus,
        run_by: Option<(&str, &JobRequest)>,
    ) -> Result<JobInsert> {
        let insert = sqlx::query(
            "INSERT INTO jobs (id, owner, request_key, state, holder, status, request, finished_ms)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (owner, request_key) DO NOTHING",
        )
        .bind(&status.id)
        .bind(&status.owner)
        .bind(&status.request_key)
        .bind(status.state.to_string())
        .bind(run_by.map(|(holder, _)| holder))
        .bind(serde_json::to_string(status)?)
        .bind(run_by.map(|(_, request)| serde_json::to_string(request)).transpose()?)
        .bind(status.finished_at.map(|time| time.as_millisecond()));
        let inserted = insert.execute(&self.writer).await.map_err(database_error)?.rows_affected();
        Ok(if inserted == 1 { JobInsert::Inserted } else { JobInsert::KeyTaken })
    }

    /// Saving an ended job releases it.
    pub async fn save_job(&self, status: &JobStatus, holder: &str) -> Result<()> {
        sqlx::query(
            "UPDATE jobs SET state = ?1, status = ?2, finished_ms = ?3,
             holder = iif(?3 IS NULL, holder, NULL)
             WHERE id = ?4 AND holder = ?5",
        )
        .bind(status.state.to_string())
        .bind(serde_json::to_string(status)?)
        .bind(status.finished_at.map(|time| time.as_millisecond()))
        .bind(&status.id)
        .bind(holder)
        .execute(&self.writer)
        .await
        .map_err(database_error)?;
        Ok(())
    }

    /// `None` when another gateway was first.
    pub async fn take_over_job(&self, id: &str, from: &str, to: &str) -> Result<Option<JobRow>> {
        let update = sqlx::query_as(
            "UPDATE jobs SET holder = ?, crashes = iif(state = 'running', crashes + 1, 0)
             WHERE id = ? AND holder = ? RETURNING status, holder, kill_requested, crashes",
        );
        let rows = update.bind(to).bind(id).bind(from).fetch_all(&self.writer).await;
        rows.map_err(database_error)?.pop().map(decode).transpose()
    }

    /// For a gateway that stops in good order: the next takeover will count no crash.
    pub async fn forgive_crashes(&self, holder: &str) -> Result<()> {
        let update = sqlx::query("UPDATE jobs SET crashes = -1 WHERE holder = ?").bind(holder);
        update.execute(&self.writer).await.map_err(database_error)?;
        Ok(())
    }

    pub async fn request_kill(&self, id: &str) -> Result<()> {
        let update =
            sqlx::query("UPDATE jobs SET kill_requested = 1 WHERE id = ? AND holder IS NOT NULL");
        update.bind(id).execute(&self.writer).await.map_err(database_error)?;
        Ok(())
    }

    pub async fn job(&self, id: &str) -> Result<Option<JobRow>> {
        let select =
            sqlx::query_as("SELECT status, holder, kill_requested, crashes FROM jobs WHERE id = ?")
                .bind(id);
        select.fetch_optional(&self.readers).await.map_err(database_error)?.map(decode).transpose()
    }

    pub async fn job_by_key(&self, owner: &str, key: &str) -> Result<Option<JobRow>> {
        let select = "SELECT status, holder, kill_requested, crashes FROM jobs
                      WHERE owner = ? AND request_key = ?";
        let row = sqlx::query_as(select).bind(owner).bind(key).fetch_optional(&self.readers).await;
        row.map_err(database_error)?.map(decode).transpose()
    }

    pub async fn job_request(&self, id: &str) -> Result<Option<JobRequest>> {
        let select =
            sqlx::query_scalar("SELECT request FROM jobs WHERE id = ? AND request IS NOT NULL");
        let json: Option<String> =
            select.bind(id).fetch_optional(&self.readers).await.map_err(database_error)?;
        Ok(json.as_deref().map(serde_json::from_str).transpose()?)
    }

    /// Newest first, since ids sort by time.
    pub async fn list_jobs(
        &self,
        owner: Option<&str>,
        state: Option<JobState>,
        before_id: Option<&str>,
        limit: u32,
    ) -> Result<Vec<JobRow>> {
        let select = sqlx::query_as(
            "SELECT status, holder, kill_requested, crashes FROM jobs
             WHERE id < coalesce(?, '~') AND owner = coalesce(?, owner)
             AND state = coalesce(?, state)
             ORDER BY id DESC LIMIT ?",
        );
        let select = select
            .bind(before_id)
            .bind(owner)
            .bind(state.map(|state| state.to_string()))
            .bind(limit);
        select
            .fetch_all(&self.readers)
            .await
            .map_err(database_error)?
            .into_iter()
            .map(decode)
            .collect()
    }

    /// Each job that `holder` must stop, or that another holds. Those that run come first, so that
    /// they keep their slots.
    pub async fn jobs_to_look_at(&self, holder: &str) -> Result<Vec<HeldJob>> {
        let select = "SELECT id, holder FROM jobs
                      WHERE holder IS NOT NULL AND (holder != ? OR kill_requested)
                      ORDER BY state != 'running', id";
        sqlx::query_as(select).bind(holder).fetch_all(&self.readers).await.map_err(database_error)
    }

    pub async fn jobs_to_expire(&self, ended_before: Timestamp) -> Result<Vec<String>> {
        let select =
            "SELECT id FROM jobs WHERE request IS NOT NULL AND holder IS NULL AND finished_ms < ?";
        let select = sqlx::query_scalar(select).bind(ended_before.as_millisecond());
        select.fetch_all(&self.readers).await.map_err(database_error)
    }

    pub async fn expire_job(&self, id: &str) -> Result<()> {
        let update = sqlx::query("UPDATE jobs SET request = NULL WHERE id = ?").bind(id);
        update.execute(&self.writer).await.map_err(database_error)?;
        Ok(())
    }

    /// Deletes a batch of the expired jobs' rows, and keeps their keys. Gives their number.
    pub async fn remove_jobs(&self, ended_before: Timestamp) -> Result<usize> {
        let remove = async {
            let mut transaction = self.writer.begin().await?;
            let delete = "DELETE FROM jobs WHERE id IN (
                SELECT id FROM jobs WHERE request IS NULL AND finished_ms < ? LIMIT 1000
            ) RETURNING owner, request_key";
            let delete = sqlx::query_as(delete).bind(ended_before.as_millisecond());
            let keys: Vec<(String, String)> = delete.fetch_all(&mut *transaction).await?;
            for (owner, key) in &keys {
                let insert = sqlx::query("INSERT OR REPLACE INTO spent_keys VALUES (?, ?, ?)");
                let insert = insert.bind(owner).bind(key).bind(Timestamp::now().as_millisecond());
                insert.execute(&mut *transaction).await?;
            }
            transaction.commit().await.map(|()| keys.len())
        };
        remove.await.map_err(database_error)
    }

    pub async fn forget_keys(&self, removed_before: Timestamp) -> Result<()> {
        let delete = sqlx::query("DELETE FROM spent_keys WHERE removed_ms < ?");
        let delete = delete.bind(removed_before.as_millisecond());
        delete.execute(&self.writer).await.map_err(database_error)?;
        Ok(())
    }

    pub async fn is_spent(&self, owner: &str, key: &str) -> Result<bool> {
        let select = sqlx::query("SELECT 1 FROM spent_keys WHERE owner = ? AND request_key = ?");
        let row = select.bind(owner).bind(key).fetch_optional(&self.readers).await;
        Ok(row.map_err(database_error)?.is_some())
    }
}
