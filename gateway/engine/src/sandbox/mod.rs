//! Keeps a user's program from the gateway's secrets, its processes and other jobs' folders.
//!
//! Landlock stops signals and tracing, and decides which files open. It can only grant a folder with
//! all below it, so to hide a path it must withhold the folders above: nothing new can be made
//! directly in those. Where the system allows a mount namespace, hidden paths are covered up
//! instead, and Landlock keeps the covers on.
//!
//! Deliberately absent: limits on the network, on memory and on CPU.

#[cfg(target_os = "linux")]
mod covers;
#[cfg(target_os = "linux")]
mod enter;
#[cfg(target_os = "linux")]
mod grants;
#[cfg(target_os = "linux")]
mod system_calls;

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde::{Deserialize, Serialize};

use crate::Account;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sandbox {
    /// The nearest rule above a path decides. With none, the account's own rights do.
    rules: BTreeMap<PathBuf, Reach>,
    has_covers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    Nothing,
    Read,
    Write,
}

impl Sandbox {
    /// A path that does not exist gets no rule.
    #[must_use]
    pub fn with(mut self, path: &Path, reach: Reach) -> Self {
        self.rules.extend(path.canonicalize().ok().map(|path| (path, reach)));
        self
    }

    /// Takes the right to change `path`, and grants none.
    #[must_use]
    pub fn sparing(self, path: &Path) -> Self {
        match path.canonicalize() {
            Ok(path) if path.parent().is_some() && self.reach_of(&path) == Reach::Write => {
                self.with(&path, Reach::Read)
            }
            _ => self,
        }
    }

    /// Finds the best way that works here, by starting a program in each. Says why if none does.
    pub fn fitted(mut self, account: Option<&Account>) -> io::Result<Self> {
        self.has_covers = true;
        if self.try_out(account).is_err() {
            self.has_covers = false;
            self.try_out(account)?;
        }
        Ok(self)
    }

    pub fn has_covers(&self) -> bool {
        self.has_covers
    }

    fn try_out(&self, account: Option<&Account>) -> io::Result<()> {
        let run = || {
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", ":"]).env_clear().current_dir("/").stdin(Stdio::null());
            account.map_or(Ok(()), |account| account.confine(&mut shell))?;
            self.enclose(&mut shell)?;
            shell.status().map(drop)
        };
        // The thread that confines to an account gives up its capabilities.
        std::thread::scope(|scope| scope.spawn(run).join())
            .map_err(|_| io::Error::other("the trial panicked"))?
    }

    /// Makes `command`, whose folder and variables are set, start inside. Any account comes first.
    pub fn confine(&self, command: &mut Command, own: &OwnFolders) -> io::Result<()> {
        let home = command.get_envs().find(|(name, _)| *name == "HOME").and_then(|it| it.1);
        if home.is_some_and(|home| self.reach_of(home.as_ref()) == Reach::Nothing) {
            command.env("HOME", own.temporary);
        }
        let writable = own.temporary.parent().unwrap_or(own.temporary);
        self.clone().with(own.job, Reach::Read).with(writable, Reach::Write).enclose(command)
    }

    fn reach_of(&self, path: &Path) -> Reach {
        path.ancestors().find_map(|above| self.rules.get(above)).copied().unwrap_or(Reach::Write)
    }

    #[cfg(not(target_os = "linux"))]
    fn enclose(&self, _: &mut Command) -> io::Result<()> {
        Err(io::Error::other("only Linux has Landlock"))
    }
}

/// All that a program has of the gateway's folders.
pub struct OwnFolders<'a> {
    /// Only to be read.
    pub job: &'a Path,
    /// It and the working folder are alone in a folder, so that files can be renamed between them.
    pub temporary: &'a Path,
}
