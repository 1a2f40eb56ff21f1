//! A program's record: a file of JSON lines that its supervisor keeps locked while it runs.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Write},
    path::{Path, PathBuf},
};

use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use super::launch::Exit;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProcessEvent {
    Started { supervisor: i32 },
    Ended(Exit),
}

pub struct ProcessRecord(File);

impl ProcessRecord {
    /// Waits for any earlier supervisor of this record to finish or die.
    pub fn lock(path: &Path) -> io::Result<Self> {
        let file = OpenOptions::new().create(true).append(true).open(path)?;
        file.lock()?;
        Ok(Self(file))
    }

    pub fn add(&mut self, entry: &ProcessEvent) -> io::Result<()> {
        // The leading line end closes a line that a crash cut short.
        self.0.write_all(format!("\n{}", serde_json::to_string(entry)?).as_bytes())?;
        self.0.sync_all()
    }
}

pub fn last_entry(path: &Path) -> io::Result<Option<ProcessEvent>> {
    Ok(fs::read_to_string(path)?.lines().rev().find_map(|line| serde_json::from_str(line).ok()))
}

fn stop_file(record: &Path) -> PathBuf {
    record.with_added_extension("stop")
}

pub fn is_asked_to_stop(record: &Path) -> bool {
    stop_file(record).exists()
}

pub fn ask_to_stop(record: &Path) -> io::Result<()> {
    File::create(stop_file(record))?;
    if let Ok(Some(ProcessEvent::Started { supervisor })) = last_entry(record)
        && let Some(pid) = Pid::from_raw(supervisor)
    {
        // Only a wake-up, and harmless should the id be another process's by now.
        let _ = kill_process(pid, Signal::CHILD);
    }
    Ok(())
}
