//! `fs ls`, `du`, `count`, `stat` and `test`.

use std::{cmp::Reverse, process::ExitCode};

use clap::{ArgAction, Args};
use futures::{StreamExt, TryStreamExt, stream::LocalBoxStream};
use howdah_common::{FileStatus, Result, StorePath, Summary};
use indicatif::HumanBytes;
use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;

use super::store_client::StoreClient;
use crate::output::{plain, print_json, write};

/// Hadoop's `-h` is about sizes, so help is only `--help` here.
#[derive(Args)]
struct Sizes {
    /// Show sizes as in 1.50 MiB
    #[arg(short)]
    human: bool,
    #[arg(long)]
    json: bool,
    /// Print help
    #[arg(long, action = ArgAction::Help)]
    help: Option<bool>,
}

impl Sizes {
    fn show(&self, bytes: u64) -> String {
        if self.human { HumanBytes(bytes).to_string() } else { bytes.to_string() }
    }
}

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Ls {
    /// List all below folders
    #[arg(short = 'R')]
    recursive: bool,
    /// List a folder itself, not its entries
    #[arg(short = 'd')]
    itself: bool,
    /// Print paths only
    #[arg(short = 'C')]
    paths_only: bool,
    /// Newest first
    #[arg(short = 't')]
    by_time: bool,
    /// Largest first
    #[arg(short = 'S')]
    by_size: bool,
    /// Reverse the order
    #[arg(short)]
    reverse: bool,
    #[arg(short, hide = true)]
    long: bool,
    #[command(flatten)]
    sizes: Sizes,
    #[arg(default_value = "/", value_name = "PATH")]
    paths: Vec<String>,
}

impl Ls {
    pub async fn run(self, store: &StoreClient) -> Result<()> {
        let tops = futures::stream::iter(store.matches(&self.paths).await);
        let mut entries = tops.flat_map(|top| self.listing(store, top)).boxed_local();
        if self.by_time || self.by_size || self.reverse {
            let mut all: Vec<_> = entries.collect().await;
            all.sort_by_key(|entry| {
                let time = self.by_time.then_some(entry.modified);
                Reverse((time, self.by_size.then_some(entry.length)))
            });
            if self.reverse {
                all.reverse();
            }
            entries = futures::stream::iter(all).boxed_local();
        }
        let mut separator = "[";
        while let Some(entry) = entries.next().await {
            if self.sizes.json {
                write(format!("{separator}\n  {}", serde_json::to_string(&entry)?).as_bytes());
                separator = ",";
            } else {
                outln!("{}", self.line(&entry));
            }
        }
        if self.sizes.json {
            outln!("{}]", if separator == "[" { "[" } else { "\n" });
        }
        Ok(())
    }

    fn listing<'a>(
        &self,
        store: &'a StoreClient,
        top: FileStatus,
    ) -> LocalBoxStream<'a, FileStatus> {
        if self.itself || !top.is_folder() {
            futures::stream::iter([top]).boxed_local()
        } else if self.recursive {
            store.tree(top).skip(1).boxed_local()
        } else {
            let entries = store.entries(top.path);
            entries
                .filter_map(move |entry| std::future::ready(store.or_report(entry)))
                .boxed_local()
        }
    }

    /// The columns of `hadoop fs -ls`, which scripts cut by number.
    fn line(&self, entry: &FileStatus) -> String {
        if self.paths_only {
            return one_line(&entry.path);
        }
        let kind = if entry.is_folder() { 'd' } else { '-' };
        let replicas = if entry.is_folder() { "-".into() } else { entry.replication.to_string() };
        format!(
            "{kind}{} {replicas:>3} {:<8} {:<10} {:>11} {} {}",
            symbolic(entry.permission),
            plain(&entry.owner),
            plain(&entry.group),
            self.sizes.show(entry.length),
            entry.modified.to_zoned_datetime(TimeZone::system()).strftime("%F %R"),
            one_line(&entry.path)
        )
    }
}

fn one_line(path: &StorePath) -> String {
    plain(path.as_str()).replace('\n', "\\n")
}

fn symbolic(mode: u16) -> String {
    let letter =
        |(index, letter): (usize, char)| if mode & (0o400 >> index) != 0 { letter } else { '-' };
    let mut letters: String = "rwxrwxrwx".char_indices().map(letter).collect();
    let is_sticky = mode & 0o1000 != 0;
    if is_sticky {
        letters.pop();
        letters.push(if mode & 0o001 != 0 { 't' } else { 'T' });
    }
    letters
}

#[derive(Serialize)]
struct Totals {
    path: StorePath,
    #[serde(flatten)]
    summary: Summary,
}

async fn print_totals(
    store: &StoreClient,
    entries: Vec<FileStatus>,
    json: bool,
    columns: impl Fn(&Summary) -> String,
) -> Result<()> {
    let totals = futures::stream::iter(entries)
        .map(async |FileStatus { path, .. }| {
            store
                .or_report(store.gateway.summary(&path).await)
                .map(|summary| Totals { path, summary })
        })
        .buffered(8);
    let totals: Vec<_> = totals.filter_map(std::future::ready).collect().await;
    if json {
        return print_json(&totals);
    }
    for Totals { path, summary } in totals {
        outln!("{}  {}", columns(&summary), one_line(&path));
    }
    Ok(())
}

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Du {
    /// One total for a folder, not one for each entry
    #[arg(short)]
    summary: bool,
    #[command(flatten)]
    sizes: Sizes,
    #[arg(default_value = "/", value_name = "PATH")]
    paths: Vec<String>,
}

impl Du {
    pub async fn run(self, store: &StoreClient) -> Result<()> {
        let mut entries = Vec::new();
        for top in store.matches(&self.paths).await {
            if self.summary {
                entries.push(top);
            } else {
                let below = store.entries(top.path).try_collect::<Vec<_>>().await;
                entries.extend(store.or_report(below).unwrap_or_default());
            }
        }
        let sizes = &self.sizes;
        print_totals(store, entries, sizes.json, |total| {
            format!("{:<12}  {:<12}", sizes.show(total.length), sizes.show(total.space_used))
        })
        .await
    }
}

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Count {
    #[command(flatten)]
    sizes: Sizes,
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl Count {
    pub async fn run(self, store: &StoreClient) -> Result<()> {
        let entries = store.matches(&self.paths).await;
        print_totals(store, entries, self.sizes.json, |total| {
            format!(
                "{:>12} {:>12} {:>18}",
                total.folders,
                total.files,
                self.sizes.show(total.length)
            )
        })
        .await
    }
}

#[derive(Args)]
pub struct Stat {
    #[arg(long)]
    json: bool,
    /// First, if wanted, a format [default: %y]: %n name, %F type, %b bytes, %o block size,
    /// %r replicas, %u owner, %g group, %a and %A permissions, %y and %x times of change and
    /// access in UTC, %Y and %X the same in milliseconds
    #[arg(required = true, value_name = "PATH")]
    operands: Vec<String>,
}

impl Stat {
    pub async fn run(self, store: &StoreClient) -> Result<()> {
        let (format, paths) = match self.operands.split_first() {
            Some((first, rest)) if first.contains('%') && !rest.is_empty() => (&first[..], rest),
            _ => ("%y", &self.operands[..]),
        };
        let entries = store.matches(paths).await;
        if self.json {
            return print_json(&entries);
        }
        for entry in entries {
            outln!("{}", plain(&formatted(format, &entry)));
        }
        Ok(())
    }
}

fn formatted(format: &str, entry: &FileStatus) -> String {
    let utc = |time: Timestamp| time.strftime("%F %T").to_string();
    let mut chars = format.chars();
    let mut text = String::new();
    while let Some(char) = chars.next() {
        let code = if char == '%' { chars.next() } else { None };
        text += &match code {
            None => char.into(),
            Some('n') => entry.path.name().into(),
            Some('F') => if entry.is_folder() { "directory" } else { "regular file" }.into(),
            Some('b') => entry.length.to_string(),
            Some('o') => entry.block_size.to_string(),
            Some('r') => entry.replication.to_string(),
            Some('u') => entry.owner.clone(),
            Some('g') => entry.group.clone(),
            Some('a') => format!("{:o}", entry.permission),
            Some('A') => symbolic(entry.permission),
            Some('y') => utc(entry.modified),
            Some('x') => utc(entry.accessed),
            Some('Y') => entry.modified.as_millisecond().to_string(),
            Some('X') => entry.accessed.as_millisecond().to_string(),
            Some(other) => other.into(),
        };
    }
    text
}

#[derive(Args)]
pub struct TestCommand {
    #[command(flatten)]
    wanted: Wanted,
    path: String,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Wanted {
    /// It exists
    #[arg(short)]
    exists: bool,
    /// It is a folder
    #[arg(short = 'd')]
    folder: bool,
    /// It is a file
    #[arg(short = 'f')]
    file: bool,
    /// It holds bytes
    #[arg(short = 's')]
    filled: bool,
    /// It is empty
    #[arg(short = 'z')]
    empty: bool,
}

impl TestCommand {
    pub async fn run(self, store: &StoreClient) -> Result<ExitCode> {
        let wanted = &self.wanted;
        let passes = |entry: &FileStatus| {
            wanted.exists
                || if entry.is_folder() { wanted.folder } else { wanted.file }
                || if entry.length > 0 { wanted.filled } else { wanted.empty }
        };
        let found = store.glob(&self.path).await?;
        let has_passed = !found.is_empty() && found.iter().all(passes);
        Ok(if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
