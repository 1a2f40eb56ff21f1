//! Migrates a store of format 1, in which files had no owners and every user could reach them all.

use std::path::Path;

use cap_std::fs::{MetadataExt, Permissions, PermissionsExt};
use howdah_common::{Context, Kind, Result, durable};
use serde::{Deserialize, Serialize};

use super::{
    LocalStore, Root,
    label::Label,
    layout::{Landmark, MadeBy, OPEN_TO_ALL},
    node::{Entry, Name, Node},
};

const VERSION: u64 = 2;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u64,
}

impl LocalStore {
    /// Leaves all that the store holds open to every user, but for each one's own runs and jobs.
    /// `record` is a file outside the store, which says that this has been done.
    pub fn adopt_once(&self, record: &Path) -> Result<()> {
        if let Some(Record { version }) = durable::read_json(record)? {
            return durable::check_version("the file store", version, VERSION);
        }
        let adopt = || {
            let top = self.root.top()?;
            if !top.names()?.is_empty() {
                Label { spares_shared: true, ..top.label }.write(&top.file)?;
            }
            self.root
                .descend(self.root.top()?, |folder, names| self.root.open_up(folder, names))?;
            self.root.dir.sync_all()?;
            durable::write_json(record, &Record { version: VERSION })
        };
        adopt().context(|| format!("cannot give owners to {}", self.root.location.display()))
    }
}

impl Root {
    /// Returns the names that are now open.
    fn open_up(&self, folder: &Node, names: Vec<Name>) -> Result<Vec<Name>> {
        let mut opened = Vec::new();
        for name in names {
            let path = folder.path_of(&name.text);
            let mode = match self.layout.landmark(&path) {
                Some(_) if path.is_home() => OPEN_TO_ALL,
                Some(Landmark { made_by: MadeBy::ItsUser, .. }) => continue,
                Some(Landmark { mode, .. }) => mode,
                None if name.is_folder => 0o777,
                None => 0o666,
            };
            match self.share(folder, &name, mode) {
                Err(error) if error.kind == Kind::PermissionDenied => {
                    tracing::warn!(%error, "a file of another account's keeps its real mode");
                }
                shared => shared.map(|()| opened.push(name))?,
            }
        }
        Ok(opened)
    }

    fn share(&self, folder: &Node, name: &Name, mode: u16) -> Result<()> {
        // `chmod` used to set the real mode, which could shut the gateway itself out.
        let (dir, own) = (folder.dir()?, if name.is_folder { 0o700 } else { 0o600 });
        let real_mode = dir.symlink_metadata(&name.text)?.mode() & 0o7777;
        if real_mode & own != own {
            dir.set_permissions(&name.text, Permissions::from_mode(real_mode | own))?;
        }
        if let Entry::Node(node) = self.entry(folder, &name.text)?
            && Label::read(&node.file)?.is_none()
        {
            let runnable = if name.is_folder { 0 } else { real_mode as u16 & 0o111 };
            Label { mode: mode | runnable, spares_shared: mode == OPEN_TO_ALL, ..node.label }
                .write(&node.file)?;
        }
        Ok(())
    }
}
