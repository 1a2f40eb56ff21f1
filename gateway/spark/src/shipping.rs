//! Puts a job's files where Spark finds them, so that a driver has them in its working folder in
//! every mode.

use bytesize::ByteSize;
use futures::TryStreamExt;
use howdah_common::{Context, FileSource, JobFile, Result, StorePath};
use howdah_engine::{Job, archive_suffix, unpack};
use howdah_store::{WriteOptions, byte_stream, walk};
use tokio::{fs, io::AsyncReadExt, task::spawn_blocking};

use crate::submission::DriverPlace;

/// YARN unpacks only what is named so.
const ARCHIVE_SUFFIXES: [&str; 5] = [".zip", ".jar", ".tar", ".tar.gz", ".tgz"];
const PACKED: &str = ".howdah-archives";

pub(crate) struct Shipper<'a> {
    pub job: &'a Job,
    pub place: DriverPlace,
    pub max_archive: ByteSize,
}

impl Shipper<'_> {
    /// Gives what `spark-submit` is to call the file.
    pub async fn file(&self, file: &JobFile) -> Result<String> {
        let shipped = match self.place {
            DriverPlace::Container => self.stage(file, &file.name).await,
            DriverPlace::Here | DriverPlace::HereWithExecutors => {
                self.job.localize(std::slice::from_ref(file), &self.job.working_folder()).await?;
                Ok(format!("./{}", file.name))
            }
        };
        shipped.context(|| format!("cannot ship the job's file `{}`", file.name))
    }

    /// The same, with the name of the folder that it becomes.
    pub async fn archive(&self, archive: &JobFile) -> Result<String> {
        let packed = match self.place {
            DriverPlace::Container => self.stage_archive(archive).await,
            DriverPlace::Here | DriverPlace::HereWithExecutors => self.unpack_here(archive).await,
        };
        let packed = packed.context(|| format!("cannot ship the archive `{}`", archive.name))?;
        Ok(format!("{packed}#{}", archive.name))
    }

    async fn stage_archive(&self, archive: &JobFile) -> Result<String> {
        let Job { store, caller, .. } = self.job;
        let start = match &archive.source {
            FileSource::Store(path) if has_archive_suffix(path) && is_plain(path) => {
                return self.stage(archive, path.name()).await;
            }
            FileSource::Store(path) => {
                store.read(caller, path, 0..2).await?.1.map_ok(Vec::from).try_concat().await?
            }
            FileSource::Inline(bytes) => bytes.iter().copied().take(2).collect(),
        };
        self.stage(archive, &format!("{}{}", archive.name, archive_suffix(&start))).await
    }

    async fn unpack_here(&self, archive: &JobFile) -> Result<String> {
        let work = self.job.working_folder();
        let folder = work.join(PACKED);
        self.job.localize(std::slice::from_ref(archive), &folder).await?;
        let mut start = Vec::new();
        fs::File::open(folder.join(&archive.name)).await?.take(2).read_to_end(&mut start).await?;
        let name = format!("{}{}", archive.name, archive_suffix(&start));
        fs::rename(folder.join(&archive.name), folder.join(&name)).await?;
        let from = folder.join(&name);
        let to = work.join(&archive.name);
        let limit = self.max_archive;
        spawn_blocking(move || unpack(&from, &to, limit)).await??;
        Ok(format!("./{PACKED}/{name}"))
    }

    /// Never a local file: `spark-submit` would load classes from a jar, with the gateway's rights.
    async fn stage(&self, file: &JobFile, name: &str) -> Result<String> {
        let Job { store, caller, scratch, .. } = self.job;
        let staged = scratch.join("spark-files")?.join(name)?;
        let options = || WriteOptions { overwrite: true, ..WriteOptions::default() };
        match &file.source {
            FileSource::Store(path) if path.name() == name && is_plain(path) => {
                store.status(caller, path).await?;
                return Ok(store.uri(path));
            }
            FileSource::Store(path) => {
                for entry in walk(&**store, caller, path, |_| true).await? {
                    if !entry.is_folder() {
                        let below: Vec<_> = entry.path.parts().skip(path.parts().count()).collect();
                        let (_, content) = store.read(caller, &entry.path, 0..u64::MAX).await?;
                        let copy = staged.join(&below.join("/"))?;
                        store.write(caller, &copy, content, options()).await?;
                    }
                }
            }
            FileSource::Inline(bytes) => {
                store.write(caller, &staged, byte_stream(bytes.clone()), options()).await?;
            }
        }
        Ok(store.uri(&staged))
    }
}

fn has_archive_suffix(path: &StorePath) -> bool {
    ARCHIVE_SUFFIXES.iter().any(|suffix| path.name().ends_with(suffix))
}

/// Spark reads a path as a URI, as a glob and as a list.
pub(crate) fn is_plain(path: &StorePath) -> bool {
    path.as_str().chars().all(|c| c.is_ascii_alphanumeric() || "/-_.+=@~".contains(c))
}
