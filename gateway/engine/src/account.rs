//! A system account, other than the gateway's own, for users' programs.

use std::{
    io,
    os::unix::{fs::lchown, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use howdah_common::{Error, Result};
use serde::{Deserialize, Serialize};
use uzers::os::unix::UserExt;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    uid: u32,
    gid: u32,
    home: PathBuf,
}

impl Account {
    pub fn named(name: &str) -> Result<Self> {
        let user = uzers::get_user_by_name(name).ok_or_else(|| {
            Error::invalid(format!("this machine has no account `{name}`"))
                .hint(format!("make it with `useradd --system {name}`"))
        })?;
        Ok(Self {
            name: name.into(),
            uid: user.uid(),
            gid: user.primary_group_id(),
            home: user.home_dir().into(),
        })
    }

    /// Makes `command` run as this account, with no other groups and no capabilities.
    ///
    /// The calling thread passes on no capabilities from then on, so it must not be one that starts
    /// supervisors.
    pub fn confine(&self, command: &mut Command) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        {
            rustix::thread::clear_ambient_capability_set()?;
            rustix::thread::set_no_new_privs(true)?;
        }
        command.uid(self.uid).gid(self.gid);
        command.env("USER", &self.name).env("LOGNAME", &self.name).env("HOME", &self.home);
        Ok(())
    }

    /// Lets programs write in `folder`. The gateway must not write there afterwards, as they could
    /// lead it astray with links.
    pub fn hand_over(&self, folder: &Path) -> io::Result<()> {
        lchown(folder, Some(self.uid), Some(self.gid))
    }
}
