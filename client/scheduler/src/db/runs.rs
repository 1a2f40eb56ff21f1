//! The `runs` table.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use howdah_common::{Error, Result, Role, StorePath};
use howdah_pipeline::Params;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, Row, any::AnyRow};
use strum::{Display, EnumString};

use super::{Db, DbResult, Transaction, json_column, named_column, to_json};
use crate::{State, Time};

/// True of a row of `runs` whose holder is alive, as far as is known.
pub(crate) const HELD: &str = "EXISTS (SELECT 1 FROM schedulers WHERE schedulers.id = runs.holder)";

#[derive(Clone, Debug)]
pub struct Run {
    pub id: String,
    pub pipeline: String,
    pub owner: String,
    /// False for a run of a file, by `howdah run`.
    pub is_stored: bool,
    pub version_id: String,
    pub version: Option<i64>,
    pub slot: Time,
    pub period_start: Time,
    pub cause: Cause,
    pub state: State,
    pub lane: String,
    pub holder: Option<String>,
    pub epoch: i64,
    pub revision: i64,
    pub created_at: Time,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    pub deadline_at: Option<Time>,
    pub is_late: bool,
    /// It stops early, or a mark or a hold has kept it from publishing.
    pub is_partial: bool,
    /// `Failed` or `Succeeded`: the last word on its slot, which stays while it is redone.
    pub verdict: Option<State>,
    /// It was missed, so `overlap` leaves it alone.
    pub is_caught_up: bool,
    /// Why it does no work just now.
    pub idle_reason: Option<String>,
    pub request_key: Option<String>,
    pub files: Files,
    pub details: RunDetails,
}

/// What started a run.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    Schedule,
    /// Another pipeline's success.
    Upstream,
    Backfill,
    Manual,
}

impl Cause {
    /// Whether nobody asked for the run.
    pub(crate) fn is_automatic(self) -> bool {
        matches!(self, Self::Schedule | Self::Upstream)
    }
}

/// What retention has done with a run's folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Files {
    Kept,
    Removing,
    /// It could not all be removed. Its results count as gone, and retention tries again.
    Stuck,
    Removed,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunDetails {
    /// The values given for this run, over its version's.
    pub params: Params,
    /// The variables that it started with, until it ends. A restart may bring others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vars: Option<Arc<Params>>,
    /// Its pipeline's zone, by its IANA name.
    pub timezone: Option<String>,
    pub folder: Option<StorePath>,
    /// The last step to run.
    pub until: Option<String>,
    /// Leaves out `publish` steps, since a stored pipeline owns their results.
    pub withhold_results: bool,
    /// Where a command put each upload's files, by step.
    pub sources: BTreeMap<String, StorePath>,
    /// What those files were like on the command's machine, by step.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub source_marks: BTreeMap<String, String>,
    /// The limit of its lane, unless that is the schedule's.
    pub lane_limit: Option<u32>,
    pub requested_by: Option<String>,
    /// Those of the token that last set it going, if a person did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roles: Option<BTreeSet<Role>>,
    /// Who let its results replace those of a later slot.
    pub forced_by: Option<String>,
    pub cancelling: bool,
    /// It goes back to waiting once its attempts have stopped, since a run that it read is redone.
    pub gives_way: bool,
    /// A person has let it publish past its checks.
    pub is_overruled: bool,
    /// How many plans have been carried out on it.
    pub plans: u32,
    /// Why it was skipped or cancelled.
    pub reason: Option<String>,
    pub error: Option<Error>,
    /// Which results readers did not get from it, and why.
    pub passed_over: Option<String>,
}

impl FromRow<'_, AnyRow> for Run {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            pipeline: row.try_get("pipeline")?,
            owner: row.try_get("owner")?,
            is_stored: row.try_get::<i64, _>("is_stored")? != 0,
            version_id: row.try_get("version_id")?,
            version: row.try_get("version")?,
            slot: row.try_get("slot")?,
            period_start: row.try_get("period_start")?,
            cause: named_column(row, "cause")?,
            state: named_column(row, "state")?,
            lane: row.try_get("lane")?,
            holder: row.try_get("holder")?,
            epoch: row.try_get("epoch")?,
            revision: row.try_get("revision")?,
            created_at: row.try_get("created_at")?,
            started_at: row.try_get("started_at")?,
            finished_at: row.try_get("finished_at")?,
            deadline_at: row.try_get("deadline_at")?,
            is_late: row.try_get::<i64, _>("is_late")? != 0,
            is_partial: row.try_get::<i64, _>("is_partial")? != 0,
            verdict: row.try_get::<Option<String>, _>("verdict")?.and_then(|it| it.parse().ok()),
            is_caught_up: row.try_get::<i64, _>("is_caught_up")? != 0,
            idle_reason: row.try_get("idle_reason")?,
            request_key: row.try_get("request_key")?,
            files: named_column(row, "files")?,
            details: json_column(row, "details")?,
        })
    }
}

impl Run {
    pub async fn load(db: impl Db<'_>, id: &str) -> Result<Self> {
        let query = sqlx::query_as("SELECT * FROM runs WHERE id = $1").bind(id);
        query.fetch_optional(db).await.db()?.ok_or_else(|| Self::missing(id))
    }

    /// Loads the run for a change. Its holder's next write fails, and it looks again.
    pub(crate) async fn lock(transaction: &mut Transaction, id: &str) -> Result<Self> {
        let sql = "UPDATE runs SET revision = revision + 1 WHERE id = $1 RETURNING *";
        let locked = sqlx::query_as(sql).bind(id).fetch_all(&mut **transaction).await.db()?;
        locked.into_iter().next().ok_or_else(|| Self::missing(id))
    }

    pub(crate) fn missing(name: &str) -> Error {
        Error::not_found(format!("there is no run `{name}`")).hint("`howdah status` lists runs")
    }

    /// The run that stands for each of a stored pipeline's slots. Both ends count.
    pub(crate) async fn between(
        db: impl Db<'_>,
        name: &str,
        from: Time,
        to: Time,
    ) -> Result<BTreeMap<Time, Self>> {
        let sql = "SELECT * FROM runs WHERE pipeline = $1 AND slot >= $2 AND slot <= $3 \
                   AND is_stored = 1 ORDER BY slot, created_at";
        let query = sqlx::query_as::<_, Self>(sql).bind(name).bind(from).bind(to);
        let mut runs = query.fetch_all(db).await.db()?;
        runs.sort_by_key(Self::standing);
        Ok(runs.into_iter().map(|run| (run.slot, run)).collect())
    }

    /// Of a slot's runs, the one that last did all its steps, or is about to, ranks highest.
    fn standing(&self) -> impl Ord + use<> {
        let has_run = self.state != State::Skipped;
        (self.details.until.is_none(), has_run, !self.state.is_finished(), self.finished_at)
    }

    pub(crate) async fn of_slot(db: impl Db<'_>, name: &str, slot: Time) -> Result<Option<Self>> {
        Ok(Self::between(db, name, slot, slot).await?.remove(&slot))
    }

    /// The latest slot up to `time` that a schedule or a backfill has given its run.
    pub(crate) async fn last_slot_until(
        db: impl Db<'_>,
        name: &str,
        time: Time,
    ) -> Result<Option<Time>> {
        let sql = "SELECT MAX(sole_slot) FROM runs WHERE pipeline = $1 AND sole_slot <= $2";
        sqlx::query_scalar(sql).bind(name).bind(time).fetch_one(db).await.db()
    }

    /// The first such slot from `time` on, and where its period starts.
    pub(crate) async fn first_slot_from(
        db: impl Db<'_>,
        name: &str,
        time: Time,
    ) -> Result<Option<(Time, Time)>> {
        let sql = "SELECT slot, period_start FROM runs WHERE pipeline = $1 AND sole_slot >= $2 \
                   ORDER BY sole_slot LIMIT 1";
        sqlx::query_as(sql).bind(name).bind(time).fetch_optional(db).await.db()
    }

    pub(crate) async fn of_request(db: impl Db<'_>, key: &str) -> Result<Option<Self>> {
        let query = sqlx::query_as("SELECT * FROM runs WHERE request_key = $1").bind(key);
        query.fetch_optional(db).await.db()
    }

    /// False if the slot or the request has its run already. A slot may have any number of runs
    /// that people ask for one by one.
    pub(crate) async fn insert(&self, db: impl Db<'_>) -> Result<bool> {
        let sql = "INSERT INTO runs (id, pipeline, owner, is_stored, version_id, version, slot, \
                   sole_slot, period_start, cause, state, lane, holder, epoch, revision, \
                   created_at, finished_at, updated_at, deadline_at, files, details, \
                   is_partial, is_caught_up, idle_reason, request_key) \
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, 0, 0, \
                   $14, $15, $14, $16, $17, $18, $19, $20, $21, $22) ON CONFLICT DO NOTHING";
        let query = sqlx::query(sql)
            .bind(&self.id)
            .bind(&self.pipeline)
            .bind(&self.owner)
            .bind(i64::from(self.is_stored))
            .bind(&self.version_id)
            .bind(self.version)
            .bind(self.slot)
            .bind((self.cause != Cause::Manual).then_some(self.slot))
            .bind(self.period_start)
            .bind(self.cause.to_string())
            .bind(self.state.to_string())
            .bind(&self.lane)
            .bind(&self.holder)
            .bind(self.created_at)
            .bind(self.finished_at)
            .bind(self.deadline_at)
            .bind(self.files.to_string())
            .bind(to_json(&self.details)?)
            .bind(i64::from(self.is_partial))
            .bind(i64::from(self.is_caught_up))
            .bind(&self.idle_reason)
            .bind(&self.request_key);
        Ok(query.execute(db).await.db()?.rows_affected() == 1)
    }

    /// Writes a run that this transaction has locked.
    pub(crate) async fn save(&self, transaction: &mut Transaction, now: Time) -> Result<()> {
        // A deadline that is dropped here was met; one that has passed stays for its alert.
        let sql = "UPDATE runs SET version_id = $2, version = $3, state = $4, lane = $5, \
                   holder = $6, epoch = $7, started_at = $8, finished_at = $9, updated_at = $10, \
                   idle_reason = $11, files = $12, details = $13, is_partial = $14, \
                   verdict = $15, \
                   deadline_at = CASE WHEN $9 <= deadline_at THEN NULL ELSE deadline_at END \
                   WHERE id = $1";
        let query = sqlx::query(sql)
            .bind(&self.id)
            .bind(&self.version_id)
            .bind(self.version)
            .bind(self.state.to_string())
            .bind(&self.lane)
            .bind(&self.holder)
            .bind(self.epoch)
            .bind(self.started_at)
            .bind(self.finished_at)
            .bind(now)
            .bind(&self.idle_reason)
            .bind(self.files.to_string())
            .bind(to_json(&self.details)?)
            .bind(i64::from(self.is_partial))
            .bind(self.verdict.map(|verdict| verdict.to_string()));
        query.execute(&mut **transaction).await.db().map(drop)
    }

    /// Locks the run for its holder. False if anyone has changed it since it was loaded.
    pub(crate) async fn claim_revision(
        &mut self,
        transaction: &mut Transaction,
        now: Time,
    ) -> Result<bool> {
        let sql = "UPDATE runs SET revision = revision + 1, updated_at = $3 \
                   WHERE id = $1 AND revision = $2";
        let query = sqlx::query(sql).bind(&self.id).bind(self.revision).bind(now);
        self.revision += 1;
        Ok(query.execute(&mut **transaction).await.db()?.rows_affected() == 1)
    }

    pub(crate) async fn is_held(&self, db: impl Db<'_>) -> Result<bool> {
        let query = sqlx::query("SELECT id FROM schedulers WHERE id = $1").bind(&self.holder);
        Ok(query.fetch_optional(db).await.db()?.is_some())
    }

    /// Whether others may build on it.
    pub(crate) fn is_whole_success(&self) -> bool {
        self.state == State::Succeeded && !self.is_partial
    }

    /// `NAME@SLOT`.
    pub(crate) fn label(&self) -> String {
        format!("{}@{}", self.pipeline, self.slot.in_zone(&self.zone()))
    }

    pub(crate) fn zone(&self) -> TimeZone {
        let named = self.details.timezone.as_deref().and_then(|name| TimeZone::get(name).ok());
        named.unwrap_or(TimeZone::UTC)
    }

    /// The store folder that holds its results.
    pub fn folder(&self) -> Result<&StorePath> {
        self.details.folder.as_ref().ok_or_else(|| Error::internal("the run has no folder"))
    }
}
