//! The stored record of a change to several paths, by which it can be undone.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use howdah_common::{Caller, Context, Result, Role, StorePath, durable};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

const VERSION: u64 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ChangeJournal {
    version: u64,
    user: String,
    #[serde(default)]
    is_admin: bool,
    /// Every move has been made, and only the bins are left to clear.
    pub is_done: bool,
    pub moves: Vec<PlannedMove>,
    /// The folders that the change makes.
    pub new_folders: Vec<StorePath>,
    /// The home's files that it rewrites, as they were.
    pub old_records: Vec<HomeRecord>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PlannedMove {
    pub target: StorePath,
    /// What takes the target's place.
    pub incoming: Option<StorePath>,
    /// Where what was there waits.
    pub bin: Option<StorePath>,
    pub skips_trash: bool,
}

/// A small file in the home that changes with the store, such as a table's definition.
#[derive(Clone, Serialize, Deserialize)]
pub struct HomeRecord {
    pub path: PathBuf,
    /// `None` for no file.
    pub content: Option<String>,
}

impl HomeRecord {
    pub(super) fn read(home: &Path, path: &Path) -> Result<Self> {
        let content = match fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            content => Some(content.context(|| format!("cannot read {}", path.display()))?),
        };
        Ok(Self { path: path.strip_prefix(home).unwrap_or(path).into(), content })
    }

    pub(super) fn write(&self, home: &Path) -> Result<()> {
        let path = home.join(&self.path);
        match &self.content {
            Some(content) => {
                if let Some(folder) = path.parent() {
                    fs::create_dir_all(folder)?;
                }
                durable::write(&path, content.as_bytes())
            }
            None => durable::remove(&path),
        }
    }
}

impl ChangeJournal {
    pub fn new(
        caller: &Caller,
        moves: Vec<PlannedMove>,
        new_folders: Vec<StorePath>,
        old_records: Vec<HomeRecord>,
    ) -> Self {
        Self {
            version: VERSION,
            user: caller.user.clone(),
            is_admin: caller.has(Role::Admin),
            is_done: false,
            moves,
            new_folders,
            old_records,
        }
    }

    pub fn read(file: &Path) -> Result<Option<Self>> {
        let Some(json) = durable::read_json::<serde_json::Value>(file)? else { return Ok(None) };
        durable::check_version(file.display(), json["version"].as_u64().unwrap_or(0), VERSION)?;
        serde_json::from_value(json).context(|| format!("cannot read {}", file.display()))
    }

    /// The paths that it may have left half changed.
    pub fn unsettled(&self) -> Vec<StorePath> {
        let moves = self.moves.iter().filter(|_| !self.is_done);
        moves.map(|one| one.target.clone()).collect()
    }

    pub async fn save(&self, file: &Path) -> Result<()> {
        let journal = self.clone();
        let file = file.to_owned();
        spawn_blocking(move || durable::write_json(&file, &journal)).await?
    }

    pub fn caller(&self) -> Caller {
        let admin = self.is_admin.then_some(Role::Admin);
        Caller::new(&self.user, [Role::Read, Role::Write].into_iter().chain(admin))
    }
}
