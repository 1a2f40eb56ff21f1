//! The local files that an `upload` step names.

use std::{
    collections::BTreeSet,
    fs::File,
    io::Read,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use futures::{StreamExt, TryStreamExt, stream};
use globset::{Glob, GlobBuilder, GlobSet};
use howdah_client::Client;
use howdah_common::{
    Context, Error, Kind, Result, StorePath,
    table_logs::{LOG_FOLDERS, LoggedTable, may_lie_in_table},
};
use tokio_util::io::ReaderStream;
use walkdir::WalkDir;

const MAX_PATH_BYTES: usize = 4096;
const UPLOADS_AT_ONCE: usize = 8;
/// A file up to this size is one call on a connection that is open already.
const SMALL_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct LocalFile {
    pub path: PathBuf,
    /// Its name in the store, where a result is one flat folder.
    pub name: String,
    pub length: u64,
}

/// An upload's `from`: a file, a folder, or a pattern.
#[derive(Debug)]
pub struct UploadSource {
    /// All of the path before its first wildcard.
    pub root: PathBuf,
    pattern: Option<Pattern>,
}

#[derive(Debug)]
pub(crate) struct Pattern {
    glob: Glob,
    matcher: GlobSet,
}

impl Pattern {
    /// A glob's own matcher panics on a pattern that is too intricate, where a set gives an error.
    pub fn new(text: &str) -> Result<Self> {
        let unfit = |error: globset::Error| Error::invalid(error.to_string()).caused_by(error);
        let glob = GlobBuilder::new(text).literal_separator(true).build().map_err(unfit)?;
        Ok(Self { matcher: GlobSet::new([&glob]).map_err(unfit)?, glob })
    }

    pub fn is_match(&self, path: impl AsRef<Path>) -> bool {
        self.matcher.is_match(path)
    }
}

impl PartialEq for UploadSource {
    fn eq(&self, other: &Self) -> bool {
        let glob = |source: &Self| source.pattern.as_ref().map(|pattern| pattern.glob.clone());
        self.root == other.root && glob(self) == glob(other)
    }
}

impl UploadSource {
    pub fn new(folder: &Path, from: &str) -> Result<Self> {
        check_path_length(from)?;
        let wildcard = from.find(['*', '?', '[']).filter(|_| !folder.join(from).exists());
        let Some(wildcard) = wildcard else {
            return Ok(Self { root: tidy(&folder.join(from)), pattern: None });
        };
        let (root, pattern) =
            from.split_at(from[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
        Ok(Self { root: tidy(&folder.join(root)), pattern: Some(Pattern::new(pattern)?) })
    }

    /// The name that the file at `path` gets in the store, if the source takes it.
    ///
    /// Below a folder, names that start with `.` or `_` are left out, as Hadoop leaves them out.
    pub fn name_of(&self, path: &Path) -> Option<String> {
        let below = path.strip_prefix(&self.root).ok()?;
        let parts: Vec<_> = below.iter().map(|part| part.to_string_lossy()).collect();
        let matches = |pattern: &Pattern| below.ancestors().any(|path| pattern.is_match(path));
        if parts.iter().any(|part| part.starts_with(['.', '_']))
            || !self.pattern.as_ref().is_none_or(matches)
        {
            return None;
        }
        let name = if parts.is_empty() {
            path.file_name()?.to_string_lossy().trim_start_matches(['.', '_']).into()
        } else {
            parts.join("/")
        };
        // Escaping keeps `a/b` apart from any other name, and HDFS takes no colon.
        Some(name.replace('%', "%25").replace('/', "%2F").replace(':', "%3A"))
    }

    /// In order of name; never empty.
    pub fn list(&self) -> Result<Vec<LocalFile>> {
        let mut files = Vec::new();
        let walk = WalkDir::new(&self.root).follow_links(true).sort_by_file_name().into_iter();
        let visible = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with(['.', '_'])
        };
        for entry in walk.filter_entry(visible) {
            let entry = entry.map_err(|error| self.unreadable(error))?;
            if let Some(name) = self.name_of(entry.path()).filter(|_| entry.file_type().is_file()) {
                let length = entry.metadata().map_err(|error| self.unreadable(error))?.len();
                files.push(LocalFile { path: entry.into_path(), name, length });
            }
        }
        self.check_for_logs(&files)?;
        if files.is_empty() {
            let pattern = self.pattern.as_ref().map_or("", |pattern| pattern.glob.glob());
            let place = self.root.join(pattern);
            return Err(Error::not_found(format!("there are no files in {}", place.display()))
                .hint("names that start with `.` or `_` are left out"));
        }
        Ok(files)
    }

    /// A table's log is hidden, or not among the files, so the gateway would never see it.
    fn check_for_logs(&self, files: &[LocalFile]) -> Result<()> {
        let mut folders = BTreeSet::new();
        for file in files.iter().filter(|file| file.path != self.root) {
            for folder in file.path.ancestors().skip(1) {
                let name = folder.file_name().unwrap_or_default().to_string_lossy();
                let is_below_root = folder.starts_with(&self.root) && folder != self.root;
                if !folders.insert(folder) || !is_below_root && !may_lie_in_table(&name) {
                    break;
                }
            }
        }
        for folder in folders {
            let logs = LOG_FOLDERS.iter().filter_map(|name| folder.join(name).read_dir().ok());
            let entries = logs.flatten().flatten().map(|entry| entry.path());
            let mut signs = entries.chain([folder.join("")]);
            if let Some(table) =
                signs.find_map(|path| LoggedTable::shown_by(&path.to_string_lossy()))
            {
                return Err(table.refusal(folder.display()));
            }
        }
        Ok(())
    }

    /// Text that changes when its files do. Their contents are not read, since they may be large.
    pub fn mark(&self) -> Result<String> {
        let describe = |file: LocalFile| {
            let modified = std::fs::metadata(&file.path)?.modified()?;
            Ok((file.name, file.length, modified))
        };
        Ok(crate::digest(&self.list()?.into_iter().map(describe).collect::<Result<Vec<_>>>()?))
    }

    fn unreadable(&self, error: walkdir::Error) -> Error {
        let doing = format!("cannot read {}", error.path().unwrap_or(&self.root).display());
        let cause =
            error.into_io_error().map_or_else(|| Error::invalid("a link loops"), Error::from);
        cause.context(doing).hint(
            "a path in the file is relative to the file, and one given with -p to the working \
             folder",
        )
    }
}

/// Copies files into one folder of the store.
pub async fn upload(gateway: &Client, files: &[LocalFile], folder: &StorePath) -> Result<()> {
    upload_opened_by(Arc::new(|path| Ok(File::open(path)?)), gateway, files, folder).await
}

/// It may block.
type Opener = Arc<dyn Fn(&Path) -> Result<File> + Send + Sync>;

pub(crate) async fn upload_opened_by(
    open: Opener,
    gateway: &Client,
    files: &[LocalFile],
    folder: &StorePath,
) -> Result<()> {
    let uploads: Vec<_> =
        files.iter().map(|file| upload_one(open.clone(), gateway, file, folder)).collect();
    stream::iter(uploads).buffer_unordered(UPLOADS_AT_ONCE).try_collect().await
}

enum Opened {
    Whole(Vec<u8>),
    Large(File),
}

async fn upload_one(
    open: Opener,
    gateway: &Client,
    file: &LocalFile,
    folder: &StorePath,
) -> Result<()> {
    let target = folder.join(&file.name)?;
    let path = file.path.clone();
    let read = move || {
        let mut opened = open(&path)?;
        // It may have grown since it was listed.
        if opened.metadata()?.len() > SMALL_BYTES as u64 {
            return Ok(Opened::Large(opened));
        }
        let mut content = Vec::new();
        opened.read_to_end(&mut content)?;
        Ok::<_, Error>(Opened::Whole(content))
    };
    let opened = tokio::task::spawn_blocking(read).await?;
    match opened.context(|| format!("cannot read {}", file.path.display()))? {
        Opened::Whole(content) => write(gateway, &target, content, true).await,
        Opened::Large(file) => {
            let content = ReaderStream::with_capacity(tokio::fs::File::from_std(file), 256 << 10);
            gateway.upload(&target, content.map_err(Error::from), true).await
        }
    }
}

pub(crate) async fn write(
    gateway: &Client,
    path: &StorePath,
    content: Vec<u8>,
    overwrite: bool,
) -> Result<()> {
    match content.len() {
        ..=SMALL_BYTES => gateway.write_file(path, content, overwrite).await,
        _ => gateway.upload(path, stream::iter([Ok(content.into())]), overwrite).await,
    }
}

/// Those of a version's files that an upload's `from` names, each with its name in the store.
pub(crate) fn kept_files<'a>(
    origin: Option<&str>,
    paths: impl Iterator<Item = &'a String>,
    from: &str,
) -> Result<Vec<(String, String)>> {
    let folder = folder_of(origin);
    let source = UploadSource::new(&folder, from)?;
    let named = |path: &String| Some((path.clone(), source.name_of(&tidy(&folder.join(path)))?));
    Ok(paths.filter_map(named).collect())
}

pub(crate) fn check_path_length(path: &str) -> Result<()> {
    if path.len() > MAX_PATH_BYTES {
        return Err(Error::new(
            Kind::LimitExceeded,
            format!("a local path has up to {MAX_PATH_BYTES} bytes"),
        )
        .hint("shorten it"));
    }
    Ok(())
}

pub(crate) fn folder_of(origin: Option<&str>) -> PathBuf {
    origin.and_then(|origin| Path::new(origin).parent()).unwrap_or(Path::new("/")).into()
}

/// Resolves `.` and `..` without looking at the disk.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => {
                tidy.pop();
            }
            other => tidy.push(other),
        }
    }
    tidy
}
