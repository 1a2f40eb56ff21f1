//! Clears out old runs: first their folders, later their history.
//!
//! It never touches a run that has not ended, or the newest run or newest success of a stored
//! pipeline. Nor does it take what a published version needs.

use std::time::Duration;

use howdah_common::{Kind, Result};

use crate::{
    Scheduler, Time,
    db::{self, Database, DbResult, WriteOutcome, runs::EXPIRY_BATCH},
    run::{FolderState, Run},
};

pub(crate) async fn sweep_forever(scheduler: Scheduler) {
    let settings = &scheduler.settings.scheduler;
    let shortest = settings.keep_files.min(settings.keep_runs).0;
    let pause = (shortest / 4).clamp(Duration::from_millis(500), Duration::from_secs(3600));
    loop {
        if let Err(error) = sweep(&scheduler, &|run| delete_files(&scheduler, run)).await {
            tracing::warn!(%error, "cannot clear out old runs");
        }
        tokio::time::sleep(pause).await;
    }
}

async fn delete_files(scheduler: &Scheduler, run: Run) -> Result<()> {
    let gateway = scheduler.gateway_for(&run.owner);
    for folder in run.details.sources.values().chain([run.folder()?]) {
        gateway.delete(folder, true).await?;
    }
    Ok(())
}

/// `delete_files` deletes what a run has in the store.
async fn sweep<F: Future<Output = Result<()>>>(
    scheduler: &Scheduler,
    delete_files: &impl Fn(Run) -> F,
) -> Result<()> {
    let settings = &scheduler.settings.scheduler;
    let database = &scheduler.database;
    let ago = |length: howdah_pipeline::Duration| Time::now() + -length.millis();
    remove_folders(database, ago(settings.keep_files.min(settings.keep_runs)), delete_files)
        .await?;
    remove_history(database, ago(settings.keep_runs)).await?;
    db::actions::delete_before(database, ago(settings.keep_runs)).await
}

async fn remove_folders<F: Future<Output = Result<()>>>(
    database: &Database,
    before: Time,
    delete_files: &impl Fn(Run) -> F,
) -> Result<()> {
    let mut last = None;
    loop {
        let runs = db::runs::with_expired_folders(database, before, last.as_deref()).await?;
        last = runs.get(EXPIRY_BATCH - 1).map(|run| run.id.clone());
        for run in runs {
            // Marked first, so that a redo cannot start to write into a folder that is going.
            let marked = db::runs::begin_removing_folder(database, &run.id, before).await?;
            if marked == WriteOutcome::Written {
                record_removal(database, &run, delete_files(run.clone()).await).await?;
            }
        }
        if last.is_none() {
            return Ok(());
        }
    }
}

async fn record_removal(database: &Database, run: &Run, deleted: Result<()>) -> Result<()> {
    let state = if deleted.is_ok() { FolderState::Removed } else { FolderState::Stuck };
    db::runs::end_removing_folder(database, &run.id, state).await?;
    match deleted {
        // The other runs' folders would fare no better, and must not be marked.
        Err(outage) if outage.kind == Kind::Unavailable => return Err(outage),
        Err(error) if run.files != FolderState::Stuck => tracing::warn!(
            run = run.id, %error, "cannot remove a run's folder; trying again at each sweep"
        ),
        _ => {}
    }
    Ok(())
}

async fn remove_history(database: &Database, before: Time) -> Result<()> {
    loop {
        let ids = db::runs::with_expired_history(database, before).await?;
        for id in &ids {
            remove_run(database, id, before).await?;
        }
        if ids.len() < EXPIRY_BATCH {
            return Ok(());
        }
    }
}

async fn remove_run(database: &Database, id: &str, before: Time) -> Result<()> {
    let mut transaction = database.begin().await?;
    let Some(version_id) = db::runs::delete_expired(&mut transaction, id, before).await? else {
        return Ok(());
    };
    db::steps::delete_of_run(&mut transaction, id).await?;
    db::journal::delete_of_run(&mut transaction, id).await?;
    db::actions::delete_of_run(&mut transaction, id).await?;
    db::run_order::delete_of_run(&mut transaction, id).await?;
    db::versions::delete_if_unused(&mut transaction, &version_id).await?;
    transaction.commit().await.db()
}

#[cfg(test)]
mod tests {
    use howdah_common::Error;

    use super::*;
    use crate::model::Scenario;

    const AFTER_FILES: i64 = 31;
    const AFTER_HISTORY: i64 = 401;

    async fn four_runs() -> Scenario {
        let mut s = Scenario::new().await;
        s.apply("{name: p, schedule: '@hourly', steps: [{name: a, shell: x}]}").await;
        s.at("1:00").await.fail("p@1", "a").await;
        s.at("2:00").await.succeed("p@2", "a").await;
        s.at("3:00").await.succeed("p@3", "a").await;
        s.at("4:00").await.fail("p@4", "a").await;
        s.scheduler.pause(&s.caller, "p").await.unwrap();
        s
    }

    /// Each deletion in the store gives `deleted`. Gives what then has become of each run's folder.
    async fn sweep_after(s: &mut Scenario, days: i64, deleted: Result<()>) -> String {
        s.at(&format!("{}:00", days * 24)).await;
        let is_outage = deleted.as_ref().is_err_and(|error| error.kind == Kind::Unavailable);
        let swept = sweep(&s.scheduler, &|_| std::future::ready(deleted.clone())).await;
        assert_eq!(swept.is_err(), is_outage);
        let runs = db::testing::runs(&s.scheduler.database, None).await;
        runs.iter().map(|run| run.files.to_string()).collect::<Vec<_>>().join(" ")
    }

    #[tokio::test]
    async fn folders_go_and_then_history_but_for_the_newest_run_and_success() {
        let mut s = four_runs().await;
        assert_eq!(sweep_after(&mut s, 29, Ok(())).await, "kept kept kept kept");
        assert_eq!(sweep_after(&mut s, AFTER_FILES, Ok(())).await, "removed removed kept kept");
        sweep_after(&mut s, AFTER_HISTORY, Ok(())).await;
        s.is("p@3:succeeded p@4:failed").await;
        assert_eq!([s.rows_in("steps").await, s.rows_in("attempts").await], [2, 2]);
    }

    #[tokio::test]
    async fn a_folder_that_cannot_be_deleted_keeps_its_history_and_is_tried_again() {
        let mut s = four_runs().await;
        let refusal = Err(Error::new(Kind::PermissionDenied, "no"));
        assert_eq!(sweep_after(&mut s, AFTER_HISTORY, refusal).await, "stuck stuck kept kept");
        assert_eq!(sweep_after(&mut s, AFTER_HISTORY, Ok(())).await, "kept kept");
    }

    #[tokio::test]
    async fn an_outage_of_the_store_ends_the_sweep_at_the_first_folder() {
        let mut s = four_runs().await;
        let folders = sweep_after(&mut s, AFTER_FILES, Err(Error::unavailable("down"))).await;
        assert_eq!(folders.matches("kept").count(), 3, "{folders}");
    }
}
