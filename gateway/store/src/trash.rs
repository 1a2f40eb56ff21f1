//! Each user's trash, in Hadoop's layout, so that Hadoop's own tools read and expire it too.
//!
//! What is deleted keeps its path, below `/user/NAME/.Trash/Current`. Once a day that folder
//! becomes a checkpoint, named for the time, and checkpoints that are old enough are deleted.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use howdah_common::{Caller, Context, Error, Kind, Result, Role, StorePath, TrashUsage};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use crate::{IfExists, Store, find, list_all, require_own};

const FOLDER: &str = ".Trash";
const CURRENT: &str = "Current";
/// In the machine's zone, as Hadoop writes it.
const CHECKPOINT_NAME: &str = "%y%m%d%H%M%S";
const CHECKPOINT_EVERY: Duration = Duration::from_secs(24 * 3600);
/// Each lost race means that a checkpoint or another delete came first.
const MAX_RACES: usize = 10;
/// Leaves room for a time after a name that is taken.
const MAX_NUMBERED_NAME_BYTES: usize = 230;

#[derive(Clone)]
pub struct Trash {
    store: Arc<dyn Store>,
    /// A local folder with an empty file for each user, as old as their last checkpoint.
    users: PathBuf,
    keep: Duration,
}

impl Trash {
    pub(crate) fn new(store: Arc<dyn Store>, users: PathBuf, keep: Duration) -> Self {
        Self { store, users, keep }
    }

    fn folder(caller: &Caller) -> Result<StorePath> {
        StorePath::parse(&format!("/user/{}/{FOLDER}", caller.user))
    }

    /// Whether `path` is somebody's trash, or lies in one.
    pub(crate) fn holds(path: &StorePath) -> bool {
        matches!(path.parts().take(3).collect::<Vec<_>>()[..], ["user", _, FOLDER])
    }

    /// Fails now if the caller's trash could take nothing.
    pub async fn prepare(&self, caller: &Caller) -> Result<()> {
        let folder = Self::folder(caller)?;
        let made = async {
            if let Some(found) = find(&*self.store, caller, &folder).await? {
                return Ok(found);
            }
            let home = folder.parent().unwrap_or_else(StorePath::root);
            self.store.make_folders(caller, &home, None).await?;
            self.store.make_folders(caller, &folder, Some(0o700)).await?;
            self.store.status(caller, &folder).await
        };
        let own = made.await.and_then(|found| require_own(caller, &found));
        own.map_err(|error| unusable(error, &folder))?;
        let note = self.users.join(&caller.user);
        if !note.exists() {
            fs::File::create(&note).context(|| format!("cannot make {}", note.display()))?;
        } else if let Err(error) = self.expire_if_due(caller).await {
            tracing::warn!(user = caller.user, %error, "cannot expire the trash");
        }
        Ok(())
    }

    /// Moves `source` into a prepared trash, under the path `original`.
    pub async fn take(
        &self,
        caller: &Caller,
        source: &StorePath,
        original: &StorePath,
    ) -> Result<StorePath> {
        let put = |place| async move {
            self.store.commit(caller, source, &place, IfExists::Refuse).await
        };
        self.fill(caller, original, put).await
    }

    /// Has `put` fill a free place for `original`, and returns that place.
    pub(crate) async fn fill<F: Future<Output = Result<()>>>(
        &self,
        caller: &Caller,
        original: &StorePath,
        put: impl Fn(StorePath) -> F,
    ) -> Result<StorePath> {
        let mut races = 0;
        loop {
            let place = self.free_place(caller, original).await;
            let place = place.map_err(|error| unusable(error, FOLDER))?;
            races += 1;
            match put(place.clone()).await {
                Err(lost)
                    if matches!(lost.kind, Kind::AlreadyExists | Kind::NotFound)
                        && races < MAX_RACES => {}
                outcome => return outcome.map(|()| place),
            }
        }
    }

    /// As in Hadoop, a name that is taken gets the time after it. So does a folder on the way
    /// whose name a file has taken.
    async fn free_place(&self, caller: &Caller, original: &StorePath) -> Result<StorePath> {
        let mut place = Self::folder(caller)?.join(CURRENT)?;
        let mut parts = original.parts().peekable();
        let mut may_be_taken = true;
        while let Some(name) = parts.next() {
            let mut next = place.join(name)?;
            if may_be_taken {
                let found = find(&*self.store, caller, &next).await?;
                may_be_taken =
                    found.as_ref().is_some_and(|it| it.is_folder()) && parts.peek().is_some();
                if found.is_some() && !may_be_taken {
                    next = self.numbered(caller, &place, name, Timestamp::now()).await?;
                }
            }
            if parts.peek().is_none() {
                self.store.make_folders(caller, &place, None).await?;
            }
            place = next;
        }
        Ok(place)
    }

    /// Counts on from `time` until the name is free, since deletes can share a millisecond.
    pub(crate) async fn numbered(
        &self,
        caller: &Caller,
        folder: &StorePath,
        name: &str,
        time: Timestamp,
    ) -> Result<StorePath> {
        let name = &name[..name.floor_char_boundary(MAX_NUMBERED_NAME_BYTES)];
        let mut number = time.as_millisecond();
        loop {
            let place = folder.join(&format!("{name}{number}"))?;
            if find(&*self.store, caller, &place).await?.is_none() {
                return Ok(place);
            }
            number += 1;
        }
    }

    /// Deletes the checkpoints that have expired, and makes one of what has been deleted since.
    pub async fn expunge(&self, caller: &Caller) -> Result<()> {
        let folder = Self::folder(caller)?;
        if find(&*self.store, caller, &folder).await?.is_none() {
            return Ok(());
        }
        // It also holds what Hadoop's own tools put there, for as long as they were promised.
        let keep = self.keep.max(self.store.trash_interval(caller).await?);
        let now = Timestamp::now();
        let zone = TimeZone::system();
        let made_at = |name: &str| {
            zone.to_timestamp(DateTime::strptime(CHECKPOINT_NAME, name.get(..12)?).ok()?).ok()
        };
        for entry in list_all(&*self.store, caller, &folder).await? {
            let age = made_at(entry.path.name()).map(|made| now.duration_since(made));
            if age.and_then(|age| Duration::try_from(age).ok()).is_some_and(|age| age > keep) {
                // As HDFS's own emptier does, since the caller may have moved in what is another's.
                self.store.delete(&Caller::admin(&caller.user), &entry.path, true).await?;
            }
        }
        let name = zone.to_datetime(now).strftime(CHECKPOINT_NAME).to_string();
        let current = folder.join(CURRENT)?;
        let checkpoint = folder.join(&name)?;
        match self.store.commit(caller, &current, &checkpoint, IfExists::Refuse).await {
            // Nothing has been deleted, or a checkpoint was made this very second.
            Err(error) if matches!(error.kind, Kind::NotFound | Kind::AlreadyExists) => Ok(()),
            made => made,
        }
    }

    /// Deletes all that the caller's trash holds.
    pub async fn empty(&self, caller: &Caller) -> Result<()> {
        self.store.delete(caller, &Self::folder(caller)?, true).await?;
        Ok(())
    }

    pub async fn expire_if_due(&self, caller: &Caller) -> Result<()> {
        let note = fs::File::options().write(true).open(self.users.join(&caller.user))?;
        if note.metadata()?.modified()?.elapsed().is_ok_and(|age| age > CHECKPOINT_EVERY) {
            self.expunge(caller).await?;
            note.set_modified(std::time::SystemTime::now())?;
        }
        Ok(())
    }

    /// Those whose trash this home's gateways have put something in.
    pub fn users(&self) -> Result<Vec<Caller>> {
        let user = |note: std::io::Result<fs::DirEntry>| {
            Ok(Caller::new(note?.file_name().to_string_lossy(), [Role::Read, Role::Write]))
        };
        fs::read_dir(&self.users)?.map(user).collect()
    }

    pub async fn usage(&self, caller: &Caller) -> Result<TrashUsage> {
        let folder = Self::folder(caller)?;
        let bytes = match self.store.summary(&Caller::admin(&caller.user), &folder).await {
            Err(error) if error.kind == Kind::NotFound => 0,
            summary => summary?.space_used,
        };
        Ok(TrashUsage { folder, bytes, free_bytes: self.store.free_bytes() })
    }

    /// Makes a lack of space say how much of it the caller's trash takes.
    pub async fn explain(&self, caller: &Caller, mut error: Error) -> Error {
        let is_explained = error.hint.as_ref().is_some_and(|it| it.contains(TrashUsage::REMEDY));
        if error.kind == Kind::NoSpace
            && !is_explained
            && let Ok(usage) = self.usage(caller).await
            && usage.bytes > 0
        {
            let others = error.hint.take().map(|hint| format!("{hint}; ")).unwrap_or_default();
            return error.hint(format!("{others}{usage}: {}", TrashUsage::REMEDY));
        }
        error
    }
}

fn unusable(error: Error, folder: impl std::fmt::Display) -> Error {
    if error.kind == Kind::Unavailable {
        return error;
    }
    error
        .context(format!("cannot make room in the trash, {folder}"))
        .hint("mend that, or delete for good with `howdah fs rm -skipTrash`")
}
