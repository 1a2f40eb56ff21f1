//! Makes the sinks agree with the database. All of it is safe to repeat, by anyone, at any time.

use howdah_common::{Error, Kind, Result};
use howdah_sinks::{Pointer, Switch};
use sqlx::AssertSqlSafe;

use super::{
    Results,
    homes::kept_elsewhere,
    records::{Owned, Place, Stage, Version},
};
use crate::db::{DbResult, HELD};

impl Results {
    /// Finishes the switch that was last decided, if it is unfinished.
    pub(super) async fn settle(&self, place: &Place) -> Result<()> {
        let pool = self.database.pool();
        let Some(decided) = place.load(pool).await?.filter(|partition| partition.switching != 0)
        else {
            return Ok(());
        };
        let live = place.live(pool).await?;
        let is_decided = |version: &Version| {
            version.state == Stage::Kept && Some(version.number) == decided.live
        };
        let Some(mut version) = live.filter(is_decided) else { return Ok(()) };
        let sink = self.sink(&version.details.target, &self.owner_of(place).await?)?;
        let to = Pointer { fence: decided.fence as u64, version: version.number as u64 };
        let (shown, failure) = match sink.switch(to).await {
            Ok(Switch::Done) => (decided.live, None),
            Ok(Switch::Overtaken) => {
                let error = Error::new(
                    Kind::Conflict,
                    format!("something else has published to {}", sink.location()),
                )
                .hint("let only one Howdah database publish there");
                (None, Some(error))
            }
            Err(error) if error.kind == Kind::NotFound => {
                let state = sink.state().await?;
                if state.versions.contains(&to.version) {
                    return Err(error);
                }
                if self.may_be_elsewhere(&version.details.target, &state) {
                    return Err(kept_elsewhere(&place.name));
                }
                (state.live.map(|live| live.version.cast_signed()), Some(error))
            }
            Err(error) => return Err(error),
        };

        let mut transaction = self.database.begin().await?;
        let mut partition = place.lock(&mut transaction).await?;
        if partition.fence != decided.fence || partition.switching == 0 {
            return Ok(());
        }
        if failure.is_some() {
            version.advance(&mut *transaction, Stage::Discarding).await?;
        }
        (partition.live, partition.switching) = (shown, 0);
        partition.save(&mut transaction).await?;
        transaction.commit().await.db()?;
        failure.map_or(Ok(()), Err)
    }

    /// Gives up all but the live version and the newest others, `keep` in all. Those that a rollback
    /// would pass over go first.
    pub(super) async fn prune(&self, place: &Place, keep: u32) -> Result<()> {
        let mut transaction = self.database.begin().await?;
        let partition = place.lock(&mut transaction).await?;
        // Until a switch is done, readers may still be on an older version.
        if partition.switching == 0 && place.count_kept(&mut *transaction).await? > i64::from(keep)
        {
            let mut kept = place.kept(&mut *transaction).await?;
            let shown = kept.iter().find(|it| Some(it.number) == partition.live).cloned();
            kept.sort_by_key(|version| {
                let is_repeat = shown.as_ref().is_some_and(|shown| version.repeats(shown));
                (Some(version.number) != partition.live, version.rolled_back || is_repeat)
            });
            for version in kept.iter_mut().skip(keep as usize) {
                version.advance(&mut *transaction, Stage::Discarding).await?;
            }
        }
        transaction.commit().await.db()
    }

    /// Finishes switches, and removes what was pruned or abandoned, for one result.
    /// Returns what could not be done now, which is tried again next time.
    pub async fn tidy(&self, name: &str) -> Result<Vec<Error>> {
        let pool = self.database.pool();

        let mut failures = Vec::new();
        let sql = "SELECT name, part FROM result_partitions WHERE switching = 1 AND name = $1";
        for place in sqlx::query_as::<_, Place>(sql).bind(name).fetch_all(pool).await.db()? {
            let settled = self.settle(&place).await;
            failures
                .extend(settled.err().map(|error| error.context(format!("cannot switch {place}"))));
        }
        let sql = format!(
            "SELECT * FROM result_versions v WHERE name = $1 AND state IN ('staging', 'discarding') \
             AND (state = 'discarding' OR NOT EXISTS ( \
                 SELECT 1 FROM runs JOIN attempts a ON a.run_id = runs.id \
                 WHERE runs.id = v.run_id AND runs.epoch = v.epoch AND {HELD} \
                 AND a.step = v.step AND a.number = v.attempt AND a.state = 'running'))"
        );
        for version in sqlx::query_as::<_, Version>(AssertSqlSafe(sql))
            .bind(name)
            .fetch_all(pool)
            .await
            .db()?
        {
            let doing = format!("cannot remove version {} of {}", version.number, version.place);
            failures.extend(self.discard(version).await.err().map(|error| error.context(doing)));
        }
        self.remove_stragglers(name).await?;
        Ok(failures)
    }

    pub(super) async fn discard(&self, mut version: Version) -> Result<()> {
        if version.state != Stage::Discarding {
            match version.advance(self.database.writer(), Stage::Discarding).await {
                // Its publisher committed it after all, or someone else is removing it.
                Err(error) if error.kind == Kind::Conflict => return Ok(()),
                marked => marked?,
            }
        }
        let owner = self.owner_of(&version.place).await?;
        let target = &version.details.target;
        let sink = self.sink(target, &owner)?;
        if target.is_in_home()
            && self.has_other_homes().await?
            && self.may_be_elsewhere(target, &sink.state().await?)
        {
            return Ok(());
        }
        sink.discard(version.number as u64).await?;
        if version.live_at.is_none() {
            self.expect_straggler(&version, &owner).await?;
        }
        let sql = "DELETE FROM result_versions WHERE name = $1 AND part = $2 AND number = $3";
        version
            .place
            .query(sql)
            .bind(version.number)
            .execute(self.database.writer())
            .await
            .db()
            .map(drop)
    }

    async fn owner_of(&self, place: &Place) -> Result<String> {
        let result = Owned::load(self.database.pool(), &place.name).await?;
        result
            .map(|result| result.owner)
            .ok_or_else(|| Error::internal(format!("{place} has no owner")))
    }
}
