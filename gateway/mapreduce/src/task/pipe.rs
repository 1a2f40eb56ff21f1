//! Pumps records through a program, on one thread that never blocks on any one of its pipes.

use std::{
    io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write},
    os::{fd::AsFd, unix::process::ExitStatusExt},
    process::{Child, ExitStatus},
    thread::sleep,
    time::{Duration, Instant},
};

use howdah_common::{Error, Kind, Result};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::{ioctl_fionbio, ioctl_fionread},
};

use super::{context::AttemptContext, launch::PipeEnds};
use crate::{config::StreamingProgram, lines::LineSplitter};

/// How much a feed should add at a time.
pub const CHUNK_BYTES: usize = 128 << 10;
/// Hadoop's buffer and pipe hold this much, so only beyond it does it notice unread input.
const UNREAD_ALLOWANCE: usize = 192 << 10;
/// Programs read and write 4 KiB at a time. Waking for each would cost more than the work, so the
/// pump naps after a round that moved little, while large pipes fill and drain.
const WORTHWHILE_BYTES: usize = 64 << 10;
const NAP: Duration = Duration::from_millis(1);
const IDLE_WAIT: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// Appends more of a program's input, or nothing at its end.
pub type Feed<'a> = &'a mut dyn FnMut(&mut Vec<u8>) -> io::Result<()>;

/// Runs `program` to its end, and returns how many lines it wrote.
pub fn run(
    context: &AttemptContext,
    program: &StreamingProgram,
    feed: Feed,
    mut on_line: impl FnMut(&[u8]) -> io::Result<()>,
) -> Result<u64> {
    let mut lines = LineSplitter::default();
    let mut written = 0;
    let mut counted = |line: &[u8]| {
        written += 1;
        on_line(line)
    };
    let mut pump = Pump::start(context, program, feed)?;
    let status = pump.run(&mut |chunk| lines.push(chunk, &mut counted))?;
    let rules = &context.config.rules;
    if rules.exit_status_counts && !status.success() {
        return Err(exit_error(program, status));
    }
    lines.flush(counted)?;
    if written < rules.lines_to_stop_early && pump.has_unread_input()? {
        return Err(failure(program, "ended without reading all of its input")
            .hint("Hadoop fails such a task too; in place of `head`, use `awk 'NR <= 10'`"));
    }
    Ok(written)
}

struct Pump<'a> {
    context: &'a AttemptContext<'a>,
    program: &'a StreamingProgram,
    child: Child,
    feed: Feed<'a>,
    unsent: Vec<u8>,
    sent: usize,
    stdin: Option<PipeWriter>,
    /// Shows what the program left unread, and means that writing never meets a closed pipe.
    stdin_reader: PipeReader,
    stdout: Option<PipeReader>,
    stderr: Option<PipeReader>,
    may_nap: bool,
}

impl<'a> Pump<'a> {
    fn start(
        context: &'a AttemptContext,
        program: &'a StreamingProgram,
        feed: Feed<'a>,
    ) -> Result<Self> {
        context.still_wanted()?;
        let (stdin_reader, stdin) = io::pipe()?;
        let (stdout, their_stdout) = io::pipe()?;
        let (stderr, their_stderr) = io::pipe()?;
        for ours in [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()] {
            ioctl_fionbio(ours, true).map_err(io::Error::from)?;
        }
        let may_nap = enlarge(&stdin) && enlarge(&stdout);
        let ends = PipeEnds { stdin: &stdin_reader, stdout: their_stdout, stderr: their_stderr };
        Ok(Self {
            child: context.launcher.spawn(program, ends)?,
            context,
            program,
            feed,
            unsent: Vec::new(),
            sent: 0,
            stdin: Some(stdin),
            stdin_reader,
            stdout: Some(stdout),
            stderr: Some(stderr),
            may_nap,
        })
    }

    fn run(
        &mut self,
        on_output: &mut dyn FnMut(&mut [u8]) -> io::Result<()>,
    ) -> Result<ExitStatus> {
        let mut chunk = vec![0; 2 * CHUNK_BYTES];
        let mut last_progress = Instant::now();
        loop {
            self.context.still_wanted()?;
            let mut moved = self.send()?;
            let length = receive(&mut self.stdout, &mut chunk)?;
            on_output(&mut chunk[..length])?;
            moved += length + self.read_stderr(&mut chunk)?;
            if self.stdout.is_none()
                && let Some(status) = self.child.try_wait()?
            {
                self.read_stderr(&mut chunk)?;
                self.context.stderr.borrow_mut().push(&mut [])?;
                return Ok(status);
            }
            if moved > 0 {
                last_progress = Instant::now();
            }
            let idle = last_progress.elapsed();
            if self.context.config.rules.timeout.is_some_and(|timeout| idle > timeout) {
                return Err(self.stalled(idle));
            }
            if self.stdout.is_none() && moved == 0 {
                // An exit wakes no poll, but mostly follows closely on the end of the output.
                sleep((idle / 4).clamp(NAP / 8, 20 * NAP));
            } else if self.may_nap && moved < WORTHWHILE_BYTES && idle < NAP {
                sleep(NAP);
            } else if moved == 0 {
                self.wait_for_a_pipe();
            }
        }
    }

    fn send(&mut self) -> io::Result<usize> {
        if self.stdin.is_some() && self.sent == self.unsent.len() {
            self.refill()?;
            if self.unsent.is_empty() {
                self.stdin = None;
            }
        }
        let Some(stdin) = &mut self.stdin else { return Ok(0) };
        let length = unless_blocked(stdin.write(&self.unsent[self.sent..]))?.unwrap_or(0);
        self.sent += length;
        Ok(length)
    }

    /// Leaves `unsent` empty at the end of the input.
    fn refill(&mut self) -> io::Result<()> {
        self.unsent.clear();
        self.sent = 0;
        (self.feed)(&mut self.unsent)
    }

    fn read_stderr(&mut self, chunk: &mut [u8]) -> io::Result<usize> {
        let length = receive(&mut self.stderr, chunk)?;
        if length > 0 {
            self.context.stderr.borrow_mut().push(&mut chunk[..length])?;
        }
        Ok(length)
    }

    fn wait_for_a_pipe(&self) {
        let writable = self.stdin.iter().map(|pipe| PollFd::new(pipe, PollFlags::OUT));
        let readable = self.stdout.iter().chain(&self.stderr);
        let mut pipes: Vec<_> =
            writable.chain(readable.map(|pipe| PollFd::new(pipe, PollFlags::IN))).collect();
        // An interrupted wait is only a short one.
        let _ = poll(&mut pipes, Some(&IDLE_WAIT));
    }

    fn has_unread_input(&mut self) -> io::Result<bool> {
        let mut unread =
            ioctl_fionread(&self.stdin_reader)? as usize + self.unsent.len() - self.sent;
        while unread <= UNREAD_ALLOWANCE && self.stdin.is_some() {
            self.refill()?;
            if self.unsent.is_empty() {
                break;
            }
            unread += self.unsent.len();
        }
        Ok(unread > UNREAD_ALLOWANCE)
    }

    fn stalled(&mut self, idle: Duration) -> Error {
        if matches!(self.child.try_wait(), Ok(Some(_))) {
            return failure(self.program, "ended, but left a process that holds its stdout open")
                .hint("send the output of background processes to /dev/null");
        }
        failure(self.program, &format!("read and wrote nothing for {:.1} s", idle.as_secs_f32()))
            .hint("raise `mapreduce.task.timeout`, or write `reporter:status:…` lines to stderr")
    }
}

impl Drop for Pump<'_> {
    fn drop(&mut self) {
        if !matches!(self.child.try_wait(), Ok(Some(_))) {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}

#[cfg(target_os = "linux")]
fn enlarge(pipe: impl AsFd) -> bool {
    rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn enlarge(_: impl AsFd) -> bool {
    false
}

/// Reads what is ready, and closes the pipe at its end.
fn receive(pipe: &mut Option<PipeReader>, chunk: &mut [u8]) -> io::Result<usize> {
    let Some(open) = pipe else { return Ok(0) };
    let length = unless_blocked(open.read(chunk))?;
    if length == Some(0) {
        *pipe = None;
    }
    Ok(length.unwrap_or(0))
}

fn unless_blocked(moved: io::Result<usize>) -> io::Result<Option<usize>> {
    match moved {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            Ok(None)
        }
        moved => moved.map(Some),
    }
}

fn failure(program: &StreamingProgram, what: &str) -> Error {
    Error::new(Kind::JobFailed, format!("the {} `{}` {what}", program.role, program.command))
}

fn exit_error(program: &StreamingProgram, status: ExitStatus) -> Error {
    let error = match (status.code(), status.signal()) {
        (Some(code), _) => failure(program, &format!("exited with status {code}")),
        (_, signal) => failure(program, &format!("was killed by signal {}", signal.unwrap_or(0))),
    };
    if program.args.iter().any(|arg| ["|", "&&", "||", ">", "<"].contains(&arg.as_str())) {
        error.hint("as in Hadoop, no shell reads the command; write sh -c '…' to use one")
    } else if program.name.ends_with("grep") && status.code() == Some(1) {
        error
            .hint("grep exits with 1 if no line matches; set stream.non.zero.exit.is.failure=false")
    } else {
        error
    }
}
