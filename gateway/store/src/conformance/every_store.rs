//! What every store does.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use howdah_common::{Error, Kind, Result};
use tokio::sync::oneshot;

use super::scratch::{ScratchFolder, refused};
use crate::{Deletion, IfExists, byte_stream, copy, data_files, find, glob, identify};

pub async fn a_range_is_cut_to_the_file(it: &ScratchFolder) -> Result<()> {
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

pub async fn a_write_replaces_only_when_asked(it: &ScratchFolder) -> Result<()> {
    it.write("a/b/f", byte_stream("old"), false).await?;
    refused(it.write("a/b/f", byte_stream("new"), false).await, Kind::AlreadyExists);
    assert_eq!(it.read("a/b/f").await?, "old");
    it.write("a/b/f", byte_stream("newer"), true).await?;
    assert_eq!(it.read("a/b/f").await?, "newer");
    assert_eq!(it.tree().await?, ["a", "a/b", "a/b/f"]);
    Ok(())
}

pub async fn a_failed_or_dropped_write_leaves_nothing(it: &ScratchFolder) -> Result<()> {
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

pub async fn files_and_folders_are_not_confused(it: &ScratchFolder) -> Result<()> {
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

pub async fn listings_come_in_pages_in_byte_order(it: &ScratchFolder) -> Result<()> {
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

pub async fn a_commit_never_loses_data(it: &ScratchFolder) -> Result<()> {
    check_moves(it, async |draft, target, if_exists| it.commit(draft, target, if_exists).await)
        .await
}

/// The rules that a commit and a rename share.
pub(super) async fn check_moves(
    it: &ScratchFolder,
    make_move: impl AsyncFn(&str, &str, IfExists) -> Result<()>,
) -> Result<()> {
    it.make(&["a", "b", "d/f", "full/g"]).await?;
    it.make_folders("empty").await?;
    let before = it.tree().await?;
    for (from, to, if_exists, kind) in [
        ("a", "b", IfExists::Refuse, Kind::AlreadyExists),
        ("a", "a", IfExists::Replace, Kind::AlreadyExists),
        ("d", "empty", IfExists::Refuse, Kind::AlreadyExists),
        ("missing", "c", IfExists::Refuse, Kind::NotFound),
        ("a", "missing/a", IfExists::Refuse, Kind::NotFound),
        ("a", "b/a", IfExists::Refuse, Kind::NotADirectory),
        ("d", "d/inner", IfExists::Refuse, Kind::InvalidArgument),
        ("d", "full", IfExists::Replace, Kind::NotEmpty),
        ("a", "empty", IfExists::Replace, Kind::InvalidArgument),
        ("d", "b", IfExists::Replace, Kind::InvalidArgument),
    ] {
        let error = make_move(from, to, if_exists).await.err();
        assert_eq!(error.as_ref().map(|error| error.kind), Some(kind), "{from} to {to}: {error:?}");
    }
    assert_eq!(it.tree().await?, before);
    make_move("a", "b", IfExists::Replace).await?;
    make_move("d", "empty", IfExists::Replace).await?;
    assert_eq!(it.read("b").await?, "a");
    assert_eq!(it.tree().await?, ["b", "empty", "empty/f", "full", "full/g"]);
    Ok(())
}

pub async fn a_committed_folder_arrives_with_all_it_holds(it: &ScratchFolder) -> Result<()> {
    it.make(&["draft/_SUCCESS", "draft/day=1/part", "draft2/part"]).await?;
    it.make_folders("draft/empty").await?;
    it.commit("draft", "out", IfExists::Refuse).await?;
    assert_eq!(it.read("out/day=1/part").await?, "draft/day=1/part");
    assert_eq!(
        it.tree().await?,
        [
            "draft2",
            "draft2/part",
            "out",
            "out/_SUCCESS",
            "out/day=1",
            "out/day=1/part",
            "out/empty"
        ]
    );
    refused(it.commit("draft", "again", IfExists::Refuse).await, Kind::NotFound);
    Ok(())
}

pub async fn a_committed_file_has_another_identity(it: &ScratchFolder) -> Result<()> {
    it.make(&["d/a", "e/a"]).await?;
    let folder = it.at("d")?;
    let before = identify(&*it.store, &it.caller, &folder).await?;
    assert_eq!(identify(&*it.store, &it.caller, &folder).await?, before);
    it.commit("e/a", "d/a", IfExists::Replace).await?;
    assert_ne!(identify(&*it.store, &it.caller, &folder).await?, before);
    Ok(())
}

pub async fn delete_and_summary_cover_whole_trees(it: &ScratchFolder) -> Result<()> {
    it.make(&["d/f", "d/e/_g"]).await?;
    let folder = it.at("d")?;
    let total = it.store.summary(&it.caller, &folder).await?;
    assert_eq!((total.files, total.folders, total.length), (2, 2, 9));
    refused(it.store.delete(&it.caller, &folder, false).await, Kind::NotEmpty);
    assert_eq!(it.store.delete(&it.caller, &it.at("d/f/x")?, false).await?, Deletion::Nothing);
    assert_eq!(it.store.delete(&it.caller, &folder, true).await?, Deletion::Deleted);
    assert_eq!(it.store.delete(&it.caller, &folder, true).await?, Deletion::Nothing);
    assert_eq!(find(&*it.store, &it.caller, &folder).await?, None);
    refused(it.store.summary(&it.caller, &folder).await, Kind::NotFound);
    Ok(())
}

pub async fn globs_and_datasets_pick_the_right_files(it: &ScratchFolder) -> Result<()> {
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

pub async fn folders_are_copied(it: &ScratchFolder) -> Result<()> {
    it.make(&["new/d/f"]).await?;
    let store = &*it.store;
    let caller = &it.caller;
    let new = it.at("new")?;
    refused(copy(store, caller, &new, &it.at("new/d/copy")?, false).await, Kind::InvalidArgument);
    copy(store, caller, &new, &it.at("x/y")?, false).await?;
    assert_eq!(it.read("x/y/d/f").await?, "new/d/f");
    assert_eq!(it.tree().await?, ["new", "new/d", "new/d/f", "x", "x/y", "x/y/d", "x/y/d/f"]);
    Ok(())
}
