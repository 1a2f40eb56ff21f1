//! The conformance suites on a local store, and what only it has to get right.

use std::{fs, os::unix::fs::symlink, path::Path, sync::Arc};

use futures::{StreamExt, stream};
use howdah_common::{Attributes, Caller, Kind, Result, Role, StorePath, os_user};

use super::store::LocalStore;
use crate::{
    Deletion, HadoopOps, SpecialFolders, Store, WriteOptions, byte_stream,
    conformance::ScratchFolder, list_all, read_bytes, write_bytes,
};

crate::conformance_tests!([] scratch().await?);
crate::hadoop_conformance_tests!([] scratch().await?);

async fn scratch() -> Result<ScratchFolder> {
    let folder = tempfile::tempdir()?;
    ScratchFolder::new(Arc::new(open(folder.path())), user("ann"), folder).await
}

fn open(root: &Path) -> LocalStore {
    let own = vec!["/tmp/howdah-{user}".into(), "/user/{user}/howdah/runs".into()];
    let places = SpecialFolders {
        warehouse: Some(path("/user/howdah/warehouse")),
        own,
        ..SpecialFolders::default()
    };
    LocalStore::open(root, &places).unwrap()
}

fn user(name: &str) -> Caller {
    Caller::new(name, [Role::Read, Role::Write])
}

async fn rights(store: &LocalStore, at: &str) -> String {
    let found = store.status(&Caller::admin("admin"), &path(at)).await.unwrap();
    format!(
        "{} {:o}",
        if found.owner == os_user() { "account" } else { &found.owner },
        found.permission
    )
}

#[track_caller]
fn assert_denied<T>(outcome: Result<T>) {
    assert_eq!(outcome.err().map(|error| error.kind), Some(Kind::PermissionDenied));
}

fn path(text: &str) -> StorePath {
    text.parse().unwrap()
}

#[tokio::test]
async fn a_link_never_leads_out_of_the_root() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("root");
    let secret = folder.path().join("secret");
    let store = open(&root);
    let ann = Caller::admin("ann");
    fs::write(&secret, "secret").unwrap();
    fs::write(root.join("plain"), "plain").unwrap();
    symlink(&secret, root.join("absolute")).unwrap();
    symlink("..", root.join("up")).unwrap();
    symlink("plain", root.join("inside")).unwrap();

    for outside in [path("/absolute"), path("/up/secret")] {
        let mode = Attributes { permission: Some(0o777), ..Attributes::default() };
        assert_denied(read_bytes(&store, &ann, &outside, 99).await);
        assert_denied(write_bytes(&store, &ann, &outside, "x").await);
        assert_denied(store.append(&ann, &outside, byte_stream("x")).await);
        assert_denied(store.truncate(&ann, &outside, 0).await);
        assert_denied(store.rename(&ann, &outside, &path("/taken"), false).await);
        assert_denied(store.set_attributes(&ann, &outside, mode).await);
    }
    let listed = list_all(&store, &ann, &StorePath::root()).await.unwrap();
    assert_eq!(listed.iter().map(|it| it.path.name()).collect::<Vec<_>>(), ["inside", "plain"]);
    assert!(store.delete(&ann, &path("/up/secret"), false).await.is_err());
    assert_eq!(store.delete(&ann, &path("/up"), true).await.unwrap(), Deletion::Deleted);
    assert_eq!(fs::read_to_string(secret).unwrap(), "secret");
}

#[tokio::test]
async fn a_file_has_one_appender_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    let ann = Caller::admin("ann");
    let file = path("/f");
    write_bytes(&store, &ann, &file, "a").await.unwrap();
    let rival = store.clone();
    let content = stream::once(async move {
        let second = rival.append(&Caller::admin("ann"), &path("/f"), byte_stream("!")).await;
        assert_eq!(second.unwrap_err().kind, Kind::Conflict);
        Ok("b".into())
    });
    store.append(&ann, &file, content.boxed()).await.unwrap();
    assert_eq!(read_bytes(&store, &ann, &file, 9).await.unwrap(), "ab");
}

#[tokio::test]
async fn the_root_stays_and_no_file_becomes_set_user_id() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    let ann = Caller::admin("ann");
    let file = path("/f");
    let options = WriteOptions { permission: Some(0o6755), ..WriteOptions::default() };
    store.write(&ann, &file, byte_stream("x"), options).await.unwrap();
    assert_eq!(store.delete(&ann, &StorePath::root(), true).await.unwrap(), Deletion::Nothing);
    let mode = fs::metadata(folder.path().join("f")).unwrap().permissions();
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&mode) & 0o7777, 0o755);
    assert_eq!(store.status(&ann, &file).await.unwrap().owner, "ann");
}

#[tokio::test]
async fn nobody_gains_by_making_one_of_howdahs_folders_first() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    let bob = user("bob");
    store.make_folders(&bob, &path("/mine"), Some(0o777)).await.unwrap();
    assert_denied(write_bytes(&store, &bob, &path("/tmp"), "x").await);
    assert_denied(store.rename(&bob, &path("/mine"), &path("/user"), false).await);
    for place in ["/user/bob/f", "/tmp/howdah-bob/f", "/user/howdah/warehouse/a.db/t/f"] {
        write_bytes(&store, &bob, &path(place), "x").await.unwrap();
    }
    for place in ["/user/ann", "/tmp/howdah-ann", "/user/howdah/other"] {
        assert_denied(store.make_folders(&bob, &path(place), None).await);
        assert_denied(write_bytes(&store, &bob, &path(&format!("{place}/f")), "x").await);
        assert_denied(store.rename(&bob, &path("/mine"), &path(place), false).await);
    }
    assert_denied(store.rename(&bob, &path("/tmp"), &path("/mine/tmp"), false).await);
    store.make_folders(&Caller::admin("admin"), &path("/user/ann"), Some(0o755)).await.unwrap();
    write_bytes(&store, &user("howdah"), &path("/user/howdah/notes"), "x").await.unwrap();
    for (place, expected) in [
        ("/", "account 1777"),
        ("/tmp", "account 1777"),
        ("/user", "account 755"),
        ("/user/ann", "ann 700"),
        ("/tmp/howdah-bob", "bob 700"),
        ("/user/howdah/warehouse/a.db", "account 1777"),
        ("/user/howdah/warehouse/a.db/t", "bob 755"),
    ] {
        assert_eq!(rights(&store, place).await, expected, "{place}");
    }
    assert_denied(read_bytes(&store, &bob, &path("/user/howdah/notes"), 9).await);
}

#[tokio::test]
async fn a_link_is_held_to_the_rights_of_where_it_leads() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    let ann = user("ann");
    write_bytes(&store, &ann, &path("/user/ann/f"), "x").await.unwrap();
    symlink("../user/ann", folder.path().join("user/../user/to-ann")).unwrap();
    symlink("loop", folder.path().join("loop")).unwrap();
    assert_eq!(read_bytes(&store, &ann, &path("/user/to-ann/f"), 9).await.unwrap(), "x");
    assert_denied(read_bytes(&store, &user("bob"), &path("/user/to-ann/f"), 9).await);
    assert_eq!(store.status(&ann, &path("/loop")).await.unwrap_err().kind, Kind::InvalidArgument);
}

#[tokio::test]
async fn a_file_from_outside_does_not_change_hands_by_a_move() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    let ann = user("ann");
    let bob = user("bob");
    store.make_folders(&ann, &path("/drop"), Some(0o777)).await.unwrap();
    store.make_folders(&bob, &path("/user/bob"), None).await.unwrap();
    fs::write(folder.path().join("drop/f"), "x").unwrap();
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o600);
    fs::set_permissions(folder.path().join("drop/f"), private).unwrap();
    store.rename(&bob, &path("/drop/f"), &path("/user/bob/f"), false).await.unwrap();
    assert_eq!(rights(&store, "/user/bob/f").await, "ann 600");
}

#[tokio::test]
async fn a_group_is_that_of_this_machines_account() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    let file = path("/f");
    let options = WriteOptions { permission: Some(0o640), ..WriteOptions::default() };
    store.write(&user("ann"), &file, byte_stream("x"), options).await.unwrap();
    assert_eq!(read_bytes(&store, &user(&os_user()), &file, 9).await.unwrap(), "x");
    assert_denied(read_bytes(&store, &user("no-such-account"), &file, 9).await);
}

#[tokio::test]
async fn a_store_without_owners_stays_open_to_all_and_is_opened_up_once() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("files");
    let record = folder.path().join("record");
    let old_files = ["data/day/f", "user/ann/f", "user/howdah/warehouse/t/f"];
    let own_files = ["user/ann/howdah/runs/f", "tmp/howdah-ann/f"];
    for file in old_files.iter().chain(&own_files) {
        fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        fs::write(root.join(file), "old").unwrap();
    }
    let store = open(&root);
    let ann = user("ann");
    let bob = user("bob");
    store.adopt_once(&record).unwrap();
    for file in old_files.map(|file| path(&format!("/{file}"))) {
        store.append(&ann, &file, byte_stream("+")).await.unwrap();
        assert_eq!(read_bytes(&store, &bob, &file, 9).await.unwrap(), "old+");
        write_bytes(&store, &bob, &file, "new").await.unwrap();
    }
    for file in own_files.map(|file| path(&format!("/{file}"))) {
        assert_denied(read_bytes(&store, &bob, &file, 9).await);
        assert_eq!(store.delete(&ann, &file, false).await.unwrap(), Deletion::Deleted);
    }
    assert_denied(store.rename(&bob, &path("/user/ann/howdah"), &path("/taken"), false).await);
    assert_denied(store.rename(&bob, &path("/tmp"), &path("/taken"), false).await);
    assert_eq!(store.delete(&bob, &path("/data"), true).await.unwrap(), Deletion::Deleted);

    fs::write(root.join("later"), "x").unwrap();
    store.adopt_once(&record).unwrap();
    assert_denied(store.delete(&bob, &path("/later"), false).await);
}

#[tokio::test]
async fn a_later_page_shows_what_has_come_since_the_first() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    let ann = user("ann");
    let root = StorePath::root();
    (0..1500).for_each(|number| fs::write(folder.path().join(format!("f{number}")), "").unwrap());
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    assert_eq!(store.list(&ann, &root, "", 1000).await.unwrap().remaining, 500);
    fs::write(folder.path().join("g"), "").unwrap();
    assert_eq!(store.list(&ann, &root, "f999", 9).await.unwrap().entries[0].path, path("/g"));
    assert_eq!(list_all(&store, &ann, &root).await.unwrap().len(), 1501);
}
