//! The account and the folder that `[exec]` gives users' programs.

use std::{
    fs::{self, DirBuilder},
    io::ErrorKind,
    os::unix::fs::{DirBuilderExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use howdah_common::{Context, Error, Result};
use howdah_engine::Account;

use crate::settings::GatewayConfig;

pub struct Exec {
    pub account: Account,
    pub folder: PathBuf,
}

impl Exec {
    pub fn open(config: &GatewayConfig) -> Result<Option<Self>> {
        let Some(settings) = &config.exec else { return Ok(None) };
        let exec = Self {
            account: Account::named(&settings.user).context(|| "`user` under `[exec]`".into())?,
            folder: config.home.join(&settings.dir),
        };
        if config.is_daemon {
            exec.make_folder(&exec.folder)?;
            exec.check_confinement(&config.home, &config.secret_files)?;
        }
        Ok(Some(exec))
    }

    /// Makes a job's folder where the account can reach it. `link`, in the home, leads to it, so
    /// the job's records are found even after the setting has changed.
    pub fn place_job(&self, id: &str, link: &Path) -> Result<()> {
        let folder = self.folder.join(id);
        match symlink(&folder, link) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
            _ => fs::read_link(link).map_or(Ok(()), |folder| self.make_folder(&folder)),
        }
    }

    fn make_folder(&self, folder: &Path) -> Result<()> {
        let made = DirBuilder::new().recursive(true).mode(0o711).create(folder);
        made.context(|| format!("cannot make {}", folder.display()))
    }

    fn check_confinement(&self, home: &Path, secret_files: &[PathBuf]) -> Result<()> {
        let name = &self.account.name;
        let refuse = |what: &str, path: &Path, hint: &str| {
            Err(Error::invalid(format!("the account `{name}` {what} {}", path.display()))
                .hint(hint))
        };
        if self.is_allowed("-x", home)? {
            return refuse("can enter the home,", home, "close it with `chmod 700`");
        }
        for secret in secret_files {
            if self.is_allowed("-r", secret)? {
                return refuse("can read", secret, "close it with `chmod 600`");
            }
        }
        if !self.is_allowed("-x", &self.folder)? || self.is_allowed("-w", &self.folder)? {
            let hint = "set `dir` under `[exec]` to a folder of the gateway's, outside the home";
            return refuse("must be able to enter, but not change,", &self.folder, hint);
        }
        Ok(())
    }

    /// Asks `test` as the account.
    fn is_allowed(&self, flag: &str, path: &Path) -> Result<bool> {
        let ask = || {
            let mut test = Command::new("test");
            self.account.confine(test.arg(flag).arg(path).env_clear().current_dir("/"))?;
            test.status()
        };
        let asked = std::thread::scope(|scope| scope.spawn(ask).join());
        let status = asked.map_err(|_| Error::internal("the check panicked"))?;
        let status = status.map_err(|error| {
            Error::from(error)
                .context(format!("cannot run programs as `{}`", self.account.name))
                .hint("give the gateway the capabilities that docs/security.md lists")
        })?;
        Ok(status.success())
    }
}
