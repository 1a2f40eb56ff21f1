//! The databases, tables and views, kept in a local folder that processes may share.
//!
//! A database is a folder, and each of its entries one file that is replaced whole.
//! Invariant: an entry is changed under its table's lock, and a database under the catalog's.
//! Readers take no lock.

mod folders;
pub mod partition;
mod table;

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
};

pub use folders::CatalogFolders;
use howdah_common::{Context, Error, Kind, Result, StorePath, durable};
use howdah_store::Record;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
pub use table::{Column, Entry, Part, Table, View};

pub const DEFAULT_DATABASE: &str = "default";
const VERSION: u64 = 1;
const DATABASE_FILE: &str = "database";
const MAX_NAME_LENGTH: usize = 128;

#[derive(Clone)]
pub struct Catalog {
    folder: PathBuf,
    warehouse: StorePath,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Database {
    pub owner: String,
    pub location: StorePath,
}

/// A table's or view's name, with its database.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FullName {
    pub database: String,
    pub name: String,
}

impl std::fmt::Display for FullName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.database, self.name)
    }
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u64,
    content: T,
}

impl Catalog {
    pub fn new(folder: PathBuf, warehouse: StorePath) -> Self {
        Self { folder, warehouse }
    }

    /// Where a new database keeps its tables, unless it says.
    pub fn default_location(&self, database: &str) -> Result<StorePath> {
        self.warehouse.join(&format!("{}.db", checked(database)?))
    }

    pub fn find_database(&self, name: &str) -> Result<Option<Database>> {
        if name == DEFAULT_DATABASE {
            return Ok(Some(Database { owner: String::new(), location: self.warehouse.clone() }));
        }
        read(&self.folder.join(checked(name)?).join(DATABASE_FILE))
    }

    pub fn database(&self, name: &str) -> Result<Database> {
        self.find_database(name)?.ok_or_else(|| {
            Error::not_found(format!("there is no database `{name}`"))
                .hint("SHOW DATABASES lists them")
        })
    }

    pub fn databases(&self) -> Result<Vec<String>> {
        let mut names = file_names(&self.folder)?;
        names.retain(|name| self.folder.join(name).join(DATABASE_FILE).exists());
        names.push(DEFAULT_DATABASE.into());
        names.sort();
        Ok(names)
    }

    /// Whether it is new.
    pub fn create_database(&self, name: &str, database: &Database) -> Result<bool> {
        let _lock = self.lock()?;
        if self.find_database(name)?.is_some() {
            return Ok(false);
        }
        write(&self.folder.join(name).join(DATABASE_FILE), database).map(|()| true)
    }

    pub fn drop_database(&self, name: &str) -> Result<()> {
        let _lock = self.lock()?;
        if let Some(table) = self.entries(name)?.first() {
            return Err(Error::new(
                Kind::NotEmpty,
                format!("the database `{name}` still has `{table}`"),
            )
            .hint("drop its tables first, or add CASCADE"));
        }
        Ok(fs::remove_dir_all(self.folder.join(name))?)
    }

    /// The names of a database's tables and views, in order.
    pub fn entries(&self, database: &str) -> Result<Vec<String>> {
        self.database(database)?;
        let files = file_names(&self.folder.join(database))?;
        let mut names: Vec<_> =
            files.iter().filter_map(|file| file.strip_suffix(".json")).map(String::from).collect();
        names.sort();
        Ok(names)
    }

    pub fn find(&self, name: &FullName) -> Result<Option<Entry>> {
        read(&self.path(name)?)
    }

    /// Lets `edit` make, change or remove an entry. If it fails, nothing is changed.
    pub fn change<T>(
        &self,
        name: &FullName,
        edit: impl FnOnce(&mut Option<Entry>) -> Result<T>,
    ) -> Result<T> {
        let (_lock, path) = (self.lock()?, self.path(name)?);
        self.database(&name.database)?;
        let mut entry = read(&path)?;
        let outcome = edit(&mut entry)?;
        match entry {
            Some(entry) => write(&path, &entry)?,
            None if path.exists() => fs::remove_file(path)?,
            None => {}
        }
        Ok(outcome)
    }

    /// The entry's file as it is to be, for a change that also moves files in the store.
    pub fn record(&self, name: &FullName, entry: Option<Entry>) -> Result<Record> {
        self.database(&name.database)?;
        let stored =
            entry.map(|content| serde_json::to_string(&Stored { version: VERSION, content }));
        Ok(Record { path: self.path(name)?, content: stored.transpose()? })
    }

    fn path(&self, name: &FullName) -> Result<PathBuf> {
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

pub fn exists(name: &FullName) -> Error {
    Error::new(Kind::AlreadyExists, format!("`{name}` already exists"))
}

/// Names become those of files, here and in the store.
fn checked(name: &str) -> Result<&str> {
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
    path.parent().map(fs::create_dir_all).transpose()?;
    durable::write_json(path, &Stored { version: VERSION, content })
}
