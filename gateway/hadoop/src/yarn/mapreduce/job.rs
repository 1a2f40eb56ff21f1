//! The two kinds of job that MapReduce takes.

use std::collections::BTreeMap;

use howdah_common::{JarJob, JobFile, Result, StreamingJob, Work};

#[derive(Clone, Copy)]
pub enum MapReduceJob<'a> {
    Streaming(&'a StreamingJob),
    Jar(&'a JarJob),
}

/// What Hadoop's `-files`, `-archives` and `-libjars` name.
pub struct ShippedFiles<'a> {
    pub files: &'a [JobFile],
    pub archives: &'a [JobFile],
    pub libjars: &'a [JobFile],
}

impl<'a> MapReduceJob<'a> {
    pub fn of(work: &'a Work) -> Result<Self> {
        if work.is::<JarJob>() {
            work.downcast().map(Self::Jar)
        } else {
            work.downcast().map(Self::Streaming)
        }
    }

    pub fn properties(self) -> &'a BTreeMap<String, String> {
        match self {
            Self::Streaming(job) => &job.properties,
            Self::Jar(job) => &job.properties,
        }
    }

    pub fn shipped(self) -> ShippedFiles<'a> {
        match self {
            Self::Streaming(StreamingJob { files, archives, libjars, .. })
            | Self::Jar(JarJob { files, archives, libjars, .. }) => {
                ShippedFiles { files, archives, libjars }
            }
        }
    }
}
