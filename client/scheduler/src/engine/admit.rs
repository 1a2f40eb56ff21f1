//! Starts waiting runs, oldest slot first, as far as their lane's limit allows.

use howdah_common::Result;

use crate::{
    Scheduler, Time,
    db::{self, Connection, DbResult, is_outage, runs::WaitingLane},
    plans::LaneState,
    run::Run,
    stored_pipeline::StoredPipeline,
    version_loader::VersionLoader,
};

pub(super) async fn waiting_runs(scheduler: &Scheduler) -> Result<()> {
    let lanes = db::runs::waiting_lanes(&scheduler.database, scheduler.claimant()).await?;
    let loader = VersionLoader::new(scheduler);
    for lane in lanes {
        if !loader.is_loaded(&lane.owner, &lane.version_id).await {
            continue;
        }
        match admit(scheduler, &lane).await {
            Err(error) if is_outage(&error) => return Err(error),
            Err(error) => {
                tracing::error!(pipeline = lane.pipeline, %error, "cannot start its runs")
            }
            Ok(()) => {}
        }
    }
    Ok(())
}

async fn admit(scheduler: &Scheduler, lane: &WaitingLane) -> Result<()> {
    // Most looks find a full lane, and should not cost a write.
    if admissible(scheduler, &mut *scheduler.connection().await?, lane).await?.is_empty() {
        return Ok(());
    }
    let mut transaction = scheduler.database.begin().await?;
    StoredPipeline::lock(&mut transaction, &lane.pipeline).await?;
    for run in admissible(scheduler, &mut transaction, lane).await? {
        db::runs::start(&mut transaction, &run, &scheduler.lease.id, Time::now()).await?;
    }
    transaction.commit().await.db()?;
    scheduler.changed.send_replace(());
    Ok(())
}

async fn admissible(
    scheduler: &Scheduler,
    db: &mut Connection,
    lane: &WaitingLane,
) -> Result<Vec<Run>> {
    let stored = StoredPipeline::load(&mut *db, &lane.pipeline).await?;
    let is_paused = stored.as_ref().is_some_and(|stored| stored.paused);
    let waiting = db::runs::next_in_lane(&mut *db, scheduler.claimant(), lane, is_paused).await?;
    let Some(first) = waiting.first() else { return Ok(waiting) };

    let current = stored.as_ref().filter(|_| first.is_stored);
    let version_id = current.map_or(&first.version_id, |stored| &stored.version_id);
    let version = scheduler.versions.get(db, version_id).await?;
    let mut waits = version.pipeline.steps.iter().filter_map(|step| step.wait());
    let looks_back = waits.any(|wait| wait.previous);

    let running_slots = db::runs::running_slots(db, scheduler.claimant(), lane).await?;
    let schedule = &version.pipeline.schedule;
    Ok(LaneState { schedule, looks_back, waiting, running_slots }.admit(Time::now()))
}
