//! Changes the owner of a result's files in the store, and can change it back.

use std::collections::{BTreeMap, BTreeSet};

use howdah_client::Client;
use howdah_common::{Attributes, FileStatus, Kind, Result, StorePath};
use howdah_sinks::{Sink, StoreFootprint, TableHandover};

/// It touches only what the old owner has, so it can be repeated after a crash.
pub(super) struct Handover<'a> {
    pub gateway: &'a Client,
    from: &'a str,
    pub to: &'a str,
    /// Each changed path as it was.
    done: Vec<FileStatus>,
    /// The sinks whose tables have gone along.
    tables: Vec<Box<dyn Sink>>,
}

impl<'a> Handover<'a> {
    pub fn new(gateway: &'a Client, from: &'a str, to: &'a str) -> Self {
        Self { gateway, from, to, done: Vec::new(), tables: Vec::new() }
    }

    pub async fn give_table(&mut self, sink: Box<dyn Sink>) -> Result<()> {
        if sink.give_table(self.from, self.to).await? == TableHandover::Given {
            self.tables.push(sink);
        }
        Ok(())
    }

    /// Gives the paths that hold nothing but the result, and returns them.
    pub async fn give(
        &mut self,
        partitions: impl Iterator<Item = &StoreFootprint>,
    ) -> Result<BTreeSet<StorePath>> {
        let mut ours = BTreeSet::new();
        // By depth, so that each folder comes after those in it.
        let mut folders = BTreeMap::new();
        for StoreFootprint { versions, file, top } in partitions {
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
                let opened = Attributes {
                    permission: Some(permission),
                    group: Some(group),
                    ..Default::default()
                };
                self.change(status, opened).await?;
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

    pub async fn undo(self) {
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
