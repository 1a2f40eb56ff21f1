//! Clears out old runs: first their folders, later their history.
//!
//! It never touches a run that has not ended, or the newest run or newest success of a stored
//! pipeline. Nor does it take what a published version needs.

use std::time::Duration;

use howdah_common::{Kind, Result};
use sqlx::AssertSqlSafe;

use crate::{
    Scheduler, Time,
    db::{DbResult, Files, Run},
};

const BATCH: usize = 200;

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
const NOT_RELOADABLE: &str = "NOT EXISTS (SELECT 1 FROM result_versions own WHERE own.run_id = runs.id \
    AND own.slot >= (SELECT MAX(slot) FROM result_versions later WHERE later.name = own.name \
        AND (later.part <> own.part OR later.number = own.number)))";

pub(crate) async fn sweep_forever(scheduler: Scheduler) {
    let settings = &scheduler.settings.scheduler;
    let shortest = settings.keep_files.min(settings.keep_runs).0;
    let pause = (shortest / 4).clamp(Duration::from_millis(500), Duration::from_secs(3600));
    loop {
        if let Err(error) = sweep(&scheduler).await {
            tracing::warn!(%error, "cannot clear out old runs");
        }
        tokio::time::sleep(pause).await;
    }
}

async fn sweep(scheduler: &Scheduler) -> Result<()> {
    let settings = &scheduler.settings.scheduler;
    let ago = |length: howdah_pipeline::Duration| Time::now() + -length.millis();
    let files_before = ago(settings.keep_files.min(settings.keep_runs));
    let mut after = String::new();
    while let Some(last) = remove_folders(scheduler, files_before, &after).await? {
        after = last;
    }
    while remove_history(scheduler, ago(settings.keep_runs)).await? == BATCH {}
    let sql = "DELETE FROM actions WHERE taken_at < $1 AND run_id IS NULL";
    sqlx::query(sql)
        .bind(ago(settings.keep_runs))
        .execute(scheduler.database.writer())
        .await
        .db()?;
    Ok(())
}

/// Takes a batch of the runs whose ids follow `after`, and gives the last id if more may follow.
async fn remove_folders(
    scheduler: &Scheduler,
    before: Time,
    after: &str,
) -> Result<Option<String>> {
    let (pool, writer) = (scheduler.database.pool(), scheduler.database.writer());
    let due =
        format!("files IN ('kept', 'removing', 'stuck') AND {EXPENDABLE} AND {NOT_RELOADABLE}");
    let runs = sqlx::query_as(AssertSqlSafe(format!(
        "SELECT * FROM runs WHERE {due} AND id > $2 ORDER BY id LIMIT {BATCH}"
    )));
    let runs: Vec<Run> = runs.bind(before).bind(after).fetch_all(pool).await.db()?;
    let last = runs.get(BATCH - 1).map(|run| run.id.clone());
    for run in runs {
        // Marked first, so that a redo cannot start to write into a folder that is going.
        let mark = format!("UPDATE runs SET files = 'removing' WHERE id = $2 AND {due}");
        let mark = sqlx::query(AssertSqlSafe(mark)).bind(before).bind(&run.id);
        if mark.execute(writer).await.db()?.rows_affected() == 0 {
            continue;
        }
        let deleted = delete_files(scheduler, &run).await;
        let files = if deleted.is_ok() { Files::Removed } else { Files::Stuck };
        let sql = "UPDATE runs SET files = $2 WHERE id = $1 AND files = 'removing'";
        sqlx::query(sql).bind(&run.id).bind(files.to_string()).execute(writer).await.db()?;
        match deleted {
            // The other runs' folders would fare no better, and must not be marked.
            Err(outage) if outage.kind == Kind::Unavailable => return Err(outage),
            Err(error) if run.files != Files::Stuck => {
                tracing::warn!(run = run.id, %error, "cannot remove a run's folder; trying again at each sweep")
            }
            _ => {}
        }
    }
    Ok(last)
}

async fn delete_files(scheduler: &Scheduler, run: &Run) -> Result<()> {
    let gateway = scheduler.gateway_for(&run.owner);
    for folder in run.details.sources.values().chain([run.folder()?]) {
        gateway.delete(folder, true).await?;
    }
    Ok(())
}

async fn remove_history(scheduler: &Scheduler, before: Time) -> Result<usize> {
    let due = format!("files = 'removed' AND {EXPENDABLE} AND {NOT_AWAITED} AND {NOT_PUBLISHED}");
    let ids =
        sqlx::query_scalar(AssertSqlSafe(format!("SELECT id FROM runs WHERE {due} LIMIT {BATCH}")));
    let ids: Vec<String> = ids.bind(before).fetch_all(scheduler.database.pool()).await.db()?;
    for id in &ids {
        let mut transaction = scheduler.database.begin().await?;
        let delete = format!("DELETE FROM runs WHERE id = $2 AND {due} RETURNING version_id");
        let delete = sqlx::query_scalar::<_, String>(AssertSqlSafe(delete)).bind(before).bind(id);
        let Some(version) = delete.fetch_all(&mut *transaction).await.db()?.pop() else { continue };
        for table in ["steps", "attempts", "journal", "actions", "run_order"] {
            let delete =
                sqlx::query(AssertSqlSafe(format!("DELETE FROM {table} WHERE run_id = $1")));
            delete.bind(id).execute(&mut *transaction).await.db()?;
        }
        crate::versions::delete_if_unused(&mut transaction, &version).await?;
        transaction.commit().await.db()?;
    }
    Ok(ids.len())
}
