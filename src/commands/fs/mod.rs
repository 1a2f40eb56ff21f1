//! `howdah fs`: the store's files, with the arguments of `hadoop fs`.

mod attributes;
mod change;
mod delete;
mod get;
mod inspect;
mod put;
mod read;
mod session;
mod transfer;

use std::{ffi::OsString, process::ExitCode};

use clap::Subcommand;
use howdah_common::Result;

use self::session::Session;
use crate::context::Context;

#[derive(Subcommand)]
#[command(
    after_help = "Paths take Hadoop's wildcards (* ? [a-z] {a,b}); quote them for your shell.
A path with no leading / starts at /user/YOUR_NAME."
)]
pub enum Command {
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
    Test(inspect::Test),
    /// Change permissions, to a mode such as 640 or g+w,o-rx
    Chmod(attributes::Change),
    /// Change the owner, to OWNER, OWNER:GROUP or :GROUP
    Chown(attributes::Change),
    /// Change the group
    Chgrp(attributes::Change),
    /// Change how many replicas files have
    Setrep(attributes::Change),
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let session = &Session::open(context).await?;
        match self {
            Self::Ls(command) => command.run(session).await?,
            Self::Put(command) => command.run(session).await?,
            Self::Get(command) => command.run(session).await?,
            Self::Cat(paths) => paths.cat(session).await,
            Self::Head(paths) => paths.peek(session, read::End::Head).await,
            Self::Tail(paths) => paths.peek(session, read::End::Tail).await,
            Self::Getmerge(command) => command.run(session).await?,
            Self::Mkdir(command) => command.run(session).await,
            Self::Touchz(paths) => change::touchz(session, &paths.paths).await,
            Self::Mv(command) => command.run(session, change::Source::Removed).await?,
            Self::Cp(command) => command.run(session, change::Source::Kept).await?,
            Self::Rm(command) => command.run(session).await,
            Self::Expunge(command) => command.run(session).await?,
            Self::Rmdir(paths) => delete::rmdir(session, &paths.paths).await,
            Self::Du(command) => command.run(session).await?,
            Self::Count(command) => command.run(session).await?,
            Self::Stat(command) => command.run(session).await?,
            Self::Test(command) => return command.run(session).await,
            Self::Chmod(change) => change.chmod(session).await?,
            Self::Chown(change) => change.chown(session).await?,
            Self::Chgrp(change) => change.chgrp(session).await,
            Self::Setrep(change) => change.setrep(session).await?,
        }
        Ok(ExitCode::from(u8::from(session.has_failed())))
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
            && Command::has_subcommand(bare)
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
