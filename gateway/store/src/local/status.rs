//! What the local store knows about its files, and changes to that.

use std::fs::FileTimes;

use howdah_common::{
    Attributes, Error, FileStatus, Result, Role, StorePath, Summary, check_user_name,
};

use super::{
    call::LocalCall,
    draft::is_listed,
    errors::fault,
    label::{MODE_BITS, OwnerLabel, is_in_group, no_attributes},
    node::{OpenNode, describe},
};
use crate::FileAccess;

impl LocalCall {
    pub(super) fn status(&self, path: &StorePath) -> Result<FileStatus> {
        let node = self.require(path)?;
        Ok(describe(path.clone(), &node.found, node.label))
    }

    pub(super) fn summary(&self, path: &StorePath) -> Result<Summary> {
        let top = self.require(path)?;
        let mut summary = Summary::default();
        if top.found.is_file() {
            summary.files = 1;
            summary.length = top.found.len();
        } else {
            self.root.descend(top, |folder, mut names| {
                folder.require(&self.caller, FileAccess::LIST)?;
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
            node.require(&self.caller, FileAccess::WRITE)?;
        }
        if wanted.permission.is_some() || wanted.owner.is_some() || wanted.group.is_some() {
            let label = self.changed_label(&node, wanted)?;
            label.put_on(&node.file, &node.label).map_err(|error| fault(path, error))?;
            // With no label, a reserved folder keeps its mode whatever the real one.
            if OwnerLabel::read(&node.file)?.is_none() && self.require(path)?.label != label {
                return Err(fault(path, no_attributes()));
            }
        }
        if sets_times {
            node.file.set_times(times).map_err(|error| fault(path, error))?;
        }
        Ok(())
    }

    fn changed_label(&self, node: &OpenNode, wanted: Attributes) -> Result<OwnerLabel> {
        let caller = &self.caller;
        let old = &node.label;
        wanted.owner.iter().chain(&wanted.group).try_for_each(|name| check_user_name(name))?;
        let new = OwnerLabel {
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
