//! The local folders that stored pipelines may upload from.
//!
//! Invariant: a file is opened through its import folder's handle, which no link leads out of. So a
//! link that is made after a check gains nothing.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, OpenOptions, OpenOptionsExt},
};
use howdah_common::{Error, Kind, Result};
use howdah_pipeline::RESTART_HINT;
use rustix::fs::OFlags;

/// Each folder that exists, by its real path.
pub(crate) struct ImportDirs(Vec<(PathBuf, Dir)>);

impl ImportDirs {
    pub fn open(folders: &[PathBuf]) -> Self {
        let open = |folder: &PathBuf| {
            let real = folder.canonicalize().ok()?;
            Dir::open_ambient_dir(&real, ambient_authority()).ok().map(|handle| (real, handle))
        };
        Self(folders.iter().filter_map(open).collect())
    }

    /// For an early refusal, of a path that need not exist yet.
    pub fn check(&self, path: &Path) -> Result<()> {
        if self.holds(path) {
            return Ok(());
        }
        // The names beyond a link that leads out are not to be learned.
        let leaves = |inner: &&Path| inner.parent().is_some_and(|outer| self.holds(outer));
        Err(outside(path.ancestors().find(leaves).unwrap_or(path)))
    }

    fn holds(&self, path: &Path) -> bool {
        let real = path.ancestors().find_map(|ancestor| ancestor.canonicalize().ok());
        real.is_some_and(|real| self.0.iter().any(|(folder, _)| real.starts_with(folder)))
    }

    /// Links are followed first, since one may be absolute, or lead to another import folder.
    pub fn open_file(&self, path: &Path) -> Result<File> {
        let real = path.canonicalize()?;
        let mut folders = self.0.iter();
        let found =
            folders.find_map(|(folder, handle)| Some((handle, real.strip_prefix(folder).ok()?)));
        let (handle, below) = found.ok_or_else(|| outside(path))?;
        // A file that has been replaced by a pipe must not hang the open.
        let mut options = OpenOptions::new();
        options.read(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed());
        let file = handle.open_with(below, &options)?;
        if !file.metadata()?.is_file() {
            return Err(Error::invalid("it is no longer a file").hint("redo the step"));
        }
        Ok(file.into_std())
    }
}

fn outside(path: &Path) -> Error {
    let message = format!("{} is in none of the scheduler's import folders", path.display());
    Error::new(Kind::PermissionDenied, message).hint(format!(
        "add its folder to `import_dirs` under [scheduler] in howdah.toml, and {RESTART_HINT}; \
         `apply` keeps a copy of a small source that lies beside the pipeline file",
    ))
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn a_file_that_becomes_a_link_after_its_check_is_not_followed_out() {
        let root = tempfile::tempdir().unwrap();
        let at = |name: &str| root.path().join(name);
        fs::create_dir_all(at("in/sub")).unwrap();
        fs::create_dir(at("out")).unwrap();
        for file in ["in/a", "in/b", "in/sub/secret", "out/secret"] {
            fs::write(at(file), file).unwrap();
        }
        let folders = ImportDirs::open(&[at("in")]);
        for file in ["in/a", "in/sub/secret"] {
            folders.check(&at(file)).unwrap();
        }
        fs::remove_file(at("in/a")).unwrap();
        fs::remove_dir_all(at("in/sub")).unwrap();
        symlink(at("out/secret"), at("in/a")).unwrap();
        symlink(at("out"), at("in/sub")).unwrap();
        for file in ["in/a", "in/sub/secret"] {
            assert_eq!(folders.open_file(&at(file)).unwrap_err().kind, Kind::PermissionDenied);
        }
        assert!(!folders.check(&at("in/sub/secret")).unwrap_err().message.contains("secret"));

        symlink(at("in/b"), at("in/link")).unwrap();
        let linked = folders.open_file(&at("in/link")).unwrap();
        assert_eq!(std::io::read_to_string(linked).unwrap(), "in/b");
    }
}
