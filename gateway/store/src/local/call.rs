//! Opens a path one part at a time, and checks each folder by the very handle that it goes on from.

use std::{io, sync::Arc};

use howdah_common::{Caller, Error, Kind, Result, StorePath};
use rustix::fs::readlinkat;

use super::{
    errors::{fault, refusal},
    node::{FolderEntry, OpenNode},
    root::LocalRoot,
};
use crate::FileAccess;

/// Linux's own limit.
const MAX_LINKS: usize = 40;

/// The blocking half of one call.
pub(super) struct LocalCall {
    pub root: Arc<LocalRoot>,
    pub caller: Caller,
}

pub(super) enum PathLookup {
    /// The root has no parent.
    Found {
        parent: Option<OpenNode>,
        node: Box<OpenNode>,
    },
    /// The nearest folder that exists, and the names below it.
    Missing {
        folder: OpenNode,
        rest: Vec<String>,
    },
    BelowFile,
}

impl LocalCall {
    /// Follows links, as long as they stay in the store.
    pub(super) fn reach(&self, path: &StorePath) -> Result<PathLookup> {
        let mut way = path.clone();
        'links: for _ in 0..MAX_LINKS {
            let mut parent = None;
            let mut node = self.root.top()?;
            let parts: Vec<_> = way.parts().map(String::from).collect();
            for (at, name) in parts.iter().enumerate() {
                if !node.found.is_dir() {
                    return Ok(PathLookup::BelowFile);
                }
                node.require(&self.caller, FileAccess::ENTER)?;
                match self.root.entry(&node, name)? {
                    FolderEntry::Node(next) => parent = Some(std::mem::replace(&mut node, *next)),
                    FolderEntry::Absent => {
                        return Ok(PathLookup::Missing { folder: node, rest: parts[at..].into() });
                    }
                    FolderEntry::Link => {
                        way = link_target(&node, name)?.join(&parts[at + 1..].join("/"))?;
                        continue 'links;
                    }
                }
            }
            return Ok(PathLookup::Found { parent, node: node.into() });
        }
        Err(Error::invalid(format!("`{path}` leads through over {MAX_LINKS} symbolic links")))
    }

    pub(super) fn require(&self, path: &StorePath) -> Result<OpenNode> {
        match self.reach(path)? {
            PathLookup::Found { node, .. } => Ok(*node),
            PathLookup::Missing { .. } | PathLookup::BelowFile => {
                Err(refusal(path, Kind::NotFound))
            }
        }
    }

    /// The folder that holds, or would hold, `path`.
    pub(super) fn parent_of(&self, path: &StorePath) -> Result<OpenNode> {
        let parent = path.parent().unwrap_or_else(StorePath::root);
        match self.reach(&parent)? {
            PathLookup::Found { node, .. } if node.found.is_dir() => {
                node.require(&self.caller, FileAccess::ENTER)?;
                Ok(*node)
            }
            PathLookup::Missing { .. } => Err(refusal(&parent, Kind::NotFound)),
            PathLookup::Found { .. } | PathLookup::BelowFile => {
                Err(Error::new(Kind::NotADirectory, format!("`{parent}` is not a folder")))
            }
        }
    }
}

fn link_target(folder: &OpenNode, name: &str) -> Result<StorePath> {
    let link = folder.path_of(name);
    let outside = || Error::new(Kind::PermissionDenied, format!("`{link}` leads out of the store"));
    let target = readlinkat(&folder.file, name, Vec::new());
    let target = target.map_err(|errno| fault(&link, io::Error::from(errno)))?;
    let target = target.to_str().ok().filter(|it| !it.starts_with('/')).ok_or_else(outside)?;
    target.split('/').try_fold(folder.path.clone(), |path, part| match part {
        ".." => path.parent().ok_or_else(outside),
        _ => path.join(part),
    })
}
