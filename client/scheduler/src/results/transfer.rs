//! Hands a result to another pipeline, and with it to that pipeline's owner.

use howdah_client::Client;
use howdah_common::{Caller, Context, Error, Kind, Result, Role};
use howdah_sinks::{Sink, SinkTarget, StoreFootprint};

use super::{handle::Results, handover::Handover, ownership};
use crate::{
    db::{
        AuditEntry, DbResult, result_stragglers, result_versions,
        results::{self, ResultRecord},
    },
    stored_pipeline::StoredPipeline,
};

/// A partition that keeps files in the store.
struct StoredPartition {
    target: SinkTarget,
    paths: StoreFootprint,
}

impl Results {
    /// `gateway` acts for the caller, who must be able to change the owner of the store's files.
    pub async fn transfer(
        &self,
        caller: &Caller,
        gateway: &Client,
        name: &str,
        pipeline: &str,
    ) -> Result<()> {
        let result = ownership::find(&self.database, caller, name).await?;
        let stored = StoredPipeline::load(self.database.pool(), pipeline).await?;
        let owner = stored.map_or(result.owner.clone(), |stored| stored.owner);
        // Its upkeep would run as someone who never asked for it.
        if owner != result.owner && !caller.has(Role::Admin) {
            let message = format!("pipeline `{pipeline}` is another user's");
            return Err(Error::new(Kind::PermissionDenied, message)
                .hint("only an admin can give a result to another user"));
        }
        let mut handover = Handover::new(gateway, &result.owner, &owner);
        let transferred = async {
            if owner != result.owner {
                let prepared = self.hand_over_sinks(name, &mut handover).await;
                prepared.context(|| format!("cannot give `{name}` to {owner}"))?;
            }
            self.record_transfer(caller, &result, pipeline, &owner).await
        };
        let transferred = transferred.await;
        if transferred.is_err() {
            handover.undo().await;
        }
        transferred
    }

    async fn hand_over_sinks(&self, name: &str, handover: &mut Handover<'_>) -> Result<()> {
        let partitions = self.stored_partitions(name, handover).await?;
        let mut given = handover.give(partitions.iter().map(|it| &it.paths)).await?;
        for StoredPartition { target, paths } in &partitions {
            // A table goes along with its folder.
            if given.remove(&paths.top) {
                let sink = self.settings.sinks.open(target, handover.to, handover.gateway)?;
                handover.give_table(sink).await?;
            }
        }
        for StoredPartition { target, paths } in &partitions {
            let sink = self.sink(target, handover.to)?;
            try_live_switch(&*sink).await.map_err(|error| match error.kind {
                Kind::PermissionDenied if paths.file.is_some() => error.hint(format!(
                    "let {} write in the folder of {}, and transfer it again",
                    handover.to,
                    sink.location()
                )),
                _ => error,
            })?;
        }
        Ok(())
    }

    /// It also refuses a connection that the new owner may not use.
    async fn stored_partitions(
        &self,
        name: &str,
        handover: &Handover<'_>,
    ) -> Result<Vec<StoredPartition>> {
        let mut partitions: Vec<StoredPartition> = Vec::new();
        for version in result_versions::of_result(self.database.pool(), name).await? {
            let target = version.details.target;
            // Versions of one partition come together.
            if partitions.last().is_some_and(|last| last.target == target) {
                continue;
            }
            let sink = self.settings.sinks.open(&target, handover.to, handover.gateway)?;
            partitions
                .extend(sink.in_store().await?.map(|paths| StoredPartition { target, paths }));
        }
        Ok(partitions)
    }

    async fn record_transfer(
        &self,
        caller: &Caller,
        result: &ResultRecord,
        pipeline: &str,
        owner: &str,
    ) -> Result<()> {
        let name = &result.name;
        let mut transaction = self.database.begin().await?;
        ownership::lock(&mut transaction, name, &result.owner).await?;
        results::transfer(&mut transaction, result, pipeline, owner).await?;
        result_stragglers::transfer(&mut transaction, name, owner).await?;
        let mut actions =
            vec![AuditEntry::new(caller, "transfer", &result.pipeline, &result.owner)];
        if owner != result.owner {
            actions.push(AuditEntry::new(caller, "transfer", pipeline, owner));
        }
        for action in actions {
            action.detail(format!("`{name}` to `{pipeline}`")).record(&mut *transaction).await?;
        }
        transaction.commit().await.db()
    }
}

/// Shows that whoever the sink acts for could switch it.
async fn try_live_switch(sink: &dyn Sink) -> Result<()> {
    if let Some(live) = sink.state().await?.live {
        sink.try_switch(live.version).await?;
    }
    Ok(())
}
