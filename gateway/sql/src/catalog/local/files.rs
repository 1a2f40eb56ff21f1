//! The local catalog's files. Every method blocks.
//!
//! A database is a folder, and each of its entries one file that is replaced whole.
//! Invariant: a file is written under the catalog's lock, or else by the gate's journal.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use howdah_common::{Context, Error, Result, StorePath, durable};
use howdah_store::HomeRecord;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::catalog::{
    name::{DEFAULT_DATABASE, FullName},
    operations::{DatabaseDefinition, IfViewExists},
    refusals::{
        check_owner, database_exists, database_not_empty, no_database, no_table, table_exists,
    },
    table::{CatalogEntry, IfNameTaken, Table, View},
};

const VERSION: u64 = 1;
const DATABASE_FILE: &str = "database";
const MAX_NAME_LENGTH: usize = 128;

pub struct CatalogFiles {
    pub folder: PathBuf,
    pub warehouse: StorePath,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u64,
    content: T,
}

impl CatalogFiles {
    pub fn find_database(&self, name: &str) -> Result<Option<DatabaseDefinition>> {
        if name == DEFAULT_DATABASE {
            let location = self.warehouse.clone();
            return Ok(Some(DatabaseDefinition { owner: String::new(), location }));
        }
        read(&self.folder.join(checked(name)?).join(DATABASE_FILE))
    }

    fn check_database(&self, name: &str) -> Result<()> {
        match self.find_database(name)? {
            Some(_) => Ok(()),
            None => Err(no_database(name)),
        }
    }

    pub fn databases(&self) -> Result<Vec<String>> {
        let mut names = file_names(&self.folder)?;
        names.retain(|name| self.folder.join(name).join(DATABASE_FILE).exists());
        names.push(DEFAULT_DATABASE.into());
        names.sort();
        Ok(names)
    }

    pub fn create_database(
        &self,
        name: &str,
        database: &DatabaseDefinition,
        if_exists: IfNameTaken,
    ) -> Result<()> {
        let _lock = self.lock()?;
        match (self.find_database(name)?, if_exists) {
            (None, _) => write(&self.folder.join(name).join(DATABASE_FILE), database),
            (Some(_), IfNameTaken::Keep) => Ok(()),
            (Some(_), IfNameTaken::Refuse) => Err(database_exists(name)),
        }
    }

    pub fn drop_database(&self, name: &str) -> Result<()> {
        let _lock = self.lock()?;
        if let Some(table) = self.entries(name)?.first() {
            return Err(database_not_empty(name, table));
        }
        Ok(fs::remove_dir_all(self.folder.join(name))?)
    }

    /// The names of a database's tables and views, in order.
    pub fn entries(&self, database: &str) -> Result<Vec<String>> {
        self.check_database(database)?;
        let files = file_names(&self.folder.join(database))?;
        let mut names: Vec<_> =
            files.iter().filter_map(|file| file.strip_suffix(".json")).map(String::from).collect();
        names.sort();
        Ok(names)
    }

    pub fn find(&self, name: &FullName) -> Result<Option<CatalogEntry>> {
        read(&self.path(name)?)
    }

    pub fn create_view(&self, name: &FullName, view: View, if_exists: IfViewExists) -> Result<()> {
        let _lock = self.lock()?;
        let path = self.path(name)?;
        self.check_database(&name.database)?;
        match (read(&path)?, if_exists) {
            (None, _) => {}
            (Some(_), IfViewExists::Keep) => return Ok(()),
            (Some(CatalogEntry::View(old)), IfViewExists::ReplaceAs(caller)) => {
                check_owner(&caller, &old.owner, name)?;
            }
            (Some(_), IfViewExists::Refuse | IfViewExists::ReplaceAs(_)) => {
                return Err(table_exists(name));
            }
        }
        write(&path, &CatalogEntry::View(view))
    }

    /// If `edit` fails, nothing is changed.
    pub fn edit_table(
        &self,
        name: &FullName,
        edit: impl FnOnce(&mut Table) -> Result<()>,
    ) -> Result<()> {
        let _lock = self.lock()?;
        let path = self.path(name)?;
        self.check_database(&name.database)?;
        let Some(CatalogEntry::Table(mut table)) = read(&path)? else { return Err(no_table(name)) };
        edit(&mut table)?;
        write(&path, &CatalogEntry::Table(table))
    }

    /// The entry's file as it is to be, for the gate's journal. With no table, the file goes.
    pub fn record(&self, name: &FullName, table: Option<Table>) -> Result<HomeRecord> {
        self.check_database(&name.database)?;
        let stored =
            table.map(|table| Stored { version: VERSION, content: CatalogEntry::Table(table) });
        let content = stored.as_ref().map(serde_json::to_string).transpose()?;
        Ok(HomeRecord { path: self.path(name)?, content })
    }

    pub fn path(&self, name: &FullName) -> Result<PathBuf> {
        Ok(self
            .folder
            .join(checked(&name.database)?)
            .join(format!("{}.json", checked(&name.name)?)))
    }

    fn lock(&self) -> Result<File> {
        let locked = || {
            fs::create_dir_all(&self.folder)?;
            let file = File::create(self.folder.join("catalog.lock"))?;
            file.lock().map(|()| file)
        };
        locked().context(|| format!("cannot lock the catalog in {}", self.folder.display()))
    }
}

/// Names become those of files, here and in the store.
pub fn checked(name: &str) -> Result<&str> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_plain && (1..=MAX_NAME_LENGTH).contains(&name.len()) {
        return Ok(name);
    }
    Err(Error::invalid(format!("`{name}` cannot be the name of a table or database"))
        .hint(format!("use up to {MAX_NAME_LENGTH} letters, digits and underscores")))
}

fn file_names(folder: &Path) -> Result<Vec<String>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        files => files?.map(|file| Ok(file?.file_name().to_string_lossy().into())).collect(),
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(stored) = durable::read_json::<Stored<serde_json::Value>>(path)? else {
        return Ok(None);
    };
    durable::check_version(path.display(), stored.version, VERSION)?;
    serde_json::from_value(stored.content).context(|| format!("cannot read {}", path.display()))
}

fn write(path: &Path, content: &impl Serialize) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    durable::write_json(path, &Stored { version: VERSION, content })
}
