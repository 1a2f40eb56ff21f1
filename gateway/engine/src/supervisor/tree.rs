//! Ends whole process trees, even members that left their group or session.
//!
//! This leans on Linux's subreapers and `/proc`. Elsewhere only the process group is ended.

use std::{fs, io, thread::sleep, time::Duration};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, wait};

/// The variable by which a program's processes are found once their supervisor is dead.
pub const MARK: &str = "HOWDAH_SUPERVISED";

const PAUSE: Duration = Duration::from_millis(2);

/// Makes this process the parent of every descendant whose own parent dies.
pub fn adopt_orphans() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(getpid()))?;
    Ok(())
}

/// Kills and collects this process's children until it has none.
pub fn kill_descendants() {
    while let Ok(ended) = wait(WaitOptions::NOHANG) {
        if ended.is_none() {
            kill_where("status", |status| {
                String::from_utf8_lossy(status)
                    .contains(&format!("\nPPid:\t{}\n", getpid().as_raw_pid()))
            });
            sleep(PAUSE);
        }
    }
}

/// Kills every process that has [`MARK`] set to `value`.
pub fn kill_marked(value: &str) {
    let entry = format!("{MARK}={value}");
    while kill_where("environ", |all| all.split(|&b| b == 0).any(|one| one == entry.as_bytes())) {
        sleep(PAUSE);
    }
}

/// Kills the processes whose `/proc/PID/FILE` matches, and says whether there were any.
fn kill_where(file: &str, matches: impl Fn(&[u8]) -> bool) -> bool {
    let mut has_killed = false;
    for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let number = process.file_name().to_str().and_then(|name| name.parse().ok());
        if let Some(pid) = number.and_then(Pid::from_raw)
            && fs::read(process.path().join(file)).is_ok_and(|content| matches(&content))
        {
            has_killed |= kill_process(pid, Signal::KILL).is_ok();
        }
    }
    has_killed
}
