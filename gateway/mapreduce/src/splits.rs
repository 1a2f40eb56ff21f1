//! Finds a job's input files, and cuts them into one split for each map task, as Hadoop does.

use std::{cmp::Reverse, fmt};

use howdah_common::{Caller, Error, FileStatus, Kind, Result, StorePath};
use howdah_store::Store;
use serde::{Deserialize, Serialize};

use crate::{codec::FileCodec, config::InputOptions};

const MAX_SPLITS: usize = 1_000_000;
/// The last split of a file may be this much larger than the others.
const SLACK: f64 = 1.1;

/// Owns the lines that start after `start` and no later than `start + length`, and the first line
/// too if `start` is 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    pub path: StorePath,
    pub start: u64,
    pub length: u64,
    pub codec: Option<FileCodec>,
    /// Tells the file from one that has taken its place since.
    pub file_id: u64,
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, bytes {} to {}", self.path, self.start, self.start + self.length)
    }
}

pub async fn find_files(
    store: &dyn Store,
    caller: &Caller,
    patterns: &[String],
    options: &InputOptions,
) -> Result<Vec<FileStatus>> {
    let mut files = Vec::new();
    for pattern in patterns {
        for found in visible_matches(store, caller, pattern).await? {
            let mut pending = vec![(found, true)];
            while let Some((status, named)) = pending.pop() {
                if !status.is_folder() {
                    files.push(status);
                } else if named || options.recursive {
                    let entries = howdah_store::list_all(store, caller, &status.path).await?;
                    let visible = entries.into_iter().filter(|entry| !entry.path.is_hidden());
                    pending.extend(visible.rev().map(|entry| (entry, false)));
                } else if !options.skip_folders {
                    return Err(nested_folder(&status.path));
                }
            }
        }
    }
    howdah_store::include_flushed(store, caller, &mut files).await?;
    Ok(files)
}

fn nested_folder(path: &StorePath) -> Error {
    let hint = "to read folders within folders, set \
                mapreduce.input.fileinputformat.input.dir.recursive=true";
    Error::invalid(format!("the input holds a folder, `{path}`")).hint(hint)
}

async fn visible_matches(
    store: &dyn Store,
    caller: &Caller,
    pattern: &str,
) -> Result<Vec<FileStatus>> {
    let mut matches = howdah_store::glob(store, caller, pattern).await?;
    if matches.is_empty() {
        return Err(Error::not_found(format!("the input `{pattern}` does not exist"))
            .hint("inputs are paths in the store; copy local files there with `howdah fs put`"));
    }
    matches.retain(|status| !status.path.is_hidden());
    if matches.is_empty() {
        return Err(Error::not_found(format!("the input `{pattern}` is hidden"))
            .hint("jobs skip names that start with `_` or `.`; rename it"));
    }
    Ok(matches)
}

/// The largest split comes first.
pub fn cut(files: &[FileStatus], options: &InputOptions) -> Result<Vec<Split>> {
    let goal = files.iter().map(|file| file.length).sum::<u64>() / options.wanted_maps.max(1);
    let mut splits = Vec::new();
    for file in files {
        let codec = FileCodec::of_file(&file.path)?.filter(|_| file.length > 0);
        let size = match codec {
            None | Some(FileCodec::Bzip2) => {
                goal.min(file.block_size).max(options.min_split_bytes).max(1)
            }
            Some(_) => u64::MAX,
        };
        let mut start = 0;
        loop {
            let rest = file.length - start;
            let length = if rest as f64 / size as f64 > SLACK { size } else { rest };
            splits.push(Split {
                path: file.path.clone(),
                start,
                length,
                codec,
                file_id: file.incarnation(),
            });
            if splits.len() > MAX_SPLITS {
                let message = format!("the job would have over {MAX_SPLITS} map tasks");
                return Err(Error::new(Kind::LimitExceeded, message)
                    .hint("lower `mapreduce.job.maps`, or merge small input files"));
            }
            start += length;
            if start == file.length {
                break;
            }
        }
    }
    splits.sort_by_key(|split| Reverse(split.length));
    Ok(splits)
}

#[cfg(test)]
mod tests {
    use howdah_common::FileKind;

    use super::*;

    fn cut_files(
        files: &[(&str, u64)],
        wanted_maps: u64,
        min_split_bytes: u64,
    ) -> Result<Vec<String>> {
        let status = |&(path, length): &(&str, u64)| FileStatus {
            path: path.parse().unwrap(),
            kind: FileKind::File,
            length,
            modified: Default::default(),
            accessed: Default::default(),
            owner: String::new(),
            group: String::new(),
            permission: 0o644,
            replication: 1,
            block_size: 100,
            id: 0,
        };
        let options =
            InputOptions { wanted_maps, min_split_bytes, recursive: false, skip_folders: false };
        let splits = cut(&files.iter().map(status).collect::<Vec<_>>(), &options)?;
        Ok(splits.iter().map(|s| format!("{}:{}+{}", s.path, s.start, s.length)).collect())
    }

    #[test]
    fn files_are_cut_as_hadoop_cuts_them() {
        assert_eq!(cut_files(&[("/a", 41)], 2, 1).unwrap(), ["/a:20+21", "/a:0+20"]);
        assert_eq!(cut_files(&[("/a", 41)], 2, 50).unwrap(), ["/a:0+41"]);
        assert_eq!(
            cut_files(&[("/a", 0), ("/b", 211), ("/c.gz", 300)], 2, 1).unwrap(),
            ["/c.gz:0+300", "/b:0+100", "/b:100+100", "/b:200+11", "/a:0+0"]
        );
    }

    #[test]
    fn what_cannot_be_run_is_refused() {
        assert_eq!(cut_files(&[("/a", 1 << 40)], 2, 1).unwrap_err().kind, Kind::LimitExceeded);
        for packed in ["/a.snappy", "/a.lzo", "/a.lzo_deflate"] {
            assert_eq!(cut_files(&[(packed, 9)], 2, 1).unwrap_err().kind, Kind::Unsupported);
        }
    }
}
