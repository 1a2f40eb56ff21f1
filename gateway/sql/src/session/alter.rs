//! `ALTER TABLE`, `TRUNCATE` and `MSCK REPAIR`.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
};

use howdah_common::{Error, Kind, Result, StorePath};

use super::{
    Session,
    update::{Update, check_others_stay},
};
use crate::{
    catalog::{Table, exists, partition},
    error::unsupported,
    syntax::ast::{Alteration, PartitionCondition, PartitionSpec, TableName},
};

impl Session<'_> {
    fn own_table(&self, name: &TableName) -> Result<Table> {
        let table = self.table(name)?;
        self.check_owner(&table.owner, name).map(|()| table)
    }

    pub(super) async fn alter(&mut self, name: &TableName, alteration: Alteration) -> Result<()> {
        let table = self.own_table(name)?;
        match alteration {
            Alteration::Rename(new_name) => self.rename(name, table, &new_name).await,
            Alteration::AddColumns { columns, cascade } => {
                if !cascade && !table.partitions.is_empty() {
                    self.job.log(
                        "Without CASCADE, the partitions that exist do not gain the new columns, \
                         even once they are written again.",
                    );
                }
                self.edit(name, |table| table.add_columns(columns, cascade))
            }
            Alteration::AddColumnsToPartition(spec, columns) => self.edit(name, |table| {
                let partition = table.partition_name(&spec)?;
                if !table.partitions.contains_key(&partition) {
                    return Err(no_partition(&partition));
                }
                table.widen(partition, &columns)
            }),
            Alteration::SetOwner(owner) => {
                // Whoever is given a table would answer for files that they never chose.
                self.job.caller.require(howdah_common::Role::Admin)?;
                howdah_common::check_user_name(&owner)?;
                self.edit(name, |table| {
                    table.owner = owner;
                    Ok(())
                })
            }
            Alteration::SetProperties(mut properties) => self.edit(name, |table| {
                if let Some(external) = properties.remove("EXTERNAL") {
                    table.external = external.eq_ignore_ascii_case("true");
                }
                table.properties.extend(properties);
                table.check()
            }),
            Alteration::SetLocation(spec, location) => {
                let location = self.location(&location)?;
                self.edit(name, |table| {
                    let place = match spec.is_empty() {
                        true => &mut table.location,
                        false => {
                            let name = table.partition_name(&spec)?;
                            table.partitions.get_mut(&name).ok_or_else(|| no_partition(&name))?
                        }
                    };
                    *place = location;
                    Ok(())
                })
            }
            Alteration::AddPartitions { if_absent, partitions } => {
                self.add_partitions(name, &table, partitions, if_absent).await
            }
            Alteration::DropPartitions { conditions, purge } => {
                self.drop_partitions(name, table, &conditions, purge).await
            }
        }
    }

    /// As in Hive, it is no error if none matches.
    async fn drop_partitions(
        &mut self,
        name: &TableName,
        mut table: Table,
        conditions: &[PartitionCondition],
        purge: bool,
    ) -> Result<()> {
        let name = self.full_name(name);
        let mut dropped = BTreeSet::new();
        for condition in conditions {
            dropped.extend(matching(&table, condition)?);
        }
        let mut update = Update::default();
        if table.owns_files() {
            check_others_stay(&table, dropped.iter())?;
            for partition in &dropped {
                let folder = table.folder_of(partition)?;
                if self.may_destroy(&table, &folder).await? {
                    update.files.remove(folder.clone(), self.destroyer(&name, &folder));
                }
            }
        }
        if purge {
            update.files.skip_trash();
        }
        table.remove_partitions(|partition| dropped.contains(partition));
        update.tables.insert(name, Some(table));
        self.commit(update).await
    }

    async fn add_partitions(
        &mut self,
        name: &TableName,
        table: &Table,
        partitions: Vec<(PartitionSpec, Option<String>)>,
        if_absent: bool,
    ) -> Result<()> {
        let mut added = Vec::new();
        for (spec, location) in partitions {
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
            }
            added.push((partition, folder));
        }
        self.share_like_table(
            table,
            added.iter().filter(|it| !table.partitions.contains_key(&it.0)).map(|it| &it.1),
        )
        .await;
        self.edit(name, |table| {
            for (partition, folder) in added {
                if table.partitions.contains_key(&partition) && !if_absent {
                    let message = format!("the partition {partition} already exists");
                    return Err(Error::new(Kind::AlreadyExists, message).hint("add IF NOT EXISTS"));
                }
                table.partitions.entry(partition).or_insert(folder);
            }
            Ok(())
        })
    }

    /// The files of a managed table move with its name, so that the old name can be used again.
    async fn rename(
        &mut self,
        name: &TableName,
        mut table: Table,
        new_name: &TableName,
    ) -> Result<()> {
        let (from, to) = (self.full_name(name), self.full_name(new_name));
        if self.find(&to)?.is_some() {
            return Err(exists(&to));
        }
        if let Some(table) = self.temporary.remove(&from) {
            self.temporary.insert(to, table);
            return Ok(());
        }
        let (old, new) = (self.home_of(&from)?, self.home_of(&to)?);
        if !table.external && table.location != old {
            return Err(unsupported("renaming a managed table that has a LOCATION of its own").hint(
                "Hive would move its files to the warehouse: SET TBLPROPERTIES ('EXTERNAL'='TRUE') \
                 first to leave them, or run it on the cluster engine",
            ));
        }
        let mut update = Update::default();
        if !table.external && self.files.find(&old).await?.is_some() {
            self.job.gate.check(&self.job.caller, &old, &self.destroyer(&from, &old)).await?;
            for folder in table.partitions.values_mut() {
                if let Some(relative) = folder.below(&old) {
                    *folder = new.join(relative)?;
                }
            }
            table.location = new.clone();
            update.files.add(old, new);
        }
        update.tables.extend([(from, None), (to, Some(table))]);
        self.commit(update).await
    }

    pub(super) async fn truncate(&mut self, name: &TableName, spec: &PartitionSpec) -> Result<()> {
        let table = self.own_table(name)?;
        if !table.owns_files() {
            return Err(Error::invalid(format!("`{name}` is external, so it cannot be truncated")));
        }
        let mut partitions = table.partitions_like(spec)?;
        partitions.extend(table.partition_columns.is_empty().then(String::new));
        check_others_stay(&table, partitions.iter())?;
        let mut update = Update::default();
        for partition in partitions {
            let folder = table.folder_of(&partition)?;
            if !self.may_destroy(&table, &folder).await? {
                let message =
                    format!("`{folder}` is not {}'s, so it is left as it is", table.owner);
                return Err(
                    Error::new(Kind::PermissionDenied, message).hint("check the table's LOCATION")
                );
            }
            let by = self.destroyer(&self.full_name(name), &folder);
            self.plan_replace(&mut update, &self.fresh_folder()?, folder, by).await?;
        }
        self.commit(update).await
    }

    pub(super) async fn repair(&mut self, name: &TableName, add: bool, drop: bool) -> Result<()> {
        let table = self.own_table(name)?;
        let found = if add { self.partition_folders(&table).await? } else { BTreeMap::new() };
        let mut gone = BTreeSet::new();
        for (partition, folder) in table.partitions.iter().filter(|_| drop) {
            if self.files.find(folder).await?.is_none() {
                gone.insert(partition);
            }
        }
        let added = found.keys().filter(|found| !table.partitions.contains_key(*found)).count();
        self.job.log(format!("Partitions added: {added}; dropped: {}", gone.len()));
        self.edit(name, |table| {
            table.remove_partitions(|partition| gone.contains(&partition));
            for (partition, folder) in found {
                table.partitions.entry(partition).or_insert(folder);
            }
            Ok(())
        })
    }

    async fn partition_folders(&self, table: &Table) -> Result<BTreeMap<String, StorePath>> {
        let mut found = BTreeMap::new();
        if !table.partition_columns.is_empty() && self.files.find(&table.location).await?.is_some()
        {
            found.insert(String::new(), table.location.clone());
        }
        for column in &table.partition_columns {
            for (parent, folder) in std::mem::take(&mut found) {
                for entry in
                    self.files.visible(&folder).await?.into_iter().filter(|e| e.is_folder())
                {
                    let (own, path) = (entry.path.name(), &entry.path);
                    let text = partition::values(own).next().unwrap_or_default();
                    if !own.to_lowercase().starts_with(&format!("{}=", column.name)) {
                        return Err(Error::invalid(format!(
                            "{path} is not named `{}=VALUE`",
                            column.name
                        ))
                        .hint("rename or remove it, or add it with ALTER TABLE … ADD PARTITION"));
                    }
                    let value =
                        partition::parse(column, &text).map_err(|error| error.context(path))?;
                    let name = format!("{parent}/{}", partition::level(column, &value));
                    if let Some(other) =
                        found.insert(name.trim_start_matches('/').into(), path.clone())
                    {
                        return Err(Error::invalid(format!(
                            "{other} and {path} are the same partition"
                        ))
                        .hint("move their files into one of them"));
                    }
                }
            }
        }
        Ok(found)
    }
}

pub fn no_partition(name: &str) -> Error {
    Error::not_found(format!("there is no partition {name}")).hint("SHOW PARTITIONS lists them")
}

fn matching(table: &Table, condition: &PartitionCondition) -> Result<Vec<String>> {
    let mut names: Vec<_> = table.partitions.keys().cloned().collect();
    for (column, operator, text) in condition {
        let (at, column) = table.partition_column(column)?;
        let wanted = partition::parse(column, text)?;
        let holds = |order: Ordering| match *operator {
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            "<>" | "!=" => order.is_ne(),
            _ => order.is_eq(),
        };
        names.retain(|name| {
            let text = partition::values(name).nth(at).unwrap_or_default();
            // The default partition is neither before nor after any other.
            partition::parse(column, &text).is_ok_and(|own| {
                (own.is_null() == wanted.is_null() || matches!(*operator, "<>" | "!="))
                    && holds(own.order(&wanted))
            })
        });
    }
    Ok(names)
}
