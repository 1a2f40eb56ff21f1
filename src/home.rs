//! The home folder, and the daemons that run on it.

use std::{
    fs::{self, DirBuilder, File},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
    time::Duration,
};

use howdah_common::{Context, Error, Kind, Result, durable};
use howdah_net::Endpoints;
use tokio::time::sleep;

use crate::retry::short_pauses;

const LONGEST_START: Duration = Duration::from_secs(60);
/// A command that looks for a daemon holds its lock for an instant.
const LONGEST_LOOK: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Home {
    pub path: PathBuf,
}

/// A home has at most one daemon of each part.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Part {
    Gateway,
    Scheduler,
}

/// Being the home's daemon for a part. It ends when this is dropped, or the process dies.
pub struct Claim {
    home: Home,
    part: Part,
    _lock: File,
}

impl Home {
    pub fn locate(given: Option<PathBuf>) -> Result<Self> {
        let default = || Some(directories::BaseDirs::new()?.data_dir().join("howdah"));
        let path = given.or_else(default).ok_or_else(|| {
            Error::invalid("this account has no data folder")
                .hint("name a home with `--home` or HOWDAH_HOME")
        })?;
        Ok(Self { path: std::path::absolute(path)? })
    }

    /// A new home is private, since edge nodes are shared.
    pub fn make(&self) -> Result<()> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.path);
        made.context(|| format!("cannot make the home {}", self.path.display()))
    }

    pub fn token(&self) -> Option<String> {
        Some(fs::read_to_string(self.path.join("token")).ok()?.trim().into())
    }

    /// Where the daemon for `part` listens, if one runs. Waits for one that is starting.
    pub async fn daemon(&self, part: Part) -> Result<Option<String>> {
        for pause in short_pauses(LONGEST_START) {
            if !self.is_claimed(part) {
                return Ok(None);
            }
            let endpoints = self.endpoints()?;
            let address = match part {
                Part::Gateway => endpoints.thrift,
                Part::Scheduler => endpoints.web,
            };
            if address.is_some() {
                return Ok(address);
            }
            sleep(pause).await;
        }
        Err(Error::unavailable(format!("the {part} on {} is still starting", self.path.display()))
            .hint("see its log"))
    }

    pub async fn claim(&self, part: Part) -> Result<Claim> {
        self.make()?;
        let lock = File::create(self.lock_path(part))?;
        for pause in short_pauses(LONGEST_LOOK) {
            if lock.try_lock().is_ok() {
                let claim = Claim { home: self.clone(), part, _lock: lock };
                claim.announce(Endpoints::default())?;
                return Ok(claim);
            }
            sleep(pause).await;
        }
        Err(Error::new(
            Kind::Conflict,
            format!("a {part} is already running on {}", self.path.display()),
        )
        .hint("stop it first, or give this one a `--home` of its own"))
    }

    fn is_claimed(&self, part: Part) -> bool {
        File::open(self.lock_path(part)).is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    fn lock_path(&self, part: Part) -> PathBuf {
        self.path.join(format!("{part}.lock"))
    }

    fn endpoints(&self) -> Result<Endpoints> {
        Ok(durable::read_json(&self.path.join("endpoints.json"))?.unwrap_or_default())
    }
}

impl Claim {
    /// Writes this part's entries in `endpoints.json`, and keeps the other part's.
    pub fn announce(&self, ours: Endpoints) -> Result<()> {
        let lock = File::create(self.home.path.join("endpoints.lock"))?;
        lock.lock()?;
        let theirs = self.home.endpoints().unwrap_or_default();
        let merged = match self.part {
            Part::Gateway => Endpoints { web: ours.web.or(theirs.web), ..ours },
            Part::Scheduler => Endpoints { web: ours.web, ..theirs },
        };
        let file = self.home.path.join("endpoints.json");
        if merged == Endpoints::default() {
            let _ = fs::remove_file(file);
            return Ok(());
        }
        durable::write_json(&file, &merged)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = self.announce(Endpoints::default());
    }
}
