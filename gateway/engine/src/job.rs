//! All that an engine is given to run one job.

use std::{
    collections::BTreeMap,
    fs::OpenOptions,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures::TryStreamExt;
use howdah_common::{
    Caller, Context, Error, FileSource, JobFile, Kind, Progress, Result, Role, StorePath, Work,
    durable,
};
use howdah_hiveql::Footprint;
use howdah_store::{Gate, Store, find, walk};
use tokio::{fs, io::AsyncWriteExt, sync::watch};
use tokio_util::sync::CancellationToken;

use crate::{account::Account, retry::RetryPauses, sandbox::Sandbox};

#[derive(Clone)]
pub struct Job {
    /// Unique among all gateways; lower-case letters, digits and `-`.
    pub id: String,
    pub name: String,
    pub caller: Caller,
    pub work: Work,
    /// The work's own `output`, or else a fresh place.
    pub output: StorePath,
    /// A store folder for the job's temporary files, made on first use. The gateway deletes it
    /// when the job ends. A rename may not reach `output` from it: see [`Self::scratch_for`].
    pub scratch: StorePath,
    /// A local folder that exists and outlives a crash. The gateway deletes it when the job ends.
    pub dir: PathBuf,
    /// Whom the user's programs run as, if not the gateway's own account. It can enter `dir`.
    pub account: Option<Account>,
    /// What keeps its programs in, where the kernel can.
    pub sandbox: Option<Sandbox>,
    /// The log that users read. Append to it.
    pub log_path: PathBuf,
    /// An earlier gateway may have started this job.
    pub resumed: bool,
    /// Fires on a kill or a timeout.
    pub stop: CancellationToken,
    /// Change it with `send_modify`, as often as you like.
    pub progress: watch::Sender<Progress>,
    pub store: Arc<dyn Store>,
    /// Whatever of the user's the job deletes or overwrites goes through this.
    pub gate: Gate,
    /// What lets a program's own `howdah` reach this gateway as the job's caller, while it runs.
    pub sign_in: BTreeMap<String, String>,
}

impl Job {
    /// Adds a line to the log. A log that cannot be written does not fail the job.
    pub fn log(&self, line: impl AsRef<str>) {
        let line = format!("{}\n", line.as_ref());
        let log = OpenOptions::new().create(true).append(true).open(&self.log_path);
        if let Err(error) = log.and_then(|mut log| log.write_all(line.as_bytes())) {
            tracing::warn!(job = self.id, %error, "cannot write the job's log");
        }
    }

    /// As `scratch`, for a draft that is to be renamed to `target`.
    pub async fn scratch_for(&self, target: &StorePath) -> Result<StorePath> {
        self.gate.scratch().reaching(&self.caller, &self.id, &self.scratch, target).await
    }

    /// Says what the job is doing or waiting for.
    pub fn note(&self, note: Option<String>) {
        self.progress.send_if_modified(|progress| {
            let changed = progress.note != note;
            progress.note = note;
            changed
        });
    }

    pub fn note_outage(&self, outage: &Error) {
        self.note(Some(format!("waiting: {outage}")));
    }

    /// Repeats `attempt` while it is `Unavailable`, about every `pause`, and says meanwhile what
    /// the job waits for. A stop ends the waiting, but never cuts an attempt short.
    pub async fn wait_out_outages<T, F>(
        &self,
        pause: Duration,
        attempt: impl Fn() -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut pauses = RetryPauses::around(pause);
        loop {
            match attempt().await {
                Err(outage) if outage.kind == Kind::Unavailable => self.note_outage(&outage),
                outcome => return outcome,
            }
            self.unless_stopped(pauses.wait()).await?;
        }
    }

    /// Drops `work` as soon as the job is stopped, and then fails as [`Self::cancelled`].
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.stop.run_until_cancelled(work).await.ok_or_else(Self::cancelled)
    }

    /// Refuses a script whose next statement writes, unless the caller may.
    pub fn allow_script(&self, footprint: &Footprint) -> Result<()> {
        if footprint.has_changes() {
            self.caller
                .require(Role::Write)
                .context(|| "the SQL may change tables or files".into())?;
        }
        Ok(())
    }

    /// For work that has yet to start, and must not mix its files with others.
    pub async fn require_fresh_output(&self) -> Result<()> {
        if find(&*self.store, &self.caller, &self.output).await?.is_none() {
            return Ok(());
        }
        let exists = format!("the output folder `{}` already exists", self.output);
        Err(Error::new(Kind::AlreadyExists, exists).hint("delete it, or choose another"))
    }

    /// Writes a file in the job's folder that no account but its programs' can read. Gives its path.
    pub async fn write_secret(&self, name: &str, content: &[u8]) -> Result<String> {
        let path = self.dir.join(name);
        durable::ignore_missing(fs::remove_file(&path).await)?;
        let mut file =
            fs::OpenOptions::new().create_new(true).write(true).mode(0o400).open(&path).await?;
        file.write_all(content).await?;
        file.flush().await?;
        if let Some(account) = &self.account {
            account.hand_over(&path)?;
        }
        Ok(path.to_string_lossy().into())
    }

    /// Where its program starts.
    pub fn working_folder(&self) -> PathBuf {
        self.dir.join("own/work")
    }

    /// Where its programs keep their temporary files.
    pub fn temporary_folder(&self) -> PathBuf {
        self.dir.join("own/tmp")
    }

    /// What `run` returns once a stopped job is dead.
    pub fn cancelled() -> Error {
        Error::new(Kind::Cancelled, "the job was killed")
    }

    /// Makes the local `folder` and puts `files` in it, executable as Hadoop has them. A store
    /// path may name a folder. What an earlier call put there is left alone, since a program may be
    /// running from it.
    pub async fn localize(&self, files: &[JobFile], folder: &Path) -> Result<()> {
        fs::create_dir_all(folder).await.context(|| format!("cannot make {}", folder.display()))?;
        for file in files {
            let fetched = self.fetch(file, folder).await;
            fetched.context(|| format!("cannot fetch the job's file `{}`", file.name))?;
        }
        Ok(())
    }

    /// Each appears whole or not at all, so that a crash leaves no half of one.
    async fn fetch(&self, file: &JobFile, folder: &Path) -> Result<()> {
        let target = folder.join(&file.name);
        let partial = folder.join(".howdah-partial");
        if fs::try_exists(&target).await? {
            return Ok(());
        }
        match fs::symlink_metadata(&partial).await {
            Ok(left) if left.is_dir() => fs::remove_dir_all(&partial).await?,
            Ok(_) => fs::remove_file(&partial).await?,
            Err(_) => {}
        }
        match &file.source {
            FileSource::Inline(bytes) => {
                let mut out = create_executable(&partial).await?;
                out.write_all(bytes).await?;
                out.flush().await?;
            }
            FileSource::Store(path) => self.download(path, &partial).await?,
        }
        Ok(fs::rename(partial, target).await?)
    }

    /// Copies a file of the store, or a folder with all that it holds, as YARN does.
    async fn download(&self, source: &StorePath, target: &Path) -> Result<()> {
        for entry in walk(&*self.store, &self.caller, source, |_| true).await? {
            let mut local = target.to_owned();
            local.extend(entry.path.parts().skip(source.parts().count()));
            if entry.is_folder() {
                fs::create_dir(&local).await?;
                continue;
            }
            let mut out = create_executable(&local).await?;
            let (_, mut content) = self.store.read(&self.caller, &entry.path, 0..u64::MAX).await?;
            while let Some(chunk) = content.try_next().await? {
                out.write_all(&chunk).await?;
            }
            out.flush().await?;
        }
        Ok(())
    }
}

async fn create_executable(path: &Path) -> Result<fs::File> {
    Ok(fs::OpenOptions::new().create_new(true).write(true).mode(0o755).open(path).await?)
}
