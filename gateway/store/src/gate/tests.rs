//! The gate on a local store, which fails or stops dead at any chosen commit.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    ops::Range,
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicI64, Ordering::SeqCst},
    },
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use howdah_common::{
    Attributes, Caller, Error, FileStatus, Kind, Listing, Removal, Result, StorePath, Summary,
};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};

use super::*;
use crate::{
    ByteStream, Deletion, FileAccess, HadoopOps, IfExists, LocalStore, RenameReach, SpecialFolders,
    Store, WriteOptions, byte_stream, identify, read_bytes, walk,
};

/// Fails one commit, after so many. If `stays_down`, it fails every later one too. It has the
/// zones /zone and /out/pii, whose edges no commit crosses.
struct FaultyStore {
    inner: LocalStore,
    commits_left: AtomicI64,
    stays_down: AtomicBool,
    reaches_asked: AtomicI64,
    /// What another program does just after the next write.
    meanwhile: Mutex<Option<Box<dyn FnOnce() + Send>>>,
    /// It exists while a change is made.
    changes_lock: PathBuf,
}

fn reach_in(folder: &StorePath) -> RenameReach {
    let zone = ["/zone", "/out/pii"].map(path).into_iter().find(|it| folder.below(it).is_some());
    let top = zone.clone().unwrap_or_else(StorePath::root);
    RenameReach { top, zone, ..RenameReach::whole_store() }
}

#[async_trait]
impl Store for FaultyStore {
    async fn commit(
        &self,
        by: &Caller,
        from: &StorePath,
        to: &StorePath,
        if_exists: IfExists,
    ) -> Result<()> {
        let left = self.commits_left.fetch_sub(1, SeqCst);
        if left == 0 || left < 0 && self.stays_down.load(SeqCst) {
            return Err(Error::unavailable("the store is down"));
        }
        let [source, target] = [from, to].map(|it| reach_in(&it.parent().unwrap()));
        assert!(source.joins(&target), "{from} to {to}");
        self.inner.commit(by, from, to, if_exists).await
    }
    async fn reach_in(&self, _: &Caller, folder: &StorePath) -> Result<RenameReach> {
        self.reaches_asked.fetch_add(1, SeqCst);
        Ok(reach_in(folder))
    }
    async fn may_hold_zones(&self, _: &Caller, _: &StorePath) -> Result<bool> {
        Ok(true)
    }
    async fn trash_interval(&self, _: &Caller, _: &StorePath) -> Result<Duration> {
        assert!(!self.changes_lock.exists(), "the trash is expired under the lock");
        Ok(Duration::ZERO)
    }
    fn uri(&self, path: &StorePath) -> String {
        self.inner.uri(path)
    }
    async fn status(&self, by: &Caller, path: &StorePath) -> Result<FileStatus> {
        self.inner.status(by, path).await
    }
    async fn check_access(&self, by: &Caller, path: &StorePath, access: FileAccess) -> Result<()> {
        self.inner.check_access(by, path, access).await
    }
    async fn list(&self, by: &Caller, at: &StorePath, after: &str, most: usize) -> Result<Listing> {
        self.inner.list(by, at, after, most).await
    }
    async fn change_marks(
        &self,
        by: &Caller,
        at: &StorePath,
    ) -> Result<BTreeMap<StorePath, String>> {
        self.inner.change_marks(by, at).await
    }
    async fn make_folders(&self, by: &Caller, path: &StorePath, mode: Option<u16>) -> Result<()> {
        self.inner.make_folders(by, path, mode).await
    }
    async fn read(
        &self,
        by: &Caller,
        at: &StorePath,
        range: Range<u64>,
    ) -> Result<(FileStatus, ByteStream)> {
        self.inner.read(by, at, range).await
    }
    async fn write(
        &self,
        by: &Caller,
        at: &StorePath,
        bytes: ByteStream,
        how: WriteOptions,
    ) -> Result<()> {
        self.inner.write(by, at, bytes, how).await?;
        if let Some(act) = self.meanwhile.lock().unwrap().take() {
            act();
        }
        Ok(())
    }
    async fn delete(&self, by: &Caller, path: &StorePath, recursive: bool) -> Result<Deletion> {
        self.inner.delete(by, path, recursive).await
    }
    async fn summary(&self, by: &Caller, path: &StorePath) -> Result<Summary> {
        self.inner.summary(by, path).await
    }
    fn hadoop_ops(&self) -> Option<&dyn HadoopOps> {
        self.inner.hadoop_ops()
    }
}

struct TwoTables;

impl TableFolders for TwoTables {
    fn all(&self) -> Result<Vec<Arc<TableFolder>>> {
        let table = |name: &str, owns_files, folders: [&str; 2]| TableFolder {
            owner: "ann".into(),
            name: name.into(),
            owns_files,
            location: path(folders[0]),
            folders: folders.map(String::from).into(),
        };
        Ok(vec![
            table("managed", true, ["/wh/managed", "/far/part"]).into(),
            table("external", false, ["/data/external", "/data/external/d=1"]).into(),
        ])
    }
}

struct GateScene {
    gate: Gate,
    store: Arc<FaultyStore>,
    ann: Caller,
    home: tempfile::TempDir,
}

fn path(text: &str) -> StorePath {
    text.parse().unwrap()
}

const RECURSIVE: DeleteOptions = DeleteOptions { recursive: true, skip_trash: false };

impl GateScene {
    /// Each file holds its own path.
    fn with(files: &[&str]) -> Self {
        let home = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let inner = LocalStore::open(home.path().join("files"), &Default::default()).unwrap();
        let store = Arc::new(FaultyStore {
            inner,
            commits_left: i64::MAX.into(),
            stays_down: false.into(),
            reaches_asked: 0.into(),
            meanwhile: Mutex::default(),
            changes_lock: home.path().join("gateway/gate/locks/changes"),
        });
        let settings = GateSettings {
            places: SpecialFolders {
                warehouse: Some(path("/wh")),
                hive_warehouses: vec![path("/apps/hive")],
                own: vec!["/tmp/howdah-{user}".into(), "/user/{user}/howdah/runs".into()],
            },
            tables: Some(Arc::new(TwoTables)),
            keep_trash: Duration::from_secs(3 * 24 * 3600),
        };
        let gate = Gate::open(store.clone(), home.path(), settings).unwrap();
        let scene = Self { gate, store, ann: Caller::admin("ann"), home };
        files.iter().for_each(|file| scene.put(file, file));
        scene
    }

    fn put(&self, file: &str, text: &str) {
        let file = self.home.path().join(format!("files{file}"));
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    /// Each file below `folder`, with what it holds.
    async fn files(&self, folder: &str) -> Vec<String> {
        let store = &*self.store;
        let folder = path(folder);
        let mut files = Vec::new();
        for entry in walk(store, &self.ann, &folder, |_| true).await.unwrap_or_default() {
            if let Ok(bytes) = read_bytes(store, &self.ann, &entry.path, 1 << 30).await {
                let name = entry.path.below(&folder).unwrap();
                files.push(format!("{name}={:.40}", String::from_utf8_lossy(&bytes)));
            }
        }
        files
    }

    fn make_expiry_due(&self) {
        let note = fs::File::open(self.home.path().join("gateway/gate/trash/ann")).unwrap();
        note.set_modified(SystemTime::now() - Duration::from_secs(25 * 3600)).unwrap();
    }

    async fn trashed(&self) -> Vec<String> {
        self.files("/user/ann/.Trash/Current").await
    }
}

#[tokio::test]
async fn what_must_stay_is_refused_and_the_rest_is_not() {
    let it = GateScene::with(&[
        "/user/ann/howdah/runs/p/1/part",
        "/tmp/howdah-bo/results/r",
        "/out/deep/.howdah/f.csv/format-1-f",
        "/out/deep/.howdah/f.csv/v1",
        "/t/_howdah/p/format-1-t",
        "/t/_howdah/p/v2/part",
        "/t/_howdah/p/v3.partial/part",
        "/failed/.howdah/g.csv/format-1-g",
    ]);
    let table = |name: &str| Destroyer::Table(name.into());
    let by_path = Destroyer::ByPath;
    for (target, by, cause) in [
        ("/", &by_path, Some("the root")),
        ("/user", &by_path, Some("every home")),
        ("/user/bo", &table("mine"), Some("a home folder")),
        ("/wh", &table("mine"), Some("the warehouse")),
        ("/apps", &Destroyer::HiveTable, Some("the warehouse")),
        ("/apps/hive/d.db/t", &by_path, Some("Hive's")),
        ("/apps/hive/d.db/t", &Destroyer::HiveTable, None),
        ("/apps/hive/t/day=1", &by_path, None),
        ("/tmp", &by_path, Some("Howdah's own")),
        ("/tmp/howdah-bo/results", &by_path, Some("Howdah's own")),
        ("/tmp/other", &by_path, None),
        ("/user/ann/howdah", &by_path, Some("Howdah's own")),
        ("/user/ann/howdah/runs/p/1/part", &by_path, Some("Howdah's own")),
        ("/user/ann/howdah/runs/p/2", &by_path, None),
        ("/user/ann/howdah/notes", &by_path, None),
        ("/out", &by_path, Some("result `f`")),
        ("/out/deep/.howdah/f.csv/v1", &by_path, Some("result `f`")),
        ("/out/deep/f.csv", &by_path, None),
        ("/t/_howdah/p/v2/new", &table("t"), Some("result `t`")),
        ("/t/_howdah/p/v3.partial", &table("staging"), None),
        ("/failed", &by_path, None),
        ("/wh/managed/part", &by_path, Some("table `managed`")),
        ("/far", &by_path, Some("table `managed`")),
        ("/wh/managed", &table("managed"), None),
        ("/wh/managed2", &by_path, None),
        ("/data", &by_path, Some("table `external`")),
        ("/data/external", &by_path, None),
        ("/data/external/d=1", &table("mine"), Some("table `external`")),
        ("/", &Destroyer::Unchecked, None),
    ] {
        let refusal = it.gate.check(&it.ann, &path(target), by).await.err();
        let message = refusal.map(|error| error.message);
        assert_eq!(message.is_some(), cause.is_some(), "{target} by {by:?}: {message:?}");
        assert!(message.iter().all(|it| it.contains(cause.unwrap())), "{target}: {message:?}");
    }
}

#[tokio::test]
async fn whatever_is_deleted_or_replaced_is_in_the_trash() {
    let it = GateScene::with(&["/a/x", "/b", "/c", "/d", "/e", "/new/c", "/new/d", "/big"]);
    let gate = &it.gate;
    let ann = &it.ann;
    let removal = gate.delete(ann, &path("/a"), RECURSIVE).await.unwrap();
    assert_eq!(removal, Removal::Trashed(path("/user/ann/.Trash/Current/a")));
    let overwrite = WriteOptions { overwrite: true, ..WriteOptions::default() };
    gate.write(ann, &path("/b"), byte_stream("new"), overwrite).await.unwrap();
    gate.rename(ann, &path("/new/c"), &path("/c"), true).await.unwrap();
    gate.copy(ann, &path("/new/d"), &path("/d"), true).await.unwrap();
    gate.replace(ann, &path("/new"), &path("/e")).await.unwrap();
    assert_eq!(it.trashed().await, ["a/x=/a/x", "b=/b", "c=/c", "d=/d", "e=/e"]);
    assert_eq!(
        it.files("/").await[..5],
        ["b=new", "big=/big", "c=/new/c", "d=/new/d", "e/d=/new/d"]
    );

    // This store has no links, and would not copy so much.
    it.put("/big", &"x".repeat(17 << 20));
    gate.write(ann, &path("/big"), byte_stream("small"), overwrite).await.unwrap();
    assert!(gate.trash().usage(ann).await.unwrap().bytes > 17 << 20);
    let full = gate.trash().explain(ann, Error::new(Kind::NoSpace, "full")).await;
    assert!(full.hint.unwrap().contains("holds 17.0 MiB"));
}

#[tokio::test]
async fn names_that_meet_in_the_trash_all_stay() {
    let it = GateScene::with(&[]);
    for file in ["/a", "/a", "/a/b", "/a/b"] {
        it.put(file, file);
        it.gate.delete(&it.ann, &path(file), RECURSIVE).await.unwrap();
    }
    assert_eq!(it.trashed().await.len(), 4);
    let again = it.gate.delete(&it.ann, &path("/user/ann/.Trash/Current"), RECURSIVE).await;
    assert_eq!((again, it.files("/").await), (Ok(Removal::ForGood), Vec::new()));
}

#[tokio::test]
async fn deletes_of_one_millisecond_get_names_of_their_own() {
    let it = GateScene::with(&["/taken/a7", "/taken/a8"]);
    let time = Timestamp::from_millisecond(7).unwrap();
    let trash = it.gate.trash().prepare(&it.ann, &path("/a")).await.unwrap();
    let place = trash.numbered(&path("/taken"), "a", time).await;
    assert_eq!(place, Ok(path("/taken/a9")));
}

#[tokio::test]
async fn a_day_on_the_trash_drops_only_what_has_expired() {
    let checkpoint = |hours: i64| {
        let made =
            TimeZone::system().to_datetime(Timestamp::now() - SignedDuration::from_hours(hours));
        format!("/user/ann/.Trash/{}/{hours}", made.strftime("%y%m%d%H%M%S"))
    };
    let it =
        GateScene::with(&[&checkpoint(75), &checkpoint(69), "/user/ann/.Trash/mine", "/a", "/b"]);
    it.gate.delete(&it.ann, &path("/a"), RECURSIVE).await.unwrap();
    assert_eq!(it.files("/user").await.len(), 4);

    it.make_expiry_due();
    it.gate.delete(&it.ann, &path("/b"), RECURSIVE).await.unwrap();
    assert_eq!(it.trashed().await, ["b=/b"]);
    let left = it.files("/user").await;
    let names = left.iter().map(|file| file.split('=').next().unwrap().rsplit('/').next().unwrap());
    assert_eq!(names.collect::<Vec<_>>(), ["69", "a", "b", "mine"]);
}

#[tokio::test]
async fn a_change_cut_off_at_any_commit_is_whole_or_absent() {
    let before = ["gone/x=/t/gone/x", "p1/x=/t/p1/x", "p2/x=/t/p2/x"];
    let after = ["deep/p3/x=/s/3/x", "p1/x=/s/1/x", "p2/x=/t/p2/x", "p2/y=/s/y"];
    for (commits, stays_down) in (0..8).flat_map(|count| [(count, false), (count, true)]) {
        let it = GateScene::with(&["/t/p1/x", "/t/p2/x", "/t/gone/x", "/s/1/x", "/s/y", "/s/3/x"]);
        let record = it.home.path().join("record");
        fs::write(&record, "old").unwrap();
        let mut change = StoreChange::default();
        change.replace(path("/s/1"), path("/t/p1"), Destroyer::ByPath);
        change.add(path("/s/y"), path("/t/p2/y"));
        change.replace(path("/s/3"), path("/t/deep/p3"), Destroyer::ByPath);
        change.remove(path("/t/gone"), Destroyer::ByPath);
        change.record(HomeRecord { path: record.clone(), content: Some("new".into()) });

        it.store.commits_left.store(commits, SeqCst);
        it.store.stays_down.store(stays_down, SeqCst);
        let is_made = it.gate.commit(&it.ann, change).await.is_ok();
        assert_eq!(is_made, commits >= 5);
        // As when a job's scratch folder is cleared before anyone has undone its change.
        fs::remove_dir_all(it.home.path().join("files/s")).unwrap();
        it.store.commits_left.store(i64::MAX, SeqCst);
        it.gate.settle().await.unwrap();

        assert_eq!(it.files("/t").await, if is_made { &after[..] } else { &before }, "{commits}");
        assert_eq!(fs::read_to_string(record).unwrap(), if is_made { "new" } else { "old" });
        assert_eq!(it.trashed().await.len(), if is_made { 2 } else { 0 });
        assert_eq!(it.home.path().join("files/t/deep").exists(), is_made);
        assert_eq!(it.gate.transactions.journal_files().unwrap().len(), 0);
    }
}

#[tokio::test]
async fn a_change_into_a_zone_is_whole_or_absent_and_leaves_no_copies() {
    let before = ["gone=/zone/gone", "p/x=/zone/p/x"];
    let after = [
        ".Trash/ann/Current/zone/gone=/zone/gone",
        ".Trash/ann/Current/zone/p/x=/zone/p/x",
        "new=/s/new",
        "p/y=/s/p/y",
    ];
    for (commits, stays_down) in (0..10).flat_map(|count| [(count, false), (count, true)]) {
        let it = GateScene::with(&["/zone/gone", "/zone/p/x", "/s/new", "/s/p/y"]);
        it.store.commits_left.store(commits, SeqCst);
        it.store.stays_down.store(stays_down, SeqCst);
        let is_made = it.gate.replace(&it.ann, &path("/s"), &path("/zone")).await.is_ok();
        assert_eq!(is_made, commits >= 6);
        it.store.commits_left.store(i64::MAX, SeqCst);
        it.gate.settle().await.unwrap();
        it.gate.sweep().await.unwrap();

        assert_eq!(
            it.files("/zone").await,
            if is_made { &after[..] } else { &before },
            "{commits}"
        );
        assert_eq!(it.files("/s").await.len(), if is_made { 0 } else { 2 });
        assert_eq!(it.trashed().await.len(), if is_made { 2 } else { 0 });
        assert!(it.gate.scratch.keys().is_empty());
    }
}

#[tokio::test]
async fn what_changes_while_it_is_copied_across_an_edge_is_not_moved() {
    let rewrite: fn(PathBuf) = |folder| fs::write(folder.join("x"), "/in/x, and more").unwrap();
    let add: fn(PathBuf) = |folder| fs::write(folder.join("y"), "").unwrap();
    let take: fn(PathBuf) = |folder| fs::remove_file(folder.join("x")).unwrap();
    for (source, act, left) in [("/in/x", rewrite, 1), ("/in", add, 2), ("/in/x", take, 0)] {
        let it = GateScene::with(&["/in/x", "/zone/old"]);
        let folder = it.home.path().join("files/in");
        *it.store.meanwhile.lock().unwrap() = Some(Box::new(move || act(folder)));
        let mut change = StoreChange::default();
        change.add(path(source), path("/zone/new"));
        assert_eq!(it.gate.commit(&it.ann, change).await.unwrap_err().kind, Kind::Conflict);
        assert_eq!(it.files("/zone").await, ["old=/zone/old"]);
        assert_eq!(it.files("/in").await.len(), left);
    }
}

#[tokio::test]
async fn of_what_is_moved_across_an_edge_only_a_users_original_is_kept() {
    let it = GateScene::with(&["/in/x", "/in/y", "/tmp/howdah-ann/job/z", "/zone/y"]);
    let mut change = StoreChange::default();
    change.add(path("/in/x"), path("/zone/x"));
    change.add(path("/tmp/howdah-ann/job/z"), path("/zone/z"));
    it.gate.commit(&it.ann, change).await.unwrap();
    it.gate.replace(&it.ann, &path("/in/y"), &path("/zone/y")).await.unwrap();
    assert_eq!(it.trashed().await, ["in/x=/in/x", "in/y=/in/y"]);
    assert_eq!(it.files("/zone").await[1..], ["x=/in/x", "y=/in/y", "z=/tmp/howdah-ann/job/z"]);
    assert!(it.files("/tmp").await.is_empty());
}

#[tokio::test]
async fn a_folder_that_is_copied_across_an_edge_keeps_its_rights() {
    let it = GateScene::with(&["/zone/old"]);
    let private = path("/s/private");
    it.store.make_folders(&it.ann, &private, Some(0o700)).await.unwrap();
    let group = Attributes { group: Some("auditors".into()), ..Attributes::default() };
    it.gate.set_attributes(&it.ann, &private, group).await.unwrap();
    it.gate.replace(&it.ann, &path("/s"), &path("/zone/new")).await.unwrap();
    let moved = it.store.status(&it.ann, &path("/zone/new/private")).await.unwrap();
    assert_eq!((moved.permission, &*moved.group), (0o700, "auditors"));
}

#[tokio::test]
async fn a_folder_that_holds_a_zone_is_neither_replaced_nor_copied_away() {
    let it = GateScene::with(&["/out/pii/x", "/s/pii/y", "/zone/old"]);
    for (draft, target) in [("/s", "/out"), ("/out", "/zone/new"), ("/out/pii", "/zone/new")] {
        let error = it.gate.replace(&it.ann, &path(draft), &path(target)).await.unwrap_err();
        assert!(error.message.contains("`/out/pii`"), "{error}");
        assert_eq!(it.files("/out").await, ["pii/x=/out/pii/x"]);
    }
}

#[tokio::test]
async fn each_partition_of_an_overwrite_costs_one_question_about_zones() {
    const PARTITIONS: i64 = 20;
    let it = GateScene::with(&[]);
    let mut change = StoreChange::default();
    for number in 0..PARTITIONS {
        let [new, old] = ["s", "t"].map(|top| format!("/{top}/p{number}"));
        it.put(&format!("{new}/x"), "new");
        it.put(&format!("{old}/x"), "old");
        change.replace(path(&new), path(&old), Destroyer::ByPath);
    }
    assert_eq!(it.gate.commit(&it.ann, change).await.unwrap().len(), PARTITIONS as usize);
    let asked = it.store.reaches_asked.load(SeqCst);
    assert!(asked < PARTITIONS + 10, "{asked}");
}

#[tokio::test]
async fn what_was_trashed_is_found_after_a_checkpoint() {
    let it = GateScene::with(&["/t/a"]);
    it.gate.delete(&it.ann, &path("/t/a"), RECURSIVE).await.unwrap();
    let trash = it.gate.trash();
    let place = path("/user/ann/.Trash/Current/t/a");
    assert_eq!(trash.locate(&it.ann, &place).await.unwrap().as_ref(), Some(&place));
    trash.expunge(&it.ann).await.unwrap();
    let moved = trash.locate(&it.ann, &place).await.unwrap().unwrap();
    assert_ne!(moved, place);
    assert_eq!(it.files(moved.parent().unwrap().as_str()).await, ["a=/t/a"]);
    trash.empty(&it.ann).await.unwrap();
    assert_eq!(trash.locate(&it.ann, &place).await.unwrap(), None);
}

#[tokio::test]
async fn the_trash_is_expired_outside_the_lock_and_once_a_day_even_if_that_fails() {
    let it = GateScene::with(&["/a", "/b", "/s/x", "/t/x"]);
    it.gate.delete(&it.ann, &path("/a"), RECURSIVE).await.unwrap();
    it.make_expiry_due();
    it.store.commits_left.store(0, SeqCst);
    it.gate.trash().expire_if_due(&it.ann).await.unwrap_err();
    it.gate.delete(&it.ann, &path("/b"), RECURSIVE).await.unwrap();
    assert_eq!(it.trashed().await, ["a=/a", "b=/b"]);

    it.make_expiry_due();
    it.gate.replace(&it.ann, &path("/s"), &path("/t")).await.unwrap();
    assert_eq!(it.trashed().await, ["t/x=/t/x"]);
}

#[tokio::test]
async fn a_watch_sees_changes_to_its_own_folders_begun_before_or_after_it() {
    let it = GateScene::with(&["/t/p/x", "/s/1/x", "/s/2/x"]);
    let folders = |folder| BTreeSet::from([path(folder)]);
    let early = it.gate.watch().unwrap();
    it.gate.replace(&it.ann, &path("/s/1"), &path("/t/p")).await.unwrap();
    for (folder, is_seen) in [("/t", true), ("/t/p/x", true), ("/t/q", false)] {
        assert_eq!(early.has_seen_change(&folders(folder)), Ok(is_seen), "{folder}");
    }
    assert_eq!(it.gate.watch().unwrap().has_seen_change(&folders("/t")), Ok(false));

    it.store.commits_left.store(1, SeqCst);
    it.store.stays_down.store(true, SeqCst);
    it.gate.replace(&it.ann, &path("/s/2"), &path("/t/p")).await.unwrap_err();
    assert_eq!(it.gate.watch().unwrap().has_seen_change(&folders("/t")), Ok(true));
}

#[tokio::test]
async fn a_file_rewritten_with_its_old_length_and_time_has_another_identity() {
    let it = GateScene::with(&["/d/sub/x"]);
    let identity = async || identify(&*it.store, &it.ann, &path("/d")).await.unwrap();
    let file = it.home.path().join("files/d/sub/x");
    let first = identity().await;
    it.put("/d/_SUCCESS", "");
    assert_eq!(identity().await, first);

    let modified = file.metadata().unwrap().modified().unwrap();
    // The kernel's clock for files ticks every few milliseconds.
    tokio::time::sleep(Duration::from_millis(20)).await;
    it.put("/d/sub/x", "/d/sub/y");
    fs::File::open(file).unwrap().set_modified(modified).unwrap();
    assert_ne!(identity().await, first);
}
