//! Makes the sinks agree with the database. All of it is safe to repeat, by anyone, at any time.

use howdah_common::{Error, Kind, Result};
use howdah_sinks::{Sinks, SwitchOutcome, VersionPointer};

use super::{handle::Results, homes::kept_elsewhere};
use crate::db::{
    DbResult,
    result_partitions::{self, PartitionKey, SwitchState},
    result_versions::{self, ResultVersionRecord, VersionState},
    results,
};

/// How a sink took a decision, for good.
enum SwitchEnding {
    Shown,
    /// The version can never be shown. Readers have `shown`, as far as we know.
    Impossible {
        shown: Option<i64>,
        cause: Error,
    },
}

impl Results {
    /// Finishes the switch that was last decided, if it is pending.
    pub(super) async fn finish_switch(&self, key: &PartitionKey) -> Result<()> {
        let pool = self.database.pool();
        let partition = result_partitions::load(pool, key).await?;
        let Some(decided) = partition.filter(|it| it.switch == SwitchState::Pending) else {
            return Ok(());
        };
        let live = result_versions::live(pool, key).await?;
        let is_decided = |version: &ResultVersionRecord| {
            version.state == VersionState::Kept && Some(version.number) == decided.live
        };
        let Some(mut version) = live.filter(is_decided) else { return Ok(()) };
        let ending = self.switch_sink(&version, decided.fence).await?;

        let mut transaction = self.database.begin().await?;
        let locked = result_partitions::lock(&mut transaction, key).await?;
        if locked.fence != decided.fence || locked.switch == SwitchState::Done {
            return Ok(());
        }
        match ending {
            SwitchEnding::Shown => {
                result_partitions::end_switch(&mut transaction, &locked, decided.live).await?;
                transaction.commit().await.db()
            }
            SwitchEnding::Impossible { shown, cause } => {
                result_versions::advance(&mut *transaction, &mut version, VersionState::Discarding)
                    .await?;
                result_partitions::end_switch(&mut transaction, &locked, shown).await?;
                transaction.commit().await.db()?;
                Err(cause)
            }
        }
    }

    /// After an error the switch is still pending.
    async fn switch_sink(&self, version: &ResultVersionRecord, fence: i64) -> Result<SwitchEnding> {
        let target = &version.details.target;
        let sink = self.sink(target, &self.owner_of(&version.key).await?)?;
        let to = VersionPointer {
            fence: fence.cast_unsigned(),
            version: version.number.cast_unsigned(),
        };
        match sink.switch(to).await {
            Ok(SwitchOutcome::Done) => Ok(SwitchEnding::Shown),
            Ok(SwitchOutcome::Overtaken) => {
                let message = format!("something else has published to {}", sink.location());
                let cause = Error::new(Kind::Conflict, message)
                    .hint("let only one Howdah database publish there");
                Ok(SwitchEnding::Impossible { shown: None, cause })
            }
            Err(cause) if cause.kind == Kind::NotFound => {
                let state = sink.state().await?;
                if state.versions.contains(&to.version) {
                    return Err(cause);
                }
                if self.may_be_elsewhere(target, &state) {
                    return Err(kept_elsewhere(&version.key.name));
                }
                let shown = state.live.map(|live| live.version.cast_signed());
                Ok(SwitchEnding::Impossible { shown, cause })
            }
            Err(error) => Err(error),
        }
    }

    /// Gives up all but the live version and the newest others, `keep` in all. Those that a
    /// rollback would pass over go first.
    pub(super) async fn prune(&self, key: &PartitionKey, keep: u32) -> Result<()> {
        let mut transaction = self.database.begin().await?;
        let locked = result_partitions::lock(&mut transaction, key).await?;
        // Until a switch is done, readers may still be on an older version.
        if locked.switch == SwitchState::Done
            && result_versions::count_kept(&mut *transaction, key).await? > i64::from(keep)
        {
            let mut kept = result_versions::kept(&mut *transaction, key).await?;
            let shown = kept.iter().find(|it| Some(it.number) == locked.live).cloned();
            kept.sort_by_key(|version| {
                let is_repeat = shown.as_ref().is_some_and(|shown| version.repeats(shown));
                (Some(version.number) != locked.live, version.rolled_back || is_repeat)
            });
            for version in kept.iter_mut().skip(keep as usize) {
                result_versions::advance(&mut *transaction, version, VersionState::Discarding)
                    .await?;
            }
        }
        transaction.commit().await.db()
    }

    /// Finishes switches, and removes what was pruned or abandoned, for one result.
    /// Returns what could not be done now, which is tried again next time.
    pub async fn tidy(&self, name: &str) -> Result<Vec<Error>> {
        let pool = self.database.pool();
        let mut failures = Vec::new();
        for key in result_partitions::switching(pool, name).await? {
            if let Err(error) = self.finish_switch(&key).await {
                failures.push(error.context(format!("cannot switch {key}")));
            }
        }
        for version in result_versions::to_discard(pool, name).await? {
            let doing = format!("cannot remove version {} of {}", version.number, version.key);
            if let Err(error) = self.discard(version).await {
                failures.push(error.context(doing));
            }
        }
        self.remove_late_writes(name).await?;
        Ok(failures)
    }

    pub(super) async fn discard(&self, mut version: ResultVersionRecord) -> Result<()> {
        let writer = self.database.writer();
        if version.state != VersionState::Discarding {
            match result_versions::advance(writer, &mut version, VersionState::Discarding).await {
                // Its publisher committed it after all, or someone else is removing it.
                Err(error) if error.kind == Kind::Conflict => return Ok(()),
                marked => marked?,
            }
        }
        let owner = self.owner_of(&version.key).await?;
        let target = &version.details.target;
        let sink = self.sink(target, &owner)?;
        if Sinks::is_kept_in_a_home(target)
            && self.has_other_homes().await?
            && self.may_be_elsewhere(target, &sink.state().await?)
        {
            return Ok(());
        }
        sink.discard(version.number.cast_unsigned()).await?;
        if version.live_at.is_none() {
            self.expect_late_writes(&version, &owner).await?;
        }
        result_versions::delete(writer, &version).await
    }

    async fn owner_of(&self, key: &PartitionKey) -> Result<String> {
        let result = results::load(self.database.pool(), &key.name).await?;
        Ok(result.ok_or_else(|| Error::internal(format!("{key} has no owner")))?.owner)
    }
}
