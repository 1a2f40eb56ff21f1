//! Makes sure that an attempt's programs end with it, however it ends.
//!
//! They run in the process group of a small shell, which waits on a pipe from the worker. If the
//! worker dies, even by SIGKILL, the pipe closes and the shell kills the group. Processes that have
//! left the group are found by a mark in their environment, where there is a `/proc`.
//!
//! The `cat` that does the waiting is marked too. So when a worker is frozen, the coordinator sets
//! the shell off by killing what is marked.

use std::{
    io,
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use howdah_engine::{Account, supervisor::tree};
use rustix::process::{Pid, Signal, kill_process_group};

const WATCH: &str = r#"trap '' HUP INT QUIT TERM
env "$1" cat
for _ in 1 2 3 4 5; do
  marked=$(grep -lsxzF -e "$1" /proc/[0-9]*/environ | cut -d/ -f3)
  [ -n "$marked" ] || break
  kill -s KILL $marked
done
kill -s KILL 0"#;

pub struct ProcessGuard {
    shell: Child,
    mark: String,
}

impl ProcessGuard {
    pub fn new(attempt_folder: &Path, account: Option<&Account>) -> io::Result<Self> {
        let mark = attempt_folder.to_string_lossy().into_owned();
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", WATCH, "howdah-task-guard", &format!("{}={mark}", tree::MARK)])
            .env_clear()
            .env("PATH", format!("/usr/bin:/bin:{}", std::env::var("PATH").unwrap_or_default()))
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        account.map_or(Ok(()), |account| account.confine(&mut shell))?;
        Ok(Self { shell: shell.spawn()?, mark })
    }

    pub fn adopt(&self, command: &mut Command) {
        command.process_group(self.group().as_raw_pid()).env(tree::MARK, &self.mark);
    }

    /// This cannot become another group's id, since its leader is collected only on drop.
    fn group(&self) -> Pid {
        Pid::from_child(&self.shell)
    }
}

impl Drop for ProcessGuard {
    fn drop(&mut self) {
        let _ = kill_process_group(self.group(), Signal::KILL);
        let _ = self.shell.wait();
        tree::kill_marked(&self.mark);
    }
}
