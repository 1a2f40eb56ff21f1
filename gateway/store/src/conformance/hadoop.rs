//! Renaming, changing a file's content, and attributes.

use howdah_common::{Attributes, Error, Kind, Result};
use jiff::Timestamp;

use super::{
    every_store::check_moves,
    scratch::{ScratchFolder, refused},
};
use crate::{IfExists, Truncation, WriteOptions, byte_stream, identify};

pub async fn a_rename_never_loses_data(it: &ScratchFolder) -> Result<()> {
    check_moves(it, async |from, to, if_exists| {
        it.rename(from, to, if_exists == IfExists::Replace).await
    })
    .await
}

pub async fn files_grow_shrink_and_join(it: &ScratchFolder) -> Result<()> {
    it.make(&["a", "bb", "ccc", "d/e"]).await?;
    let hadoop = it.hadoop()?;
    let caller = &it.caller;
    let a = it.at("a")?;
    hadoop.append(caller, &a, byte_stream("+")).await?;
    refused(hadoop.append(caller, &it.at("missing")?, byte_stream("+")).await, Kind::NotFound);
    refused(hadoop.concat(caller, &a, &[it.at("bb")?, it.at("missing")?]).await, Kind::NotFound);
    refused(hadoop.concat(caller, &a, &[it.at("d/e")?]).await, Kind::InvalidArgument);
    refused(hadoop.concat(caller, &a, &[it.at("a")?]).await, Kind::InvalidArgument);
    hadoop.concat(caller, &a, &[it.at("ccc")?, it.at("bb")?]).await?;
    assert_eq!(it.read("a").await?, "a+cccbb");
    assert_eq!(it.tree().await?, ["a", "d", "d/e"]);
    refused(hadoop.truncate(caller, &a, 8).await, Kind::InvalidArgument);
    // A cut between two blocks is ready at once on HDFS too.
    assert_eq!(hadoop.truncate(caller, &a, 5).await?, Truncation::Done);
    assert_eq!(it.read("a").await?, "a+ccc");
    Ok(())
}

pub async fn attributes_are_kept(it: &ScratchFolder) -> Result<()> {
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
    it.hadoop()?.set_attributes(&it.caller, &it.at("f")?, change.clone()).await?;
    let status = it.status("f").await?;
    assert_eq!((status.permission, status.modified), (0o664, time));
    assert!(status.accessed > time);
    refused(
        it.hadoop()?.set_attributes(&it.caller, &it.at("missing")?, change).await,
        Kind::NotFound,
    );
    Ok(())
}

pub async fn a_swapped_file_has_another_identity(it: &ScratchFolder) -> Result<()> {
    it.make(&["d/deep/a", "e/deep/a"]).await?;
    let store = &*it.store;
    let caller = &it.caller;
    let modified = Some(it.status("d/deep/a").await?.modified);
    let same_time = Attributes { modified, ..Attributes::default() };
    it.hadoop()?.set_attributes(caller, &it.at("e/deep/a")?, same_time).await?;
    let folder = it.at("d")?;
    let file = it.at("d/deep/a")?;
    let before = [identify(store, caller, &folder).await?, identify(store, caller, &file).await?];
    assert_eq!(identify(store, caller, &folder).await?, before[0]);
    it.rename("e/deep/a", "d/deep/a", true).await?;
    assert_ne!(identify(store, caller, &folder).await?, before[0]);
    assert_ne!(identify(store, caller, &file).await?, before[1]);
    Ok(())
}
