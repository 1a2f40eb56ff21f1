//! A pipeline's text together with the local files that it needs.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use howdah_common::{Context, Error, Kind, Result};
use howdah_pipeline::{Action, Flaw, Pipeline, Problems};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::local;

/// The most that one version's files may come to.
pub const MAX_BUNDLE_BYTES: usize = 64 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Bundle {
    /// The YAML.
    pub source: String,
    /// The absolute path of the file that it came from, if any.
    pub origin: Option<String>,
    /// By path, relative to the pipeline file. Contents are in Base64.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub files: BTreeMap<String, Content>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Content(pub Vec<u8>);

impl Serialize for Content {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Content {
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
        let source = source.map_err(|error| Error { kind: Kind::InvalidArgument, ..error })?;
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
        let read = |path: &str| {
            read_limited(&folder.join(path)).map_err(|error| {
                let hint = format!("paths are relative to {}", folder.display());
                let error = error.context(format!("cannot read `{path}`"));
                if error.hint.is_some() { error } else { error.hint(hint) }
            })
        };
        let pipeline = Pipeline::compile(&self.source, |path| read(path).and_then(into_text))?;
        let mut flaws = pipeline.lint();
        for (key, path) in local_files(&pipeline) {
            match read(path) {
                Ok(content) => _ = self.files.insert(file_key(path), Content(content)),
                Err(error) => flaws.push(Flaw::from_error(key, error)),
            }
        }
        if flaws.is_empty() { Ok(pipeline) } else { Err(pipeline.locate(flaws)) }
    }

    /// Checks the pipeline, and that the bundle holds every file that it names.
    pub fn compile(&self) -> Result<Pipeline, Problems> {
        let content = |path: &str| {
            let missing =
                || Error::invalid(format!("the file `{path}` did not come with the pipeline"));
            self.files.get(&file_key(path)).ok_or_else(|| missing().hint("add it to its files"))
        };
        let pipeline = Pipeline::compile(&self.source, |path| into_text(content(path)?.0.clone()))?;
        let missing = |(key, path)| Some(Flaw::from_error(key, content(path).err()?));
        let mut flaws = pipeline.lint();
        flaws.extend(local_files(&pipeline).filter_map(missing));
        if flaws.is_empty() { Ok(pipeline) } else { Err(pipeline.locate(flaws)) }
    }

    pub fn size(&self) -> usize {
        self.files.values().map(|content| content.0.len()).sum()
    }

    pub(crate) fn check_size(&self) -> Result<()> {
        if self.size() > MAX_BUNDLE_BYTES { Err(too_large()) } else { Ok(()) }
    }
}

/// The name under which a bundle holds the file at `path`.
pub(crate) fn file_key(path: &str) -> String {
    local::tidy(Path::new(path)).to_string_lossy().into()
}

/// Each local file that the steps name, with its key in the pipeline file.
fn local_files(pipeline: &Pipeline) -> impl Iterator<Item = (String, &str)> {
    pipeline.steps.iter().enumerate().flat_map(|(at, step)| {
        let (kind, files) = (step.action.name(), Action::files(&step.action).into_iter());
        let local = files.filter(|(_, file)| !file.in_store);
        local.map(move |(key, file)| (format!("steps.{at}.{kind}.{key}"), file.path))
    })
}

fn read_limited(path: &Path) -> Result<Vec<u8>> {
    if fs::metadata(path)?.len() > MAX_BUNDLE_BYTES as u64 {
        return Err(too_large());
    }
    Ok(fs::read(path)?)
}

pub(crate) fn into_text(bytes: Vec<u8>) -> Result<String> {
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| Error::invalid("it is not UTF-8 text").hint("save it as UTF-8"))
}

fn too_large() -> Error {
    Error::new(Kind::LimitExceeded, "a pipeline's files may come to 64 MiB at most")
        .hint("put large ones in the store with `howdah fs put`, and name them as `store:/PATH`")
}
