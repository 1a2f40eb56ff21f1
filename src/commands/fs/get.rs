//! `fs get` and `getmerge`. A local file appears only once it is whole.

use std::{
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use clap::Args;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use howdah_common::{Context, Error, FileStatus, Kind, Result};
use tempfile::TempPath;
use tokio::{
    fs::{self, File},
    io::{AsyncWriteExt, BufWriter},
};

use super::{
    store_client::{StoreClient, already_exists, check_room},
    transfer::{FileMeter, Meter, RESUMABLE_BYTES, TransferOptions, fingerprint, stop_if_hopeless},
};

#[derive(Args)]
pub struct Get {
    #[command(flatten)]
    options: TransferOptions,
    /// Paths in the store, then the new local name or a folder to go into [default: .]
    #[arg(required = true, value_name = "PATH")]
    operands: Vec<String>,
}

impl Get {
    pub async fn run(self, store: &StoreClient) -> Result<()> {
        let (target, sources) = match self.operands.split_last() {
            Some((target, sources)) if !sources.is_empty() => (target.as_str(), sources),
            _ => (".", &self.operands[..]),
        };
        let sources = store.matches(sources).await;
        let is_folder = Path::new(target).is_dir() || target.ends_with('/');
        check_room(target, is_folder, sources.len())?;
        if is_folder && !sources.is_empty() {
            fs::create_dir_all(target).await.context(|| format!("cannot make {target}"))?;
        }
        let meter = Meter::new();
        let mut roots = Vec::new();
        for source in &sources {
            let root = self.root(source, target, is_folder, sources.len());
            roots.extend(store.or_report(root).map(|root| (source, root)));
        }
        let entries = stream::iter(&roots).flat_map(|(source, root)| {
            store.tree((*source).clone()).map(|entry| {
                meter.expect(entry.length);
                let below = entry.path.below(&source.path).filter(|below| !below.is_empty());
                (below.map_or_else(|| root.clone(), |below| root.join(below)), entry)
            })
        });
        let fetch = async |(to, entry): (PathBuf, FileStatus)| {
            // Not in the background: the folder's files come next.
            let fetched = if entry.is_folder() {
                std::fs::create_dir_all(&to).map_err(Error::from)
            } else {
                self.fetch(store, &entry, &to, meter.file()).await.inspect(|()| meter.count_file())
            };
            fetched.context(|| format!("cannot download {}", entry.path))
        };
        let mut outcomes = entries.map(fetch).buffer_unordered(self.options.threads.into());
        while let Some(outcome) = outcomes.next().await {
            stop_if_hopeless(store, outcome)?;
        }
        drop(outcomes);
        meter.finish("Downloaded");
        Ok(())
    }

    /// What `source`, one of `count`, will be called on this machine.
    fn root(
        &self,
        source: &FileStatus,
        target: &str,
        is_folder: bool,
        count: usize,
    ) -> Result<PathBuf> {
        if !is_folder {
            return Ok(target.into());
        }
        let root = Path::new(target).join(source.path.name());
        let TransferOptions { force, resume, .. } = self.options;
        if !source.is_folder() {
            return Ok(root);
        }
        let exists = root.exists();
        if !exists && resume && count == 1 && !target.ends_with(['/', '.']) {
            // The broken transfer made the target itself.
            return Ok(target.into());
        }
        if exists && !force && !resume {
            return Err(already_exists(root.display())
                .hint("-f replaces its files, and --resume finishes a broken download"));
        }
        Ok(root)
    }

    async fn fetch(
        &self,
        store: &StoreClient,
        file: &FileStatus,
        to: &Path,
        meter: FileMeter,
    ) -> Result<()> {
        match fs::metadata(to).await {
            Ok(found) if self.options.resume && found.is_file() && found.len() == file.length => {
                meter.restart_at(file.length);
                Ok(())
            }
            Ok(_) if !self.options.force => Err(already_exists(to.display())),
            _ if file.length >= RESUMABLE_BYTES => {
                meter.persist(async || fetch_rest(store, file, to, &meter).await).await
            }
            _ => save(store.gateway.download(&file.path).await?, to, &meter).await,
        }
    }
}

/// Keeps what has arrived beside `to`, in a hidden file that is named after the file's version.
async fn fetch_rest(
    store: &StoreClient,
    file: &FileStatus,
    to: &Path,
    meter: &FileMeter,
) -> Result<()> {
    let version = store.gateway.file_version(&file.path).await?;
    let prefix = format!(".howdah-{}-", fingerprint(&format!("{:?}", to.file_name())));
    let name = format!("{prefix}{}", fingerprint(&format!("{} {version}", file.path)));
    for sibling in std::fs::read_dir(folder_of(to))?.flatten() {
        let found = sibling.file_name();
        if found.as_encoded_bytes().starts_with(prefix.as_bytes()) && found != *name {
            fs::remove_file(sibling.path()).await?;
        }
    }
    let path = to.with_file_name(name);
    let part = std::fs::File::options().create(true).append(true).open(&path)?;
    part.try_lock().map_err(|_| {
        Error::new(Kind::AlreadyExists, format!("another command is writing {}", to.display()))
    })?;
    // A range must hold a byte.
    let offset = part.metadata()?.len().min(file.length - 1);
    part.set_len(offset)?;
    meter.restart_at(offset);
    let download = store.gateway.download_from(&file.path, offset).await?;
    if download.version != version {
        return Err(Error::new(Kind::Conflict, "the file keeps changing"));
    }
    let _locked = write_all(download.content, part.into(), meter).await?;
    Ok(fs::rename(path, to).await?)
}

async fn save(
    content: impl Stream<Item = Result<Bytes>>,
    to: &Path,
    meter: &FileMeter,
) -> Result<()> {
    // Such as /dev/stdout, which a rename would replace.
    if to.metadata().is_ok_and(|found| !found.is_file()) || to.is_symlink() {
        let file = File::create(to).await.context(|| format!("cannot write {}", to.display()))?;
        write_all(content, file, meter).await?;
        return Ok(());
    }
    let (part, path): (_, TempPath) = tempfile::Builder::new()
        .prefix(".howdah-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder_of(to))
        .map_err(|error| std::io::Error::from(error.kind()))
        .context(|| format!("cannot write in {}", folder_of(to).display()))?
        .into_parts();
    write_all(content, part.into(), meter).await?;
    Ok(path.persist(to).map_err(|failure| failure.error)?)
}

async fn write_all(
    content: impl Stream<Item = Result<Bytes>>,
    file: File,
    meter: &FileMeter,
) -> Result<File> {
    let mut writer = BufWriter::with_capacity(1 << 20, file);
    let mut content = std::pin::pin!(content);
    let copied = async {
        while let Some(chunk) = content.try_next().await? {
            writer.write_all(&chunk).await?;
            meter.advance(chunk.len());
        }
        Ok::<_, Error>(())
    }
    .await;
    writer.flush().await?;
    copied?;
    Ok(writer.into_inner())
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[derive(Args)]
pub struct Getmerge {
    /// Add a line end after each file
    #[arg(long = "nl")]
    line_ends: bool,
    /// Files, and folders whose files are joined in order of name, but for _* and .*
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<String>,
    /// The local file, which is replaced
    target: PathBuf,
}

impl Getmerge {
    pub async fn run(self, store: &StoreClient) -> Result<()> {
        let mut files = Vec::new();
        for source in store.matches(&self.sources).await {
            let is_data = |entry: &FileStatus| {
                !entry.is_folder() && (!entry.path.is_hidden() || !source.is_folder())
            };
            files.extend(store.gateway.list(&source.path).await?.into_iter().filter(is_data));
        }
        if store.has_failed() {
            return Ok(());
        }
        let meter = Meter::new();
        meter.expect(files.iter().map(|file| file.length).sum());
        let ending = Bytes::from_static(if self.line_ends { b"\n" } else { b"" });
        let parts = stream::iter(files).then(async |file| {
            meter.count_file();
            let content = store.gateway.download(&file.path).await?;
            Ok::<_, Error>(content.chain(stream::iter([Ok(ending.clone())])))
        });
        save(parts.try_flatten(), &self.target, &meter.file()).await?;
        meter.finish("Joined");
        Ok(())
    }
}
