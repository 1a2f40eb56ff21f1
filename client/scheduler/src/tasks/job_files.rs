//! Brings the files that a step names to its job: inside it, or by way of the run's folder.

use futures::{StreamExt, TryStreamExt, stream};
use howdah_common::{FileSource, JobFile, Kind, Result, StorePath};
use howdah_pipeline::{BroughtFile, FileEntry, FileList};

use super::{TaskContext, context::folder_of, store::exists};
use crate::{
    bundle::{file_key, folder_prefix},
    ids::new_id,
    local,
    versions::read_file,
};

/// A larger file goes to the run's folder, instead of travelling inside the job.
const MAX_INLINE_BYTES: usize = 64 << 10;
const WRITES_AT_ONCE: usize = 8;

pub(super) async fn bring_files(
    context: &TaskContext,
    lists: Vec<FileList<'_>>,
) -> Result<Vec<BroughtFile>> {
    let mut brought = Vec::new();
    for list in lists {
        for entry in list.entries {
            let FileEntry { path, in_store, name } = FileEntry::parse(entry);
            let path = &if in_store { path.to_owned() } else { context.step.local_path(path) };
            let members = if in_store { Vec::new() } else { folder_members(context, path) };
            let is_local_folder = !members.is_empty();
            let source = if in_store {
                FileSource::Store(StorePath::parse(path)?)
            } else if is_local_folder {
                let place = place_of(context, name)?;
                context.unless_stopped(write_folder(context, &members, &place)).await?;
                FileSource::Store(place)
            } else {
                bring_local_file(context, path, name).await?
            };
            let file = JobFile { name: name.into(), source };
            brought.push(BroughtFile { key: list.key, file });
        }
    }
    Ok(brought)
}

async fn bring_local_file(context: &TaskContext, path: &str, name: &str) -> Result<FileSource> {
    let content =
        read_file(context.scheduler.database.pool(), &context.run.version_id, path).await?;
    if content.len() <= MAX_INLINE_BYTES {
        return Ok(FileSource::Inline(content));
    }
    let place = place_of(context, name)?;
    if !exists(context, &place).await? {
        match local::write(&context.steward, &place, content, false).await {
            Err(error) if error.kind != Kind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    Ok(FileSource::Store(place))
}

/// YARN refuses a file that changes after a job has named it, so each place is written once.
fn place_of(context: &TaskContext, name: &str) -> Result<StorePath> {
    let place =
        format!("{}/files-{}/{name}", folder_of(&context.step.name), context.run.version_id);
    context.run.folder()?.join(&place)
}

/// A file of the version that lies in a folder of `files`.
struct FolderMember {
    key: String,
    /// Its path below that folder.
    below: String,
}

/// Empty if `path` is no folder.
fn folder_members(context: &TaskContext, path: &str) -> Vec<FolderMember> {
    let keys = context.plan.version.file_paths();
    let Some(prefix) = folder_prefix(path).filter(|_| !keys.contains(&file_key(path))) else {
        return Vec::new();
    };
    let member = |key: String| Some(FolderMember { below: key.strip_prefix(&prefix)?.into(), key });
    keys.into_iter().filter_map(member).collect()
}

/// The folder appears whole, so neither a crash nor another item of the step finds half of it.
async fn write_folder(
    context: &TaskContext,
    members: &[FolderMember],
    place: &StorePath,
) -> Result<()> {
    if exists(context, place).await? {
        return Ok(());
    }
    let draft = context.scratch(&format!("files-{}", new_id()))?;
    let writes: Vec<_> =
        members.iter().map(|member| write_member(context, member, &draft)).collect();
    stream::iter(writes).buffer_unordered(WRITES_AT_ONCE).try_collect::<()>().await?;
    context.steward.make_folders(&place.parent().unwrap_or_else(StorePath::root)).await?;
    match context.steward.rename(&draft, place, false).await {
        Err(error) if error.kind == Kind::AlreadyExists => {
            context.steward.delete(&draft, true).await?;
            Ok(())
        }
        renamed => renamed,
    }
}

async fn write_member(
    context: &TaskContext,
    member: &FolderMember,
    folder: &StorePath,
) -> Result<()> {
    let database = context.scheduler.database.pool();
    let content = read_file(database, &context.run.version_id, &member.key).await?;
    local::write(&context.steward, &folder.join(&member.below)?, content, true).await
}
