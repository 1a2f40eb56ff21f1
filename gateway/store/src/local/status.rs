//! What the local store knows about its files, and changes to that.

use std::fs::FileTimes;

use cap_std::fs::{Metadata, MetadataExt};
use howdah_common::{
    Attributes, Error, FileKind, FileStatus, Result, Role, StorePath, Summary, check_user_name,
};
use jiff::Timestamp;

use super::{
    LocalStore, Visit, fault,
    label::{Label, MODE_BITS, is_in_group, no_attributes},
    listing::is_listed,
    node::Node,
};
use crate::Access;

impl Visit {
    pub(super) fn status(&self, path: &StorePath) -> Result<FileStatus> {
        let node = self.require(path)?;
        Ok(describe(path.clone(), &node.found, node.label))
    }

    pub(super) fn summary(&self, path: &StorePath) -> Result<Summary> {
        let top = self.require(path)?;
        let mut summary = Summary::default();
        if top.found.is_file() {
            (summary.files, summary.length) = (1, top.found.len());
        } else {
            self.root.descend(top, |folder, mut names| {
                folder.require(&self.caller, Access::LIST)?;
                summary.folders += 1;
                names.retain(|name| is_listed(&name.text));
                for name in names.iter().filter(|name| !name.is_folder) {
                    let found = self.look_at(folder, &name.text)?;
                    if let Some((file, _)) = found.filter(|(found, _)| found.is_file()) {
                        summary.files += 1;
                        summary.length += file.len();
                    }
                }
                Ok(names)
            })?;
        }
        Ok(Summary { space_used: summary.length, ..summary })
    }

    pub(super) fn set_attributes(&self, path: &StorePath, wanted: Attributes) -> Result<()> {
        let node = self.require(path)?;
        if wanted.replication.is_some_and(|copies| copies != 1) {
            return Err(Error::unsupported("the local store keeps one copy of each file"));
        }
        let mut times = FileTimes::new();
        if let Some(modified) = wanted.modified {
            times = times.set_modified(modified.try_into().map_err(Error::internal)?);
        }
        if let Some(accessed) = wanted.accessed {
            times = times.set_accessed(accessed.try_into().map_err(Error::internal)?);
        }
        let sets_times = wanted.modified.or(wanted.accessed).is_some();
        if sets_times || wanted.replication.is_some() {
            node.require(&self.caller, Access::WRITE)?;
        }
        if wanted.permission.is_some() || wanted.owner.is_some() || wanted.group.is_some() {
            let label = self.changed_label(&node, wanted)?;
            label.put_on(&node.file, &node.label).map_err(|error| fault(path, error))?;
            // With no label, a landmark keeps its mode whatever the real one.
            if Label::read(&node.file)?.is_none() && self.require(path)?.label != label {
                return Err(fault(path, no_attributes()));
            }
        }
        if sets_times {
            node.file.set_times(times).map_err(|error| fault(path, error))?;
        }
        Ok(())
    }

    fn changed_label(&self, node: &Node, wanted: Attributes) -> Result<Label> {
        let (caller, old) = (&self.caller, &node.label);
        wanted.owner.iter().chain(&wanted.group).try_for_each(|name| check_user_name(name))?;
        let new = Label {
            owner: wanted.owner.unwrap_or_else(|| old.owner.clone()),
            group: wanted.group.unwrap_or_else(|| old.group.clone()),
            mode: wanted.permission.unwrap_or(old.mode) & MODE_BITS,
            spares_shared: false,
        };
        if caller.has(Role::Admin) {
            Ok(new)
        } else if caller.user != old.owner {
            Err(node.denial(caller, "does not own"))
        } else if new.owner != old.owner {
            Err(node.denial(caller, "may not give away").hint("only an admin changes an owner"))
        } else if new.group != old.group && !is_in_group(&caller.user, &new.group) {
            let what = format!("is not in the group `{}`, and cannot give it", new.group);
            Err(node.denial(caller, &what).hint("groups are those of the gateway's machine"))
        } else {
            Ok(new)
        }
    }
}

pub(super) fn time(seconds: i64, nanoseconds: i64) -> Timestamp {
    Timestamp::new(seconds, nanoseconds as i32).unwrap_or_default()
}

pub(super) fn describe(path: StorePath, found: &Metadata, label: Label) -> FileStatus {
    let folder = FileStatus {
        path,
        kind: FileKind::Folder,
        length: 0,
        modified: time(found.mtime(), found.mtime_nsec()),
        accessed: Timestamp::UNIX_EPOCH,
        owner: label.owner,
        group: label.group,
        permission: label.mode,
        replication: 0,
        block_size: 0,
        id: found.ino(),
    };
    if found.is_dir() {
        return folder;
    }
    FileStatus {
        kind: FileKind::File,
        length: found.len(),
        accessed: time(found.atime(), found.atime_nsec()),
        replication: 1,
        block_size: LocalStore::BLOCK_SIZE,
        ..folder
    }
}
