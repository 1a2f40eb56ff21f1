//! A store with no more than an object store has: a flat map of keys to whole objects. It shows
//! that nothing in [`Store`], the gate or the trash leans on [`HadoopOps`](crate::HadoopOps).

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, Mutex, MutexGuard},
};

use async_trait::async_trait;
use bytes::Bytes;
use futures::TryStreamExt;
use howdah_common::{
    Attributes, Caller, Error, FileKind, FileStatus, Kind, Listing, Removal, Result, StorePath,
    Summary,
};
use jiff::Timestamp;
use uuid::Uuid;

use crate::{
    ByteStream, DeleteOptions, Deletion, FileAccess, Gate, GateSettings, IfExists, Store,
    WriteOptions, byte_stream, conformance::ScratchFolder, read_bytes, store::name_order,
    write_bytes,
};

#[derive(Default)]
struct MemoryStore(Mutex<Bucket>);

#[derive(Default)]
struct Bucket(BTreeMap<StorePath, StoredObject>);

#[derive(Clone)]
struct StoredObject {
    /// A folder is an empty marker.
    kind: FileKind,
    content: Bytes,
    owner: String,
    version: Uuid,
}

fn refusal(path: &StorePath, kind: Kind) -> Error {
    Error::new(kind, format!("`{path}`: {kind}"))
}

impl Bucket {
    fn status(&self, path: &StorePath) -> Result<FileStatus> {
        let object = self.0.get(path).ok_or_else(|| refusal(path, Kind::NotFound))?;
        Ok(FileStatus {
            path: path.clone(),
            kind: object.kind,
            length: object.content.len() as u64,
            modified: Timestamp::UNIX_EPOCH,
            accessed: Timestamp::UNIX_EPOCH,
            owner: object.owner.clone(),
            group: String::new(),
            permission: 0o777,
            replication: 1,
            block_size: 0,
            id: 0,
        })
    }

    fn kind(&self, path: &StorePath) -> Option<FileKind> {
        self.0.get(path).map(|object| object.kind)
    }

    /// `path` itself, and all below it.
    fn keys_from(&self, path: &StorePath) -> Vec<StorePath> {
        self.0.keys().filter(|key| key.below(path).is_some()).cloned().collect()
    }

    fn entries(&self, path: &StorePath) -> Result<Vec<StorePath>> {
        if !self.status(path)?.is_folder() {
            return Ok(vec![path.clone()]);
        }
        let mut keys = self.keys_from(path);
        keys.retain(|key| key.parent().as_ref() == Some(path));
        keys.sort_by(|a, b| name_order(a.name(), b.name()));
        Ok(keys)
    }

    fn put(&mut self, caller: &Caller, path: StorePath, kind: FileKind, content: Bytes) {
        let owner = caller.user.clone();
        self.0.insert(path, StoredObject { kind, content, owner, version: Uuid::new_v4() });
    }

    fn make_folders(&mut self, caller: &Caller, path: &StorePath) -> Result<()> {
        if path.ancestors().any(|above| self.kind(&above) == Some(FileKind::File)) {
            return Err(refusal(path, Kind::NotADirectory));
        }
        for folder in path.ancestors() {
            if self.kind(&folder).is_none() {
                self.put(caller, folder, FileKind::Folder, Bytes::new());
            }
        }
        Ok(())
    }

    fn check_commit(
        &self,
        draft: &StorePath,
        target: &StorePath,
        if_exists: IfExists,
    ) -> Result<()> {
        let kind = self.status(draft)?.kind;
        if !self.status(&target.parent().unwrap_or_else(StorePath::root))?.is_folder() {
            return Err(refusal(target, Kind::NotADirectory));
        }
        let fault = match self.kind(target) {
            Some(_) if if_exists == IfExists::Refuse || draft == target => Kind::AlreadyExists,
            _ if target.below(draft).is_some() => Kind::InvalidArgument,
            Some(old) if old != kind => Kind::InvalidArgument,
            Some(_) if self.keys_from(target).len() > 1 => Kind::NotEmpty,
            Some(_) | None => return Ok(()),
        };
        Err(refusal(target, fault))
    }
}

impl MemoryStore {
    fn bucket(&self) -> MutexGuard<'_, Bucket> {
        self.0.lock().unwrap()
    }
}

#[async_trait]
impl Store for MemoryStore {
    fn uri(&self, path: &StorePath) -> String {
        format!("memory://{path}")
    }

    async fn status(&self, _: &Caller, path: &StorePath) -> Result<FileStatus> {
        self.bucket().status(path)
    }

    async fn check_access(&self, _: &Caller, path: &StorePath, _: FileAccess) -> Result<()> {
        self.bucket().status(path)?;
        Ok(())
    }

    async fn list(
        &self,
        _: &Caller,
        path: &StorePath,
        after: &str,
        limit: usize,
    ) -> Result<Listing> {
        let bucket = self.bucket();
        let mut keys = bucket.entries(path)?;
        keys.retain(|key| key == path || name_order(key.name(), after).is_gt());
        let entries = keys.iter().take(limit).map(|key| bucket.status(key));
        let remaining = keys.len().saturating_sub(limit) as u64;
        Ok(Listing { entries: entries.collect::<Result<_>>()?, remaining })
    }

    async fn change_marks(
        &self,
        _: &Caller,
        path: &StorePath,
    ) -> Result<BTreeMap<StorePath, String>> {
        let bucket = self.bucket();
        let mark = |key: &StorePath| (key.clone(), bucket.0[key].version.to_string());
        Ok(bucket.entries(path)?.iter().map(mark).collect())
    }

    async fn make_folders(&self, caller: &Caller, path: &StorePath, _: Option<u16>) -> Result<()> {
        let mut bucket = self.bucket();
        if bucket.kind(path) == Some(FileKind::File) {
            return Err(refusal(path, Kind::AlreadyExists));
        }
        bucket.make_folders(caller, path)
    }

    async fn read(
        &self,
        _: &Caller,
        path: &StorePath,
        range: Range<u64>,
    ) -> Result<(FileStatus, ByteStream)> {
        let bucket = self.bucket();
        let status = bucket.status(path)?;
        if status.is_folder() {
            return Err(refusal(path, Kind::IsADirectory));
        }
        let end = range.end.min(status.length);
        let part = bucket.0[path].content.slice(range.start.min(end) as usize..end as usize);
        Ok((status, byte_stream(part)))
    }

    async fn write(
        &self,
        caller: &Caller,
        path: &StorePath,
        content: ByteStream,
        options: WriteOptions,
    ) -> Result<()> {
        let content = content.try_collect::<Vec<_>>().await?.concat();
        let mut bucket = self.bucket();
        match bucket.kind(path) {
            Some(FileKind::Folder) => return Err(refusal(path, Kind::IsADirectory)),
            Some(_) if !options.overwrite => return Err(refusal(path, Kind::AlreadyExists)),
            Some(_) | None => {}
        }
        bucket.make_folders(caller, &path.parent().unwrap_or_else(StorePath::root))?;
        bucket.put(caller, path.clone(), FileKind::File, content.into());
        Ok(())
    }

    /// Copies each object and deletes the old one, while readers wait.
    async fn commit(
        &self,
        caller: &Caller,
        draft: &StorePath,
        target: &StorePath,
        if_exists: IfExists,
    ) -> Result<()> {
        let mut bucket = self.bucket();
        bucket.check_commit(draft, target, if_exists)?;
        for key in bucket.keys_from(draft) {
            let StoredObject { kind, content, .. } = bucket.0[&key].clone();
            bucket.put(caller, target.join(key.below(draft).unwrap())?, kind, content);
            bucket.0.remove(&key);
        }
        Ok(())
    }

    async fn delete(&self, _: &Caller, path: &StorePath, recursive: bool) -> Result<Deletion> {
        let mut bucket = self.bucket();
        let keys = bucket.keys_from(path);
        if keys.len() > 1 && !recursive {
            return Err(refusal(path, Kind::NotEmpty));
        }
        bucket.0.retain(|key, _| !keys.contains(key));
        Ok(if keys.is_empty() { Deletion::Nothing } else { Deletion::Deleted })
    }

    async fn summary(&self, _: &Caller, path: &StorePath) -> Result<Summary> {
        let bucket = self.bucket();
        bucket.status(path)?;
        let mut summary = Summary::default();
        for key in bucket.keys_from(path) {
            let status = bucket.status(&key)?;
            summary.length += status.length;
            match status.kind {
                FileKind::File => summary.files += 1,
                FileKind::Folder => summary.folders += 1,
            }
        }
        Ok(Summary { space_used: summary.length, ..summary })
    }
}

crate::conformance_tests!(
    [] ScratchFolder::new(Arc::new(MemoryStore::default()), Caller::admin("ann"), ()).await?
);

#[tokio::test]
async fn the_gate_and_the_trash_need_no_hadoop_ops() -> Result<()> {
    let home = tempfile::tempdir()?;
    let store = Arc::new(MemoryStore::default());
    let gate = Gate::open(store.clone(), home.path(), GateSettings::default())?;
    let ann = Caller::admin("ann");
    let path = |text: &str| StorePath::parse(text).unwrap();
    for file in ["/out/part", "/draft/part", "/file", "/doomed/part"] {
        write_bytes(&*store, &ann, &path(file), file).await?;
    }

    gate.replace(&ann, &path("/draft"), &path("/out")).await?;
    let overwrite = WriteOptions { overwrite: true, ..WriteOptions::default() };
    gate.write(&ann, &path("/file"), byte_stream("new"), overwrite).await?;
    let recursive = DeleteOptions { recursive: true, skip_trash: false };
    let removal = gate.delete(&ann, &path("/doomed"), recursive).await?;

    assert_eq!(removal, Removal::Trashed(path("/user/ann/.Trash/Current/doomed")));
    for (file, content) in [
        ("/out/part", "/draft/part"),
        ("/file", "new"),
        ("/user/ann/.Trash/Current/out/part", "/out/part"),
        ("/user/ann/.Trash/Current/file", "/file"),
    ] {
        assert_eq!(read_bytes(&*store, &ann, &path(file), 99).await?, content, "{file}");
    }
    Ok(())
}

#[tokio::test]
async fn what_takes_hadoop_ops_is_refused_as_unsupported() -> Result<()> {
    let home = tempfile::tempdir()?;
    let gate = Gate::open(Arc::new(MemoryStore::default()), home.path(), GateSettings::default())?;
    let chmod = Attributes { permission: Some(0o600), ..Attributes::default() };
    let error =
        gate.set_attributes(&Caller::admin("ann"), &StorePath::root(), chmod).await.unwrap_err();
    assert_eq!(error.kind, Kind::Unsupported);
    assert_eq!(error.message, "this store cannot change a file's attributes");
    Ok(())
}
