//! Covers hidden paths with empty mounts, in a mount namespace of the program's own.
//!
//! The plan is made beforehand, since it is carried out between `fork` and `exec`.
#![expect(unsafe_code, reason = "the system calls for mounts")]

use std::{
    collections::BTreeSet,
    ffi::{CStr, CString},
    io,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
    ptr::null,
};

use rustix::{
    fs::{Mode, OFlags, mkdir, open},
    io::{Errno, write},
    process::{DumpableBehavior, chdir, getegid, geteuid, set_dumpable_behavior},
};

use super::rules::{PathAccess, Sandbox};

pub struct Covers {
    /// Folders above a rule. A mount cannot be renamed, so no rule's path can be made another's.
    pinned: Vec<CString>,
    /// Upper ones first.
    mounts: Vec<Mount>,
    working_folder: CString,
}

struct Mount {
    path: CString,
    reach: PathAccess,
    is_folder: bool,
    /// What must first be made in a cover, from the top down to the path itself.
    way: Vec<CString>,
    /// What goes there, taken before any cover hides it.
    source: Option<OwnedFd>,
}

impl Covers {
    pub fn plan(sandbox: &Sandbox, working_folder: &Path) -> io::Result<Self> {
        let text = |path: &Path| CString::new(path.as_os_str().as_bytes());
        let mut pinned = BTreeSet::new();
        let mut mounts = Vec::new();
        for (path, &reach) in sandbox.rules.iter().filter(|(path, _)| path.exists()) {
            let above = sandbox.reach_of(path.parent().unwrap_or(path));
            if above == reach {
                continue;
            }
            let is_unruled =
                |folder: &&Path| !folder.ancestors().any(|it| sandbox.rules.contains_key(it));
            pinned.extend(path.ancestors().filter(is_unruled).filter(|it| it.parent().is_some()));
            let way = path.ancestors().take_while(|folder| {
                folder.parent().is_some_and(|it| sandbox.reach_of(it) == PathAccess::Nothing)
            });
            let mut way = way.map(text).collect::<Result<Vec<_>, _>>()?;
            way.reverse();
            let is_folder = path.is_dir();
            mounts.push(Mount { path: text(path)?, reach, is_folder, way, source: None });
        }
        let pinned = pinned.into_iter().map(text).collect::<Result<_, _>>()?;
        Ok(Self { pinned, mounts, working_folder: text(&working_folder.canonicalize()?)? })
    }

    pub fn lay(&mut self) -> io::Result<()> {
        enter_namespace()?;
        mount(c"none", c"/", None, libc::MS_REC | libc::MS_SLAVE)?;
        for one in &mut self.mounts {
            one.source = match (one.reach, one.is_folder) {
                (PathAccess::Nothing, true) => None,
                // A device that may not be opened.
                (PathAccess::Nothing, false) => {
                    Some(copy_of(c"/dev/null", libc::MOUNT_ATTR_NODEV)?)
                }
                (PathAccess::Read, _) => Some(copy_of(&one.path, libc::MOUNT_ATTR_RDONLY)?),
                (PathAccess::Write, _) => Some(copy_of(&one.path, 0)?),
            };
        }
        for folder in &self.pinned {
            mount(folder, folder, None, libc::MS_BIND | libc::MS_REC)?;
        }
        for one in &self.mounts {
            one.make_way()?;
            match &one.source {
                Some(source) => attach(source, &one.path)?,
                None => mount(c"tmpfs", &one.path, Some(c"mode=0111"), 0)?,
            }
        }
        for cover in self.mounts.iter().filter(|one| one.source.is_none()) {
            restrict(libc::AT_FDCWD, &cover.path, 0, libc::MOUNT_ATTR_RDONLY)?;
        }
        // The old working folder lies under the covers, and `..` would lead on from there.
        Ok(chdir(&*self.working_folder)?)
    }
}

impl Mount {
    fn make_way(&self) -> io::Result<()> {
        for step in &self.way {
            let failure = if *step == self.path && !self.is_folder {
                open(&**step, OFlags::CREATE | OFlags::CLOEXEC, Mode::empty()).err()
            } else {
                mkdir(&**step, Mode::from_raw_mode(0o111)).err()
            };
            if let Some(errno) = failure
                && errno != Errno::EXIST
            {
                return Err(errno.into());
            }
        }
        Ok(())
    }
}

/// Without the right to mount, a user namespace gives it, until the program starts.
fn enter_namespace() -> io::Result<()> {
    let user = geteuid().as_raw();
    let group = getegid().as_raw();
    // SAFETY: neither flag touches memory or the table of open files.
    let unshare = |flags| checked(unsafe { libc::unshare(flags) }.into());
    if unshare(libc::CLONE_NEWNS).is_ok() {
        return Ok(());
    }
    unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS)?;
    // A change of account has left this process's own files in /proc to root.
    set_dumpable_behavior(DumpableBehavior::Dumpable)?;
    let put = |file: &CStr, text: &[u8]| {
        write(open(file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?, text)
    };
    put(c"/proc/self/setgroups", b"deny")?;
    for (file, id) in [(c"/proc/self/uid_map", user), (c"/proc/self/gid_map", group)] {
        let mut line = io::Cursor::new([0; 32]);
        io::Write::write_fmt(&mut line, format_args!("{id} {id} 1"))?;
        put(file, &line.get_ref()[..line.position() as usize])?;
    }
    Ok(())
}

/// With `options`, `source` is also the kind of file system.
fn mount(
    source: &CStr,
    path: &CStr,
    options: Option<&CStr>,
    flags: libc::c_ulong,
) -> io::Result<()> {
    let source = source.as_ptr();
    let options = options.map_or(null(), CStr::as_ptr);
    // SAFETY: each pointer is null, or leads to a C string that outlives the call.
    checked(unsafe { libc::mount(source, path.as_ptr(), source, flags, options.cast()) }.into())?;
    Ok(())
}

/// A mount of `path` that is attached nowhere yet.
fn copy_of(path: &CStr, restrictions: u64) -> io::Result<OwnedFd> {
    let flags =
        libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | libc::AT_RECURSIVE.cast_unsigned();
    // SAFETY: `path` is a C string, and the call returns a descriptor that nothing else owns.
    let copy = unsafe {
        let opened = libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, path.as_ptr(), flags);
        OwnedFd::from_raw_fd(checked(opened)? as i32)
    };
    let everywhere = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
    restrict(copy.as_raw_fd(), c"", everywhere, restrictions).map(|()| copy)
}

fn restrict(folder: i32, path: &CStr, flags: i32, restrictions: u64) -> io::Result<()> {
    let change =
        libc::mount_attr { attr_set: restrictions, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let call = libc::SYS_mount_setattr;
    let size = size_of_val(&change);
    // SAFETY: `path` is a C string, and `size` is that of the struct.
    checked(unsafe { libc::syscall(call, folder, path.as_ptr(), flags, &raw const change, size) })?;
    Ok(())
}

fn attach(copy: &OwnedFd, path: &CStr) -> io::Result<()> {
    let call = libc::SYS_move_mount;
    let flags = libc::MOVE_MOUNT_F_EMPTY_PATH;
    let from = copy.as_raw_fd();
    let to = libc::AT_FDCWD;
    // SAFETY: both paths are C strings.
    checked(unsafe { libc::syscall(call, from, c"".as_ptr(), to, path.as_ptr(), flags) })?;
    Ok(())
}

fn checked(returned: libc::c_long) -> io::Result<libc::c_long> {
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(returned) }
}
