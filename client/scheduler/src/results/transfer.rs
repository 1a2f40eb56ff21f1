//! Hands a result to another pipeline, and with it to that pipeline's owner.

use std::collections::{BTreeMap, BTreeSet};

use howdah_client::Client;
use howdah_common::{
    Attributes, Caller, Context, Error, FileStatus, Kind, Result, Role, StorePath,
};
use howdah_sinks::{InStore, Sink, Target};

use super::{
    Results,
    records::{Owned, Version},
};
use crate::db::{Action, DbResult, StoredPipeline};

impl Results {
    /// `gateway` acts for the caller, who must be able to change the owner of the store's files.
    pub async fn transfer(
        &self,
        caller: &Caller,
        gateway: &Client,
        name: &str,
        pipeline: &str,
    ) -> Result<()> {
        let pool = self.database.pool();
        let result = Owned::find(pool, caller, name).await?;
        let stored = StoredPipeline::load(pool, pipeline).await?;
        let owner = stored.map_or(result.owner.clone(), |stored| stored.owner);
        // Its upkeep would run as someone who never asked for it.
        if owner != result.owner && !caller.has(Role::Admin) {
            let message = format!("pipeline `{pipeline}` is another user's");
            return Err(Error::new(Kind::PermissionDenied, message)
                .hint("only an admin can give a result to another user"));
        }
        let mut handover = Handover {
            gateway,
            from: &result.owner,
            to: &owner,
            done: Vec::new(),
            tables: Vec::new(),
        };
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
        let mut in_store: Vec<(Target, InStore)> = Vec::new();
        for Version { details, .. } in Version::of_result(self.database.pool(), name).await? {
            let target = details.target;
            // Versions of one partition come together.
            if in_store.last().is_some_and(|(last, _)| *last == target) {
                continue;
            }
            // This refuses a connection that the new owner may not use.
            self.sink(&target, handover.to)?;
            let sink = self.settings.sinks.open(&target, handover.to, handover.gateway)?;
            in_store.extend(sink.in_store().await?.map(|paths| (target, paths)));
        }
        let mut ours = handover.give(in_store.iter().map(|(_, paths)| paths)).await?;
        // A table goes along with its folder.
        for (target, _) in
            in_store.iter().filter(|(_, paths)| ours.remove(&paths.top)).collect::<Vec<_>>()
        {
            let sink = self.settings.sinks.open(target, handover.to, handover.gateway)?;
            if sink.give_table(handover.from, handover.to).await? {
                handover.tables.push(sink);
            }
        }
        for (target, paths) in &in_store {
            let sink = self.sink(target, handover.to)?;
            let tried = async {
                let Some(live) = sink.state().await?.live else { return Ok(()) };
                sink.try_switch(live.version).await.map(drop)
            };
            tried.await.map_err(|error: Error| match error.kind {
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

    async fn record_transfer(
        &self,
        caller: &Caller,
        result: &Owned,
        pipeline: &str,
        owner: &str,
    ) -> Result<()> {
        let name = &result.name;
        let mut transaction = self.database.begin().await?;
        Owned::lock_hold(&mut transaction, name, &result.owner).await?;
        result.transfer(&mut transaction, pipeline, owner).await?;
        let mut histories = vec![(&*result.pipeline, &*result.owner)];
        histories.extend((owner != result.owner).then_some((pipeline, owner)));
        for (of_pipeline, of_owner) in histories {
            let action = Action::new(caller, "transfer", of_pipeline, of_owner);
            action.detail(format!("`{name}` to `{pipeline}`")).record(&mut *transaction).await?;
        }
        transaction.commit().await.db()
    }
}

/// Changes the owner of a result's files in the store. It touches only what the old owner has, so
/// it can be repeated after a crash.
struct Handover<'a> {
    gateway: &'a Client,
    from: &'a str,
    to: &'a str,
    /// Each changed path as it was.
    done: Vec<FileStatus>,
    /// The sinks whose tables have gone along.
    tables: Vec<Box<dyn Sink>>,
}

impl Handover<'_> {
    /// Gives the paths that hold nothing but the result.
    async fn give(
        &mut self,
        partitions: impl Iterator<Item = &InStore>,
    ) -> Result<BTreeSet<StorePath>> {
        let mut ours = BTreeSet::new();
        // By depth, so that each folder comes after those in it.
        let mut folders = BTreeMap::new();
        for InStore { versions, file, top } in partitions {
            for path in [Some(versions), file.as_ref()].into_iter().flatten() {
                if ours.insert(path.clone()) {
                    self.give_tree(path).await?;
                }
            }
            let above = versions.ancestors().skip(1);
            let above = above.filter(|folder| folder == top || folder.below(top).is_some());
            for (height, folder) in above.enumerate() {
                let holds_versions = height == 0;
                folders.insert((folder.parts().count(), folder), holds_versions);
            }
        }
        for ((_, folder), holds_versions) in folders.into_iter().rev() {
            let Some(status) = self.gateway.find_file(&folder).await? else { continue };
            let Some(parent) = folder.parent().filter(|_| !folder.is_home()) else { continue };
            let entries = self.gateway.list(&folder).await?;
            if entries.iter().all(|entry| ours.contains(&entry.path)) {
                self.give_one(status).await?;
                ours.insert(folder);
            } else if holds_versions && status.owner == self.from {
                // Other results keep theirs here too. It opens to whoever may write beside it.
                let FileStatus { permission, group, .. } =
                    self.gateway.file_status(&parent).await?;
                let (permission, group) = (Some(permission), Some(group));
                self.change(status, Attributes { permission, group, ..Default::default() }).await?;
            }
        }
        Ok(ours)
    }

    async fn give_tree(&mut self, root: &StorePath) -> Result<()> {
        let mut pending = Vec::from_iter(self.gateway.find_file(root).await?);
        while let Some(status) = pending.pop() {
            if status.is_folder() {
                pending.extend(self.gateway.list(&status.path).await?);
            }
            self.give_one(status).await?;
        }
        Ok(())
    }

    async fn give_one(&mut self, status: FileStatus) -> Result<()> {
        if status.owner != self.from {
            return Ok(());
        }
        self.change(status, Attributes { owner: Some(self.to.into()), ..Default::default() }).await
    }

    async fn change(&mut self, status: FileStatus, changes: Attributes) -> Result<()> {
        let changed = self.gateway.set_attributes(&status.path, changes).await;
        changed.map_err(|error| match error.kind {
            Kind::PermissionDenied => error.hint(format!(
                "have the store's superuser give {} to {}, and transfer it again",
                status.path, self.to
            )),
            _ => error,
        })?;
        self.done.push(status);
        Ok(())
    }

    async fn undo(self) {
        for sink in &self.tables {
            if let Err(error) = sink.give_table(self.to, self.from).await {
                tracing::warn!(%error, "cannot give {} back to {}", sink.location(), self.from);
            }
        }
        for FileStatus { path, owner, group, permission, .. } in self.done.into_iter().rev() {
            let as_it_was = Attributes {
                owner: Some(owner),
                group: Some(group),
                permission: Some(permission),
                ..Default::default()
            };
            if let Err(error) = self.gateway.set_attributes(&path, as_it_was).await {
                tracing::warn!(%error, "cannot give {path} back to {}", self.from);
            }
        }
    }
}
