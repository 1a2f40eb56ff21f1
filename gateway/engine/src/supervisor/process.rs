//! The supervisor's own side: takes orders on stdin, and answers each on stdout.

use std::{
    io::{self, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use howdah_common::{Error, Kind, Result};
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process_group, wait};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::unix::pipe,
    signal::unix::{SignalKind, signal},
    time::{Instant, timeout},
};

use super::{
    capture,
    launch::{Exit, Launch, LaunchRequest},
    record::{self, ProcessEvent, ProcessRecord},
    tree,
};
use crate::sandbox::OwnFolders;

/// How long a program has to clean up between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(3);
/// A safety net, should a wake-up be lost.
const POLL: Duration = Duration::from_millis(500);
const LONGEST_FLUSH: Duration = Duration::from_secs(300);
const MAX_LOG_BYTES: u64 = 4 << 30;

/// The whole life of a supervisor process. Returns when the gateway has gone.
pub fn supervise() -> Result<()> {
    tree::adopt_orphans()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    for line in io::stdin().lines() {
        let answer = runtime.block_on(carry_out(serde_json::from_str(&line?)?));
        writeln!(io::stdout(), "{}", serde_json::to_string(&answer)?)?;
    }
    Ok(())
}

async fn carry_out(LaunchRequest { record: path, launch }: LaunchRequest) -> Result<Exit> {
    let mut record = ProcessRecord::lock(&path)?;
    match record::last_entry(&path)? {
        Some(ProcessEvent::Ended(exit)) => return Ok(exit),
        Some(ProcessEvent::Started { .. }) => {
            tree::kill_marked(&path.to_string_lossy());
            let lost = "the program was started, and its supervisor died before it ended";
            return Err(Error::new(Kind::OutcomeUnknown, lost)
                .hint("check what it did, then run it again if that is safe"));
        }
        None => record.add(&ProcessEvent::Started { supervisor: getpid().as_raw_pid() })?,
    }
    let exit = if record::is_asked_to_stop(&path) {
        Exit::Stopped
    } else {
        run(&launch, &path).await.unwrap_or_else(|error| {
            Exit::NotStarted(format!("{}: {error}", launch.program.display()))
        })
    };
    // On a full disk the gateway still learns the exit, if it is there to hear it.
    let _ = record.add(&ProcessEvent::Ended(exit.clone()));
    Ok(exit)
}

async fn run(launch: &Launch, record: &Path) -> io::Result<Exit> {
    let mut child_events = signal(SignalKind::child())?;
    let (output, writer) = io::pipe()?;
    let output = pipe::Receiver::from_owned_fd(output.into())?;
    let mut command = Command::new(&launch.program);
    command.args(&launch.args).envs(&launch.env).current_dir(&launch.folder);
    let Launch { folder: work, temporary, .. } = launch;
    std::fs::create_dir_all(temporary)?;
    if let Some(account) = &launch.account {
        account.hand_over(work)?;
        account.hand_over(temporary)?;
        account.confine(&mut command)?;
    }
    let job = record.parent().unwrap_or(work);
    if let Some(sandbox) = &launch.sandbox {
        sandbox.confine(&mut command, &OwnFolders { job, temporary })?;
    }
    let mut capturing = None;
    command.stdout(writer.try_clone()?);
    if let Some(path) = &launch.stdout {
        let (stdout, writer) = io::pipe()?;
        let stdout = pipe::Receiver::from_owned_fd(stdout.into())?;
        command.stdout(writer);
        capturing = Some(tokio::spawn(capture::keep_stdout(stdout, path.clone())));
    }
    let child = command
        .env(tree::MARK, record)
        .process_group(0)
        .stdin(Stdio::null())
        .stderr(writer)
        .spawn()?;
    // It holds the pipe's other end, which would keep the log open.
    drop(command);
    let leader = Pid::from_child(&child);
    let logging = tokio::spawn(keep_log(output, launch.log.clone()));

    let mut stopping_since = None;
    let exit = loop {
        if let Some(exit) = reap(leader) {
            break if stopping_since.is_some() { Exit::Stopped } else { exit };
        }
        match stopping_since {
            None if record::is_asked_to_stop(record) => {
                stopping_since = Some(Instant::now());
                let _ = kill_process_group(leader, Signal::TERM);
            }
            Some(since) if since.elapsed() > GRACE => break Exit::Stopped,
            _ => {}
        }
        let _ = timeout(POLL, child_events.recv()).await;
    };
    let _ = kill_process_group(leader, Signal::KILL);
    tree::kill_descendants();
    let _ = timeout(GRACE, logging).await;
    let mut kept = Ok(());
    if let Some(capturing) = capturing {
        // Only a process that has escaped could still hold the pipe.
        let flushed = timeout(LONGEST_FLUSH, capturing).await;
        kept = flushed.map_err(io::Error::other).and_then(|joined| joined?);
    }
    if exit == Exit::Code(0) {
        kept = kept.and_then(|()| capture::keep_outputs(temporary, job));
    }
    Ok(match kept {
        Err(error) if exit != Exit::Stopped => Exit::NotKept(error.to_string()),
        _ => exit,
    })
}

/// Collects every child that has ended, and returns the exit of `leader` if it is among them.
fn reap(leader: Pid) -> Option<Exit> {
    while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
        if pid == leader {
            return status
                .exit_status()
                .map(Exit::Code)
                .or(status.terminating_signal().map(Exit::Signal));
        }
    }
    None
}

async fn keep_log(mut output: pipe::Receiver, log: std::path::PathBuf) {
    let mut copy = async || {
        let mut first = vec![0; 8192];
        let length = output.read(&mut first).await?;
        if length == 0 {
            return Ok(());
        }
        let mut log = tokio::fs::OpenOptions::new().create(true).append(true).open(&log).await?;
        let mut kept = first[..length].chain(&mut output).take(MAX_LOG_BYTES);
        if tokio::io::copy(&mut kept, &mut log).await? == MAX_LOG_BYTES {
            log.write_all(b"\n[the log reached 4 GiB; the rest is dropped]\n").await?;
        }
        log.flush().await
    };
    // Whatever becomes of the log, the program must not block on its output.
    let _: io::Result<()> = copy().await;
    let _ = tokio::io::copy(&mut output, &mut tokio::io::sink()).await;
}
