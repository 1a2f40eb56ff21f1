//! Which paths a program may read or change.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sandbox {
    /// The nearest rule above a path decides. With none, the account's own rights do.
    pub(super) rules: BTreeMap<PathBuf, PathAccess>,
    pub(super) has_covers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PathAccess {
    Nothing,
    Read,
    Write,
}

impl Sandbox {
    /// A path that does not exist gets no rule.
    #[must_use]
    pub fn with(mut self, path: &Path, reach: PathAccess) -> Self {
        self.rules.extend(path.canonicalize().ok().map(|path| (path, reach)));
        self
    }

    /// Takes the right to change `path`, and grants none.
    #[must_use]
    pub fn sparing(self, path: &Path) -> Self {
        match path.canonicalize() {
            Ok(path) if path.parent().is_some() && self.reach_of(&path) == PathAccess::Write => {
                self.with(&path, PathAccess::Read)
            }
            _ => self,
        }
    }

    pub fn has_covers(&self) -> bool {
        self.has_covers
    }

    pub(super) fn reach_of(&self, path: &Path) -> PathAccess {
        path.ancestors()
            .find_map(|above| self.rules.get(above))
            .copied()
            .unwrap_or(PathAccess::Write)
    }
}
