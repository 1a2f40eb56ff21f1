//! One suite for every store. Where stores could differ, HDFS's behaviour is the rule.
//!
//! [`conformance_tests!`](crate::conformance_tests) makes each case a test of its own.

mod permissions;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use howdah_common::{Attributes, Caller, Error, FileStatus, Kind, Result, StorePath};
use jiff::Timestamp;
use tokio::sync::oneshot;

pub use self::permissions::*;
use crate::{
    ByteStream, Store, WriteOptions, byte_stream, copy, data_files, find, glob, identify,
    read_bytes, walk, write_bytes,
};

/// Makes a test of each case. The expression, which may `.await`, gives a fresh [`Scratch`].
/// Attributes before it, such as `#[ignore]`, go on every test.
#[macro_export]
macro_rules! conformance_tests {
    (@each $attributes:tt $scratch:expr; $($case:ident)*) => {
        $($crate::conformance_tests!(@one $attributes $scratch; $case);)*
    };
    (@one [$(#[$attribute:meta])*] $scratch:expr; $case:ident) => {
        #[tokio::test]
        $(#[$attribute])*
        async fn $case() -> howdah_common::Result<()> {
            let scratch = $scratch;
            $crate::conformance::$case(&scratch).await?;
            scratch.remove().await
        }
    };
    ([$(#[$attribute:meta])*] $scratch:expr) => {
        $crate::conformance_tests!(@each [$(#[$attribute])*] $scratch;
            a_range_is_cut_to_the_file
            a_write_replaces_only_when_asked
            a_failed_or_dropped_write_leaves_nothing
            files_and_folders_are_not_confused
            listings_come_in_pages_in_byte_order
            a_rename_never_loses_data
            delete_and_summary_cover_whole_trees
            files_grow_shrink_and_join
            attributes_are_kept
            globs_and_datasets_pick_the_right_files
            folders_are_copied
            a_swapped_file_has_another_identity
            new_files_are_their_makers_and_others_only_read_them
            each_bit_of_a_mode_counts
            a_sticky_folder_keeps_each_users_own
        );
    };
}

/// An empty folder in the store under test.
pub struct Scratch {
    store: Arc<dyn Store>,
    caller: Caller,
    root: StorePath,
    _kept_alive: Box<dyn Send + Sync>,
}

impl Scratch {
    /// Makes a new folder in `/tmp`, as a `caller` who is no superuser. `keep_alive` is dropped with it.
    pub async fn new(
        store: Arc<dyn Store>,
        caller: Caller,
        keep_alive: impl Send + Sync + 'static,
    ) -> Result<Self> {
        let root = StorePath::parse(&format!("/tmp/conformance-{}", uuid::Uuid::new_v4()))?;
        store.make_folders(&caller, &root, None).await?;
        Ok(Self { store, caller, root, _kept_alive: Box::new(keep_alive) })
    }

    pub async fn remove(self) -> Result<()> {
        self.store.delete(&self.caller, &self.root, true).await.map(drop)
    }

    fn at(&self, name: &str) -> Result<StorePath> {
        self.root.join(name)
    }

    /// Each file holds its own name.
    async fn make(&self, names: &[&str]) -> Result<()> {
        let writes = names.iter().map(async |name| {
            write_bytes(&*self.store, &self.caller, &self.at(name)?, name.to_string()).await
        });
        futures::future::try_join_all(writes).await.map(drop)
    }

    async fn write(&self, name: &str, content: ByteStream, overwrite: bool) -> Result<()> {
        let options = WriteOptions { overwrite, ..WriteOptions::default() };
        self.store.write(&self.caller, &self.at(name)?, content, options).await
    }

    async fn read(&self, name: &str) -> Result<Bytes> {
        read_bytes(&*self.store, &self.caller, &self.at(name)?, 1 << 20).await
    }

    async fn status(&self, name: &str) -> Result<FileStatus> {
        self.store.status(&self.caller, &self.at(name)?).await
    }

    async fn make_folders(&self, name: &str) -> Result<()> {
        self.store.make_folders(&self.caller, &self.at(name)?, None).await
    }

    async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        self.store.rename(&self.caller, &self.at(from)?, &self.at(to)?, overwrite).await
    }

    fn names(&self, entries: &[FileStatus]) -> Vec<String> {
        entries.iter().filter_map(|entry| entry.path.below(&self.root)).map(Into::into).collect()
    }

    async fn tree(&self) -> Result<Vec<String>> {
        Ok(self.names(&walk(&*self.store, &self.caller, &self.root, |_| true).await?[1..]))
    }
}

#[track_caller]
fn refused<T>(outcome: Result<T>, kind: Kind) {
    let error = outcome.err();
    assert_eq!(error.as_ref().map(|error| error.kind), Some(kind), "{error:?}");
}

pub async fn a_range_is_cut_to_the_file(it: &Scratch) -> Result<()> {
    let data: Vec<u8> = (0..700_001_u32).map(|index| (index % 251) as u8).collect();
    it.write("f", byte_stream(data.clone()), false).await?;
    for (range, expected) in [
        (0..u64::MAX, &data[..]),
        (1..600_000, &data[1..600_000]),
        (699_998..800_000, &data[699_998..]),
        (700_001..u64::MAX, &[]),
        (900_000..900_010, &[]),
    ] {
        let (status, content) = it.store.read(&it.caller, &it.at("f")?, range.clone()).await?;
        assert_eq!(status.length, 700_001);
        assert!(content.try_collect::<Vec<_>>().await?.concat() == expected, "{range:?}");
    }
    it.write("empty", stream::empty().boxed(), false).await?;
    assert_eq!(it.read("empty").await?, "");
    refused(it.read("missing").await, Kind::NotFound);
    Ok(())
}

pub async fn a_write_replaces_only_when_asked(it: &Scratch) -> Result<()> {
    it.write("a/b/f", byte_stream("old"), false).await?;
    refused(it.write("a/b/f", byte_stream("new"), false).await, Kind::AlreadyExists);
    assert_eq!(it.read("a/b/f").await?, "old");
    it.write("a/b/f", byte_stream("newer"), true).await?;
    assert_eq!(it.read("a/b/f").await?, "newer");
    assert_eq!(it.tree().await?, ["a", "a/b", "a/b/f"]);
    Ok(())
}

pub async fn a_failed_or_dropped_write_leaves_nothing(it: &Scratch) -> Result<()> {
    it.make(&["f"]).await?;
    let start = || byte_stream(vec![b'x'; 2 << 20]);
    for name in ["f", "new/g"] {
        let broken = start().chain(stream::iter([Err(Error::new(Kind::Cancelled, "broke"))]));
        refused(it.write(name, broken.boxed(), true).await, Kind::Cancelled);
    }
    assert_eq!(it.tree().await?, ["f"]);

    let (stalled, has_stalled) = oneshot::channel();
    let stall = stream::once(async move {
        let _ = stalled.send(());
        std::future::pending().await
    });
    tokio::select! {
        outcome = it.write("f", start().chain(stall).boxed(), true) => panic!("{outcome:?}"),
        _ = has_stalled => {}
    }
    assert_eq!(it.read("f").await?, "f");
    // A store may clean up in the background.
    for _ in 0..1200 {
        if it.tree().await? == ["f"] {
            break;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    assert_eq!(it.tree().await?, ["f"]);
    Ok(())
}

pub async fn files_and_folders_are_not_confused(it: &Scratch) -> Result<()> {
    it.make(&["d/f"]).await?;
    it.make_folders("d").await?;
    let folder = it.status("d").await?;
    assert!(folder.is_folder() && folder.length == 0);
    refused(it.make_folders("d/f").await, Kind::AlreadyExists);
    refused(it.make_folders("d/f/x/y").await, Kind::NotADirectory);
    refused(it.write("d/f/x", byte_stream("x"), true).await, Kind::NotADirectory);
    refused(it.write("d", byte_stream("x"), true).await, Kind::IsADirectory);
    refused(it.read("d").await, Kind::IsADirectory);
    refused(it.status("d/f/x").await, Kind::NotFound);
    assert_eq!(it.tree().await?, ["d", "d/f"]);
    Ok(())
}

pub async fn listings_come_in_pages_in_byte_order(it: &Scratch) -> Result<()> {
    let names = ["é", "50%", "Z", "a+b", "a;b=c", "b c"];
    it.make(&names).await?;
    let first = it.store.list(&it.caller, &it.root, "", 4).await?;
    assert_eq!(it.names(&first.entries), names[..4]);
    assert_eq!(first.remaining, 2);
    let rest = it.store.list(&it.caller, &it.root, "a+b", 4).await?;
    assert_eq!(it.names(&rest.entries), names[4..]);
    assert_eq!(rest.remaining, 0);
    let file = it.store.list(&it.caller, &it.at("50%")?, "", 4).await?;
    assert_eq!((it.names(&file.entries), file.entries[0].length), (vec!["50%".into()], 3));
    refused(it.store.list(&it.caller, &it.at("missing")?, "", 4).await, Kind::NotFound);
    Ok(())
}

pub async fn a_rename_never_loses_data(it: &Scratch) -> Result<()> {
    it.make(&["a", "b", "d/f", "full/g"]).await?;
    it.make_folders("empty").await?;
    let before = it.tree().await?;
    for (from, to, overwrite, kind) in [
        ("a", "b", false, Kind::AlreadyExists),
        ("a", "a", true, Kind::AlreadyExists),
        ("d", "empty", false, Kind::AlreadyExists),
        ("missing", "c", false, Kind::NotFound),
        ("a", "missing/a", false, Kind::NotFound),
        ("a", "b/a", false, Kind::NotADirectory),
        ("d", "d/inner", false, Kind::InvalidArgument),
        ("d", "full", true, Kind::NotEmpty),
        ("a", "empty", true, Kind::InvalidArgument),
        ("d", "b", true, Kind::InvalidArgument),
    ] {
        let error = it.rename(from, to, overwrite).await.err();
        assert_eq!(error.as_ref().map(|error| error.kind), Some(kind), "{from} to {to}: {error:?}");
    }
    assert_eq!(it.tree().await?, before);
    it.rename("a", "b", true).await?;
    it.rename("d", "empty", true).await?;
    assert_eq!(it.read("b").await?, "a");
    assert_eq!(it.tree().await?, ["b", "empty", "empty/f", "full", "full/g"]);
    Ok(())
}

pub async fn delete_and_summary_cover_whole_trees(it: &Scratch) -> Result<()> {
    it.make(&["d/f", "d/e/_g"]).await?;
    let folder = it.at("d")?;
    let total = it.store.summary(&it.caller, &folder).await?;
    assert_eq!((total.files, total.folders, total.length), (2, 2, 9));
    refused(it.store.delete(&it.caller, &folder, false).await, Kind::NotEmpty);
    assert!(!it.store.delete(&it.caller, &it.at("d/f/x")?, false).await?);
    assert!(it.store.delete(&it.caller, &folder, true).await?);
    assert!(!it.store.delete(&it.caller, &folder, true).await?);
    assert_eq!(find(&*it.store, &it.caller, &folder).await?, None);
    refused(it.store.summary(&it.caller, &folder).await, Kind::NotFound);
    Ok(())
}

pub async fn files_grow_shrink_and_join(it: &Scratch) -> Result<()> {
    it.make(&["a", "bb", "ccc", "d/e"]).await?;
    let (store, caller, a) = (&it.store, &it.caller, it.at("a")?);
    store.append(caller, &a, byte_stream("+")).await?;
    refused(store.append(caller, &it.at("missing")?, byte_stream("+")).await, Kind::NotFound);
    refused(store.concat(caller, &a, &[it.at("bb")?, it.at("missing")?]).await, Kind::NotFound);
    refused(store.concat(caller, &a, &[it.at("d/e")?]).await, Kind::InvalidArgument);
    refused(store.concat(caller, &a, &[it.at("a")?]).await, Kind::InvalidArgument);
    store.concat(caller, &a, &[it.at("ccc")?, it.at("bb")?]).await?;
    assert_eq!(it.read("a").await?, "a+cccbb");
    assert_eq!(it.tree().await?, ["a", "d", "d/e"]);
    refused(store.truncate(caller, &a, 8).await, Kind::InvalidArgument);
    // A cut between two blocks is ready at once on HDFS too.
    assert!(store.truncate(caller, &a, 5).await?);
    assert_eq!(it.read("a").await?, "a+ccc");
    Ok(())
}

pub async fn attributes_are_kept(it: &Scratch) -> Result<()> {
    let options = WriteOptions { permission: Some(0o600), ..WriteOptions::default() };
    it.store.write(&it.caller, &it.at("f")?, byte_stream("x"), options).await?;
    it.store.make_folders(&it.caller, &it.at("d")?, Some(0o710)).await?;
    assert_eq!(
        (it.status("f").await?.permission, it.status("d").await?.permission),
        (0o600, 0o710)
    );
    let time = Timestamp::from_millisecond(1_600_000_000_123).map_err(Error::internal)?;
    let change =
        Attributes { permission: Some(0o664), modified: Some(time), ..Attributes::default() };
    it.store.set_attributes(&it.caller, &it.at("f")?, change.clone()).await?;
    let status = it.status("f").await?;
    assert_eq!((status.permission, status.modified), (0o664, time));
    assert!(status.accessed > time);
    refused(it.store.set_attributes(&it.caller, &it.at("missing")?, change).await, Kind::NotFound);
    Ok(())
}

pub async fn globs_and_datasets_pick_the_right_files(it: &Scratch) -> Result<()> {
    let hidden = ["_s/out/_SUCCESS", "_s/out/.part-0.crc", "_s/out/_logs/x"];
    it.make(&[&hidden[..], &["_s/out/part-0", "_s/out/day=1/part-1", "top"]].concat()).await?;
    let files = data_files(&*it.store, &it.caller, &it.at("_s/out")?).await?;
    assert_eq!(it.names(&files), ["_s/out/day=1/part-1", "_s/out/part-0"]);
    refused(data_files(&*it.store, &it.caller, &it.at("missing")?).await, Kind::NotFound);
    for (pattern, expected) in [
        ("*/out/part-?", &["_s/out/part-0"][..]),
        ("{top,_s/out/*/part-[0-9],t*}", &["_s/out/day=1/part-1", "top"]),
        ("_s/out/_*", &["_s/out/_SUCCESS", "_s/out/_logs"]),
        ("top/*", &[]),
        ("missing/*", &[]),
    ] {
        let found = glob(&*it.store, &it.caller, &format!("{}/{pattern}", it.root)).await?;
        assert_eq!(it.names(&found), expected, "{pattern}");
    }
    Ok(())
}

pub async fn folders_are_copied(it: &Scratch) -> Result<()> {
    it.make(&["new/d/f"]).await?;
    let (store, caller) = (&*it.store, &it.caller);
    let new = it.at("new")?;
    refused(copy(store, caller, &new, &it.at("new/d/copy")?, false).await, Kind::InvalidArgument);
    copy(store, caller, &new, &it.at("x/y")?, false).await?;
    assert_eq!(it.read("x/y/d/f").await?, "new/d/f");
    assert_eq!(it.tree().await?, ["new", "new/d", "new/d/f", "x", "x/y", "x/y/d", "x/y/d/f"]);
    Ok(())
}

pub async fn a_swapped_file_has_another_identity(it: &Scratch) -> Result<()> {
    it.make(&["d/deep/a", "e/deep/a"]).await?;
    let (store, caller) = (&*it.store, &it.caller);
    let modified = Some(it.status("d/deep/a").await?.modified);
    let same_time = Attributes { modified, ..Attributes::default() };
    store.set_attributes(caller, &it.at("e/deep/a")?, same_time).await?;
    let (folder, file) = (it.at("d")?, it.at("d/deep/a")?);
    let before = [identify(store, caller, &folder).await?, identify(store, caller, &file).await?];
    assert_eq!(identify(store, caller, &folder).await?, before[0]);
    it.rename("e/deep/a", "d/deep/a", true).await?;
    assert_ne!(identify(store, caller, &folder).await?, before[0]);
    assert_ne!(identify(store, caller, &file).await?, before[1]);
    Ok(())
}
