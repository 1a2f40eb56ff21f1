//! The files that a step's program brings along.

use howdah_common::{FileSource, JobFile};

use crate::{Field, List, Usage};

/// An entry of `files`: a file or a folder, by its local path, or by `store:` and its store path.
/// `#name` renames it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileEntry<'a> {
    pub path: &'a str,
    pub in_store: bool,
    /// Its name in the program's working folder.
    pub name: &'a str,
}

impl<'a> FileEntry<'a> {
    pub fn parse(entry: &'a str) -> Self {
        let last_part = entry.trim_end_matches('/').rsplit('/').next().unwrap_or(entry);
        let (path, name) = entry.rsplit_once('#').unwrap_or((entry, last_part));
        let in_store = path.strip_prefix("store:");
        Self { path: in_store.unwrap_or(path), in_store: in_store.is_some(), name }
    }
}

/// Local files are kept with the pipeline's version, so only store paths can vary by run.
pub(crate) fn stored_files<'a>(
    key: &str,
    files: &'a mut List<String>,
) -> impl Iterator<Item = Field<'a>> {
    let fields = Field::list(key, Usage::Path, files);
    fields.into_iter().filter(|field| FileEntry::parse(field.text).in_store)
}

/// Stands for a file in a job's outline.
pub(crate) fn empty_file() -> JobFile {
    JobFile { name: "file".into(), source: FileSource::Inline(Vec::new()) }
}

/// The entries under one key, such as `archives`.
#[derive(Clone, Copy, Debug)]
pub struct FileList<'a> {
    pub key: &'static str,
    pub entries: &'a [String],
}

impl<'a> FileList<'a> {
    pub fn new(key: &'static str, entries: &'a [String]) -> Self {
        Self { key, entries }
    }

    pub fn parsed(self) -> impl Iterator<Item = FileEntry<'a>> {
        self.entries.iter().map(|entry| FileEntry::parse(entry))
    }
}
