//! What one user may do to another's files.

use howdah_common::{Attributes, Caller, Kind, Result, Role};
use jiff::Timestamp;

use super::scratch::{ScratchFolder, refused};
use crate::{Deletion, FileAccess, WriteOptions, byte_stream, read_bytes, write_bytes};

const DENIED: Kind = Kind::PermissionDenied;

fn stranger() -> Caller {
    Caller::new("bob", [Role::Read, Role::Write])
}

pub async fn new_files_are_their_makers_and_others_only_read_them(
    it: &ScratchFolder,
) -> Result<()> {
    it.make(&["d/f", "d/g"]).await?;
    let store = &*it.store;
    let hadoop = it.hadoop()?;
    let bob = stranger();
    let folder = it.status("d").await?;
    let file = it.status("d/f").await?;
    assert_eq!((&file.owner, &folder.owner), (&it.caller.user, &it.caller.user));
    assert_eq!((file.permission, folder.permission), (0o644, 0o755));
    assert_eq!(file.group, it.status("").await?.group);

    let folder = folder.path;
    let file = file.path;
    assert_eq!(read_bytes(store, &bob, &file, 9).await?, "d/f");
    assert_eq!(store.summary(&bob, &folder).await?.files, 2);
    store.check_access(&bob, &folder, FileAccess::LIST).await?;
    refused(store.check_access(&bob, &folder, FileAccess::CHANGE).await, DENIED);
    refused(write_bytes(store, &bob, &file, "x").await, DENIED);
    refused(write_bytes(store, &bob, &it.at("d/new")?, "x").await, DENIED);
    refused(write_bytes(store, &bob, &it.at("d/deep/new")?, "x").await, DENIED);
    refused(store.make_folders(&bob, &it.at("d/new")?, None).await, DENIED);
    refused(hadoop.append(&bob, &file, byte_stream("x")).await, DENIED);
    refused(hadoop.truncate(&bob, &file, 0).await, DENIED);
    refused(hadoop.concat(&bob, &file, &[it.at("d/g")?]).await, DENIED);
    refused(hadoop.rename(&bob, &file, &it.at("d/moved")?, false).await, DENIED);
    refused(store.delete(&bob, &file, false).await, DENIED);
    refused(store.delete(&bob, &folder, true).await, DENIED);
    let none = Attributes::default;
    for change in [
        Attributes { permission: Some(0o777), ..none() },
        Attributes { owner: Some("bob".into()), ..none() },
        Attributes { modified: Some(Timestamp::UNIX_EPOCH), ..none() },
    ] {
        refused(hadoop.set_attributes(&bob, &file, change).await, DENIED);
    }
    let gift = Attributes { owner: Some("bob".into()), ..none() };
    refused(hadoop.set_attributes(&it.caller, &file, gift).await, DENIED);
    let foreign = Attributes { group: Some("no-such-group".into()), ..none() };
    refused(hadoop.set_attributes(&it.caller, &file, foreign).await, DENIED);
    assert_eq!(it.tree().await?, ["d", "d/f", "d/g"]);
    assert_eq!(it.read("d/f").await?, "d/f");
    Ok(())
}

pub async fn each_bit_of_a_mode_counts(it: &ScratchFolder) -> Result<()> {
    it.make(&["d/f"]).await?;
    let store = &*it.store;
    let hadoop = it.hadoop()?;
    let bob = stranger();
    let folder = it.at("d")?;
    let file = it.at("d/f")?;
    it.chmod("d", 0o700).await?;
    store.status(&bob, &folder).await?;
    refused(store.status(&bob, &file).await, DENIED);
    refused(store.status(&bob, &it.at("d/missing")?).await, DENIED);
    refused(read_bytes(store, &bob, &file, 9).await, DENIED);
    refused(store.summary(&bob, &it.root).await, DENIED);

    it.chmod("d", 0o711).await?;
    assert_eq!(read_bytes(store, &bob, &file, 9).await?, "d/f");
    refused(store.list(&bob, &folder, "", 9).await, DENIED);
    refused(store.change_marks(&bob, &folder).await, DENIED);

    it.chmod("d/f", 0o622).await?;
    refused(read_bytes(store, &bob, &file, 9).await, DENIED);
    hadoop.append(&bob, &file, byte_stream("+")).await?;
    // An owner goes by the owner's bits alone.
    it.chmod("d/f", 0o066).await?;
    refused(it.read("d/f").await, DENIED);
    assert_eq!(read_bytes(store, &bob, &file, 9).await?, "d/f+");
    Ok(())
}

pub async fn a_sticky_folder_keeps_each_users_own(it: &ScratchFolder) -> Result<()> {
    it.make(&["shared/f", "shared/d/f"]).await?;
    it.chmod("shared", 0o1777).await?;
    let store = &*it.store;
    let hadoop = it.hadoop()?;
    let bob = stranger();
    let hers = it.at("shared/f")?;
    let his = it.at("shared/bobs")?;
    let private = WriteOptions { permission: Some(0o600), ..WriteOptions::default() };
    store.write(&bob, &his, byte_stream("x"), private).await?;
    refused(store.delete(&bob, &hers, false).await, DENIED);
    refused(hadoop.rename(&bob, &hers, &it.at("shared/moved")?, false).await, DENIED);
    refused(hadoop.rename(&bob, &his, &hers, true).await, DENIED);
    refused(write_bytes(store, &bob, &hers, "x").await, DENIED);
    refused(hadoop.rename(&bob, &his, &it.at("shared/d/bobs")?, false).await, DENIED);

    // The folder's owner may move it, but it stays his.
    it.rename("shared/bobs", "taken", false).await?;
    refused(it.read("taken").await, DENIED);

    it.chmod("shared", 0o777).await?;
    assert_eq!(store.delete(&bob, &hers, false).await?, Deletion::Deleted);
    refused(store.delete(&bob, &it.at("shared/d")?, true).await, DENIED);
    assert_eq!(it.tree().await?, ["shared", "shared/d", "shared/d/f", "taken"]);
    Ok(())
}
