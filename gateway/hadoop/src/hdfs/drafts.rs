//! Notes, in the gateway's home, of the drafts on HDFS, so that a crash or an outage leaves none.
//!
//! A note is locked while its draft is being written. An unlocked note is an abandoned draft.

use std::{
    fs::{self, File},
    io::{self, Write},
    iter::successors,
    path::{Path, PathBuf},
    sync::Arc,
};

use howdah_common::{Kind, Result, StorePath};
use howdah_store::Deletion;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::session::{HdfsSession, HdfsSessions};

/// A note's extension. Notes in other formats are left alone.
const FORMAT: &str = "v1";

#[derive(Clone)]
pub struct DraftLedger {
    notes: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct DraftNote {
    user: String,
    /// The draft lies here, or in the nearest folder above that existed.
    folder: StorePath,
}

/// Dropping it leaves the draft to the next sweep.
pub struct HdfsDraft {
    pub name: String,
    note: PathBuf,
    _lock: Option<File>,
}

impl DraftLedger {
    pub fn new(home: &Path) -> Self {
        Self { notes: home.join("hdfs-drafts") }
    }

    pub async fn begin(&self, user: &str, folder: &StorePath) -> Result<HdfsDraft> {
        let id = Uuid::new_v4();
        let notes = self.notes.clone();
        let text = serde_json::to_vec(&DraftNote { user: user.into(), folder: folder.clone() })?;
        let begin = move || {
            let note = notes.join(format!("{id}.{FORMAT}"));
            let write = || -> io::Result<File> {
                fs::create_dir_all(&notes)?;
                let mut file = File::create_new(&note)?;
                file.lock()?;
                file.write_all(&text)?;
                Ok(file)
            };
            // A full local disk must not stop writes to HDFS.
            let lock = write().inspect_err(|error| tracing::warn!(%error, "cannot note a draft"));
            HdfsDraft { name: draft_name(id), note, _lock: lock.ok() }
        };
        Ok(tokio::task::spawn_blocking(begin).await?)
    }

    /// Deletes the abandoned drafts. During an outage it stops, and their notes stay.
    pub async fn sweep(&self, sessions: &Arc<HdfsSessions>) -> Result<()> {
        let notes = self.notes.clone();
        for path in tokio::task::spawn_blocking(move || abandoned(&notes)).await? {
            let id = path.file_stem().and_then(|id| Uuid::try_parse(id.to_str()?).ok());
            let text = tokio::fs::read(&path).await.unwrap_or_default();
            // A note that is cut short was never followed by a draft.
            if let Some(id) = id
                && let Ok(note) = serde_json::from_slice::<DraftNote>(&text)
            {
                for folder in successors(Some(note.folder), StorePath::parent) {
                    let draft = folder.join(&draft_name(id))?;
                    if delete(&sessions.open(&note.user)?, &draft).await? == Deletion::Deleted {
                        break;
                    }
                }
            }
            let _ = tokio::fs::remove_file(path).await;
        }
        Ok(())
    }
}

impl HdfsDraft {
    /// For a draft that is known to be gone.
    pub async fn forget(self) {
        let _ = tokio::fs::remove_file(&self.note).await;
    }
}

/// Only an outage is an error, since only that is worth another try.
pub async fn delete(session: &HdfsSession, draft: &StorePath) -> Result<Deletion> {
    match session.call(draft, || session.client.delete(draft.as_str(), false)).await {
        Ok(true) => Ok(Deletion::Deleted),
        Ok(false) => Ok(Deletion::Nothing),
        Err(error) if error.kind == Kind::Unavailable => Err(error),
        Err(error) => {
            tracing::warn!(%draft, %error, "cannot delete a draft");
            Ok(Deletion::Nothing)
        }
    }
}

fn draft_name(id: Uuid) -> String {
    format!(".howdah-draft-{id}")
}

fn abandoned(notes: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(notes).into_iter().flatten().flatten().map(|entry| entry.path());
    paths
        .filter(|path| path.extension().is_some_and(|format| format == FORMAT))
        .filter(|path| File::open(path).is_ok_and(|note| note.try_lock_shared().is_ok()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_dropped_draft_in_a_known_format_is_abandoned() -> Result<()> {
        let home = tempfile::tempdir()?;
        let drafts = DraftLedger::new(home.path());
        let root = StorePath::root();
        let _written = drafts.begin("alice", &root).await?;
        drafts.begin("alice", &root).await?.forget().await;
        let dropped = drafts.begin("alice", &root).await?.note;
        fs::copy(&dropped, dropped.with_extension("v2"))?;

        assert_eq!(fs::read_to_string(&dropped)?, r#"{"user":"alice","folder":"/"}"#);
        assert_eq!(abandoned(&drafts.notes), [dropped]);
        Ok(())
    }
}
