//! One attempt's way from verified rows to live versions.

use howdah_client::Client;
use howdah_common::{Context, Error, Kind, Result};
use howdah_pipeline::Publish;
use howdah_sinks::{Rows, Sink, Target};
use sqlx::AnyConnection;

use super::{
    Results,
    homes::kept_elsewhere,
    records::{Forced, Owned, Place, Stage, Version, VersionDetails},
    trial,
};
use crate::{
    Time,
    checks::Identity,
    db::{DbResult, Run, Transaction},
};

/// The attempt that publishes.
pub(crate) struct Source {
    pub run: Run,
    pub step: String,
    pub attempt: u32,
    pub data: Identity,
    pub forced: Option<Forced>,
}

pub(crate) struct Publication {
    results: Results,
    source: Source,
    pub outputs: Vec<Output>,
}

pub(crate) struct Output {
    pub target: Target,
    pub sink: Box<dyn Sink>,
    pub fate: Fate,
    place: Place,
    sink_fence: u64,
    /// Recorded, but not yet committed.
    staged: Option<Version>,
}

#[derive(Clone, Debug)]
pub(crate) enum Fate {
    Undecided,
    Live {
        version: i64,
        rows: u64,
    },
    /// Kept, but a person has stopped runs from switching.
    Held {
        version: i64,
        rows: u64,
        by: String,
    },
    /// A later slot is live.
    Outdated {
        by: Time,
    },
}

impl Results {
    /// What a person should know before `run` publishes these results now.
    pub async fn cautions(
        db: &mut AnyConnection,
        run: &Run,
        publish: &Publish,
    ) -> Result<Vec<String>> {
        let mut cautions = Vec::new();
        for sink in publish.to.iter() {
            let place = Place { name: sink.name().into(), part: publish.partition_of(sink) };
            let result = Owned::load(&mut *db, &place.name).await?;
            if result.as_ref().is_some_and(|result| result.owner != run.owner) {
                cautions.push(format!("{place} will not go live: it belongs to another user."));
                continue;
            }
            let held_by = result.and_then(|result| result.held_by);
            let later = place.later_slot(db, run.slot).await?.map(|it| it.in_zone(&run.zone()));
            cautions.extend(match (later, held_by) {
                (Some(later), _) if run.details.forced_by.is_none() => Some(format!(
                    "{place} will not go live: readers have the later slot {later}, which only `--replace-later` replaces."
                )),
                (_, Some(by)) => Some(format!("{place} will not go live: {by} holds it.")),
                (Some(later), None) => Some(format!("{place} replaces the later slot {later}.")),
                (None, None) => None,
            });
        }
        Ok(cautions)
    }

    /// `gateway` has the run's own rights.
    pub fn publication(
        &self,
        gateway: &Client,
        source: Source,
        targets: Vec<Target>,
    ) -> Result<Publication> {
        let outputs = targets.into_iter().map(|target| {
            let place =
                Place { name: target.destination.name().into(), part: target.partition.clone() };
            let sink = self
                .settings
                .sinks
                .open(&target, &source.run.owner, gateway)
                .context(|| format!("cannot publish {place}"))?;
            Ok(Output { target, sink, fate: Fate::Undecided, place, sink_fence: 0, staged: None })
        });
        let outputs = outputs.collect::<Result<_>>()?;
        Ok(Publication { results: self.clone(), source, outputs })
    }
}

impl Publication {
    /// Whether this very attempt has passed its commit point before, in a process that then died or
    /// lost a sink. Staging that it left unfinished is given up.
    pub async fn resume(&mut self) -> Result<bool> {
        let (pool, source) = (self.results.database.pool(), &self.source);
        let mut own = Version::of_run(pool, &source.run.id).await?;
        own.retain(|version| {
            version.step == source.step && version.attempt == i64::from(source.attempt)
        });
        let (kept, unfinished): (Vec<_>, Vec<_>) =
            own.into_iter().partition(|version| version.state == Stage::Kept);
        for mut version in unfinished {
            version
                .advance(self.results.database.writer(), Stage::Discarding)
                .await
                .or_else(unless_conflict)?;
        }
        for output in self.outputs.iter_mut().filter(|_| !kept.is_empty()) {
            let version = kept.iter().find(|version| version.place == output.place);
            let held_by =
                Owned::load(pool, &output.place.name).await?.and_then(|result| result.held_by);
            output.fate = match (version, output.place.live(pool).await?) {
                (Some(version), _) if version.live_at.is_some() => live(version),
                (Some(version), _) => held(version, held_by.unwrap_or_default()),
                (None, shown) => {
                    Fate::Outdated { by: shown.map_or(source.run.slot, |shown| shown.slot) }
                }
            };
        }
        Ok(!kept.is_empty())
    }

    /// Asks every sink before loading any, and records a version for each that needs one. Rows that
    /// are live already are loaded again, since someone may have deleted some.
    pub async fn reserve(&mut self) -> Result<()> {
        let Self { results, source, outputs } = self;
        let mut states = Vec::new();
        for Output { sink, place, target, .. } in outputs.iter() {
            // Another user's result is not even looked at.
            Owned::require_not_anothers(results.database.pool(), &place.name, &source.run.owner)
                .await?;
            if target.is_in_home() {
                results.require_one_home(&place.name).await?;
            }
            let state = sink.state().await.context(|| format!("cannot publish {place}"))?;
            let shown = place.live(results.database.pool()).await?;
            if results.may_be_elsewhere(target, &state)
                && shown.is_some_and(|it| it.details.target.is_in_home())
            {
                return Err(kept_elsewhere(&place.name));
            }
            states.push(state);
            // Room is made before more is loaded. What fails here is reported after the switch.
            results.tidy(&place.name).await?;
        }
        for (output, state) in outputs.iter_mut().zip(states) {
            let place = &output.place;
            output.sink_fence = state.fence();

            let mut transaction = results.database.begin().await?;
            let (kind, Run { pipeline, owner, .. }) =
                (output.target.destination.kind().into(), &source.run);
            let result = Owned {
                name: place.name.clone(),
                kind,
                pipeline: pipeline.clone(),
                owner: owner.clone(),
                held_by: None,
            };
            result.claim(&mut transaction).await?;
            let mut partition = place.lock(&mut transaction).await?;
            match source.later_slot(place, &mut transaction).await? {
                Some(later) => output.fate = Fate::Outdated { by: later },
                None => {
                    // The sink may know versions that a restored database has forgotten.
                    let in_sink =
                        state.versions.last().copied().max(state.live.map(|live| live.version));
                    partition.last_version =
                        partition.last_version.max(in_sink.unwrap_or(0).cast_signed()) + 1;
                    partition.save(&mut transaction).await?;
                    let version = source.version(output, partition.last_version);
                    version.insert(&mut transaction).await?;
                    output.staged = Some(version);
                }
            }
            transaction.commit().await.db()?;
        }
        Ok(())
    }

    /// Tries every switch. If readers hold one up, it names that after a pause, to be called again.
    pub async fn try_switches(&self) -> Result<Option<String>> {
        let staged = self.outputs.iter().filter_map(|output| {
            Some((&output.place, &*output.sink, output.staged.as_ref()?.number))
        });
        let Some(busy) = trial::first_busy(staged.collect()).await? else { return Ok(None) };
        tokio::time::sleep(trial::PAUSE).await;
        Ok(Some(busy.to_string()))
    }

    /// Records the decision in `transaction`, which is the commit point.
    pub async fn commit(&mut self, mut transaction: Transaction) -> Result<()> {
        let mut outputs: Vec<_> = self.outputs.iter_mut().collect();
        outputs.sort_by(|a, b| a.place.cmp(&b.place));
        for output in outputs {
            let Some(mut version) = output.staged.clone() else { continue };
            let held_by =
                Owned::lock_hold(&mut transaction, &output.place.name, &self.source.run.owner)
                    .await?;
            let mut partition = output.place.lock(&mut transaction).await?;
            output.fate =
                match (self.source.later_slot(&output.place, &mut transaction).await?, held_by) {
                    (Some(later), _) => {
                        version.advance(&mut *transaction, Stage::Discarding).await?;
                        Fate::Outdated { by: later }
                    }
                    (None, Some(by)) => {
                        version.advance(&mut *transaction, Stage::Kept).await?;
                        held(&version, by)
                    }
                    (None, None) => {
                        partition.decide(&mut transaction, &mut version, output.sink_fence).await?;
                        live(&version)
                    }
                };
        }
        transaction.commit().await.db()
    }

    /// Removes what was staged and never committed. What cannot be removed now is left to the upkeep.
    pub async fn abandon(&mut self) {
        for output in &mut self.outputs {
            let Some(version) = output.staged.take() else { continue };
            let number = version.number;
            if let Err(error) = self.results.discard(version).await {
                tracing::debug!("cannot yet remove version {number} of {}: {error}", output.place);
            }
        }
    }

    /// Switches every sink, even if one fails.
    pub async fn switch(&self) -> Result<()> {
        let switches = self.outputs.iter().map(|Output { place, .. }| async move {
            let settled = self.results.settle(place).await;
            settled.context(|| format!("cannot switch {place}"))
        });
        futures::future::join_all(switches).await.into_iter().collect()
    }

    /// Returns what could not be removed, which does not undo the publish.
    pub async fn prune(&self, keep: u32) -> Result<Vec<Error>> {
        let mut failures = Vec::new();
        for Output { place, .. } in &self.outputs {
            self.results.prune(place, keep).await?;
            failures.extend(self.results.tidy(&place.name).await?);
        }
        Ok(failures)
    }
}

impl Output {
    pub fn needs_loading(&self) -> bool {
        self.staged.is_some()
    }

    pub async fn load(&mut self, rows: &Rows, allow_empty: bool) -> Result<()> {
        let Some(version) = &mut self.staged else { return Ok(()) };
        let loading = async {
            // A database restored from a backup may not know of a half-loaded version.
            self.sink.discard(version.number as u64).await?;
            self.sink.stage(version.number as u64, rows).await
        };
        version.details.rows =
            loading.await.context(|| format!("cannot publish {}", self.place))?;
        if version.details.rows == 0 && !allow_empty {
            return Err(Error::new(
                Kind::JobFailed,
                "the data has no rows, so nothing was published",
            )
            .hint("if an empty result is right, add `allow_empty: true` to the step"));
        }
        Ok(())
    }
}

impl Source {
    /// The slot that keeps it from publishing there, if any.
    async fn later_slot(&self, place: &Place, db: &mut AnyConnection) -> Result<Option<Time>> {
        let later = place.later_slot(db, self.run.slot).await?;
        Ok(later.filter(|_| self.run.details.forced_by.is_none()))
    }

    fn version(&self, output: &Output, number: i64) -> Version {
        Version {
            place: output.place.clone(),
            number,
            state: Stage::Staging,
            run_id: self.run.id.clone(),
            epoch: self.run.epoch,
            step: self.step.clone(),
            attempt: self.attempt.into(),
            slot: self.run.slot,
            live_at: None,
            rolled_back: false,
            details: VersionDetails {
                target: output.target.clone(),
                location: output.sink.location(),
                data: self.data.path.clone(),
                digest: self.data.digest.clone(),
                rows: 0,
                created_at: Time::now(),
                forced: self.forced.clone(),
            },
        }
    }
}

fn live(version: &Version) -> Fate {
    Fate::Live { version: version.number, rows: version.details.rows }
}

fn held(version: &Version, by: String) -> Fate {
    Fate::Held { version: version.number, rows: version.details.rows, by }
}

fn unless_conflict(error: Error) -> Result<()> {
    if error.kind == Kind::Conflict { Ok(()) } else { Err(error) }
}
