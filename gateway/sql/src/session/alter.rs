//! `ALTER TABLE`, `TRUNCATE` and `MSCK REPAIR`.

use std::{cmp::Ordering, collections::BTreeSet};

use howdah_common::{Error, Kind, Result, Role, StorePath, check_user_name};
use howdah_store::StoreChange;

use super::{commit::check_others_stay, sharing::OwnerRights, state::ScriptSession};
use crate::{
    catalog::{
        FullName, IfNameTaken, PartitionSpec, Partitions, Table, TableChange, TableColumn,
        check_owner, partition, table_exists,
    },
    error::unsupported,
    syntax::ast::{
        Alteration, Comparison, NewPartition, PartitionCondition, PartitionTest, RepairMode,
        TableName,
    },
};

impl ScriptSession<'_> {
    async fn own_table(&self, name: &TableName) -> Result<Table> {
        let table = self.table(name).await?;
        check_owner(&self.job.caller, &table.owner, name)?;
        Ok(table)
    }

    pub(super) async fn alter(&mut self, name: &TableName, alteration: Alteration) -> Result<()> {
        let table = self.own_table(name).await?;
        let name = self.full_name(name);
        let change = match alteration {
            Alteration::Rename(new_name) => {
                let new_name = self.full_name(&new_name);
                return self.rename(name, new_name, table).await;
            }
            Alteration::AddPartitions { if_absent, partitions } => {
                let if_exists = if if_absent { IfNameTaken::Keep } else { IfNameTaken::Refuse };
                return self.add_partitions(&name, &table, partitions, if_exists).await;
            }
            Alteration::DropPartitions { conditions, purge } => {
                return self.drop_partitions(&name, table, &conditions, purge).await;
            }
            Alteration::AddColumns { columns, cascade } => {
                if !cascade && !table.partitions.is_empty() {
                    self.job.log(
                        "Without CASCADE, the partitions that exist do not gain the new columns, \
                         even once they are written again.",
                    );
                }
                TableChange::AddColumns { columns, cascade }
            }
            Alteration::AddColumnsToPartition(spec, columns) => {
                let partition = table.partition_name(&spec)?;
                TableChange::AddColumnsToPartition { partition, columns }
            }
            Alteration::SetOwner(owner) => {
                // Whoever is given a table would answer for files that they never chose.
                self.job.caller.require(Role::Admin)?;
                check_user_name(&owner)?;
                TableChange::SetOwner(owner)
            }
            // The catalog keeps none.
            Alteration::UpdateStatistics => return Ok(()),
            Alteration::SetProperties(properties) => TableChange::SetProperties(properties),
            Alteration::SetLocation(spec, location) if spec.is_empty() => {
                TableChange::SetLocation(self.location(&location)?)
            }
            Alteration::SetLocation(spec, location) => {
                let location = self.location(&location)?;
                let partition = table.partition_name(&spec)?;
                TableChange::SetPartitionLocation { partition, location }
            }
        };
        if let Some(temporary) = self.temporary.get_mut(&name) {
            return temporary.alter(change);
        }
        self.overseer.before_change()?;
        self.catalog.alter_table(&name, change).await
    }

    /// As in Hive, it is no error if none matches.
    async fn drop_partitions(
        &mut self,
        name: &FullName,
        table: Table,
        conditions: &[PartitionCondition],
        purge: bool,
    ) -> Result<()> {
        let mut dropped = BTreeSet::new();
        for condition in conditions {
            dropped.extend(matching(&table, condition)?);
        }
        let mut change = StoreChange::default();
        if table.owns_files() {
            check_others_stay(&table, dropped.iter())?;
            let mut rights = OwnerRights::of(&table);
            for partition in &dropped {
                let folder = table.folder_of(partition)?;
                if self.may_destroy(&mut rights, &folder).await? {
                    change.remove(folder.clone(), self.destroyer(name, &folder));
                }
            }
        }
        if purge {
            change.skip_trash();
        }
        let files = self.begin_commit(change)?;
        let trashed = match self.temporary.get_mut(name) {
            Some(temporary) => {
                let trashed = files.commit().await?;
                temporary.drop_partitions(&dropped);
                trashed
            }
            None => self.catalog.drop_partitions(name, table, &dropped, files).await?,
        };
        self.log_trashed(trashed);
        Ok(())
    }

    async fn add_partitions(
        &mut self,
        name: &FullName,
        table: &Table,
        partitions: Vec<NewPartition>,
        if_exists: IfNameTaken,
    ) -> Result<()> {
        let mut added = Vec::new();
        let mut new_folders = Vec::new();
        for NewPartition { spec, location } in partitions {
            let partition = table.partition_name(&spec)?;
            let folder = match location {
                Some(relative) if !relative.starts_with('/') && !relative.contains(":/") => {
                    table.location.join(&relative)?
                }
                Some(location) => self.location(&location)?,
                None => table.location.join(&partition)?,
            };
            if !table.partitions.contains_key(&partition) {
                self.files.make_folder(&folder).await?;
                new_folders.push(folder.clone());
            }
            added.push((partition, folder));
        }
        self.share_like_table(&table.location, &new_folders).await;
        if let Some(temporary) = self.temporary.get_mut(name) {
            return temporary.add_partitions(added, if_exists);
        }
        self.overseer.before_change()?;
        self.catalog.add_partitions(name, added, if_exists).await
    }

    /// The files of a managed table move with its name, so that the old name can be used again.
    async fn rename(&mut self, from: FullName, to: FullName, mut table: Table) -> Result<()> {
        if self.find(&to).await?.is_some() {
            return Err(table_exists(&to));
        }
        if let Some(table) = self.temporary.remove(&from) {
            self.temporary.insert(to, table);
            return Ok(());
        }
        let old = self.home_of(&from).await?;
        let new = self.home_of(&to).await?;
        if !table.external && table.location != old {
            let what = "renaming a managed table that has a LOCATION of its own";
            return Err(unsupported(what).hint(
                "Hive would move its files to the warehouse: SET TBLPROPERTIES \
                 ('EXTERNAL'='TRUE') first to leave them, or run it on the cluster engine",
            ));
        }
        let mut change = StoreChange::default();
        if !table.external && self.files.find(&old).await?.is_some() {
            self.job.gate.check(&self.job.caller, &old, &self.destroyer(&from, &old)).await?;
            for folder in table.partitions.values_mut() {
                if let Some(relative) = folder.below(&old) {
                    *folder = new.join(relative)?;
                }
            }
            table.location = new.clone();
            change.rename(old, new);
        }
        let files = self.begin_commit(change)?;
        self.log_trashed(self.catalog.rename_table(&from, &to, table, files).await?);
        Ok(())
    }

    pub(super) async fn truncate(&mut self, name: &TableName, spec: &PartitionSpec) -> Result<()> {
        let table = self.own_table(name).await?;
        if !table.owns_files() {
            return Err(Error::invalid(format!("`{name}` is external, so it cannot be truncated")));
        }
        let mut partitions = table.partitions_like(spec)?;
        partitions.extend(table.partition_columns.is_empty().then(String::new));
        check_others_stay(&table, partitions.iter())?;
        let mut change = StoreChange::default();
        let mut rights = OwnerRights::of(&table);
        for partition in partitions {
            let folder = table.folder_of(&partition)?;
            if !self.may_destroy(&mut rights, &folder).await? {
                let message =
                    format!("`{folder}` is not {}'s, so it is left as it is", table.owner);
                return Err(
                    Error::new(Kind::PermissionDenied, message).hint("check the table's LOCATION")
                );
            }
            let by = self.destroyer(&self.full_name(name), &folder);
            self.plan_replace(&mut change, &self.fresh_folder()?, folder, by).await?;
        }
        self.commit_files(change).await
    }

    pub(super) async fn repair(&mut self, name: &TableName, mode: RepairMode) -> Result<()> {
        let table = self.own_table(name).await?;
        let found = match mode {
            RepairMode::Add | RepairMode::Sync => self.partition_folders(&table).await?,
            RepairMode::Drop => Partitions::new(),
        };
        let gone = match mode {
            RepairMode::Drop | RepairMode::Sync => self.partitions_gone(&table).await?,
            RepairMode::Add => BTreeSet::new(),
        };
        let added = found.keys().filter(|found| !table.partitions.contains_key(*found)).count();
        self.job.log(format!("Partitions added: {added}; dropped: {}", gone.len()));
        let name = self.full_name(name);
        if let Some(temporary) = self.temporary.get_mut(&name) {
            return temporary.repair_partitions(found, &gone);
        }
        self.overseer.before_change()?;
        self.catalog.repair_partitions(&name, found, gone).await
    }

    async fn partitions_gone(&self, table: &Table) -> Result<BTreeSet<String>> {
        let mut gone = BTreeSet::new();
        for (partition, folder) in &table.partitions {
            if self.files.find(folder).await?.is_none() {
                gone.insert(partition.clone());
            }
        }
        Ok(gone)
    }

    async fn partition_folders(&self, table: &Table) -> Result<Partitions> {
        if table.partition_columns.is_empty() || self.files.find(&table.location).await?.is_none() {
            return Ok(Partitions::new());
        }
        let mut found = Partitions::from([(String::new(), table.location.clone())]);
        for column in &table.partition_columns {
            found = self.folders_below(found, column).await?;
        }
        Ok(found)
    }

    /// The next level of partitions, which is that of `column`.
    async fn folders_below(&self, parents: Partitions, column: &TableColumn) -> Result<Partitions> {
        let mut found = Partitions::new();
        for (parent, folder) in parents {
            let entries = self.files.visible(&folder).await?;
            for entry in entries.iter().filter(|entry| entry.is_folder()) {
                let path = &entry.path;
                let name = format!("{parent}/{}", level_of(path, column)?);
                if let Some(other) = found.insert(name.trim_start_matches('/').into(), path.clone())
                {
                    let message = format!("{other} and {path} are the same partition");
                    return Err(Error::invalid(message).hint("move their files into one of them"));
                }
            }
        }
        Ok(found)
    }
}

/// The level of a partition's name that a folder stands for.
fn level_of(folder: &StorePath, column: &TableColumn) -> Result<String> {
    if !folder.name().to_lowercase().starts_with(&format!("{}=", column.name)) {
        return Err(Error::invalid(format!("{folder} is not named `{}=VALUE`", column.name))
            .hint("rename or remove it, or add it with ALTER TABLE … ADD PARTITION"));
    }
    let text = partition::values(folder.name()).next().unwrap_or_default();
    let value = partition::parse(column, &text).map_err(|error| error.context(folder))?;
    Ok(partition::level(column, &value))
}

fn matching(table: &Table, condition: &PartitionCondition) -> Result<Vec<String>> {
    let mut names: Vec<_> = table.partitions.keys().cloned().collect();
    for PartitionTest { column, comparison, value } in condition {
        let (at, column) = table.partition_column(column)?;
        let wanted = partition::parse(column, value)?;
        names.retain(|name| {
            let text = partition::values(name).nth(at).unwrap_or_default();
            // The default partition is neither before nor after any other.
            partition::parse(column, &text).is_ok_and(|own| {
                (own.is_null() == wanted.is_null() || *comparison == Comparison::NotEqual)
                    && holds(*comparison, own.order(&wanted))
            })
        });
    }
    Ok(names)
}

fn holds(comparison: Comparison, order: Ordering) -> bool {
    match comparison {
        Comparison::Equal => order.is_eq(),
        Comparison::NotEqual => order.is_ne(),
        Comparison::Less => order.is_lt(),
        Comparison::LessOrEqual => order.is_le(),
        Comparison::Greater => order.is_gt(),
        Comparison::GreaterOrEqual => order.is_ge(),
    }
}
