//! A file's owner, group and mode, and HDFS's rules for them.
//!
//! On disk every file is the gateway's account's, so these are kept in an extended attribute, which
//! moves with the file. The real mode follows it, so a copy that drops attributes opens nothing up.

use std::{
    fs::{File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
};

use howdah_common::{Caller, Error, Result, Role, STICKY};
use rustix::{
    fs::{XattrFlags, fgetxattr, fsetxattr},
    io::Errno,
};
use serde::{Deserialize, Serialize};
use uzers::os::unix::GroupExt;

use crate::FileAccess;

/// A later format takes another name.
const ATTRIBUTE: &str = "user.howdah.1";
const MAX_BYTES: usize = 512;
/// HDFS has the sticky bit, but neither set-user-id nor set-group-id.
pub(super) const MODE_BITS: u16 = 0o1777;
const ALL_WRITE: u16 = 0o002;
#[cfg(target_os = "linux")]
const NO_SUCH_ATTRIBUTE: Errno = Errno::NODATA;
#[cfg(not(target_os = "linux"))]
const NO_SUCH_ATTRIBUTE: Errno = Errno::NOATTR;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct OwnerLabel {
    pub owner: String,
    pub group: String,
    pub mode: u16,
    /// For a sticky folder from before files had owners: what all may write, all may replace.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub spares_shared: bool,
}

/// Whether the file system could keep a label.
pub(super) enum LabelKept {
    Yes,
    NoAttributes,
}

impl OwnerLabel {
    pub fn read(file: &File) -> Result<Option<Self>> {
        let mut bytes = [0; MAX_BYTES];
        match fgetxattr(file, ATTRIBUTE, &mut bytes) {
            Ok(length) => Ok(Some(serde_json::from_slice(&bytes[..length])?)),
            Err(NO_SUCH_ATTRIBUTE | Errno::NOTSUP) => Ok(None),
            Err(errno) => Err(io::Error::from(errno).into()),
        }
    }

    pub fn write(&self, file: &File) -> Result<LabelKept> {
        match fsetxattr(file, ATTRIBUTE, &serde_json::to_vec(self)?, XattrFlags::empty()) {
            Ok(()) => Ok(LabelKept::Yes),
            Err(Errno::NOTSUP) => Ok(LabelKept::NoAttributes),
            Err(errno) => Err(io::Error::from(errno).into()),
        }
    }

    /// Labels `file`, which would otherwise be taken to be `unlabelled`'s, with its real mode.
    pub fn put_on(&self, file: &File, unlabelled: &Self) -> Result<()> {
        let found = file.metadata()?;
        let real_mode = match self.write(file)? {
            // The gateway keeps its way in, and the machine's other accounts gain none.
            LabelKept::Yes => {
                let own = if found.is_dir() { 0o700 } else { 0o600 };
                self.mode & 0o755 & (found.permissions().mode() as u16 | 0o711) | own
            }
            LabelKept::NoAttributes if self.has_owners_of(unlabelled) => self.mode,
            LabelKept::NoAttributes => return Err(no_attributes()),
        };
        if found.permissions().mode() as u16 & MODE_BITS != real_mode {
            file.set_permissions(Permissions::from_mode(real_mode.into()))?;
        }
        Ok(())
    }

    pub fn has_owners_of(&self, other: &Self) -> bool {
        self.owner == other.owner && self.group == other.group
    }

    pub fn allows(&self, caller: &Caller, access: FileAccess) -> bool {
        let grants = |shift: u16| self.mode >> shift & access.bits() == access.bits();
        if caller.has(Role::Admin) {
            true
        } else if caller.user == self.owner {
            grants(6)
        } else if grants(3) != grants(0) && is_in_group(&caller.user, &self.group) {
            grants(3)
        } else {
            grants(0)
        }
    }

    /// Whether this folder's sticky bit keeps `caller` from taking `entry` out of it.
    pub fn keeps(&self, entry: &Self, caller: &Caller) -> bool {
        let is_spared = self.spares_shared && entry.mode & (STICKY | ALL_WRITE) == ALL_WRITE;
        self.is_sticky_for(caller) && !is_spared && !caller.owns(&entry.owner)
    }

    pub fn is_sticky_for(&self, caller: &Caller) -> bool {
        self.mode & STICKY != 0 && !caller.owns(&self.owner)
    }
}

/// As a NameNode does by default, it asks this machine about the account of that name.
pub(super) fn is_in_group(user: &str, group: &str) -> bool {
    let Some(group) = uzers::get_group_by_name(group) else { return false };
    group.members().iter().any(|member| member == user)
        || uzers::get_user_by_name(user).is_some_and(|it| it.primary_group_id() == group.gid())
}

pub(super) fn no_attributes() -> Error {
    Error::unsupported("the store's file system has no extended attributes to keep owners in")
        .hint("work in your home folder, or move Howdah's home to ext4, XFS or the like")
}
