//! The `runs` table.

use std::collections::BTreeMap;

use howdah_common::Result;
use sqlx::{AssertSqlSafe, FromRow, Row, any::AnyRow};

use super::{
    Claimant, Database, Db, DbResult, HELD, Transaction, WriteOutcome, columns::flag_column,
    json_column, named_column, run_order::FROM_HOLDING_BACK, to_json,
};
use crate::{
    State, Time,
    run::{Cause, FolderState, Lane, Period, Run},
};

/// True of a row that a pause holds back: it came by itself, and has never started.
pub(super) const IS_HELD_BY_PAUSE: &str = "lane = '' AND cause <> 'manual' AND epoch = 0";

impl Lane {
    fn from_column(name: String) -> Self {
        if name.is_empty() { Self::Schedule } else { Self::Named(name) }
    }

    fn column(&self) -> &str {
        match self {
            Self::Schedule => "",
            Self::Named(name) => name,
        }
    }
}

impl FromRow<'_, AnyRow> for Period {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self { start: row.try_get("period_start")?, slot: row.try_get("slot")? })
    }
}

impl FromRow<'_, AnyRow> for Run {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            pipeline: row.try_get("pipeline")?,
            owner: row.try_get("owner")?,
            is_stored: flag_column(row, "is_stored")?,
            version_id: row.try_get("version_id")?,
            version: row.try_get("version")?,
            slot: row.try_get("slot")?,
            period_start: row.try_get("period_start")?,
            cause: named_column(row, "cause")?,
            state: named_column(row, "state")?,
            lane: Lane::from_column(row.try_get("lane")?),
            holder: row.try_get("holder")?,
            epoch: row.try_get("epoch")?,
            revision: row.try_get("revision")?,
            created_at: row.try_get("created_at")?,
            started_at: row.try_get("started_at")?,
            finished_at: row.try_get("finished_at")?,
            deadline_at: row.try_get("deadline_at")?,
            is_late: flag_column(row, "is_late")?,
            is_partial: flag_column(row, "is_partial")?,
            verdict: row.try_get::<Option<String>, _>("verdict")?.and_then(|it| it.parse().ok()),
            is_caught_up: flag_column(row, "is_caught_up")?,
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

    /// The period of the first such slot from `time` on.
    pub(crate) async fn first_slot_from(
        db: impl Db<'_>,
        name: &str,
        time: Time,
    ) -> Result<Option<Period>> {
        let sql = "SELECT slot, period_start FROM runs WHERE pipeline = $1 AND sole_slot >= $2 \
                   ORDER BY sole_slot LIMIT 1";
        sqlx::query_as(sql).bind(name).bind(time).fetch_optional(db).await.db()
    }

    pub(crate) async fn of_request(db: impl Db<'_>, key: &str) -> Result<Option<Self>> {
        let query = sqlx::query_as("SELECT * FROM runs WHERE request_key = $1").bind(key);
        query.fetch_optional(db).await.db()
    }

    /// Refused if the slot or the request has its run already. A slot may have any number of runs
    /// that people ask for one by one.
    pub(crate) async fn insert(&self, db: impl Db<'_>) -> Result<WriteOutcome> {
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
            .bind(self.lane.column())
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
        Ok(query.execute(db).await.db()?.into())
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
            .bind(self.lane.column())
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
        query.execute(&mut **transaction).await.db()?;
        Ok(())
    }

    /// Locks the run for its holder. Refused if anyone has changed it since it was loaded.
    pub(crate) async fn claim_revision(
        &mut self,
        transaction: &mut Transaction,
        now: Time,
    ) -> Result<WriteOutcome> {
        let sql = "UPDATE runs SET revision = revision + 1, updated_at = $3 \
                   WHERE id = $1 AND revision = $2";
        let query = sqlx::query(sql).bind(&self.id).bind(self.revision).bind(now);
        self.revision += 1;
        Ok(query.execute(&mut **transaction).await.db()?.into())
    }
}

// Holding and driving.

pub(crate) async fn has_revision(database: &Database, id: &str, revision: i64) -> Result<bool> {
    let query = sqlx::query("SELECT id FROM runs WHERE id = $1 AND revision = $2");
    Ok(query.bind(id).bind(revision).fetch_optional(database.pool()).await.db()?.is_some())
}

/// Locks the run, and leaves its revision alone. Refused if it has changed hands since.
pub(crate) async fn fence(transaction: &mut Transaction, run: &Run) -> Result<WriteOutcome> {
    let query = sqlx::query("UPDATE runs SET epoch = epoch WHERE id = $1 AND epoch = $2");
    Ok(query.bind(&run.id).bind(run.epoch).execute(&mut **transaction).await.db()?.into())
}

#[derive(sqlx_macros::FromRow)]
pub(crate) struct HeldRun {
    pub id: String,
    pub epoch: i64,
    pub revision: i64,
}

pub(crate) async fn running_under(database: &Database, holder: &str) -> Result<Vec<HeldRun>> {
    let sql = "SELECT id, epoch, revision FROM runs WHERE state = 'running' AND holder = $1";
    sqlx::query_as(sql).bind(holder).fetch_all(database.pool()).await.db()
}

/// The ids of the running runs that are not held.
pub(crate) async fn orphans(database: &Database) -> Result<Vec<String>> {
    let sql = format!("SELECT id FROM runs WHERE state = 'running' AND NOT {HELD}");
    sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(database.pool()).await.db()
}

/// Refused unless it is still an orphan.
pub(crate) async fn adopt(
    database: &Database,
    id: &str,
    holder: &str,
    now: Time,
) -> Result<WriteOutcome> {
    let sql = format!(
        "UPDATE runs SET holder = $2, epoch = epoch + 1, revision = revision + 1, \
         updated_at = $3 WHERE id = $1 AND state = 'running' AND NOT {HELD}"
    );
    let query = sqlx::query(AssertSqlSafe(sql)).bind(id).bind(holder).bind(now);
    Ok(query.execute(database.writer()).await.db()?.into())
}

// Admitting.

/// True of a waiting row that `claimant`, whose id is `$1`, may take.
fn is_free_for(claimant: Claimant<'_>) -> String {
    match claimant {
        Claimant::Daemon(_) => format!("state = 'waiting' AND (holder = $1 OR NOT {HELD})"),
        Claimant::Command(_) => "state = 'waiting' AND (holder = $1)".into(),
    }
}

pub(crate) struct WaitingLane {
    pub pipeline: String,
    pub lane: Lane,
    pub owner: String,
    /// The version that sets its limit: a stored pipeline's current one.
    pub version_id: String,
}

pub(crate) async fn waiting_lanes(
    database: &Database,
    claimant: Claimant<'_>,
) -> Result<Vec<WaitingLane>> {
    let sql = format!(
        "SELECT pipeline, lane, owner, COALESCE((SELECT version_id FROM pipelines \
         WHERE name = lanes.pipeline AND lanes.is_stored = 1), version_id) \
         FROM (SELECT pipeline, lane, MAX(owner) AS owner, MAX(is_stored) AS is_stored, \
         MAX(version_id) AS version_id FROM runs WHERE {} GROUP BY pipeline, lane) lanes",
        is_free_for(claimant)
    );
    let query = sqlx::query_as(AssertSqlSafe(sql)).bind(claimant.id());
    let rows = query.fetch_all(database.pool()).await.db()?;
    let lane = |(pipeline, lane, owner, version_id)| WaitingLane {
        pipeline,
        lane: Lane::from_column(lane),
        owner,
        version_id,
    };
    Ok(rows.into_iter().map(lane).collect())
}

/// The oldest of the lane's runs that wait only for their turn.
pub(crate) async fn next_in_lane(
    db: impl Db<'_>,
    claimant: Claimant<'_>,
    lane: &WaitingLane,
    is_paused: bool,
) -> Result<Vec<Run>> {
    // A pause holds back what started by itself, and nothing that a person asked for.
    let asked_for = if is_paused { format!("AND NOT ({IS_HELD_BY_PAUSE})") } else { String::new() };
    let sql = format!(
        "SELECT * FROM runs WHERE {} AND pipeline = $2 AND lane = $3 {asked_for} \
         AND NOT EXISTS (SELECT 1 {FROM_HOLDING_BACK}) ORDER BY slot LIMIT 64",
        is_free_for(claimant)
    );
    let query = sqlx::query_as(AssertSqlSafe(sql)).bind(claimant.id());
    query.bind(&lane.pipeline).bind(lane.lane.column()).fetch_all(db).await.db()
}

/// Orphans count only for a daemon, which is about to take them over.
pub(crate) async fn running_slots(
    db: impl Db<'_>,
    claimant: Claimant<'_>,
    lane: &WaitingLane,
) -> Result<Vec<Time>> {
    let sql = format!(
        "SELECT slot FROM runs WHERE state = 'running' AND pipeline = $1 AND lane = $2 \
         AND ({HELD} OR $3 = 1)"
    );
    let counts_orphans = matches!(claimant, Claimant::Daemon(_));
    let query = sqlx::query_scalar(AssertSqlSafe(sql)).bind(&lane.pipeline);
    query.bind(lane.lane.column()).bind(i64::from(counts_orphans)).fetch_all(db).await.db()
}

/// Refused if anyone has changed the run since it was loaded.
pub(crate) async fn start(
    transaction: &mut Transaction,
    run: &Run,
    holder: &str,
    now: Time,
) -> Result<WriteOutcome> {
    let sql = "UPDATE runs SET state = 'running', holder = $3, epoch = epoch + 1, \
               revision = revision + 1, started_at = $4, updated_at = $4, idle_reason = NULL \
               WHERE id = $1 AND revision = $2";
    let query = sqlx::query(sql).bind(&run.id).bind(run.revision).bind(holder).bind(now);
    Ok(query.execute(&mut **transaction).await.db()?.into())
}

// Schedules and their pipelines.

pub(crate) struct ActiveRun {
    pub id: String,
    pub is_caught_up: bool,
}

/// The runs of the schedule's lane that have not ended: oldest first, and the caught-up ones last.
pub(crate) async fn active_in_schedule(db: impl Db<'_>, pipeline: &str) -> Result<Vec<ActiveRun>> {
    // `+ 0` keeps SQLite from walking the pipeline's whole history in order of slot.
    let sql = "SELECT id, is_caught_up FROM runs WHERE state IN ('waiting', 'running') \
               AND pipeline = $1 AND lane = '' ORDER BY is_caught_up, slot + 0 LIMIT 1000";
    let query = sqlx::query(sql).bind(pipeline).try_map(|row: AnyRow| {
        Ok(ActiveRun { id: row.try_get("id")?, is_caught_up: flag_column(&row, "is_caught_up")? })
    });
    query.fetch_all(db).await.db()
}

/// The ids of a stored pipeline's runs that have not ended, in any lane.
pub(crate) async fn active_ids(db: impl Db<'_>, pipeline: &str) -> Result<Vec<String>> {
    let sql = "SELECT id FROM runs WHERE state IN ('running', 'waiting') AND pipeline = $1 \
               AND is_stored = 1";
    sqlx::query_scalar(sql).bind(pipeline).fetch_all(db).await.db()
}

/// Oldest first.
pub(crate) async fn slots_held_by_pause(db: impl Db<'_>, pipeline: &str) -> Result<Vec<Time>> {
    let sql = format!(
        "SELECT slot FROM runs WHERE state = 'waiting' AND pipeline = $1 \
         AND {IS_HELD_BY_PAUSE} ORDER BY slot + 0"
    );
    sqlx::query_scalar(AssertSqlSafe(sql)).bind(pipeline).fetch_all(db).await.db()
}

/// Makes `overlap` leave alone the runs that a pause has held back.
pub(crate) async fn catch_up_after_pause(
    transaction: &mut Transaction,
    pipeline: &str,
) -> Result<()> {
    let sql = format!(
        "UPDATE runs SET is_caught_up = 1 \
         WHERE state = 'waiting' AND pipeline = $1 AND {IS_HELD_BY_PAUSE}"
    );
    sqlx::query(AssertSqlSafe(sql)).bind(pipeline).execute(&mut **transaction).await.db()?;
    Ok(())
}

/// Makes the runs of a locked pipeline like runs of a file.
pub(crate) async fn detach(transaction: &mut Transaction, pipeline: &str) -> Result<()> {
    let sql = "UPDATE runs SET is_stored = 0, sole_slot = NULL, deadline_at = NULL, lane = id, \
               revision = revision + 1 WHERE pipeline = $1 AND is_stored = 1";
    sqlx::query(sql).bind(pipeline).execute(&mut **transaction).await.db()?;
    Ok(())
}

// A clock that has come back to `now`.

/// Deletes the runs of later slots that nothing has happened to.
pub(crate) async fn delete_early(transaction: &mut Transaction, now: Time) -> Result<()> {
    let sql = "DELETE FROM runs WHERE created_at > $1 AND sole_slot > $1 AND started_at IS NULL \
               AND state IN ('skipped', 'waiting') AND revision = 0";
    sqlx::query(sql).bind(now).execute(&mut **transaction).await.db()?;
    Ok(())
}

/// Makes the other runs that are not due yet like runs of a file, and gives their ids.
pub(crate) async fn detach_early(transaction: &mut Transaction, now: Time) -> Result<Vec<String>> {
    let sql = "UPDATE runs SET is_stored = 0, sole_slot = NULL, deadline_at = NULL, lane = id \
               WHERE created_at > $1 AND slot + COALESCE((SELECT delay FROM pipelines \
               WHERE name = runs.pipeline), 0) > $1 AND cause <> 'manual' RETURNING id";
    sqlx::query_scalar(sql).bind(now).fetch_all(&mut **transaction).await.db()
}

pub(crate) async fn rewind_times(transaction: &mut Transaction, now: Time) -> Result<()> {
    for sql in [
        "UPDATE runs SET created_at = $1 WHERE created_at > $1",
        "UPDATE runs SET updated_at = $1, finished_at = CASE WHEN finished_at > $1 THEN $1 \
         ELSE finished_at END, started_at = CASE WHEN started_at > $1 THEN $1 ELSE started_at END \
         WHERE updated_at > $1",
    ] {
        sqlx::query(sql).bind(now).execute(&mut **transaction).await.db()?;
    }
    Ok(())
}

// Dependencies between runs.

/// Each period that has its run: from `first` to `last`, and one on either side.
pub(crate) async fn periods_around(
    db: impl Db<'_>,
    pipeline: &str,
    first: Time,
    last: Time,
) -> Result<Vec<Period>> {
    let sql = "SELECT period_start, slot FROM runs WHERE pipeline = $1 \
        AND sole_slot >= COALESCE((SELECT MAX(sole_slot) FROM runs \
            WHERE pipeline = $1 AND sole_slot < $2), $2) \
        AND sole_slot <= COALESCE((SELECT MIN(sole_slot) FROM runs \
            WHERE pipeline = $1 AND sole_slot > $3), $3) ORDER BY sole_slot";
    sqlx::query_as(sql).bind(pipeline).bind(first).bind(last).fetch_all(db).await.db()
}

/// Those of the skipped slots between `after` and `before`. Neither end counts.
pub(crate) async fn skipped_periods(
    db: impl Db<'_>,
    pipeline: &str,
    after: Time,
    before: Time,
) -> Result<Vec<Period>> {
    let sql = "SELECT slot, period_start FROM runs \
               WHERE pipeline = $1 AND sole_slot > $2 AND sole_slot < $3 AND state || '' = $4";
    let query = sqlx::query_as(sql).bind(pipeline).bind(after).bind(before);
    query.bind(State::Skipped.to_string()).fetch_all(db).await.db()
}

/// The successes whose periods reach into the time from `from` until `to`, oldest first.
pub(crate) async fn successes_overlapping(
    db: impl Db<'_>,
    pipeline: &str,
    from: Time,
    to: Time,
) -> Result<Vec<Run>> {
    let sql = "SELECT * FROM runs WHERE pipeline = $1 AND slot >= $2 AND period_start < $3 \
               AND is_stored = 1 AND verdict = 'succeeded' ORDER BY slot";
    sqlx::query_as(sql).bind(pipeline).bind(from).bind(to).fetch_all(db).await.db()
}

pub(crate) struct EarlierRun {
    pub slot: Time,
    /// A person started it, perhaps between two slots.
    pub is_manual: bool,
}

/// The latest runs before `run` that were not skipped, newest first.
pub(crate) async fn earlier_than(
    db: impl Db<'_>,
    run: &Run,
    limit: i64,
) -> Result<Vec<EarlierRun>> {
    let sql = "SELECT slot, sole_slot FROM runs WHERE pipeline = $1 AND slot < $2 \
               AND is_stored = 1 AND state <> 'skipped' ORDER BY slot DESC LIMIT $3";
    let query = sqlx::query_as(sql).bind(&run.pipeline).bind(run.slot).bind(limit);
    let rows: Vec<(Time, Option<Time>)> = query.fetch_all(db).await.db()?;
    Ok(rows
        .into_iter()
        .map(|(slot, sole)| EarlierRun { slot, is_manual: sole.is_none() })
        .collect())
}

/// The slot of the next run that was not skipped. With `has_slots`, manual runs do not count.
pub(crate) async fn slot_after(
    db: impl Db<'_>,
    run: &Run,
    has_slots: bool,
) -> Result<Option<Time>> {
    let sql = "SELECT slot FROM runs WHERE pipeline = $1 AND slot > $2 AND is_stored = 1 \
               AND state <> 'skipped' AND (sole_slot IS NOT NULL OR $3 = 0) ORDER BY slot LIMIT 1";
    let query = sqlx::query_scalar(sql).bind(&run.pipeline).bind(run.slot);
    query.bind(i64::from(has_slots)).fetch_optional(db).await.db()
}

// Alerts. Each of these writes is refused if there is nothing new to tell.

pub(crate) async fn mark_failure_told(
    transaction: &mut Transaction,
    id: &str,
) -> Result<WriteOutcome> {
    let sql = "UPDATE runs SET is_alerted = 1 WHERE id = $1 AND is_alerted = 0";
    Ok(sqlx::query(sql).bind(id).execute(&mut **transaction).await.db()?.into())
}

pub(crate) async fn end_own_failure(
    transaction: &mut Transaction,
    id: &str,
) -> Result<WriteOutcome> {
    let sql = "UPDATE runs SET is_alerted = 0 WHERE id = $1 AND is_alerted = 1";
    Ok(sqlx::query(sql).bind(id).execute(&mut **transaction).await.db()?.into())
}

/// A success ends its own failure, and those of the slots since the last success before it.
pub(crate) async fn end_failures(transaction: &mut Transaction, id: &str) -> Result<WriteOutcome> {
    let sql = "UPDATE runs SET is_alerted = 0 WHERE id IN (\
        SELECT failed.id FROM runs own JOIN runs failed ON failed.pipeline = own.pipeline \
        WHERE own.id = $1 AND failed.is_alerted = 1 \
        AND failed.is_stored = 1 AND failed.slot <= own.slot AND failed.slot >= COALESCE((\
            SELECT slot FROM runs good WHERE good.pipeline = own.pipeline AND good.slot < own.slot \
            AND good.is_stored = 1 AND good.verdict IS NOT NULL AND good.verdict = 'succeeded' \
            ORDER BY slot DESC LIMIT 1), failed.slot))";
    Ok(sqlx::query(sql).bind(id).execute(&mut **transaction).await.db()?.into())
}

/// A batch of those whose missed deadline has not been told.
pub(crate) async fn past_deadline(database: &Database, now: Time) -> Result<Vec<Run>> {
    let query = sqlx::query_as("SELECT * FROM runs WHERE deadline_at < $1 LIMIT 100");
    query.bind(now).fetch_all(database.pool()).await.db()
}

pub(crate) async fn mark_late(transaction: &mut Transaction, id: &str) -> Result<WriteOutcome> {
    let sql = "UPDATE runs SET deadline_at = NULL, is_late = 1 \
               WHERE id = $1 AND deadline_at IS NOT NULL";
    Ok(sqlx::query(sql).bind(id).execute(&mut **transaction).await.db()?.into())
}

// Retention. `before` is the time before which a run must have ended.

/// The most runs that retention is given at once.
pub(crate) const EXPIRY_BATCH: usize = 200;

/// True of a row of `runs` that may go. `$1` is the time before which it must have ended.
const EXPENDABLE: &str = "finished_at < $1 \
    AND (is_stored = 0 OR EXISTS (SELECT 1 FROM runs later WHERE later.pipeline = runs.pipeline \
        AND later.slot > runs.slot AND later.is_stored = 1 \
        AND (later.state = 'succeeded' OR runs.state <> 'succeeded' AND later.state = 'failed' \
            OR runs.state = 'skipped')))";

/// A run whose period holds this one's slot may still be waiting to see that it succeeded.
const NOT_AWAITED: &str = "NOT EXISTS (SELECT 1 FROM links JOIN runs live \
    ON live.pipeline = links.pipeline AND live.is_stored = 1 \
    AND live.state IN ('waiting', 'running') \
    WHERE links.upstream = runs.pipeline AND runs.slot > live.period_start)";

/// A version names its run for as long as it is kept.
const NOT_PUBLISHED: &str = "NOT EXISTS (SELECT 1 FROM result_versions WHERE run_id = runs.id)";

/// A sink that loses a version is loaded again from its run's folder. Partitions that later ones
/// have followed are left out, or a daily export would hold every folder for ever.
const NOT_RELOADABLE: &str = "NOT EXISTS (SELECT 1 FROM result_versions own \
    WHERE own.run_id = runs.id \
    AND own.slot >= (SELECT MAX(slot) FROM result_versions later WHERE later.name = own.name \
        AND (later.part <> own.part OR later.number = own.number)))";

fn folder_has_expired() -> String {
    format!("files IN ('kept', 'removing', 'stuck') AND {EXPENDABLE} AND {NOT_RELOADABLE}")
}

fn history_has_expired() -> String {
    format!("files = 'removed' AND {EXPENDABLE} AND {NOT_AWAITED} AND {NOT_PUBLISHED}")
}

/// A batch, in order of id, from the one after `last`.
pub(crate) async fn with_expired_folders(
    database: &Database,
    before: Time,
    last: Option<&str>,
) -> Result<Vec<Run>> {
    let expired = folder_has_expired();
    let sql =
        format!("SELECT * FROM runs WHERE {expired} AND id > $2 ORDER BY id LIMIT {EXPIRY_BATCH}");
    let query = sqlx::query_as(AssertSqlSafe(sql)).bind(before).bind(last.unwrap_or_default());
    query.fetch_all(database.pool()).await.db()
}

/// Refused if the folder is needed again.
pub(crate) async fn begin_removing_folder(
    database: &Database,
    id: &str,
    before: Time,
) -> Result<WriteOutcome> {
    let expired = folder_has_expired();
    let sql = format!("UPDATE runs SET files = 'removing' WHERE id = $2 AND {expired}");
    let query = sqlx::query(AssertSqlSafe(sql)).bind(before).bind(id);
    Ok(query.execute(database.writer()).await.db()?.into())
}

pub(crate) async fn end_removing_folder(
    database: &Database,
    id: &str,
    state: FolderState,
) -> Result<()> {
    let sql = "UPDATE runs SET files = $2 WHERE id = $1 AND files = 'removing'";
    sqlx::query(sql).bind(id).bind(state.to_string()).execute(database.writer()).await.db()?;
    Ok(())
}

/// The ids of a batch.
pub(crate) async fn with_expired_history(database: &Database, before: Time) -> Result<Vec<String>> {
    let sql = format!("SELECT id FROM runs WHERE {} LIMIT {EXPIRY_BATCH}", history_has_expired());
    sqlx::query_scalar(AssertSqlSafe(sql)).bind(before).fetch_all(database.pool()).await.db()
}

/// Gives the id of the run's version, or `None` if the run is needed again.
pub(crate) async fn delete_expired(
    transaction: &mut Transaction,
    id: &str,
    before: Time,
) -> Result<Option<String>> {
    let expired = history_has_expired();
    let sql = format!("DELETE FROM runs WHERE id = $2 AND {expired} RETURNING version_id");
    let query = sqlx::query_scalar(AssertSqlSafe(sql)).bind(before).bind(id);
    Ok(query.fetch_all(&mut **transaction).await.db()?.pop())
}
