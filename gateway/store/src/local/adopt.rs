//! Migrates a store of format 1, in which files had no owners and every user could reach them all.

use std::path::Path;

use cap_std::fs::{MetadataExt, Permissions, PermissionsExt};
use howdah_common::{Context, Kind, Result, durable};
use serde::{Deserialize, Serialize};

use super::{
    label::OwnerLabel,
    layout::{MadeBy, OPEN_TO_ALL, ReservedFolder},
    node::{EntryName, FolderEntry, OpenNode},
    root::LocalRoot,
};

const VERSION: u64 = 2;

#[derive(Serialize, Deserialize)]
struct StoreFormat {
    version: u64,
}

impl LocalRoot {
    pub(super) fn adopt_once(&self, record: &Path) -> Result<()> {
        if let Some(StoreFormat { version }) = durable::read_json(record)? {
            return durable::check_version("the file store", version, VERSION);
        }
        self.adopt(record).context(|| format!("cannot give owners to {}", self.location.display()))
    }

    fn adopt(&self, record: &Path) -> Result<()> {
        let top = self.top()?;
        if !top.names()?.is_empty() {
            OwnerLabel { spares_shared: true, ..top.label }.write(&top.file)?;
        }
        self.descend(self.top()?, |folder, names| self.open_up(folder, names))?;
        self.dir.sync_all()?;
        durable::write_json(record, &StoreFormat { version: VERSION })
    }

    /// Returns the names that are now open.
    fn open_up(&self, folder: &OpenNode, names: Vec<EntryName>) -> Result<Vec<EntryName>> {
        let mut opened = Vec::new();
        for name in names {
            let path = folder.path_of(&name.text);
            let mode = match self.layout.reserved_folder(&path) {
                Some(_) if path.is_home() => OPEN_TO_ALL,
                Some(ReservedFolder { made_by: MadeBy::ItsUser, .. }) => continue,
                Some(ReservedFolder { mode, .. }) => mode,
                None if name.is_folder => 0o777,
                None => 0o666,
            };
            match self.share(folder, &name, mode) {
                Err(error) if error.kind == Kind::PermissionDenied => {
                    tracing::warn!(%error, "a file of another account's keeps its real mode");
                }
                Err(error) => return Err(error),
                Ok(()) => opened.push(name),
            }
        }
        Ok(opened)
    }

    fn share(&self, folder: &OpenNode, name: &EntryName, mode: u16) -> Result<()> {
        // `chmod` used to set the real mode, which could shut the gateway itself out.
        let dir = folder.dir()?;
        let own = if name.is_folder { 0o700 } else { 0o600 };
        let real_mode = dir.symlink_metadata(&name.text)?.mode() & 0o7777;
        if real_mode & own != own {
            dir.set_permissions(&name.text, Permissions::from_mode(real_mode | own))?;
        }
        if let FolderEntry::Node(node) = self.entry(folder, &name.text)?
            && OwnerLabel::read(&node.file)?.is_none()
        {
            let runnable = if name.is_folder { 0 } else { real_mode as u16 & 0o111 };
            OwnerLabel { mode: mode | runnable, spares_shared: mode == OPEN_TO_ALL, ..node.label }
                .write(&node.file)?;
        }
        Ok(())
    }
}
