//! Who is calling, and what they may do.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoEnumIterator};

use crate::{Error, Kind, Result};

/// An authenticated user. Only the gateway makes one from a token.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Caller {
    pub user: String,
    pub roles: BTreeSet<Role>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumIter,
    EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Role {
    /// Read files, and one's own jobs, runs and results.
    Read,
    /// Change files.
    Write,
    /// Run jobs and pipelines.
    Jobs,
    /// Run programs on the gateway's own machine.
    Exec,
    /// Everything, for every user: includes making tokens and acting for others.
    Admin,
}

impl Caller {
    pub fn new(user: impl Into<String>, roles: impl IntoIterator<Item = Role>) -> Self {
        Self { user: user.into(), roles: roles.into_iter().collect() }
    }

    pub fn admin(user: impl Into<String>) -> Self {
        Self::new(user, Role::iter())
    }

    pub fn has(&self, role: Role) -> bool {
        self.roles.contains(&role) || self.roles.contains(&Role::Admin)
    }

    pub fn require(&self, role: Role) -> Result<()> {
        if self.has(role) {
            return Ok(());
        }
        let why =
            if self.roles.is_empty() { ", and all others, as after a revocation" } else { "" };
        Err(Error::new(
            Kind::PermissionDenied,
            format!("`{}` lacks the `{role}` role{why}", self.user),
        )
        .hint(format!("ask an admin for a token made with `--role {role}`")))
    }

    /// The same user, with only those of their roles that `most` gives too.
    #[must_use]
    pub fn within(&self, most: &BTreeSet<Role>) -> Self {
        let most = Self::new("", most.clone());
        Self::new(&self.user, Role::iter().filter(|role| self.has(*role) && most.has(*role)))
    }

    /// Whether this caller may see and steer what `owner` owns.
    pub fn owns(&self, owner: &str) -> bool {
        self.user == owner || self.has(Role::Admin)
    }
}

/// User names become parts of paths, headers and Hadoop's settings, so they are kept plain.
pub fn check_user_name(name: &str) -> Result<()> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "_.-@$".contains(c);
    if (1..=64).contains(&name.len()) && name.chars().all(plain) && !name.starts_with(['.', '-']) {
        return Ok(());
    }
    Err(Error::invalid(format!("`{}` is not a user name", name.escape_debug()))
        .hint("use 1 to 64 letters, digits and `_.-@$`, not starting with `.` or `-`"))
}

/// The account that this process runs under.
pub fn os_user() -> String {
    whoami::username().unwrap_or_else(|_| format!("uid{}", rustix::process::geteuid().as_raw()))
}
