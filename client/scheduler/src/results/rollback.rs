//! What people do to results: roll them back, and hold and release them.

use std::time::{Duration, Instant};

use howdah_common::{Caller, Context, Error, Kind, Result};
use howdah_sinks::Sink;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    decision::make_live,
    handle::Results,
    ownership,
    reading::ResultVersion,
    trial::{SwitchTrial, first_busy, pauses_between_trials},
};
use crate::{
    db::{
        AuditEntry, DbResult,
        result_partitions::{self, PartitionKey},
        result_versions::{self, ResultVersionRecord, VersionState},
        results::{self, ResultRecord},
    },
    ids::new_id,
    plans::plan_id,
};

/// How long a rollback waits for readers to let go of a lock.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rollback {
    /// The default is the one with the latest slot.
    pub partition: Option<String>,
    /// Any kept version, even a later one. The default is the one that was live before, unless that
    /// was rolled back from.
    pub to: Option<i64>,
    /// Also rolls back the run's other sinks: those of the live version's run, or with `to`, of that
    /// version's.
    pub all_sinks: bool,
    /// Keeps later runs from switching any partition of the result, until released.
    pub hold: bool,
    /// Changes nothing, and says what would be live.
    pub dry_run: bool,
    /// That of a dry run. The request is refused unless its plan is still the same.
    pub plan_id: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RolledBack {
    /// The versions that are live now, or in a dry run, that would be.
    pub live: Vec<ResultVersion>,
    /// Why each of the run's other sinks was left as it was.
    pub unchanged: Vec<String>,
    pub plan_id: String,
}

/// A switch that has been checked against its sink.
struct PlannedSwitch {
    result: ResultRecord,
    to: ResultVersionRecord,
    sink: Box<dyn Sink>,
    /// The partition's fence when the switch was planned.
    fence: i64,
    sink_fence: u64,
}

struct RollbackPlan {
    /// In the order in which their partitions are locked.
    switches: Vec<PlannedSwitch>,
    /// As in [`RolledBack::unchanged`].
    unchanged: Vec<String>,
}

impl Results {
    pub async fn roll_back(
        &self,
        caller: &Caller,
        name: &str,
        request: &Rollback,
    ) -> Result<RolledBack> {
        let RollbackPlan { mut switches, unchanged } =
            self.plan_rollback(caller, name, request).await?;
        let changes: Vec<_> =
            switches.iter().map(|it| (it.to.key.to_string(), it.to.number, it.fence)).collect();
        let plan_id = plan_id(&(changes, request.hold), request.plan_id.as_deref())?;
        let live = if request.dry_run {
            self.preview(caller, &switches).await?
        } else {
            try_switches(&switches).await.context(|| "no sink was rolled back".into())?;
            self.record_rollback(caller, &mut switches, request).await?;
            self.finish_rollback(&switches).await?
        };
        Ok(RolledBack { live, unchanged, plan_id })
    }

    async fn plan_rollback(
        &self,
        caller: &Caller,
        name: &str,
        request: &Rollback,
    ) -> Result<RollbackPlan> {
        let pool = self.database.pool();
        let key = self.locate(caller, name, request.partition.as_deref()).await?.key;
        let first = self.plan_switch(caller, &key, request.to).await?;
        let owner = first.result.owner.clone();
        let origin = match request.to {
            Some(_) => Some(first.to.clone()),
            None => result_versions::live(pool, &key).await?,
        };
        let mut plan = RollbackPlan { switches: vec![first], unchanged: Vec::new() };
        let Some(origin) = origin.filter(|_| request.all_sinks) else { return Ok(plan) };

        // A run that was redone has several versions in a partition; the last one counts.
        let mut others = result_versions::of_run(pool, &origin.run_id).await?;
        others.retain(|other| other.key != key && other.state == VersionState::Kept);
        others.reverse();
        others.dedup_by(|a, b| a.key == b.key);
        for other in others {
            if results::load(pool, &other.key.name).await?.is_none_or(|it| it.owner != owner) {
                plan.unchanged.push(format!("{} is now another user's", other.key));
                continue;
            }
            let shown = result_versions::live(pool, &other.key).await?;
            if request.to.is_none() && shown.is_none_or(|shown| shown.run_id != origin.run_id) {
                plan.unchanged.push(format!("{} shows another run's version", other.key));
                continue;
            }
            let planned = self.plan_switch(caller, &other.key, request.to.map(|_| other.number));
            plan.switches.push(planned.await.map_err(stops_all_sinks)?);
        }
        plan.switches.sort_by(|a, b| a.to.key.cmp(&b.to.key));
        Ok(plan)
    }

    /// Fails with [`Kind::Conflict`] if there is no version to go back to.
    async fn plan_switch(
        &self,
        caller: &Caller,
        key: &PartitionKey,
        wanted: Option<i64>,
    ) -> Result<PlannedSwitch> {
        let pool = self.database.pool();
        let result = ownership::find(&self.database, caller, &key.name).await?;
        let partition = result_partitions::load(pool, key).await?;
        let live = partition.as_ref().and_then(|partition| partition.live);
        let fence = partition.map_or(0, |partition| partition.fence);
        let kept = result_versions::kept(pool, key).await?;
        let hint = format!("`howdah result versions {}` lists those that are kept", key.name);
        let shown = kept.iter().find(|version| Some(version.number) == live);
        let to = version_to_show(key, &kept, shown, wanted).map_err(|it| it.hint(&hint))?.clone();
        if let Some(shown) = shown
            && !shown.details.target.shares_readers_with(&to.details.target)
        {
            let message = format!(
                "version {} of {key} is in {}, but readers now use {}",
                to.number, to.details.location, shown.details.location
            );
            return Err(Error::new(Kind::Conflict, message)
                .hint(format!("redo run {} with `--current-version`", to.run_id)));
        }
        let sink = self.sink(&to.details.target, &result.owner)?;
        let state = sink.state().await?;
        let number = to.number.cast_unsigned();
        let is_whole = state.versions.contains(&number)
            && sink.count(number).await?.is_none_or(|rows| rows == to.details.rows);
        if !is_whole {
            let message =
                format!("{} no longer holds the whole of version {number}", to.details.location);
            return Err(Error::not_found(message).hint(hint));
        }
        Ok(PlannedSwitch { result, to, sink, fence, sink_fence: state.fence() })
    }

    /// The versions that would be live.
    async fn preview(
        &self,
        caller: &Caller,
        switches: &[PlannedSwitch],
    ) -> Result<Vec<ResultVersion>> {
        let mut live = Vec::new();
        for PlannedSwitch { to, .. } in switches {
            let kept = self.versions(caller, &to.key.name, Some(&to.key.part)).await?;
            let is_chosen = |it: &ResultVersion| {
                it.version == to.number && it.partition.as_deref() == to.key.partition()
            };
            live.extend(kept.into_iter().find(is_chosen));
        }
        Ok(live)
    }

    /// The commit point.
    async fn record_rollback(
        &self,
        caller: &Caller,
        switches: &mut [PlannedSwitch],
        request: &Rollback,
    ) -> Result<()> {
        let mut transaction = self.database.begin().await?;
        let hold_id = new_id();
        for PlannedSwitch { result, to, fence, sink_fence, .. } in switches {
            let held_by =
                ownership::lock(&mut transaction, &result.name, &result.owner).await?.held_by;
            let locked = result_partitions::lock(&mut transaction, &to.key).await?;
            if locked.fence != *fence {
                let message = format!("{} was switched meanwhile", to.key);
                return Err(Error::new(Kind::Conflict, message)
                    .hint("look at its versions, and roll back again"));
            }
            let mut detail = format!("{} to version {}", to.key, to.number);
            if request.hold {
                let by = held_by.as_ref().unwrap_or(&caller.user);
                results::hold(&mut transaction, result, by, &hold_id).await?;
                detail += ", and held";
            }
            for mut passed in result_versions::kept(&mut *transaction, &to.key).await? {
                if passed.number > to.number && passed.live_at.is_some() {
                    passed.rolled_back = true;
                    result_versions::advance(&mut *transaction, &mut passed, VersionState::Kept)
                        .await?;
                }
            }
            make_live(&mut transaction, &locked, to, *sink_fence).await?;
            action(caller, "rollback", result).detail(detail).record(&mut *transaction).await?;
        }
        transaction.commit().await.db()
    }

    /// Switches every sink, even if one fails, and returns the versions that are then live.
    async fn finish_rollback(&self, switches: &[PlannedSwitch]) -> Result<Vec<ResultVersion>> {
        let finishing = switches.iter().map(|PlannedSwitch { to, .. }| async move {
            let key = &to.key;
            let switched = self.finish_switch(key).await;
            switched
                .context(|| format!("the rollback is recorded, but {key} has not switched yet"))?;
            self.latest_live(&key.name, Some(&key.part)).await
        });
        let mut live = Vec::new();
        for version in futures::future::join_all(finishing).await {
            live.extend(version?);
        }
        Ok(live)
    }

    /// Lets runs switch the result again, and those that were held along with it, so that they
    /// agree. If it was held, returns its versions, of `partition` or of all, and then the others'.
    pub async fn release(
        &self,
        caller: &Caller,
        name: &str,
        partition: Option<&str>,
    ) -> Result<Vec<ResultVersion>> {
        self.locate(caller, name, partition).await?;
        let mut transaction = self.database.begin().await?;
        let mut released = results::release(&mut transaction, name).await?;
        released.sort_by_key(|result| (result.name != name, result.name.clone()));
        for result in &released {
            let detail = format!("`{}`", result.name);
            action(caller, "release", result).detail(detail).record(&mut *transaction).await?;
        }
        transaction.commit().await.db()?;
        let mut versions = Vec::new();
        for result in &released {
            let partition = partition.filter(|_| result.name == name);
            versions.extend(self.versions(caller, &result.name, partition).await?);
        }
        Ok(versions)
    }
}

/// The `wanted` one, or else the one that was live before `shown` and was never rolled back from.
fn version_to_show<'a>(
    key: &PartitionKey,
    kept: &'a [ResultVersionRecord],
    shown: Option<&ResultVersionRecord>,
    wanted: Option<i64>,
) -> Result<&'a ResultVersionRecord> {
    if let Some(number) = wanted {
        let found = kept.iter().find(|version| version.number == number);
        return found.ok_or_else(|| Error::not_found(format!("{key} keeps no version {number}")));
    }
    let is_way_back = |version: &&ResultVersionRecord| {
        let is_shown = shown.is_some_and(|it| it.number == version.number || it.repeats(version));
        version.has_stood() && !is_shown
    };
    let found = kept.iter().filter(is_way_back).max_by_key(|it| (it.live_at, it.number));
    found.ok_or_else(|| {
        let message = format!(
            "{key} keeps no version from before the live one, \
             but for any that were rolled back from"
        );
        Error::new(Kind::Conflict, message)
    })
}

fn stops_all_sinks(error: Error) -> Error {
    let error = error.context("no sink was rolled back");
    if error.kind == Kind::Conflict {
        return error.hint("roll back the others one by one, without `--all-sinks`");
    }
    error
}

async fn try_switches(switches: &[PlannedSwitch]) -> Result<()> {
    let started = Instant::now();
    let trials: Vec<_> =
        switches.iter().map(|it| SwitchTrial { sink: &*it.sink, to: &it.to }).collect();
    for pause in pauses_between_trials() {
        let Some(busy) = first_busy(&trials).await? else { break };
        if started.elapsed() > PATIENCE {
            let message = format!("a reader of {busy} still holds a lock");
            return Err(Error::new(Kind::TimedOut, message)
                .hint("end that reader's transaction, and roll back again"));
        }
        tokio::time::sleep(pause).await;
    }
    Ok(())
}

fn action(caller: &Caller, action: &str, result: &ResultRecord) -> AuditEntry {
    AuditEntry::new(caller, action, &result.pipeline, &result.owner)
}
