//! `howdah sql`, uploads and the flights example, on the embedded engine.

mod command;
pub mod flights;
mod uploads;
#[cfg(target_os = "linux")]
mod workers;

use crate::harness::Sandbox;

impl Sandbox {
    /// What a script that must succeed prints.
    #[track_caller]
    pub fn sql(&self, script: &str) -> String {
        self.ok(&["sql", "-e", script])
    }
}

pub fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}
