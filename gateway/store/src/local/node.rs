//! Opens a path one part at a time, and checks each folder by the very handle that it goes on from.

use std::{fs::File, io};

use cap_std::fs::{Dir, Metadata, MetadataExt};
use howdah_common::{Caller, Error, Kind, Result, StorePath};
use rustix::{
    fs::{Mode, OFlags, openat, readlinkat},
    io::Errno,
};

use super::{
    Root, Visit, fault,
    label::{Label, MODE_BITS},
    refusal,
};
use crate::Access;

/// Linux's own limit.
const MAX_LINKS: usize = 40;
/// Moves can nest folders deeper than any path can name.
const MAX_TREE_DEPTH: usize = 2000;

/// A file or a folder, held open.
pub(super) struct Node {
    pub file: File,
    pub found: Metadata,
    pub label: Label,
    /// With links resolved.
    pub path: StorePath,
}

pub(super) enum Entry {
    Node(Box<Node>),
    /// A symbolic link, which only someone with the gateway's account can have made.
    Link,
    /// Devices, sockets and pipes count as absent.
    Absent,
}

pub(super) enum Reached {
    /// The root has no parent.
    Found {
        parent: Option<Node>,
        node: Box<Node>,
    },
    /// The nearest folder that exists, and the names below it.
    Missing {
        folder: Node,
        rest: Vec<String>,
    },
    BelowFile,
}

pub(super) struct Name {
    pub text: String,
    pub is_folder: bool,
}

impl Node {
    pub fn dir(&self) -> io::Result<Dir> {
        self.file.try_clone().map(Dir::from_std_file)
    }

    /// Leaves out names that are not UTF-8, which no store path can spell.
    pub fn names(&self) -> Result<Vec<Name>> {
        let read = || {
            let (dir, mut names) = (self.dir()?, Vec::new());
            for entry in dir.entries()? {
                let entry = entry?;
                let Ok(text) = entry.file_name().into_string() else { continue };
                let is_folder = match entry.file_type()? {
                    kind if kind.is_dir() || kind.is_file() => kind.is_dir(),
                    // Some file systems do not say.
                    _ => dir.symlink_metadata(&text).is_ok_and(|found| found.is_dir()),
                };
                names.push(Name { text, is_folder });
            }
            Ok(names)
        };
        read().map_err(|error: io::Error| fault(&self.path, error))
    }

    /// Past the limits of a path, the folder's own stands in.
    pub fn path_of(&self, name: &str) -> StorePath {
        self.path.join(name).unwrap_or_else(|_| self.path.clone())
    }

    pub fn require(&self, caller: &Caller, access: Access) -> Result<()> {
        if self.label.allows(caller, access) {
            return Ok(());
        }
        Err(self.denial(caller, &format!("lacks {access} access to")))
    }

    pub fn denial(&self, caller: &Caller, what: &str) -> Error {
        let (Label { owner, group, mode, .. }, user) = (&self.label, &caller.user);
        let message = format!("`{user}` {what} `{}` ({owner}:{group}, mode {mode:o})", self.path);
        Error::new(Kind::PermissionDenied, message)
            .hint("its owner or an admin can change that, with `howdah fs chmod` or `chown`")
    }
}

impl Root {
    pub(super) fn top(&self) -> Result<Node> {
        let path = StorePath::root();
        let file = open(&self.dir, ".").map_err(|errno| fault(&path, io::Error::from(errno)))?;
        self.node(file, path, &self.account)
    }

    pub(super) fn entry(&self, folder: &Node, name: &str) -> Result<Entry> {
        let path = folder.path_of(name);
        match open(&folder.file, name) {
            Ok(file) => {
                let node = self.node(file, path, &folder.label)?;
                let is_plain = node.found.is_file() || node.found.is_dir();
                Ok(if is_plain { Entry::Node(node.into()) } else { Entry::Absent })
            }
            Err(Errno::LOOP) => Ok(Entry::Link),
            Err(Errno::NOENT | Errno::NXIO) => Ok(Entry::Absent),
            Err(errno) => Err(fault(&path, io::Error::from(errno))),
        }
    }

    fn node(&self, file: File, path: StorePath, parent: &Label) -> Result<Node> {
        let found = Metadata::from_file(&file).map_err(|error| fault(&path, error))?;
        let label = Label::read(&file).map_err(|error| fault(&path, error))?;
        let label = label.unwrap_or_else(|| self.unlabelled(&path, parent, found.mode() as u16));
        Ok(Node { file, found, label, path })
    }

    /// What was put in the store's folder from outside belongs with the folder that it lies in.
    pub(super) fn unlabelled(&self, path: &StorePath, parent: &Label, mode: u16) -> Label {
        let (owner, mode) = match self.layout.landmark(path) {
            Some(fixed) => (fixed.user.unwrap_or_else(|| self.account.owner.clone()), fixed.mode),
            None => (parent.owner.clone(), mode & MODE_BITS),
        };
        Label { owner, group: parent.group.clone(), mode, spares_shared: false }
    }

    /// Shows `top` and each folder below it to `look`, which gives back the names to go on into.
    pub(super) fn descend(
        &self,
        top: Node,
        mut look: impl FnMut(&Node, Vec<Name>) -> Result<Vec<Name>>,
    ) -> Result<()> {
        let mut open_folders = vec![(look(&top, top.names()?)?, top)];
        while let Some((names, folder)) = open_folders.last_mut() {
            let Some(name) = names.pop() else {
                open_folders.pop();
                continue;
            };
            if name.is_folder
                && let Entry::Node(node) = self.entry(folder, &name.text)?
                && node.found.is_dir()
            {
                if open_folders.len() == MAX_TREE_DEPTH {
                    let message = format!("it holds folders over {MAX_TREE_DEPTH} levels deep");
                    return Err(Error::new(Kind::LimitExceeded, message)
                        .hint("move the lower ones further up"));
                }
                open_folders.push((look(&node, node.names()?)?, *node));
            }
        }
        Ok(())
    }
}

impl Visit {
    /// Follows links, as long as they stay in the store.
    pub(super) fn reach(&self, path: &StorePath) -> Result<Reached> {
        let mut way = path.clone();
        'links: for _ in 0..MAX_LINKS {
            let (mut parent, mut node) = (None, self.root.top()?);
            let parts: Vec<_> = way.parts().map(String::from).collect();
            for (at, name) in parts.iter().enumerate() {
                if !node.found.is_dir() {
                    return Ok(Reached::BelowFile);
                }
                node.require(&self.caller, Access::ENTER)?;
                match self.root.entry(&node, name)? {
                    Entry::Node(next) => parent = Some(std::mem::replace(&mut node, *next)),
                    Entry::Absent => {
                        return Ok(Reached::Missing { folder: node, rest: parts[at..].into() });
                    }
                    Entry::Link => {
                        way = link_target(&node, name)?.join(&parts[at + 1..].join("/"))?;
                        continue 'links;
                    }
                }
            }
            return Ok(Reached::Found { parent, node: node.into() });
        }
        Err(Error::invalid(format!("`{path}` leads through over {MAX_LINKS} symbolic links")))
    }

    pub(super) fn require(&self, path: &StorePath) -> Result<Node> {
        match self.reach(path)? {
            Reached::Found { node, .. } => Ok(*node),
            Reached::Missing { .. } | Reached::BelowFile => Err(refusal(path, Kind::NotFound)),
        }
    }

    /// The folder that holds, or would hold, `path`.
    pub(super) fn parent_of(&self, path: &StorePath) -> Result<Node> {
        let parent = path.parent().unwrap_or_else(StorePath::root);
        match self.reach(&parent)? {
            Reached::Found { node, .. } if node.found.is_dir() => {
                node.require(&self.caller, Access::ENTER).map(|()| *node)
            }
            Reached::Missing { .. } => Err(refusal(&parent, Kind::NotFound)),
            Reached::Found { .. } | Reached::BelowFile => {
                Err(Error::new(Kind::NotADirectory, format!("`{parent}` is not a folder")))
            }
        }
    }
}

fn open(folder: impl std::os::fd::AsFd, name: &str) -> rustix::io::Result<File> {
    let flags =
        OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    openat(folder, name, flags, Mode::empty()).map(File::from)
}

fn link_target(folder: &Node, name: &str) -> Result<StorePath> {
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
