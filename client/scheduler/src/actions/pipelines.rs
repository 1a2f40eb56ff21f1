//! Pausing, resuming and deleting pipelines.

use howdah_common::{Caller, Result, Role};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Access, MAX_RUNS};
use crate::{
    Scheduler, Time,
    db::{Action, Backlog, DbResult, StoredPipeline, Transaction},
    plans::{SlotCounts, plan_id},
    slots::{self, Meets, SlotFate},
    versions::delete_if_unused,
};

/// True of a row of `runs` that a pause holds back: it came by itself, and has never started.
pub(crate) const IS_HELD_BY_PAUSE: &str = "lane = '' AND cause <> 'manual' AND epoch = 0";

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
        if !std::mem::replace(&mut stored.paused, true) {
            stored.save(&mut transaction).await?;
            Action::on_pipeline(caller, "pause", &stored).record(&mut *transaction).await?;
        }
        self.finish(transaction).await.map(|()| stored)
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
        let mut access = self.access(request.dry_run).await?;
        let mut stored = access.same_pipeline(&found).await?;
        let was_paused = std::mem::take(&mut stored.paused);
        let version = self.versions.get(access.db(), &stored.version_id).await?;
        let (schedule, grace) =
            (&version.pipeline.schedule, self.settings.scheduler.grace.millis());
        let mut stretches = Vec::new();
        if let Some(pending) = stored.pending().filter(|_| schedule.has_slots()) {
            let firing = slots::fire(schedule, pending, Time::now(), grace, Meets::Nothing);
            stored.set_pending(firing.next);
            stretches = firing.stretches;
        }
        let (queued, queued_count) = self.queued_slots(&mut access, name).await?;
        let id = plan_id(
            &(name, was_paused, stored.version, &stretches, queued_count),
            request.plan_id.as_deref(),
        )?;
        if let Access::Change(mut transaction) = access {
            stored.save(&mut transaction).await?;
            self.record_slots(&mut transaction, &stored, &version, &stretches).await?;
            if was_paused {
                let sql = format!(
                    "UPDATE runs SET is_caught_up = 1 \
                     WHERE state = 'waiting' AND pipeline = $1 AND {IS_HELD_BY_PAUSE}"
                );
                sqlx::query(sqlx::AssertSqlSafe(sql))
                    .bind(name)
                    .execute(&mut *transaction)
                    .await
                    .db()?;
                Action::on_pipeline(caller, "resume", &stored).record(&mut *transaction).await?;
            }
            self.finish(transaction).await?;
        }
        let counts = SlotCounts::of(schedule, &stretches);
        let running = || stretches.iter().filter(|it| !matches!(it.fate, SlotFate::Dropped(_)));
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
            queued: queued.into_iter().map(|slot| slot.in_zone(&schedule.zone)).collect(),
            queued_count,
            plan_id: id,
        })
    }

    /// The first of the slots that only a pause holds back, and how many there are.
    async fn queued_slots(&self, access: &mut Access, name: &str) -> Result<(Vec<Time>, u64)> {
        let sql = format!(
            "SELECT slot FROM runs WHERE state = 'waiting' AND pipeline = $1 \
             AND {IS_HELD_BY_PAUSE} ORDER BY slot + 0"
        );
        let query = sqlx::query_scalar(sqlx::AssertSqlSafe(sql)).bind(name);
        let mut slots: Vec<Time> = query.fetch_all(access.db()).await.db()?;
        let mut count = slots.len() as u64;
        for stretch in Backlog::of(access.db(), name).await?.iter().filter(|it| it.reason.is_none())
        {
            let timed_by = self.versions.get(access.db(), &stretch.version_id).await?;
            let (first, last) = (stretch.first_slot.timestamp(), stretch.last_slot.timestamp());
            count += timed_by.pipeline.schedule.count_between(first, last);
        }
        slots.truncate(MAX_RUNS);
        Ok((slots, count))
    }

    /// Its active runs are cancelled. All stay in the history, as if they had been runs of a file.
    pub async fn delete_pipeline(&self, caller: &Caller, name: &str) -> Result<()> {
        let mut transaction = self.database.begin().await?;
        let stored = lock_own(&mut transaction, caller, name).await?;
        let sql = "SELECT id FROM runs WHERE state IN ('running', 'waiting') AND pipeline = $1 \
                   AND is_stored = 1";
        let active: Vec<String> =
            sqlx::query_scalar(sql).bind(name).fetch_all(&mut *transaction).await.db()?;
        for id in &active {
            let reason = format!("its pipeline was deleted by {}", caller.user);
            self.cancel_within(&mut transaction, id, reason).await?;
        }
        let versions = sqlx::query_scalar(
            "SELECT id FROM versions WHERE pipeline = $1 AND number IS NOT NULL",
        );
        let versions: Vec<String> = versions.bind(name).fetch_all(&mut *transaction).await.db()?;
        for sql in [
            "UPDATE runs SET is_stored = 0, sole_slot = NULL, deadline_at = NULL, lane = id, \
             revision = revision + 1 WHERE pipeline = $1 AND is_stored = 1",
            "UPDATE versions SET number = NULL WHERE pipeline = $1",
            "DELETE FROM backlog WHERE pipeline = $1",
            "DELETE FROM links WHERE pipeline = $1",
            "DELETE FROM pipelines WHERE name = $1",
        ] {
            sqlx::query(sql).bind(name).execute(&mut *transaction).await.db()?;
        }
        for version in versions {
            delete_if_unused(&mut transaction, &version).await?;
        }
        Action::on_pipeline(caller, "delete", &stored).record(&mut *transaction).await?;
        self.finish(transaction).await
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
