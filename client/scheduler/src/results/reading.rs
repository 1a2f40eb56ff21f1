//! Listing results and their versions, and reading the live rows.

use howdah_common::{Caller, Column, Error, Result};
use howdah_pipeline::did_you_mean;
use howdah_sinks::{Sink, phrases};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{handle::Results, ownership};
use crate::{
    Time,
    db::{
        result_partitions::{self, PartitionKey, SwitchState},
        result_versions::{self, Forced, ListedVersion, ResultVersionRecord, VersionFilter},
        results::ResultRecord,
    },
};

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

impl From<ListedVersion> for ResultVersion {
    fn from(ListedVersion { version, live_number, switch, held_by }: ListedVersion) -> Self {
        let ResultVersionRecord { key, number, details, .. } = version;
        let live = live_number == Some(number);
        Self {
            partition: key.partition().map(String::from),
            name: key.name,
            version: number,
            live,
            switching: live && switch == SwitchState::Pending,
            held_by,
            run_id: version.run_id,
            step: version.step,
            slot: version.slot,
            rows: details.rows,
            columns: details.target.columns,
            location: details.location,
            created_at: details.created_at,
            live_at: version.live_at,
            rolled_back: version.rolled_back,
            forced: details.forced,
        }
    }
}

/// A partition that its caller may see.
pub(super) struct FoundPartition {
    pub result: ResultRecord,
    pub key: PartitionKey,
}

impl Results {
    pub async fn list(&self, caller: &Caller) -> Result<Vec<ResultSummary>> {
        let mut summaries = Vec::new();
        for result in ownership::visible(&self.database, caller).await? {
            let ResultRecord { name, kind, pipeline, owner, .. } = result;
            let Some(live) = self.latest_live(&name, None).await? else { continue };
            let partitions = result_partitions::count_live(self.database.pool(), &name).await?;
            summaries.push(ResultSummary { name, kind, pipeline, owner, partitions, live });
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
        let limit = MAX_VERSIONS_LISTED;
        self.list_versions(VersionFilter { name, partition, only_live: false, limit }).await
    }

    pub async fn get(
        &self,
        caller: &Caller,
        name: &str,
        partition: Option<&str>,
        key: &str,
    ) -> Result<String> {
        let found = self.locate(caller, name, partition).await?;
        let row = self.live_sink(&found).await?.get(key).await?;
        row.ok_or_else(|| {
            Error::not_found(format!("{} has no key `{}`", found.key, key.escape_debug()))
        })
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
        let sink = self.live_sink(&self.locate(caller, name, partition).await?).await?;
        sink.search(&phrases(query)?, limit as usize).await
    }

    async fn live_sink(&self, found: &FoundPartition) -> Result<Box<dyn Sink>> {
        let FoundPartition { result, key } = found;
        if let Err(error) = self.finish_switch(key).await {
            tracing::warn!("cannot switch {key}: {error}");
        }
        let live = result_versions::live(self.database.pool(), key).await?;
        let live = live.ok_or_else(|| unpublished(&key.name))?;
        self.sink(&live.details.target, &result.owner)
    }

    /// The partition that was named, or else the one with the latest slot that has come.
    pub(super) async fn locate(
        &self,
        caller: &Caller,
        name: &str,
        partition: Option<&str>,
    ) -> Result<FoundPartition> {
        let result = ownership::find(&self.database, caller, name).await?;
        // One that was made during a hold has no live version, and is found only by its name.
        let filter = VersionFilter { name, partition, only_live: partition.is_none(), limit: 1 };
        let mut listed = result_versions::list(self.database.pool(), &filter, Time::now()).await?;
        if let Some(ListedVersion { version, .. }) = listed.pop() {
            return Ok(FoundPartition { result, key: version.key });
        }
        let Some(wanted) = partition else { return Err(unpublished(name)) };
        let limit = MAX_VERSIONS_LISTED;
        let known = self
            .list_versions(VersionFilter { name, partition: None, only_live: true, limit })
            .await?;
        let known = known.iter().filter_map(|live| live.partition.as_deref());
        Err(Error::not_found(format!("`{name}` has no partition `{wanted}`"))
            .hint(did_you_mean(wanted, known)))
    }

    /// The live version of `partition`, or else of the one with the latest slot that has come.
    pub(super) async fn latest_live(
        &self,
        name: &str,
        partition: Option<&str>,
    ) -> Result<Option<ResultVersion>> {
        let filter = VersionFilter { name, partition, only_live: true, limit: 1 };
        Ok(self.list_versions(filter).await?.pop())
    }

    async fn list_versions(&self, filter: VersionFilter<'_>) -> Result<Vec<ResultVersion>> {
        let listed = result_versions::list(self.database.pool(), &filter, Time::now()).await?;
        Ok(listed.into_iter().map(ResultVersion::from).collect())
    }
}

fn unpublished(name: &str) -> Error {
    Error::not_found(format!("no version of `{name}` is live"))
        .hint("`howdah status` shows how its last run ended")
}
