//! Pausing, resuming and deleting pipelines.

use howdah_common::{Caller, Result, Role};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::{DatabaseAccess, commit};
use crate::{
    Scheduler, Time,
    db::{self, AuditEntry, Backlog, Connection, Transaction},
    engine::{cancel_run, record_slots},
    plans::{MAX_RUNS, SlotCounts, plan_id},
    slots::{self, Meets, SlotDecision},
    stored_pipeline::StoredPipeline,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ResumeRequest {
    pub dry_run: bool,
    /// That of a dry run. The request is refused unless its plan is still the same.
    pub plan_id: Option<String>,
}

/// What a resumed pipeline does about the slots that fell while it was paused.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Resumed {
    #[serde(flatten)]
    pub pipeline: StoredPipeline,
    /// The slots that will run; the first 10,000.
    pub catch_up: Vec<String>,
    /// How many there are in all.
    pub catch_up_count: u64,
    /// The last of them.
    pub catch_up_until: Option<String>,
    /// How many the `missed` policy drops.
    pub skipped: usize,
    /// The slots of the runs that were waiting already, and will now start; the first 10,000.
    pub queued: Vec<String>,
    /// How many there are in all.
    pub queued_count: u64,
    pub plan_id: String,
}

impl Scheduler {
    pub async fn pause(&self, caller: &Caller, name: &str) -> Result<StoredPipeline> {
        let mut transaction = self.database.begin().await?;
        let mut stored = lock_own(&mut transaction, caller, name).await?;
        if !stored.paused {
            stored.paused = true;
            stored.save(&mut transaction).await?;
            AuditEntry::on_pipeline(caller, "pause", &stored).record(&mut *transaction).await?;
        }
        commit(self, transaction).await?;
        Ok(stored)
    }

    /// It records the missed slots itself, so those that it lists are those that run.
    pub async fn resume(
        &self,
        caller: &Caller,
        name: &str,
        request: ResumeRequest,
    ) -> Result<Resumed> {
        caller.require(Role::Jobs)?;
        let found = self.find_pipeline(caller, name).await?;
        let mut access = DatabaseAccess::new(self, request.dry_run).await?;
        let mut stored = access.same_pipeline(&found).await?;
        let was_paused = std::mem::take(&mut stored.paused);
        let version = self.versions.get(access.db(), &stored.version_id).await?;
        let schedule = &version.pipeline.schedule;
        let grace = self.settings.scheduler.grace.millis();
        let mut stretches = Vec::new();
        if let Some(pending) = stored.pending().filter(|_| schedule.has_slots()) {
            let firing = slots::fire(schedule, pending, Time::now(), grace, Meets::Nothing);
            stored.set_pending(firing.next);
            stretches = firing.stretches;
        }
        let queued = QueuedRuns::load(self, access.db(), name).await?;
        let id = plan_id(
            &(name, was_paused, stored.version, &stretches, queued.count),
            request.plan_id.as_deref(),
        )?;
        if let DatabaseAccess::Change(mut transaction) = access {
            stored.save(&mut transaction).await?;
            record_slots(self, &mut transaction, &stored, &version, &stretches).await?;
            if was_paused {
                db::runs::catch_up_after_pause(&mut transaction, name).await?;
                AuditEntry::on_pipeline(caller, "resume", &stored)
                    .record(&mut *transaction)
                    .await?;
            }
            commit(self, transaction).await?;
        }
        let counts = SlotCounts::of(schedule, &stretches);
        let running =
            || stretches.iter().filter(|it| !matches!(it.decision, SlotDecision::Dropped(_)));
        let slots = running()
            .flat_map(|it| schedule.slots_between(it.first.timestamp(), it.last.timestamp()));
        Ok(Resumed {
            pipeline: stored,
            catch_up: slots
                .take(MAX_RUNS)
                .map(|it| Time::from(it).in_zone(&schedule.zone))
                .collect(),
            catch_up_count: counts.caught_up,
            catch_up_until: running().next_back().map(|it| it.last.in_zone(&schedule.zone)),
            skipped: counts.skipped as usize,
            queued: queued.slots.into_iter().map(|slot| slot.in_zone(&schedule.zone)).collect(),
            queued_count: queued.count,
            plan_id: id,
        })
    }

    /// Its active runs are cancelled. All stay in the history, as if they had been runs of a file.
    pub async fn delete_pipeline(&self, caller: &Caller, name: &str) -> Result<()> {
        let mut transaction = self.database.begin().await?;
        let stored = lock_own(&mut transaction, caller, name).await?;
        let reason = format!("its pipeline was deleted by {}", caller.user);
        for id in db::runs::active_ids(&mut *transaction, name).await? {
            cancel_run(self, &mut transaction, &id, &reason).await?;
        }
        let versions = db::versions::ids_of_pipeline(&mut *transaction, name).await?;
        db::runs::detach(&mut transaction, name).await?;
        db::versions::detach(&mut transaction, name).await?;
        db::backlog::delete_of_pipeline(&mut transaction, name).await?;
        db::links::delete_of_pipeline(&mut transaction, name).await?;
        db::pipelines::delete(&mut transaction, name).await?;
        for version in versions {
            db::versions::delete_if_unused(&mut transaction, &version).await?;
        }
        AuditEntry::on_pipeline(caller, "delete", &stored).record(&mut *transaction).await?;
        commit(self, transaction).await
    }
}

/// The slots that only a pause holds back.
struct QueuedRuns {
    /// The first of them.
    slots: Vec<Time>,
    count: u64,
}

impl QueuedRuns {
    async fn load(scheduler: &Scheduler, db: &mut Connection, name: &str) -> Result<Self> {
        let mut slots = db::runs::slots_held_by_pause(&mut *db, name).await?;
        let mut count = slots.len() as u64;
        let backlog = Backlog::of(&mut *db, name).await?;
        for stretch in backlog.iter().filter(|stretch| stretch.skip_reason.is_none()) {
            let timed_by = scheduler.versions.get(db, &stretch.version_id).await?;
            let first = stretch.first_slot.timestamp();
            let last = stretch.last_slot.timestamp();
            count += timed_by.pipeline.schedule.count_between(first, last);
        }
        slots.truncate(MAX_RUNS);
        Ok(Self { slots, count })
    }
}

async fn lock_own(
    transaction: &mut Transaction,
    caller: &Caller,
    name: &str,
) -> Result<StoredPipeline> {
    caller.require(Role::Jobs)?;
    let stored = StoredPipeline::lock(transaction, name).await?;
    stored.filter(|stored| caller.owns(&stored.owner)).ok_or_else(|| StoredPipeline::missing(name))
}
