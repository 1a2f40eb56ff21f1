//! A pipeline's text together with the local files that it needs.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use howdah_common::{Context, Error, Kind, Result};
use howdah_pipeline::{KeyProblem, Pipeline, Problems};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use walkdir::WalkDir;

use crate::local::{self, LocalFile, check_path_length};

/// The most that one version's files may come to.
pub const MAX_BUNDLE_BYTES: usize = 64 << 20;

/// The most files and subfolders in one folder of `files`. Empty ones add nothing to the bytes.
const MAX_FOLDER_ENTRIES: usize = 10_000;

const MAX_FILES: usize = 50_000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Bundle {
    /// The YAML.
    pub source: String,
    /// The absolute path of the file that it came from, if any.
    pub origin: Option<String>,
    /// By path, relative to the pipeline file. A folder's files each have their own. Contents are
    /// in Base64.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub files: BTreeMap<String, FileContent>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileContent(pub Vec<u8>);

impl Serialize for FileContent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for FileContent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        BASE64_STANDARD.decode(text).map(Self).map_err(serde::de::Error::custom)
    }
}

impl Bundle {
    /// Reads the pipeline file alone. [`Self::gather`] adds the files that it names.
    pub fn read(file: &Path) -> Result<Self> {
        let source = read_limited(file).and_then(into_text);
        let source = source.context(|| format!("cannot read {}", file.display()));
        let source = source.map_err(|error| error.with_kind(Kind::InvalidArgument))?;
        let origin = fs::canonicalize(file).or_else(|_| std::path::absolute(file))?;
        Ok(Self { source, origin: Some(origin.to_string_lossy().into()), files: BTreeMap::new() })
    }

    /// The folder that local paths are relative to.
    pub fn folder(&self) -> PathBuf {
        local::folder_of(self.origin.as_deref())
    }

    /// Checks the pipeline, and reads its scripts and other files from this machine.
    pub fn gather(&mut self) -> Result<Pipeline, Problems> {
        let folder = self.folder();
        let explain = |path: &str, error: Error| {
            let hint = format!("paths are relative to {}", folder.display());
            let error = error.context(format!("cannot read `{path}`"));
            if error.hint.is_some() { error } else { error.hint(hint) }
        };
        let pipeline = Pipeline::compile(&self.source, |path| {
            read_limited(&folder.join(path)).map_err(|e| explain(path, e)).and_then(into_text)
        })?;
        let mut problems = pipeline.lint();
        let mut added = BTreeSet::new();
        for entry in local_entries(&pipeline) {
            if added.contains(&(entry.path.clone(), entry.may_be_folder)) {
                continue;
            }
            match self.add(&folder, &entry) {
                Ok(()) => {
                    added.insert((entry.path, entry.may_be_folder));
                }
                Err(error) => {
                    problems.push(KeyProblem::from_error(entry.key, explain(&entry.path, error)))
                }
            }
        }
        if problems.is_empty() { Ok(pipeline) } else { Err(pipeline.locate(problems)) }
    }

    /// All of an entry is measured before any of it is read.
    fn add(&mut self, folder: &Path, entry: &LocalEntry) -> Result<()> {
        let mut files = entry.list(folder)?;
        files.retain(|file| !self.files.contains_key(&file.name));
        let bytes: u64 = files.iter().map(|file| file.length).sum();
        if bytes + self.size() as u64 > MAX_BUNDLE_BYTES as u64 {
            return Err(too_large());
        }
        for file in files {
            let content = read_limited(&file.path).context(|| file.path.display().to_string())?;
            self.files.insert(file.name, FileContent(content));
        }
        Ok(())
    }

    /// Checks the pipeline, and that the bundle holds every file that it names.
    pub fn compile(&self) -> Result<Pipeline, Problems> {
        let content = |path: &str| {
            let missing =
                || Error::invalid(format!("the file `{path}` did not come with the pipeline"));
            self.files.get(&file_key(path)).ok_or_else(|| missing().hint("add it to its files"))
        };
        let pipeline = Pipeline::compile(&self.source, |path| into_text(content(path)?.0.clone()))?;
        let mut problems = pipeline.lint();
        for entry in local_entries(&pipeline) {
            if !(entry.may_be_folder && self.has_folder(&entry.path))
                && let Err(error) = content(&entry.path)
            {
                problems.push(KeyProblem::from_error(entry.key, error));
            }
        }
        if problems.is_empty() { Ok(pipeline) } else { Err(pipeline.locate(problems)) }
    }

    fn has_folder(&self, path: &str) -> bool {
        folder_prefix(path).is_some_and(|prefix| {
            let first = self.files.range(prefix.clone()..).next();
            first.is_some_and(|(key, _)| key.starts_with(&prefix))
        })
    }

    pub fn size(&self) -> usize {
        self.files.values().map(|content| content.0.len()).sum()
    }

    pub(crate) fn check_size(&self) -> Result<()> {
        if self.files.len() > MAX_FILES {
            return Err(Error::new(
                Kind::LimitExceeded,
                format!("a pipeline has up to {MAX_FILES} local files"),
            )
            .hint("pack them into a zip or tar file; `archives` unpacks one"));
        }
        self.files.keys().chain(&self.origin).try_for_each(|path| check_path_length(path))?;
        if self.size() > MAX_BUNDLE_BYTES { Err(too_large()) } else { Ok(()) }
    }
}

/// The name under which a bundle holds the file at `path`.
pub(crate) fn file_key(path: &str) -> String {
    local::tidy(Path::new(path)).to_string_lossy().into()
}

/// What the keys of the files in the folder at `path` start with. `.` and `..` have no such start.
pub(crate) fn folder_prefix(path: &str) -> Option<String> {
    let key = file_key(path);
    Path::new(&key).file_name().map(|_| format!("{key}/"))
}

/// A local path that a step names.
struct LocalEntry {
    /// Its key in the pipeline file.
    key: String,
    path: String,
    may_be_folder: bool,
}

fn local_entries(pipeline: &Pipeline) -> impl Iterator<Item = LocalEntry> {
    pipeline.steps.iter().enumerate().flat_map(|(at, step)| {
        let kind = step.kind.name();
        let files = step.kind.files().into_iter();
        files.filter(|(_, file)| !file.in_store).map(move |(key, file)| LocalEntry {
            may_be_folder: key.starts_with("files."),
            key: format!("steps.{at}.{kind}.{key}"),
            path: step.local_path(file.path),
        })
    })
}

impl LocalEntry {
    /// Its files, each named by its key in the bundle.
    fn list(&self, folder: &Path) -> Result<Vec<LocalFile>> {
        let path = folder.join(&self.path);
        let metadata = fs::metadata(&path)?;
        if !metadata.is_dir() {
            return Ok(vec![LocalFile {
                path,
                name: file_key(&self.path),
                length: metadata.len(),
            }]);
        }
        if !self.may_be_folder {
            return Err(Error::invalid("it is a folder").hint("only `files` takes a folder"));
        }
        let prefix = folder_prefix(&self.path).ok_or_else(|| {
            Error::invalid("it holds the pipeline file itself")
                .hint("name the files and folders in it that the step needs")
        })?;
        list_folder(&path, &prefix)
    }
}

/// Links are followed, and no name is left out: a Python package needs its `__init__.py`.
fn list_folder(root: &Path, prefix: &str) -> Result<Vec<LocalFile>> {
    let mut files = Vec::new();
    let mut bytes = 0;
    for (seen, entry) in WalkDir::new(root).follow_links(true).min_depth(1).into_iter().enumerate()
    {
        if seen == MAX_FOLDER_ENTRIES {
            let message = format!("it holds over {MAX_FOLDER_ENTRIES} files and folders");
            return Err(Error::new(Kind::LimitExceeded, message)
                .hint("pack it into a zip or tar file; `archives` unpacks one"));
        }
        let entry = entry.map_err(unwalkable)?;
        if entry.file_type().is_dir() {
            continue;
        }
        let refuse = |fault: &str| {
            Error::invalid(format!("{} {fault}", entry.path().display()))
                .hint("move it out of the folder")
        };
        if !entry.file_type().is_file() {
            return Err(refuse("is neither a file nor a folder"));
        }
        let below = entry.path().strip_prefix(root).ok().and_then(Path::to_str);
        let below = below.ok_or_else(|| refuse("has a name that is not UTF-8"))?;
        let length = entry.metadata().map_err(unwalkable)?.len();
        bytes += length;
        if bytes > MAX_BUNDLE_BYTES as u64 {
            return Err(too_large());
        }
        files.push(LocalFile { name: format!("{prefix}{below}"), path: entry.into_path(), length });
    }
    if files.is_empty() {
        return Err(Error::invalid("the folder holds no files").hint("take it out of `files`"));
    }
    Ok(files)
}

fn unwalkable(error: walkdir::Error) -> Error {
    let place = error.path().map(|path| path.display().to_string()).unwrap_or_default();
    match error.into_io_error() {
        Some(cause) => {
            Error::from(cause).context(place).hint("mend it, or move it out of the folder")
        }
        None => Error::invalid(format!("the link {place} loops")).hint("remove the link"),
    }
}

fn read_limited(path: &Path) -> Result<Vec<u8>> {
    let file = fs::File::open(path)?;
    if file.metadata()?.len() > MAX_BUNDLE_BYTES as u64 {
        return Err(too_large());
    }
    // A pipe or a device tells no length.
    let mut bytes = Vec::new();
    file.take(MAX_BUNDLE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BUNDLE_BYTES { Err(too_large()) } else { Ok(bytes) }
}

pub(crate) fn into_text(bytes: Vec<u8>) -> Result<String> {
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| Error::invalid("it is not UTF-8 text").hint("save it as UTF-8"))
}

fn too_large() -> Error {
    Error::new(Kind::LimitExceeded, "a pipeline's files may come to 64 MiB at most")
        .hint("put large ones in the store with `howdah fs put`, and name them as `store:/PATH`")
}
