//! Tells the gate where each table keeps its files.

use std::{
    collections::HashMap,
    fs,
    os::unix::fs::MetadataExt,
    sync::{Arc, Mutex, PoisonError},
    time::SystemTime,
};

use howdah_common::{Kind, Result};
use howdah_store::{TableFolder, TableFolders};

use super::files::CatalogFiles;
use crate::catalog::{
    name::FullName,
    table::{CatalogEntry, Table},
};

/// Every delete asks, so an entry is read again only once its file has been replaced.
pub struct CatalogFolders {
    files: Arc<CatalogFiles>,
    known: Mutex<HashMap<String, Known>>,
}

struct Known {
    inode: u64,
    modified: SystemTime,
    /// `None` for a view.
    folder: Option<Arc<TableFolder>>,
}

impl CatalogFolders {
    pub fn new(files: Arc<CatalogFiles>) -> Self {
        Self { files, known: Mutex::default() }
    }

    fn names(&self) -> Result<Vec<FullName>> {
        let mut names = Vec::new();
        for database in self.files.databases()? {
            let entries = match self.files.entries(&database) {
                Err(dropped) if dropped.kind == Kind::NotFound => continue,
                entries => entries?,
            };
            names.extend(
                entries.into_iter().map(|name| FullName { database: database.clone(), name }),
            );
        }
        Ok(names)
    }
}

impl TableFolders for CatalogFolders {
    fn all(&self) -> Result<Vec<Arc<TableFolder>>> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let mut earlier = std::mem::take(&mut *known);
        for name in self.names()? {
            let Ok(file) = fs::metadata(self.files.path(&name)?) else { continue };
            let inode = file.ino();
            let modified = file.modified()?;
            let folder = match earlier.remove(&name.to_string()) {
                Some(old) if old.inode == inode && old.modified == modified => old.folder,
                _ => match self.files.find(&name)? {
                    Some(CatalogEntry::Table(table)) => Some(folder_of(&name, &table).into()),
                    Some(CatalogEntry::View(_)) | None => None,
                },
            };
            known.insert(name.to_string(), Known { inode, modified, folder });
        }
        Ok(known.values().filter_map(|entry| entry.folder.clone()).collect())
    }
}

fn folder_of(name: &FullName, table: &Table) -> TableFolder {
    TableFolder {
        name: name.to_string(),
        owner: table.owner.clone(),
        owns_files: !table.external,
        location: table.location.clone(),
        folders: table.folders().map(ToString::to_string).collect(),
    }
}
