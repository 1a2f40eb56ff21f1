//! `fs put`.

use std::{
    fs::Metadata,
    io::SeekFrom,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use clap::Args;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use howdah_client::ResumableUpload;
use howdah_common::{Context, Error, Kind, Result, StorePath};
use tokio::{
    fs::File,
    io::{AsyncRead, AsyncSeekExt},
};
use tokio_util::io::ReaderStream;
use walkdir::WalkDir;

use super::{
    store_client::{CopyTarget, StoreClient, already_exists},
    transfer::{FileMeter, Meter, RESUMABLE_BYTES, TransferOptions, fingerprint, stop_if_hopeless},
};

const CHUNK_BYTES: usize = 1 << 20;

#[derive(Args)]
pub struct Put {
    #[command(flatten)]
    options: TransferOptions,
    /// Local files and folders; - is standard input
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// The new name in the store, or a folder to go into
    target: String,
}

/// A local file or folder, and its name in the store.
struct PutEntry {
    from: PathBuf,
    metadata: Metadata,
    to: StorePath,
}

impl Put {
    pub async fn run(self, store: &StoreClient) -> Result<()> {
        let CopyTarget { path: target, is_folder } =
            store.destination(&self.target, self.sources.len()).await?;
        let meter = Meter::new();
        if self.sources == [Path::new("-")] {
            let content = chunks(tokio::io::stdin(), CHUNK_BYTES, meter.file());
            return store.gateway.upload(&target, content, self.options.force).await;
        }
        let mut roots = Vec::new();
        for source in &self.sources {
            let root = self.root(store, source, &target, is_folder).await;
            roots.extend(store.or_report(root).map(|root| (source, root)));
        }
        let walk = || {
            roots.iter().flat_map(|(source, root)| {
                WalkDir::new(source).follow_links(true).into_iter().map(move |entry| {
                    let entry = entry
                        .map_err(|error| Error::invalid(error.to_string()).caused_by(error))?;
                    let below = entry.path().strip_prefix(source).map_err(Error::internal)?;
                    let to = root.join(unicode(below)?)?;
                    let metadata = entry.metadata().map_err(std::io::Error::from)?;
                    Ok(PutEntry { from: entry.into_path(), metadata, to })
                })
            })
        };
        let files = walk().flatten().filter(|entry| entry.metadata.is_file());
        meter.expect(files.map(|file| file.metadata.len()).sum());
        let send = async |entry: Result<PutEntry>| {
            let PutEntry { from, metadata, to } = entry?;
            if metadata.is_dir() {
                return store.gateway.make_folders(&to).await;
            }
            let sent = self.send(store, &from, &metadata, &to, meter.file()).await;
            sent.context(|| format!("cannot upload {}", from.display()))?;
            meter.count_file();
            Ok(())
        };
        let mut outcomes =
            stream::iter(walk()).map(send).buffer_unordered(self.options.threads.into());
        while let Some(outcome) = outcomes.next().await {
            stop_if_hopeless(store, outcome)?;
        }
        drop(outcomes);
        meter.finish("Uploaded");
        Ok(())
    }

    /// What `source` will be called in the store.
    async fn root(
        &self,
        store: &StoreClient,
        source: &Path,
        target: &StorePath,
        is_folder: bool,
    ) -> Result<StorePath> {
        let metadata = source.metadata().context(|| format!("cannot read {}", source.display()))?;
        let root = match source.file_name() {
            Some(name) if is_folder => target.join(unicode(name.as_ref())?)?,
            _ => target.clone(),
        };
        if !metadata.is_dir() || !is_folder || root == *target {
            return Ok(root);
        }
        match store.gateway.find_file(&root).await? {
            // The broken transfer made the target itself.
            None if self.options.resume
                && self.sources.len() == 1
                && !self.target.ends_with('/') =>
            {
                Ok(target.clone())
            }
            Some(_) if !self.options.force && !self.options.resume => Err(already_exists(root)
                .hint("-f replaces its files, and --resume finishes a broken upload")),
            _ => Ok(root),
        }
    }

    async fn send(
        &self,
        store: &StoreClient,
        from: &Path,
        metadata: &Metadata,
        to: &StorePath,
        meter: FileMeter,
    ) -> Result<()> {
        let gateway = &store.gateway;
        let length = metadata.len();
        let overwrite = self.options.force;
        // Asked first for a large file, or the refusal could come after all was sent.
        if (self.options.resume || length >= CHUNK_BYTES as u64)
            && let Some(found) = store.gateway.find_file(to).await?
        {
            if self.options.resume && found.length == length && !found.is_folder() {
                meter.restart_at(length);
                return Ok(());
            } else if !overwrite {
                return Err(already_exists(to));
            }
        }
        let outcome = if length < RESUMABLE_BYTES {
            let size = if metadata.is_file() { length as usize + 1 } else { CHUNK_BYTES };
            let content = chunks(File::open(from).await?, size.min(CHUNK_BYTES), meter);
            gateway.upload(to, content, overwrite).await
        } else {
            let changed = (metadata.ctime(), metadata.ctime_nsec());
            let id =
                fingerprint(&format!("{:?}", (metadata.dev(), metadata.ino(), length, changed)));
            let upload = ResumableUpload { path: to, id: &id, length, overwrite };
            meter
                .persist(async || {
                    let offset = gateway.uploaded_bytes(&upload).await?;
                    meter.restart_at(offset);
                    let mut file = File::open(from).await?;
                    file.seek(SeekFrom::Start(offset)).await?;
                    let rest = chunks(file, CHUNK_BYTES, meter.clone());
                    gateway.continue_upload(&upload, offset, rest).await
                })
                .await
        };
        outcome.map_err(|e| if e.kind == Kind::AlreadyExists { already_exists(to) } else { e })
    }
}

fn chunks(
    reader: impl AsyncRead + Send + 'static,
    size: usize,
    meter: FileMeter,
) -> impl Stream<Item = Result<Bytes>> + Send + 'static {
    ReaderStream::with_capacity(reader, size.max(4096))
        .inspect_ok(move |chunk| meter.advance(chunk.len()))
        .err_into()
}

fn unicode(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| {
        Error::invalid(format!("the name {} is not UTF-8", path.display())).hint("rename it")
    })
}
