//! One attempt's way from verified rows to live versions.

use howdah_client::Client;
use howdah_common::{Context, Error, Kind, Result};
use howdah_pipeline::Publish;
use howdah_sinks::{ResultRows, Sink, SinkState, SinkTarget, Sinks};

use super::{
    decision::{later_slot, make_live},
    handle::Results,
    homes::kept_elsewhere,
    ownership,
    trial::{SwitchTrial, first_busy},
};
use crate::{
    Time,
    checks::DataIdentity,
    db::{
        Connection, DbResult, Transaction,
        result_partitions::{self, PartitionKey},
        result_versions::{self, Forced, ResultVersionDetails, ResultVersionRecord, VersionState},
        results::{self, ResultRecord},
    },
    run::Run,
};

/// The attempt that publishes.
pub(crate) struct Publisher {
    pub pipeline: String,
    pub owner: String,
    pub run_id: String,
    pub epoch: i64,
    pub slot: Time,
    pub step: String,
    pub attempt: u32,
    pub data: DataIdentity,
    pub forced: Option<Forced>,
    pub may_replace_later_slot: bool,
}

pub(crate) struct Publication {
    results: Results,
    publisher: Publisher,
    pub outputs: Vec<SinkOutput>,
}

/// One sink of a publication.
pub(crate) struct SinkOutput {
    pub target: SinkTarget,
    pub sink: Box<dyn Sink>,
    key: PartitionKey,
    state: OutputState,
}

enum OutputState {
    Unreserved,
    /// Recorded, but not yet committed.
    Staging {
        version: Box<ResultVersionRecord>,
        sink_fence: u64,
    },
    Decided(SinkOutcome),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum SinkOutcome {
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

/// How far this very attempt got before, in a process that then died or lost a sink.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Resumption {
    NotCommitted,
    Committed,
}

impl Results {
    /// What a person should know before `run` publishes these results now.
    pub async fn cautions(
        db: &mut Connection,
        run: &Run,
        publish: &Publish,
    ) -> Result<Vec<String>> {
        let mut cautions = Vec::new();
        for sink in publish.to.iter() {
            let key = PartitionKey { name: sink.name().into(), part: publish.partition_of(sink) };
            let result = results::load(&mut *db, &key.name).await?;
            if result.as_ref().is_some_and(|result| result.owner != run.owner) {
                cautions.push(format!("{key} will not go live: it belongs to another user."));
                continue;
            }
            let later = later_slot(db, &key, run.slot).await?.map(|it| it.in_zone(&run.zone()));
            if let Some(later) = &later
                && run.details.forced_by.is_none()
            {
                cautions.push(format!(
                    "{key} will not go live: readers have the later slot {later}, which only \
                     `--replace-later` replaces."
                ));
            } else if let Some(by) = result.and_then(|result| result.held_by) {
                cautions.push(format!("{key} will not go live: {by} holds it."));
            } else if let Some(later) = later {
                cautions.push(format!("{key} replaces the later slot {later}."));
            }
        }
        Ok(cautions)
    }

    /// `gateway` has the run's own rights.
    pub fn publication(
        &self,
        gateway: &Client,
        publisher: Publisher,
        targets: Vec<SinkTarget>,
    ) -> Result<Publication> {
        let mut outputs = Vec::new();
        for target in targets {
            let key = PartitionKey {
                name: target.destination.name().into(),
                part: target.partition.clone(),
            };
            let opened = self.settings.sinks.open(&target, &publisher.owner, gateway);
            let sink = opened.context(|| format!("cannot publish {key}"))?;
            outputs.push(SinkOutput { target, sink, key, state: OutputState::Unreserved });
        }
        Ok(Publication { results: self.clone(), publisher, outputs })
    }
}

impl Publication {
    /// Takes up the decision that this attempt has recorded, if any. Staging that it left
    /// unfinished is given up.
    pub async fn resume(&mut self) -> Result<Resumption> {
        let database = &self.results.database;
        let publisher = &self.publisher;
        let mut kept = Vec::new();
        for mut version in result_versions::of_run(database.pool(), &publisher.run_id).await? {
            if version.step != publisher.step || version.attempt != i64::from(publisher.attempt) {
                continue;
            }
            if version.state == VersionState::Kept {
                kept.push(version);
                continue;
            }
            match result_versions::advance(
                database.writer(),
                &mut version,
                VersionState::Discarding,
            )
            .await
            {
                // Someone else is removing it.
                Err(error) if error.kind == Kind::Conflict => {}
                marked => marked?,
            }
        }
        if kept.is_empty() {
            return Ok(Resumption::NotCommitted);
        }
        for output in &mut self.outputs {
            let outcome = match kept.iter().find(|version| version.key == output.key) {
                Some(version) if version.live_at.is_some() => live(version),
                Some(version) => {
                    let result = results::load(database.pool(), &output.key.name).await?;
                    held(version, result.and_then(|result| result.held_by).unwrap_or_default())
                }
                None => {
                    let shown = result_versions::live(database.pool(), &output.key).await?;
                    SinkOutcome::Outdated { by: shown.map_or(publisher.slot, |shown| shown.slot) }
                }
            };
            output.state = OutputState::Decided(outcome);
        }
        Ok(Resumption::Committed)
    }

    /// Asks every sink before loading any, and records a version for each that needs one. Rows that
    /// are live already are loaded again, since someone may have deleted some.
    pub async fn reserve(&mut self) -> Result<()> {
        let mut sink_states = Vec::new();
        for output in &self.outputs {
            sink_states.push(self.ask_sink(output).await?);
            // Room is made before more is loaded. What fails here is reported after the switch.
            self.results.tidy(&output.key.name).await?;
        }
        for (output, sink_state) in self.outputs.iter_mut().zip(sink_states) {
            let mut transaction = self.results.database.begin().await?;
            output.state = self.publisher.reserve(&mut transaction, output, &sink_state).await?;
            transaction.commit().await.db()?;
        }
        Ok(())
    }

    async fn ask_sink(&self, output: &SinkOutput) -> Result<SinkState> {
        let SinkOutput { sink, key, target, .. } = output;
        let results = &self.results;
        // Another user's result is not even looked at.
        ownership::require_not_anothers(&results.database, &key.name, &self.publisher.owner)
            .await?;
        if Sinks::is_kept_in_a_home(target) {
            results.require_one_home(&key.name).await?;
        }
        let state = sink.state().await.context(|| format!("cannot publish {key}"))?;
        let shown = result_versions::live(results.database.pool(), key).await?;
        if results.may_be_elsewhere(target, &state)
            && shown.is_some_and(|shown| Sinks::is_kept_in_a_home(&shown.details.target))
        {
            return Err(kept_elsewhere(&key.name));
        }
        Ok(state)
    }

    /// Tries every switch, and names the first that readers hold up.
    pub async fn try_switches(&self) -> Result<Option<PartitionKey>> {
        let mut trials = Vec::new();
        for output in &self.outputs {
            if let OutputState::Staging { version, .. } = &output.state {
                trials.push(SwitchTrial { sink: &*output.sink, to: version });
            }
        }
        first_busy(&trials).await
    }

    /// Records the decision in `transaction`, which is the commit point.
    pub async fn commit(&mut self, mut transaction: Transaction) -> Result<()> {
        let mut outputs: Vec<_> = self.outputs.iter_mut().collect();
        outputs.sort_by(|a, b| a.key.cmp(&b.key));
        let mut decided = Vec::new();
        for output in outputs {
            let OutputState::Staging { version, sink_fence } = &output.state else { continue };
            let outcome = self.publisher.decide(&mut transaction, version, *sink_fence).await?;
            decided.push((output, outcome));
        }
        transaction.commit().await.db()?;
        // Until here, a failure leaves them all to be abandoned.
        for (output, outcome) in decided {
            output.state = OutputState::Decided(outcome);
        }
        Ok(())
    }

    /// Removes what was staged and never committed. What cannot go now is left to the upkeep.
    pub async fn abandon(self) {
        for SinkOutput { key, state, .. } in self.outputs {
            let OutputState::Staging { version, .. } = state else { continue };
            let number = version.number;
            if let Err(error) = self.results.discard(*version).await {
                tracing::debug!("cannot yet remove version {number} of {key}: {error}");
            }
        }
    }

    /// Switches every sink, even if one fails.
    pub async fn switch(&self) -> Result<()> {
        let switches = self.outputs.iter().map(|SinkOutput { key, .. }| async move {
            self.results.finish_switch(key).await.context(|| format!("cannot switch {key}"))
        });
        futures::future::join_all(switches).await.into_iter().collect()
    }

    /// Returns what could not be removed, which does not undo the publish.
    pub async fn prune(&self, keep: u32) -> Result<Vec<Error>> {
        let mut failures = Vec::new();
        for SinkOutput { key, .. } in &self.outputs {
            self.results.prune(key, keep).await?;
            failures.extend(self.results.tidy(&key.name).await?);
        }
        Ok(failures)
    }
}

impl SinkOutput {
    /// It is there once the publication has been committed.
    pub fn outcome(&self) -> Result<&SinkOutcome> {
        match &self.state {
            OutputState::Decided(outcome) => Ok(outcome),
            OutputState::Unreserved | OutputState::Staging { .. } => {
                Err(Error::internal(format!("nothing was decided for `{}`", self.key.name)))
            }
        }
    }

    /// Loads the version that was reserved, if one was.
    pub async fn load(&mut self, rows: &ResultRows, step: &Publish) -> Result<()> {
        let OutputState::Staging { version, .. } = &mut self.state else { return Ok(()) };
        let number = version.number.cast_unsigned();
        let loading = async {
            // A database restored from a backup may not know of a half-loaded version.
            self.sink.discard(number).await?;
            self.sink.stage(number, rows).await
        };
        version.details.rows = loading.await.context(|| format!("cannot publish {}", self.key))?;
        if version.details.rows == 0 && !step.allow_empty {
            let message = "the data has no rows, so nothing was published";
            return Err(Error::new(Kind::JobFailed, message)
                .hint("if an empty result is right, add `allow_empty: true` to the step"));
        }
        Ok(())
    }
}

impl Publisher {
    /// Claims the result's name, and records a new version unless a later slot is live.
    async fn reserve(
        &self,
        transaction: &mut Transaction,
        output: &SinkOutput,
        sink_state: &SinkState,
    ) -> Result<OutputState> {
        let wanted = ResultRecord {
            name: output.key.name.clone(),
            kind: output.target.destination.kind().into(),
            pipeline: self.pipeline.clone(),
            owner: self.owner.clone(),
            held_by: None,
        };
        ownership::claim(transaction, &wanted).await?;
        let locked = result_partitions::lock(transaction, &output.key).await?;
        if let Some(later) = self.blocking_slot(transaction, &output.key).await? {
            return Ok(OutputState::Decided(SinkOutcome::Outdated { by: later }));
        }
        // The sink may know versions that a restored database has forgotten.
        let live = sink_state.live.map(|live| live.version);
        let last_in_sink = sink_state.versions.last().copied().max(live).unwrap_or(0);
        let number = locked.last_version.max(last_in_sink.cast_signed()) + 1;
        result_partitions::set_last_version(transaction, &locked, number).await?;
        let version = Box::new(self.new_version(output, number));
        result_versions::insert(transaction, &version).await?;
        Ok(OutputState::Staging { version, sink_fence: sink_state.fence() })
    }

    async fn decide(
        &self,
        transaction: &mut Transaction,
        staged: &ResultVersionRecord,
        sink_fence: u64,
    ) -> Result<SinkOutcome> {
        let version = &mut staged.clone();
        let result = ownership::lock(transaction, &staged.key.name, &self.owner).await?;
        let locked = result_partitions::lock(transaction, &staged.key).await?;
        if let Some(later) = self.blocking_slot(transaction, &staged.key).await? {
            result_versions::advance(&mut **transaction, version, VersionState::Discarding).await?;
            Ok(SinkOutcome::Outdated { by: later })
        } else if let Some(by) = result.held_by {
            result_versions::advance(&mut **transaction, version, VersionState::Kept).await?;
            Ok(held(version, by))
        } else {
            make_live(transaction, &locked, version, sink_fence).await?;
            Ok(live(version))
        }
    }

    /// The later slot that keeps it from publishing there, if any.
    async fn blocking_slot(&self, db: &mut Connection, key: &PartitionKey) -> Result<Option<Time>> {
        if self.may_replace_later_slot {
            return Ok(None);
        }
        later_slot(db, key, self.slot).await
    }

    fn new_version(&self, output: &SinkOutput, number: i64) -> ResultVersionRecord {
        ResultVersionRecord {
            key: output.key.clone(),
            number,
            state: VersionState::Staging,
            run_id: self.run_id.clone(),
            epoch: self.epoch,
            step: self.step.clone(),
            attempt: self.attempt.into(),
            slot: self.slot,
            live_at: None,
            rolled_back: false,
            details: ResultVersionDetails {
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

fn live(version: &ResultVersionRecord) -> SinkOutcome {
    SinkOutcome::Live { version: version.number, rows: version.details.rows }
}

fn held(version: &ResultVersionRecord, by: String) -> SinkOutcome {
    SinkOutcome::Held { version: version.number, rows: version.details.rows, by }
}
