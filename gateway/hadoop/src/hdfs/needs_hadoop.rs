//! The store on the test cluster's HDFS.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use howdah_common::{Caller, Kind, Result, StorePath};
use howdah_store::{
    Store, WriteOptions, byte_stream, conformance::ScratchFolder, list_all, read_bytes, write_bytes,
};

use crate::{cluster::Cluster, settings::HadoopSettings};

fn hdfs() -> Result<Arc<dyn Store>> {
    let conf =
        std::env::var("HOWDAH_TEST_HADOOP_CONF").expect("HOWDAH_TEST_HADOOP_CONF is not set");
    Ok(Cluster::open(
        &HadoopSettings::new(conf),
        None,
        &std::env::temp_dir().join("howdah-hdfs-tests"),
    )?
    .store())
}

fn fresh_folder() -> Result<StorePath> {
    StorePath::parse(&format!("/tmp/test-{}", uuid::Uuid::new_v4()))
}

howdah_store::conformance_tests!(
    [#[ignore = "needs the test cluster"]]
    ScratchFolder::new(hdfs()?, Caller::admin("alice"), ()).await?
);

howdah_store::hadoop_conformance_tests!(
    [#[ignore = "needs the test cluster"]]
    ScratchFolder::new(hdfs()?, Caller::admin("alice"), ()).await?
);

async fn pass(
    store: &dyn Store,
    user: &str,
    method: &str,
    path: &StorePath,
    query: &str,
) -> (u16, String) {
    let name_node = store.hadoop_ops().unwrap().name_node().unwrap();
    let parameters: Vec<_> = query.split('&').filter_map(|pair| pair.split_once('=')).collect();
    let reply = name_node.pass_on(&Caller::admin(user), path, method, &parameters).await.unwrap();
    let body = reply.content.try_collect::<Vec<_>>().await.unwrap().concat();
    (reply.status_code, String::from_utf8_lossy(&body).into())
}

#[tokio::test]
#[ignore = "needs the test cluster"]
async fn every_route_acts_as_the_caller() -> Result<()> {
    let store = hdfs()?;
    let folder = fresh_folder()?;
    let store = &*store;
    let alice = Caller::admin("alice");
    let bob = Caller::admin("bob");
    let file = folder.join("a+b %.txt")?;
    store.make_folders(&alice, &folder, Some(0o700)).await?;
    write_bytes(store, &alice, &file, "private").await?;
    assert_eq!(store.status(&alice, &file).await?.owner, "alice");

    for error in [
        read_bytes(store, &bob, &file, 99).await.unwrap_err(),
        write_bytes(store, &bob, &file, "x").await.unwrap_err(),
        store.list(&bob, &folder, "a", 9).await.unwrap_err(),
        store.hadoop_ops().unwrap().truncate(&bob, &file, 0).await.unwrap_err(),
    ] {
        assert_eq!(error.kind, Kind::PermissionDenied, "{error}");
        assert!(error.message.contains("user=bob") && !error.message.contains("\tat "), "{error}");
    }
    assert_eq!(pass(store, "bob", "GET", &file, "op=OPEN&User.Name=alice&doas=alice").await.0, 403);
    assert_eq!(pass(store, "alice", "GET", &file, "op=OPEN&offset=3").await, (200, "vate".into()));
    assert!(pass(store, "alice", "GET", &file, "op=GETFILECHECKSUM").await.1.contains("MD5"));
    store.delete(&alice, &folder, true).await?;
    Ok(())
}

#[tokio::test]
#[ignore = "needs the test cluster"]
async fn a_full_quota_keeps_the_old_file_and_leaves_no_draft() -> Result<()> {
    let store = hdfs()?;
    let folder = fresh_folder()?;
    let alice = Caller::admin("alice");
    let store = &*store;
    let file = folder.join("file")?;
    write_bytes(store, &alice, &file, "old").await?;
    assert_eq!(
        pass(store, "howdah", "PUT", &folder, "op=SETQUOTA&storagespacequota=100").await.0,
        200
    );

    assert_eq!(write_bytes(store, &alice, &file, "new").await.unwrap_err().kind, Kind::NoSpace);
    assert_eq!(read_bytes(store, &alice, &file, 9).await?, "old");
    assert_eq!(list_all(store, &alice, &folder).await?.len(), 1);
    store.delete(&alice, &folder, true).await?;
    Ok(())
}

#[tokio::test]
#[ignore = "needs the test cluster"]
async fn files_written_at_once_are_closed_and_whole_when_the_call_returns() -> Result<()> {
    let store = hdfs()?;
    let folder = fresh_folder()?;
    let alice = Caller::admin("alice");
    let store = &*store;
    let folder = &folder;
    let alice = &alice;
    let write_and_append = |n: usize| async move {
        // Some end exactly at the end of a block.
        let file = folder.join(&n.to_string())?;
        let mut content = vec![n as u8; 512 * (n % 7) + n % 2];
        let options = WriteOptions { block_size: Some(1024), ..WriteOptions::default() };
        store.write(alice, &file, byte_stream(content.clone()), options).await?;
        store.hadoop_ops().unwrap().append(alice, &file, byte_stream("end")).await?;
        content.extend(b"end");
        assert_eq!(read_bytes(store, alice, &file, 1 << 20).await?, content);
        Ok::<_, howdah_common::Error>(())
    };
    stream::iter(0..60).map(write_and_append).buffer_unordered(16).try_collect::<()>().await?;
    store.delete(alice, folder, true).await?;
    Ok(())
}

#[tokio::test]
#[ignore = "needs the test cluster"]
async fn a_page_may_be_longer_than_the_name_nodes_own() -> Result<()> {
    let store = hdfs()?;
    let folder = fresh_folder()?;
    let alice = Caller::admin("alice");
    let paths = (0..1030).map(|n| folder.join(&format!("{n:04}"))).collect::<Result<Vec<_>>>()?;
    try_join_all(paths.iter().map(|path| store.make_folders(&alice, path, None))).await?;

    let page = store.list(&alice, &folder, "0009", 1010).await?;
    assert!(page.entries.iter().map(|entry| &entry.path).eq(&paths[10..1020]));
    assert_eq!(page.remaining, 10);
    assert_eq!(page.entries[0], store.status(&alice, &paths[10]).await?);
    store.delete(&alice, &folder, true).await?;
    Ok(())
}
