//! Starts waiting runs, oldest slot first, as far as their lane's limit allows.

use howdah_common::Result;
use howdah_pipeline::Action;
use sqlx::{AnyConnection, AssertSqlSafe};

use super::Loader;
use crate::{
    Scheduler, Time,
    actions::IS_HELD_BY_PAUSE,
    db::{Cause, DbResult, FROM_HOLDING_BACK, HELD, Run, StoredPipeline, is_outage},
    slots::due_until,
};

/// Which waiting runs this scheduler may take. A command reserves its own by holding them.
fn ours(scheduler: &Scheduler) -> String {
    let free = if scheduler.is_daemon() { format!(" OR NOT {HELD}") } else { String::new() };
    format!("state = 'waiting' AND (holder = $1{free})")
}

pub(super) async fn waiting_runs(scheduler: &Scheduler) -> Result<()> {
    // A stored pipeline's limit is that of its current version.
    let sql = format!(
        "SELECT pipeline, lane, owner, COALESCE((SELECT version_id FROM pipelines \
         WHERE name = lanes.pipeline AND lanes.is_stored = 1), version_id) \
         FROM (SELECT pipeline, lane, MAX(owner) AS owner, MAX(is_stored) AS is_stored, \
         MAX(version_id) AS version_id FROM runs WHERE {} GROUP BY pipeline, lane) lanes",
        ours(scheduler)
    );
    let lanes = sqlx::query_as(AssertSqlSafe(sql)).bind(&scheduler.lease.id);
    let lanes: Vec<(String, String, String, String)> =
        lanes.fetch_all(scheduler.database.pool()).await.db()?;
    let loader = Loader::new(scheduler);
    for (pipeline, lane, owner, version_id) in lanes {
        if !loader.is_loaded(&owner, &version_id).await {
            continue;
        }
        match admit(scheduler, &pipeline, &lane).await {
            Err(error) if is_outage(&error) => return Err(error),
            Err(error) => tracing::error!(pipeline, %error, "cannot start its runs"),
            Ok(()) => {}
        }
    }
    Ok(())
}

async fn admit(scheduler: &Scheduler, pipeline: &str, lane: &str) -> Result<()> {
    // Most looks find a full lane, and should not cost a write.
    if admissible(scheduler, &mut *scheduler.connection().await?, pipeline, lane).await?.is_empty()
    {
        return Ok(());
    }
    let mut transaction = scheduler.database.begin().await?;
    StoredPipeline::lock(&mut transaction, pipeline).await?;
    for run in admissible(scheduler, &mut transaction, pipeline, lane).await? {
        let sql = "UPDATE runs SET state = 'running', holder = $3, epoch = epoch + 1, \
                   revision = revision + 1, started_at = $4, updated_at = $4, idle_reason = NULL \
                   WHERE id = $1 AND revision = $2";
        let query = sqlx::query(sql).bind(&run.id).bind(run.revision).bind(&scheduler.lease.id);
        query.bind(Time::now()).execute(&mut *transaction).await.db()?;
    }
    transaction.commit().await.db()?;
    scheduler.changed.send_replace(());
    Ok(())
}

async fn admissible(
    scheduler: &Scheduler,
    db: &mut AnyConnection,
    pipeline: &str,
    lane: &str,
) -> Result<Vec<Run>> {
    let stored = StoredPipeline::load(&mut *db, pipeline).await?;
    // A pause holds back what started by itself, and nothing that a person asked for.
    let asked_for = match stored.as_ref().is_some_and(|stored| stored.paused) {
        true => format!("AND NOT ({IS_HELD_BY_PAUSE})"),
        false => String::new(),
    };
    let sql = format!(
        "SELECT * FROM runs WHERE {} AND pipeline = $2 AND lane = $3 {asked_for} \
         AND NOT EXISTS (SELECT 1 {FROM_HOLDING_BACK}) ORDER BY slot LIMIT 64",
        ours(scheduler)
    );
    let waiting = sqlx::query_as(AssertSqlSafe(sql)).bind(&scheduler.lease.id).bind(pipeline);
    let waiting: Vec<Run> = waiting.bind(lane).fetch_all(&mut *db).await.db()?;
    let Some(first) = waiting.first() else { return Ok(waiting) };

    let current = stored.as_ref().filter(|_| first.is_stored);
    let version_id = current.map_or(&first.version_id, |stored| &stored.version_id);
    let version = scheduler.versions.get(db, version_id).await?;
    let limit = first.details.lane_limit.unwrap_or(version.pipeline.schedule.max_active) as usize;
    // A run that waits for the slot before must not keep that slot's redo out.
    let looks_back = |action: &Action| matches!(action, Action::Wait(wait) if wait.previous);
    let looks_back = version.pipeline.steps.iter().any(|step| looks_back(&step.action));

    let sql = format!(
        "SELECT slot FROM runs WHERE state = 'running' AND pipeline = $1 AND lane = $2 \
         AND ({HELD} OR $3 = 1)"
    );
    let running = sqlx::query_scalar(AssertSqlSafe(sql)).bind(pipeline).bind(lane);
    let running = running.bind(i64::from(scheduler.is_daemon())).fetch_all(db);
    let mut running: Vec<Time> = running.await.db()?;
    let has_room = |run: &Run| {
        let ahead = running.iter().filter(|slot| !looks_back || **slot <= run.slot).count();
        running.push(run.slot);
        ahead < limit
    };
    let schedule = &version.pipeline.schedule;
    let is_delayed = |run: &Run| {
        run.cause == Cause::Upstream
            && schedule.delay.millis() > 0
            && run.slot > due_until(schedule, Time::now())
    };
    Ok(waiting.into_iter().filter(|run| !is_delayed(run)).take_while(has_room).collect())
}
