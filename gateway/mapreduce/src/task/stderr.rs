//! A program's stderr: counters, status messages, and lines for the job's log.

use std::{
    collections::VecDeque,
    fs::OpenOptions,
    io::{self, Write},
    path::PathBuf,
};

use tokio::sync::watch;

use crate::{config::TaskRules, lines::LineSplitter, protocol::TaskCounters};

const MAX_LINE_BYTES: usize = 64 << 10;
const MAX_LOGGED_BYTES: usize = 16 << 20;
const TAIL_LINES: usize = 20;
/// For the lines and names that are kept in memory.
const MAX_KEPT_BYTES: usize = 500;

pub struct Stderr {
    lines: LineSplitter,
    pub summary: StderrSummary,
}

pub struct StderrSummary {
    pub counters: TaskCounters,
    rules: TaskRules,
    status: watch::Sender<Option<String>>,
    label: String,
    log: PathBuf,
    unlogged: Vec<u8>,
    logged_bytes: usize,
    tail: VecDeque<String>,
}

impl Stderr {
    pub fn new(
        label: String,
        log: PathBuf,
        rules: TaskRules,
        status: watch::Sender<Option<String>>,
    ) -> Self {
        let summary = StderrSummary {
            counters: TaskCounters::default(),
            rules,
            status,
            label,
            log,
            unlogged: Vec::new(),
            logged_bytes: 0,
            tail: VecDeque::new(),
        };
        Self { lines: LineSplitter::default(), summary }
    }

    /// An empty chunk is the end of a program's stderr.
    pub fn push(&mut self, chunk: &mut [u8]) -> io::Result<()> {
        self.lines.push(chunk, |line| self.summary.line(line))?;
        if chunk.is_empty() || self.lines.partial_len() > MAX_LINE_BYTES {
            self.lines.flush(|line| self.summary.line(line))?;
        }
        self.summary.write_log();
        Ok(())
    }
}

impl StderrSummary {
    pub fn tail(&self) -> String {
        Vec::from_iter(self.tail.iter().map(String::as_str)).join("\n")
    }

    fn line(&mut self, line: &[u8]) -> io::Result<()> {
        let line = String::from_utf8_lossy(line);
        let report = line.strip_prefix(&self.rules.reporter_prefix).unwrap_or_default();
        if let Some((group, name, amount)) = report.strip_prefix("counter:").and_then(counter) {
            self.counters.add(shortened(group), shortened(name), amount);
            return Ok(self.counters.check_limit(self.rules.max_counters)?);
        }
        if let Some(status) = report.strip_prefix("status:") {
            self.status.send_replace(Some(shortened(status.trim()).to_owned()));
            return Ok(());
        }
        if self.logged_bytes < MAX_LOGGED_BYTES {
            self.logged_bytes += self.label.len() + line.len();
            writeln!(self.unlogged, "[{}] {line}", self.label)?;
            if self.logged_bytes >= MAX_LOGGED_BYTES {
                let mib = MAX_LOGGED_BYTES >> 20;
                writeln!(self.unlogged, "[{}] stderr past {mib} MiB is not logged", self.label)?;
            }
        }
        if self.tail.len() == TAIL_LINES {
            self.tail.pop_front();
        }
        self.tail.push_back(shortened(&line).to_owned());
        Ok(())
    }

    /// A log that cannot be written does not fail the task.
    fn write_log(&mut self) {
        if !self.unlogged.is_empty() {
            let log = OpenOptions::new().create(true).append(true).open(&self.log);
            let _ = log.and_then(|mut log| log.write_all(&self.unlogged));
            self.unlogged.clear();
        }
    }
}

fn counter(text: &str) -> Option<(&str, &str, i64)> {
    let (group, rest) = text.trim().trim_end_matches(',').split_once(',')?;
    let (name, amount) = rest.split_once(',')?;
    Some((group, name, amount.parse().ok()?))
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_KEPT_BYTES)]
}
