//! The kinds of step, and what each takes.

mod fs;
mod programs;
mod tables;
mod wait;

pub use fs::{Chmod, FromTo, FsOperation};
use indexmap::IndexMap;
pub use programs::{Codec, FileEntry, Jar, MapReduce, Shell};
use serde::Serialize;
use strum::{IntoStaticStr, VariantNames};
pub use tables::{Columns, Sql, Upload};
pub use wait::{Range, Wait};

use crate::{Flaw, List, Literal, Publish, Verify, problem::join_keys};

/// What a step does.
#[derive(Clone, Debug, Serialize, IntoStaticStr, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Upload(Box<Upload>),
    MapReduce(Box<MapReduce>),
    Jar(Box<Jar>),
    Sql(Box<Sql>),
    Shell(Box<Shell>),
    Fs(Box<List<FsOperation>>),
    Wait(Box<Wait>),
    Verify(Box<Verify>),
    Publish(Box<Publish>),
}

impl Action {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    pub fn leaves_result(&self) -> bool {
        matches!(self, Self::Upload(_) | Self::MapReduce(_) | Self::Jar(_) | Self::Sql(_))
    }

    /// Whether it runs users' programs, which get every parameter in their environment.
    pub fn runs_programs(&self) -> bool {
        matches!(self, Self::MapReduce(_) | Self::Jar(_) | Self::Shell(_))
    }

    /// The files that the step's programs bring along, by key.
    pub fn files(&self) -> Vec<(String, FileEntry<'_>)> {
        let lists: &[(&str, &[String])] = match self {
            Self::MapReduce(job) => {
                &[("files", &job.files), ("archives", &job.archives), ("libjars", &job.libjars)]
            }
            Self::Jar(job) => &[
                ("path", std::slice::from_ref(&job.path)),
                ("files", &job.files),
                ("archives", &job.archives),
                ("libjars", &job.libjars),
            ],
            Self::Shell(shell) => &[("files", &shell.files)],
            Self::Sql(sql) => &[("file", sql.file.as_slice())],
            _ => &[],
        };
        let mut files = Vec::new();
        for &(key, list) in lists {
            let entries = list.iter().map(|entry| FileEntry::parse(entry));
            files.extend(entries.enumerate().map(|(at, entry)| (format!("{key}.{at}"), entry)));
        }
        files
    }

    pub(crate) fn kind(&mut self) -> &mut dyn Kind {
        match self {
            Self::Upload(kind) => &mut **kind,
            Self::MapReduce(kind) => &mut **kind,
            Self::Jar(kind) => &mut **kind,
            Self::Sql(kind) => &mut **kind,
            Self::Shell(kind) => &mut **kind,
            Self::Fs(kind) => &mut **kind,
            Self::Wait(kind) => &mut **kind,
            Self::Verify(kind) => &mut **kind,
            Self::Publish(kind) => &mut **kind,
        }
    }
}

/// The keys of one kind of step.
pub trait Kind {
    /// Every value that may hold a template. Checking, ordering and rendering all start here.
    fn fields(&mut self) -> Vec<Field<'_>>;

    /// Asked twice: as written, and again with the templates filled in.
    fn flaws(&self) -> Vec<Flaw> {
        Vec::new()
    }
}

/// A value that may hold a template.
#[derive(Debug)]
pub struct Field<'a> {
    /// As in [`Flaw::key`].
    pub key: String,
    pub usage: Usage,
    pub text: &'a mut String,
}

/// Where a template's values end up, which decides what they may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Text,
    Path,
    /// A store path that may hold wildcards.
    Pattern,
    /// A pattern on the user's machine. A value that starts it may lie anywhere.
    LocalPattern,
    /// A pattern that is filled in later, once for each `time` of a range.
    RangePattern,
    Sql,
    /// The value of a `${hivevar:NAME}`.
    SqlVariable,
    /// A step's name, or a store path.
    Data,
    /// A step's name, or a pattern.
    Input,
}

impl<'a> Field<'a> {
    pub fn new(key: impl Into<String>, usage: Usage, text: &'a mut String) -> Self {
        Self { key: key.into(), usage, text }
    }

    #[must_use]
    pub fn under(mut self, parent: &str) -> Self {
        self.key = join_keys(parent, &self.key);
        self
    }

    pub fn optional(key: &str, usage: Usage, text: &'a mut Option<String>) -> Option<Self> {
        text.as_mut().map(|text| Self::new(key, usage, text))
    }

    pub fn list(key: &str, usage: Usage, list: &'a mut List<String>) -> Vec<Self> {
        let field = |(at, text)| Self::new(format!("{key}.{at}"), usage, text);
        list.0.iter_mut().enumerate().map(field).collect()
    }

    pub fn map(key: &str, map: &'a mut IndexMap<String, Literal>) -> Vec<Self> {
        map.iter_mut()
            .map(|(name, value)| Self::new(format!("{key}.{name}"), Usage::Text, &mut value.0))
            .collect()
    }
}

/// A flaw if `text` is no store path, unless it is still a template.
pub(crate) fn store_path_flaw(key: &str, text: &str) -> Option<Flaw> {
    let error = howdah_common::StorePath::parse(text).err();
    error.filter(|_| !crate::is_template(text)).map(|error| Flaw::from_error(key, error))
}
