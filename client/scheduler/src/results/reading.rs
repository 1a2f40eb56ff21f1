//! Listing results and their versions, and reading the live rows.

use howdah_common::{Caller, Column, Error, Result};
use howdah_pipeline::did_you_mean;
use howdah_sinks::{Sink, phrases};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, Row};

use super::{
    Results,
    records::{Forced, Owned, Place, Version},
};
use crate::{Time, db::DbResult};

const MAX_HITS: u32 = 1000;
const MAX_VERSIONS_LISTED: i64 = 1000;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ResultSummary {
    pub name: String,
    /// `kv`, `index`, `file`, `hive` or `table`.
    pub kind: String,
    pub pipeline: String,
    pub owner: String,
    pub partitions: u64,
    /// The live version of the partition with the latest slot.
    pub live: ResultVersion,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ResultVersion {
    pub name: String,
    pub partition: Option<String>,
    pub version: i64,
    pub live: bool,
    /// It has been chosen to be live, but its sink has yet to show it.
    pub switching: bool,
    /// Who has stopped runs from switching the result.
    pub held_by: Option<String>,
    pub run_id: String,
    pub step: String,
    pub slot: Time,
    pub rows: u64,
    pub columns: Vec<Column>,
    /// Where readers find it while it is live.
    pub location: String,
    pub created_at: Time,
    /// When it last went live, if ever.
    pub live_at: Option<Time>,
    /// A person has gone back past it, so only `to` picks it again.
    #[serde(default)]
    pub rolled_back: bool,
    pub forced: Option<Forced>,
}

impl Results {
    pub async fn list(&self, caller: &Caller) -> Result<Vec<ResultSummary>> {
        let pool = self.database.pool();
        let mut summaries = Vec::new();
        for Owned { name, kind, pipeline, owner, .. } in Owned::visible(pool, caller).await? {
            let Some(live) = self.summaries(&name, None, true, 1).await?.pop() else { continue };
            let sql = "SELECT count(*) FROM result_partitions WHERE name = $1 AND live IS NOT NULL";
            let partitions: i64 = sqlx::query_scalar(sql).bind(&name).fetch_one(pool).await.db()?;
            summaries.push(ResultSummary {
                name,
                kind,
                pipeline,
                owner,
                partitions: partitions as u64,
                live,
            });
        }
        Ok(summaries)
    }

    /// The kept versions of one partition or of all, latest slot first.
    pub async fn versions(
        &self,
        caller: &Caller,
        name: &str,
        partition: Option<&str>,
    ) -> Result<Vec<ResultVersion>> {
        self.locate(caller, name, partition).await?;
        self.summaries(name, partition, false, MAX_VERSIONS_LISTED).await
    }

    pub async fn get(
        &self,
        caller: &Caller,
        name: &str,
        partition: Option<&str>,
        key: &str,
    ) -> Result<String> {
        let (place, sink) = self.live_sink(caller, name, partition).await?;
        let missing = || Error::not_found(format!("{place} has no key `{}`", key.escape_debug()));
        sink.get(key).await?.ok_or_else(missing)
    }

    pub async fn search(
        &self,
        caller: &Caller,
        name: &str,
        partition: Option<&str>,
        query: &str,
        limit: u32,
    ) -> Result<Vec<String>> {
        if !(1..=MAX_HITS).contains(&limit) {
            return Err(Error::invalid(format!("a search returns from 1 to {MAX_HITS} rows")));
        }
        let (_, sink) = self.live_sink(caller, name, partition).await?;
        sink.search(&phrases(query)?, limit as usize).await
    }

    async fn live_sink(
        &self,
        caller: &Caller,
        name: &str,
        partition: Option<&str>,
    ) -> Result<(Place, Box<dyn Sink>)> {
        let (result, place) = self.locate(caller, name, partition).await?;
        if let Err(error) = self.settle(&place).await {
            tracing::warn!("cannot switch {place}: {error}");
        }
        let live = place.live(self.database.pool()).await?.ok_or_else(|| unpublished(name))?;
        Ok((place, self.sink(&live.details.target, &result.owner)?))
    }

    /// The partition that was named, or else the one with the latest slot that has come.
    pub(super) async fn locate(
        &self,
        caller: &Caller,
        name: &str,
        partition: Option<&str>,
    ) -> Result<(Owned, Place)> {
        let result = Owned::find(self.database.pool(), caller, name).await?;
        // One that was made during a hold has no live version, and is found only by its name.
        if let Some(live) = self.summaries(name, partition, partition.is_none(), 1).await?.pop() {
            return Ok((
                result,
                Place { name: live.name, part: live.partition.unwrap_or_default() },
            ));
        }
        let Some(wanted) = partition else { return Err(unpublished(name)) };
        let known = self.summaries(name, None, true, MAX_VERSIONS_LISTED).await?;
        let known = known.iter().filter_map(|live| live.partition.as_deref());
        Err(Error::not_found(format!("`{name}` has no partition `{wanted}`"))
            .hint(did_you_mean(wanted, known)))
    }

    pub(super) async fn summaries(
        &self,
        name: &str,
        partition: Option<&str>,
        only_live: bool,
        limit: i64,
    ) -> Result<Vec<ResultVersion>> {
        let sql = "SELECT v.*, p.live, p.switching, r.held_by FROM result_versions v \
                   JOIN results r ON r.name = v.name \
                   JOIN result_partitions p ON p.name = v.name AND p.part = v.part \
                   LEFT JOIN result_versions shown ON shown.name = p.name AND shown.part = p.part AND shown.number = p.live \
                   WHERE v.name = $1 AND $2 IN ('', v.part) AND v.state = 'kept' AND ($3 = 0 OR v.number = p.live) \
                   ORDER BY COALESCE(shown.slot, v.slot) > $5, COALESCE(shown.slot, v.slot) DESC, \
                   v.part DESC, v.number DESC LIMIT $4";
        let query = sqlx::query(sql)
            .bind(name)
            .bind(partition.unwrap_or_default())
            .bind(i64::from(only_live))
            .bind(limit)
            .bind(Time::now());
        let query = query.try_map(|row| {
            let Version {
                place, number, run_id, step, slot, live_at, rolled_back, details, ..
            } = Version::from_row(&row)?;
            let live = row.try_get::<Option<i64>, _>("live")? == Some(number);
            Ok(ResultVersion {
                name: place.name,
                partition: Some(place.part).filter(|part| !part.is_empty()),
                version: number,
                live,
                switching: live && row.try_get::<i64, _>("switching")? != 0,
                held_by: row.try_get("held_by")?,
                run_id,
                step,
                slot,
                rows: details.rows,
                columns: details.target.columns,
                location: details.location,
                created_at: details.created_at,
                live_at,
                rolled_back,
                forced: details.forced,
            })
        });
        query.fetch_all(self.database.pool()).await.db()
    }
}

fn unpublished(name: &str) -> Error {
    Error::not_found(format!("no version of `{name}` is live"))
        .hint("`howdah status` shows how its last run ended")
}
