//! Starting a program inside a sandbox.

use std::{
    io,
    path::Path,
    process::{Command, Stdio},
};

use super::rules::{PathAccess, Sandbox};
use crate::account::Account;

/// All that a program has of the gateway's folders.
pub struct OwnFolders<'a> {
    /// Only to be read.
    pub job: &'a Path,
    /// It and the working folder are alone in a folder, so that files can be renamed between them.
    pub temporary: &'a Path,
}

impl Sandbox {
    /// Finds the best way that works here, by starting a program in each. Says why if none does.
    pub fn fitted(mut self, account: Option<&Account>) -> io::Result<Self> {
        self.has_covers = true;
        if self.try_out(account).is_err() {
            self.has_covers = false;
            self.try_out(account)?;
        }
        Ok(self)
    }

    fn try_out(&self, account: Option<&Account>) -> io::Result<()> {
        let run = || {
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", ":"]).env_clear().current_dir("/").stdin(Stdio::null());
            account.map_or(Ok(()), |account| account.confine(&mut shell))?;
            self.enclose(&mut shell)?;
            shell.status()?;
            Ok(())
        };
        // The thread that confines to an account gives up its capabilities.
        std::thread::scope(|scope| scope.spawn(run).join())
            .map_err(|_| io::Error::other("the trial panicked"))?
    }

    /// Makes `command`, whose folder and variables are set, start inside. Any account comes first.
    pub fn confine(&self, command: &mut Command, own: &OwnFolders) -> io::Result<()> {
        let home = command.get_envs().find(|(name, _)| *name == "HOME").and_then(|it| it.1);
        if home.is_some_and(|home| self.reach_of(home.as_ref()) == PathAccess::Nothing) {
            command.env("HOME", own.temporary);
        }
        let writable = own.temporary.parent().unwrap_or(own.temporary);
        self.clone()
            .with(own.job, PathAccess::Read)
            .with(writable, PathAccess::Write)
            .enclose(command)
    }

    #[cfg(not(target_os = "linux"))]
    fn enclose(&self, _: &mut Command) -> io::Result<()> {
        Err(io::Error::other("only Linux has Landlock"))
    }
}
