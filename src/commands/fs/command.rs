//! The subcommands of `fs`, and which module serves each.

use std::{ffi::OsString, process::ExitCode};

use clap::Subcommand;
use howdah_common::Result;

use super::{attributes, change, delete, get, inspect, put, read, store_client::StoreClient};
use crate::context::CommandContext;

#[derive(Subcommand)]
#[command(
    after_help = "Paths take Hadoop's wildcards (* ? [a-z] {a,b}); quote them for your shell.
A path with no leading / starts at /user/YOUR_NAME."
)]
pub enum FsCommand {
    /// List files and folders
    Ls(inspect::Ls),
    /// Upload files and folders
    #[command(alias = "copyFromLocal")]
    Put(put::Put),
    /// Download files and folders
    #[command(alias = "copyToLocal")]
    Get(get::Get),
    /// Print files
    Cat(read::Paths),
    /// Print a file's first kilobyte
    Head(read::Paths),
    /// Print a file's last kilobyte
    Tail(read::Paths),
    /// Join a folder's files into one local file
    Getmerge(get::Getmerge),
    /// Make folders
    Mkdir(change::Mkdir),
    /// Make empty files
    Touchz(read::Paths),
    /// Move or rename
    Mv(change::Move),
    /// Copy inside the store
    Cp(change::Move),
    /// Move to the trash, /user/YOUR_NAME/.Trash
    Rm(delete::Rm),
    /// Delete what has expired in your trash
    Expunge(delete::Expunge),
    /// Delete empty folders
    Rmdir(read::Paths),
    /// Show sizes: in bytes, then with replicas counted
    Du(inspect::Du),
    /// Count folders, files and bytes
    Count(inspect::Count),
    /// Print facts about files, in a format
    Stat(inspect::Stat),
    /// Exit with 0 if a path passes a test, else with 1
    Test(inspect::TestCommand),
    /// Change permissions, to a mode such as 640 or g+w,o-rx
    Chmod(attributes::AttributeChange),
    /// Change the owner, to OWNER, OWNER:GROUP or :GROUP
    Chown(attributes::AttributeChange),
    /// Change the group
    Chgrp(attributes::AttributeChange),
    /// Change how many replicas files have
    Setrep(attributes::AttributeChange),
}

impl FsCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        let store = &StoreClient::open(context).await?;
        match self {
            Self::Ls(command) => command.run(store).await?,
            Self::Put(command) => command.run(store).await?,
            Self::Get(command) => command.run(store).await?,
            Self::Cat(paths) => paths.cat(store).await,
            Self::Head(paths) => paths.peek(store, read::End::Head).await,
            Self::Tail(paths) => paths.peek(store, read::End::Tail).await,
            Self::Getmerge(command) => command.run(store).await?,
            Self::Mkdir(command) => command.run(store).await,
            Self::Touchz(paths) => change::touchz(store, &paths.paths).await,
            Self::Mv(command) => command.run(store, change::Original::Removed).await?,
            Self::Cp(command) => command.run(store, change::Original::Kept).await?,
            Self::Rm(command) => command.run(store).await,
            Self::Expunge(command) => command.run(store).await?,
            Self::Rmdir(paths) => delete::rmdir(store, &paths.paths).await,
            Self::Du(command) => command.run(store).await?,
            Self::Count(command) => command.run(store).await?,
            Self::Stat(command) => command.run(store).await?,
            Self::Test(command) => return command.run(store).await,
            Self::Chmod(change) => change.chmod(store).await?,
            Self::Chown(change) => change.chown(store).await?,
            Self::Chgrp(change) => change.chgrp(store).await,
            Self::Setrep(change) => change.setrep(store).await?,
        }
        Ok(if store.has_failed() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

/// Turns Hadoop's `fs -rm -skipTrash` into `fs rm --skipTrash`.
pub fn without_hadoop_dashes(mut args: Vec<OsString>) -> Vec<OsString> {
    // Every option that can come before the command takes a value.
    let mut at = 1;
    while let Some(option) = args.get(at).and_then(|arg| arg.to_str()?.strip_prefix("--")) {
        at += if option.contains('=') { 1 } else { 2 };
    }
    if let Some([fs, name, rest @ ..]) = args.get_mut(at..)
        && fs == "fs"
    {
        if let Some(bare) = name.to_str().and_then(|name| name.strip_prefix('-'))
            && FsCommand::has_subcommand(bare)
        {
            *name = bare.into();
        }
        let is_word =
            |arg: &&mut OsString| ["-nl", "-skipTrash", "-immediate"].iter().any(|it| **arg == *it);
        for flag in rest.iter_mut().filter(is_word) {
            *flag = format!("-{}", flag.display()).into();
        }
    }
    args
}
