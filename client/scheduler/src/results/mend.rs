//! What people do to results: roll them back, and hold and release them.

use std::time::{Duration, Instant};

use howdah_common::{Caller, Context, Error, Kind, Result};
use howdah_sinks::Sink;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ResultVersion, Results,
    records::{Owned, Place, Stage, Version},
    trial,
};
use crate::{
    db::{Action, DbResult, new_id},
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
struct Move {
    result: Owned,
    to: Version,
    sink: Box<dyn Sink>,
    /// The partition's fence when the move was chosen.
    fence: i64,
    sink_fence: u64,
}

impl Results {
    pub async fn roll_back(
        &self,
        caller: &Caller,
        name: &str,
        request: &Rollback,
    ) -> Result<RolledBack> {
        let pool = self.database.pool();
        let (_, place) = self.locate(caller, name, request.partition.as_deref()).await?;
        let first = self.choose(caller, &place, request.to).await?;
        let origin =
            if request.to.is_some() { Some(first.to.clone()) } else { place.live(pool).await? };
        let (mut moves, mut unchanged) = (vec![first], Vec::new());
        if let Some(origin) = origin.filter(|_| request.all_sinks) {
            // A run that was redone has several versions in a place; the last one counts.
            let mut others = Version::of_run(pool, &origin.run_id).await?;
            others.retain(|other| other.place != place && other.state == Stage::Kept);
            others.reverse();
            others.dedup_by(|a, b| a.place == b.place);
            for other in others {
                let owner = Owned::load(pool, &other.place.name).await?.map(|result| result.owner);
                if owner.as_ref() != Some(&moves[0].result.owner) {
                    unchanged.push(format!("{} is now another user's", other.place));
                    continue;
                }
                let shown = other.place.live(pool).await?;
                if request.to.is_none() && shown.is_none_or(|shown| shown.run_id != origin.run_id) {
                    unchanged.push(format!("{} shows another run's version", other.place));
                    continue;
                }
                let chosen = self.choose(caller, &other.place, request.to.map(|_| other.number));
                moves.push(chosen.await.map_err(|error| {
                    let hint = "roll back the others one by one, without `--all-sinks`";
                    let error = error.context("no sink was rolled back");
                    if error.kind == Kind::Conflict { error.hint(hint) } else { error }
                })?);
            }
        }
        moves.sort_by(|a, b| a.to.place.cmp(&b.to.place));
        let changes = moves.iter().map(|it| (it.to.place.to_string(), it.to.number, it.fence));
        let changes = (changes.collect::<Vec<_>>(), request.hold);
        let plan_id = plan_id(&changes, request.plan_id.as_deref())?;
        if request.dry_run {
            let mut live = Vec::new();
            for Move { to, .. } in &moves {
                let kept = self.versions(caller, &to.place.name, Some(&to.place.part)).await?;
                let is_chosen = |it: &ResultVersion| {
                    it.version == to.number
                        && it.partition.as_deref().unwrap_or("") == to.place.part
                };
                live.extend(kept.into_iter().find(is_chosen));
            }
            return Ok(RolledBack { live, unchanged, plan_id });
        }
        try_moves(&moves).await.context(|| "no sink was rolled back".into())?;
        self.decide(caller, &mut moves, request.hold).await?;

        let switches = moves.iter().map(|Move { to, .. }| async move {
            let settled = self.settle(&to.place).await;
            settled.context(|| {
                format!("the rollback is recorded, but {} has not switched yet", to.place)
            })?;
            self.summaries(&to.place.name, Some(&to.place.part), true, 1).await
        });
        let live =
            futures::future::join_all(switches).await.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(RolledBack { live: live.concat(), unchanged, plan_id })
    }

    /// Fails with [`Kind::Conflict`] if there is no version to go back to.
    async fn choose(&self, caller: &Caller, place: &Place, wanted: Option<i64>) -> Result<Move> {
        let pool = self.database.pool();
        let result = Owned::find(pool, caller, &place.name).await?;
        let (live, fence) = place
            .load(pool)
            .await?
            .map_or((None, 0), |partition| (partition.live, partition.fence));
        let kept = place.kept(pool).await?;
        let hint = format!("`howdah result versions {}` lists those that are kept", place.name);
        let shown = kept.iter().find(|version| Some(version.number) == live);
        let to = version_to_show(place, &kept, shown, wanted).map_err(|it| it.hint(&hint))?.clone();
        if let Some(shown) =
            shown.filter(|shown| !shown.details.target.shares_readers_with(&to.details.target))
        {
            let (there, here) = (&to.details.location, &shown.details.location);
            let message = format!(
                "version {} of {place} is in {there}, but readers now use {here}",
                to.number
            );
            return Err(Error::new(Kind::Conflict, message)
                .hint(format!("redo run {} with `--current-version`", to.run_id)));
        }
        let sink = self.sink(&to.details.target, &result.owner)?;
        let state = sink.state().await?;
        let number = to.number as u64;
        if !state.versions.contains(&number)
            || sink.count(number).await?.is_some_and(|rows| rows != to.details.rows)
        {
            let message = format!(
                "{} no longer holds the whole of version {}",
                to.details.location, to.number
            );
            return Err(Error::not_found(message).hint(hint));
        }
        Ok(Move { result, to, sink, fence, sink_fence: state.fence() })
    }

    async fn decide(&self, caller: &Caller, moves: &mut [Move], hold: bool) -> Result<()> {
        let mut transaction = self.database.begin().await?;
        let hold_id = new_id();
        for Move { result, to, fence, sink_fence, .. } in moves {
            let held_by = Owned::lock_hold(&mut transaction, &result.name, &result.owner).await?;
            let mut partition = to.place.lock(&mut transaction).await?;
            if partition.fence != *fence {
                return Err(Error::new(
                    Kind::Conflict,
                    format!("{} was switched meanwhile", to.place),
                )
                .hint("look at its versions, and roll back again"));
            }
            if hold {
                let by = held_by.as_ref().unwrap_or(&caller.user);
                Owned::hold(&mut transaction, &result.name, by, &hold_id).await?;
            }
            for mut passed in to.place.kept(&mut *transaction).await? {
                if passed.number > to.number && passed.live_at.is_some() {
                    passed.rolled_back = true;
                    passed.advance(&mut *transaction, Stage::Kept).await?;
                }
            }
            partition.decide(&mut transaction, to, *sink_fence).await?;
            let detail = format!(
                "{} to version {}{}",
                to.place,
                to.number,
                if hold { ", and held" } else { "" }
            );
            action(caller, "rollback", result).detail(detail).record(&mut *transaction).await?;
        }
        transaction.commit().await.db()
    }

    /// Lets runs switch the result again, and those that were held along with it, so that they agree.
    /// If it was held, returns its versions, of `partition` or of all, and then those of the others.
    pub async fn release(
        &self,
        caller: &Caller,
        name: &str,
        partition: Option<&str>,
    ) -> Result<Vec<ResultVersion>> {
        self.locate(caller, name, partition).await?;
        let mut transaction = self.database.begin().await?;
        let mut released = Owned::release(&mut transaction, name).await?;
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
    place: &Place,
    kept: &'a [Version],
    shown: Option<&Version>,
    wanted: Option<i64>,
) -> Result<&'a Version> {
    if let Some(number) = wanted {
        let found = kept.iter().find(|version| version.number == number);
        return found.ok_or_else(|| Error::not_found(format!("{place} keeps no version {number}")));
    }
    let is_way_back = |version: &&Version| {
        let is_shown = shown.is_some_and(|it| it.number == version.number || it.repeats(version));
        version.live_at.is_some() && !version.rolled_back && !is_shown
    };
    let found = kept.iter().filter(is_way_back).max_by_key(|it| (it.live_at, it.number));
    found.ok_or_else(|| {
        let message = format!(
            "{place} keeps no version from before the live one, but for any that were rolled back from"
        );
        Error::new(Kind::Conflict, message)
    })
}

async fn try_moves(moves: &[Move]) -> Result<()> {
    let started = Instant::now();
    let switches = || moves.iter().map(|it| (&it.to.place, &*it.sink, it.to.number)).collect();
    while let Some(busy) = trial::first_busy(switches()).await? {
        if started.elapsed() > PATIENCE {
            return Err(Error::new(
                Kind::TimedOut,
                format!("a reader of {busy} still holds a lock"),
            )
            .hint("end that reader's transaction, and roll back again"));
        }
        tokio::time::sleep(trial::PAUSE).await;
    }
    Ok(())
}

fn action(caller: &Caller, action: &str, result: &Owned) -> Action {
    Action::new(caller, action, &result.pipeline, &result.owner)
}
