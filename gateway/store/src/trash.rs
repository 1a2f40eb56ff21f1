//! Each user's trash, in Hadoop's layout, so that Hadoop's own tools read and expire it too.
//!
//! What is deleted keeps its path, below `/user/NAME/.Trash/Current`. Where a rename cannot reach
//! that, its mount or encryption zone has a trash of its own, `.Trash/NAME`. Once a day each
//! `Current` becomes a checkpoint, named for the time, and those that are old enough are deleted.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use howdah_common::{Caller, Context, Error, Kind, Result, Role, StorePath, TrashUsage, durable};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use crate::{
    FileAccess, IfExists, RenameReach, Store, find, list_all, local_name::local_name, require_own,
};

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
    /// A local folder with one for each user, whose files name their trash in mounts and zones.
    others: PathBuf,
    keep: Duration,
}

/// The trash that is ready for what lies, or lay, at one path.
pub struct ReadyTrash<'a> {
    store: &'a dyn Store,
    caller: &'a Caller,
    folder: StorePath,
    original: StorePath,
}

/// Readies the trash for the many paths of one change, and asks the store nothing twice. It expires
/// nothing, since that may wait for any nameservice while the change holds everybody's lock.
pub(crate) struct TrashBatch<'a> {
    trash: &'a Trash,
    caller: &'a Caller,
    /// The trash that is ready for each folder's entries.
    ready: BTreeMap<StorePath, StorePath>,
}

impl Trash {
    pub const FOLDER: &str = FOLDER;

    /// `notes` is a local folder.
    pub(crate) fn new(store: Arc<dyn Store>, notes: &Path, keep: Duration) -> Self {
        Self { store, users: notes.join("trash"), others: notes.join("trash-folders"), keep }
    }

    fn at_home(caller: &Caller) -> Result<StorePath> {
        StorePath::parse(&format!("/user/{}/{FOLDER}", caller.user))
    }

    fn at_top(caller: &Caller, top: &StorePath) -> Result<StorePath> {
        top.join(FOLDER)?.join(&caller.user)
    }

    /// The caller's trash for `path`, which need not exist yet.
    pub async fn folder_for(
        store: &dyn Store,
        caller: &Caller,
        path: &StorePath,
    ) -> Result<StorePath> {
        let reach = RenameReach::of_entry(store, caller, path).await?;
        Self::folder_within(store, caller, &reach).await
    }

    async fn folder_within(
        store: &dyn Store,
        caller: &Caller,
        reach: &RenameReach,
    ) -> Result<StorePath> {
        let at_home = Self::at_home(caller)?;
        match store.reach_in(caller, &at_home).await {
            Ok(home) if home.joins(reach) && reach.zone.is_none() => Ok(at_home),
            Err(error) if error.kind == Kind::Unavailable => Err(error),
            _ => Self::at_top(caller, &reach.top),
        }
    }

    /// Whether `path` is somebody's trash, or lies in one.
    pub(crate) async fn holds(
        store: &dyn Store,
        caller: &Caller,
        path: &StorePath,
    ) -> Result<bool> {
        let hosts = path.ancestors().filter(|it| it.name() == FOLDER).filter_map(|it| it.parent());
        for host in hosts {
            if host.is_home() || store.reach_in(caller, &host).await?.top == host {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Where something that was put at `place` lies now, since `Current` may have become a
    /// checkpoint. Of several, the latest is taken.
    pub async fn locate(&self, caller: &Caller, place: &StorePath) -> Result<Option<StorePath>> {
        let store = &*self.store;
        if find(store, caller, place).await?.is_some() {
            return Ok(Some(place.clone()));
        }
        let current = place.ancestors().filter(|it| it.name() == CURRENT).last();
        let Some((current, folder)) = current.and_then(|it| Some((it.clone(), it.parent()?)))
        else {
            return Ok(None);
        };
        let within = place.below(&current).unwrap_or_default();
        if find(store, caller, &folder).await?.is_none() {
            return Ok(None);
        }
        for checkpoint in list_all(store, caller, &folder).await?.iter().rev() {
            let moved = checkpoint.path.join(within)?;
            if checkpoint.is_folder() && find(store, caller, &moved).await?.is_some() {
                return Ok(Some(moved));
            }
        }
        Ok(None)
    }

    /// Fails now if the caller's trash could not take what is at `path`.
    pub async fn prepare<'a>(
        &'a self,
        caller: &'a Caller,
        path: &StorePath,
    ) -> Result<ReadyTrash<'a>> {
        let ready = self.batch(caller).prepare(path).await?;
        self.try_to_expire(caller).await;
        Ok(ready)
    }

    pub(crate) fn batch<'a>(&'a self, caller: &'a Caller) -> TrashBatch<'a> {
        TrashBatch { trash: self, caller, ready: BTreeMap::new() }
    }

    /// With no daemon, nothing else expires the trash. A failure must not fail the delete.
    pub(crate) async fn try_to_expire(&self, caller: &Caller) {
        if self.users.join(&caller.user).exists()
            && let Err(error) = self.expire_if_due(caller).await
        {
            tracing::warn!(user = caller.user, %error, "cannot expire the trash");
        }
    }

    /// Makes the caller's trash for that reach, if it is missing.
    async fn provide(&self, caller: &Caller, reach: &RenameReach) -> Result<StorePath> {
        let folder = Self::folder_within(&*self.store, caller, reach).await?;
        let is_at_home = folder == Self::at_home(caller)?;
        let parent = folder.parent().unwrap_or_else(StorePath::root);
        let made = async {
            if let Some(found) = find(&*self.store, caller, &folder).await? {
                return Ok(found);
            }
            // All users share the one in a mount or a zone.
            self.store.make_folders(caller, &parent, (!is_at_home).then_some(0o1777)).await?;
            self.store.make_folders(caller, &folder, Some(0o700)).await?;
            self.store.status(caller, &folder).await
        };
        let made = made.await.map_err(|error| match error.kind {
            Kind::PermissionDenied if !is_at_home => unprovided(error, &parent),
            _ => unusable(error, &folder),
        })?;
        require_own(caller, &made).map_err(|error| unusable(error, &folder))?;
        if !is_at_home {
            self.note_folder(caller, &folder)?;
        }
        let note = self.users.join(&caller.user);
        if !note.exists() {
            fs::File::create(&note).context(|| format!("cannot make {}", note.display()))?;
        }
        Ok(folder)
    }

    /// As [`Self::prepare`], and makes nothing. Returns the folder that it would use.
    pub async fn check(store: &dyn Store, caller: &Caller, path: &StorePath) -> Result<StorePath> {
        let folder = Self::folder_for(store, caller, path).await?;
        for above in folder.ancestors() {
            if find(store, caller, &above).await?.is_some() {
                let access = store.check_access(caller, &above, FileAccess::CHANGE).await;
                access.map_err(|error| match folder.parent() {
                    Some(shared) if shared.name() == FOLDER => unprovided(error, &shared),
                    _ => unusable(error, &folder),
                })?;
                break;
            }
        }
        Ok(folder)
    }

    /// Only HDFS's superuser can list the zones, so each trash is noted as it is used.
    fn note_folder(&self, caller: &Caller, folder: &StorePath) -> Result<()> {
        let notes = self.others.join(&caller.user);
        let note = notes.join(local_name(folder.as_str()));
        if !note.exists() {
            fs::create_dir_all(&notes).context(|| format!("cannot make {}", notes.display()))?;
            durable::write(&note, folder.as_str().as_bytes())?;
        }
        Ok(())
    }

    /// Each trash that the caller has, or why it cannot be told whether they have it.
    async fn folders(&self, caller: &Caller) -> Result<Vec<Result<StorePath>>> {
        let notes = fs::read_dir(self.others.join(&caller.user)).into_iter().flatten().flatten();
        let mut known: BTreeSet<StorePath> =
            notes.filter_map(|note| fs::read_to_string(note.path()).ok()?.parse().ok()).collect();
        let mounts = self.store.uris().mounts;
        for point in mounts.keys().filter(|_| mounts.len() > 1) {
            known.insert(Self::at_top(caller, point)?);
        }
        let at_home = Self::at_home(caller)?;
        if !known.iter().any(|it| it.parent().as_ref() == Some(&at_home)) {
            known.insert(at_home.clone());
        }
        let found = join_all(known.iter().map(|it| find(&*self.store, caller, it))).await;
        let own = found.into_iter().filter_map(|found| match found {
            Ok(found) => found
                .filter(|it| it.path == at_home || require_own(caller, it).is_ok())
                .map(|it| Ok(it.path)),
            Err(error) if matches!(error.kind, Kind::PermissionDenied | Kind::Unsupported) => None,
            Err(error) => Some(Err(error)),
        });
        Ok(own.collect())
    }

    /// Deletes the checkpoints that have expired, and makes one of what has been deleted since.
    pub async fn expunge(&self, caller: &Caller) -> Result<()> {
        // One nameservice's outage does not keep the others' trash.
        let mut outcome = Ok(());
        for folder in self.folders(caller).await? {
            outcome = outcome.and(async { self.expunge_folder(caller, folder?).await }.await);
        }
        outcome
    }

    async fn expunge_folder(&self, caller: &Caller, folder: StorePath) -> Result<()> {
        // It also holds what Hadoop's own tools put there, for as long as they were promised.
        let keep = self.keep.max(self.store.trash_interval(caller, &folder).await?);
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
        let mut outcome = Ok(());
        for folder in self.folders(caller).await? {
            let deleted = async { self.store.delete(caller, &folder?, true).await.map(drop) };
            outcome = outcome.and(deleted.await);
        }
        outcome
    }

    pub async fn expire_if_due(&self, caller: &Caller) -> Result<()> {
        let note = fs::File::options().write(true).open(self.users.join(&caller.user))?;
        if note.metadata()?.modified()?.elapsed().is_ok_and(|age| age > CHECKPOINT_EVERY) {
            // First, or every delete would wait again for a nameservice that is down.
            note.set_modified(std::time::SystemTime::now())?;
            self.expunge(caller).await?;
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
        let mut usage = TrashUsage {
            folder: Self::at_home(caller)?,
            other_folders: Vec::new(),
            bytes: 0,
            free_bytes: self.store.free_bytes(),
        };
        for folder in self.folders(caller).await? {
            let folder = folder?;
            usage.bytes += match self.store.summary(&Caller::admin(&caller.user), &folder).await {
                Err(error) if error.kind == Kind::NotFound => 0,
                summary => summary?.space_used,
            };
            usage.other_folders.extend(Some(folder).filter(|it| *it != usage.folder));
        }
        Ok(usage)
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

impl<'a> TrashBatch<'a> {
    /// As [`Trash::prepare`].
    pub(crate) async fn prepare(&mut self, path: &StorePath) -> Result<ReadyTrash<'a>> {
        let Self { trash, caller, .. } = *self;
        let store = &*trash.store;
        let parent = path.parent().unwrap_or_else(StorePath::root);
        let folder = match self.ready.get(&parent).cloned() {
            Some(folder) => folder,
            None => {
                let reach = store.reach_in(caller, &parent).await?;
                let folder = match self.ready.get(&reach.top).cloned() {
                    Some(folder) => folder,
                    None => trash.provide(caller, &reach).await?,
                };
                self.ready.extend([(parent, folder.clone()), (reach.top, folder.clone())]);
                folder
            }
        };
        Ok(ReadyTrash { store, caller, folder, original: path.clone() })
    }
}

impl ReadyTrash<'_> {
    /// Moves `source` in, under the original path.
    pub async fn take(&self, source: &StorePath) -> Result<StorePath> {
        let put = |place| async move {
            self.store.commit(self.caller, source, &place, IfExists::Refuse).await
        };
        self.fill(put).await
    }

    /// Has `put` fill a free place for the original path, and returns that place.
    pub async fn fill<F: Future<Output = Result<()>>>(
        &self,
        put: impl Fn(StorePath) -> F,
    ) -> Result<StorePath> {
        let mut races = 0;
        loop {
            let place = self.free_place().await.map_err(|error| unusable(error, &self.folder))?;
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
    async fn free_place(&self) -> Result<StorePath> {
        let mut place = self.folder.join(CURRENT)?;
        let mut parts = self.original.parts().peekable();
        let mut may_be_taken = true;
        while let Some(name) = parts.next() {
            let mut next = place.join(name)?;
            if may_be_taken {
                let found = find(self.store, self.caller, &next).await?;
                may_be_taken =
                    found.as_ref().is_some_and(|it| it.is_folder()) && parts.peek().is_some();
                if found.is_some() && !may_be_taken {
                    next = self.numbered(&place, name, Timestamp::now()).await?;
                }
            }
            if parts.peek().is_none() {
                self.store.make_folders(self.caller, &place, None).await?;
            }
            place = next;
        }
        Ok(place)
    }

    /// Counts on from `time` until the name is free, since deletes can share a millisecond.
    pub(crate) async fn numbered(
        &self,
        folder: &StorePath,
        name: &str,
        time: Timestamp,
    ) -> Result<StorePath> {
        let name = &name[..name.floor_char_boundary(MAX_NUMBERED_NAME_BYTES)];
        let mut number = time.as_millisecond();
        loop {
            let place = folder.join(&format!("{name}{number}"))?;
            if find(self.store, self.caller, &place).await?.is_none() {
                return Ok(place);
            }
            number += 1;
        }
    }
}

fn unprovided(error: Error, shared: &StorePath) -> Error {
    if error.kind != Kind::PermissionDenied {
        return error;
    }
    error.context(format!("this mount or zone needs a trash of its own, {shared}")).hint(format!(
        "as its owner, run `hadoop fs -mkdir {shared}` and `hadoop fs -chmod 1777 {shared}`; \
         `howdah fs rm -skipTrash` deletes for good"
    ))
}

fn unusable(error: Error, folder: impl std::fmt::Display) -> Error {
    if error.kind == Kind::Unavailable {
        return error;
    }
    error
        .context(format!("cannot make room in the trash, {folder}"))
        .hint("mend that, or delete for good with `howdah fs rm -skipTrash`")
}
