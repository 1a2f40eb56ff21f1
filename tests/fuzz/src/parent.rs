//! Runs the current test again in a child, and says what ended it.

use std::{
    env, fs, io,
    os::unix::process::ExitStatusExt,
    process::{Child, Command, ExitStatus},
    thread,
    time::{Duration, Instant},
};

use rustix::process::Signal;
use tempfile::NamedTempFile;

use crate::environment::{FINISHED, FuzzSettings, REPLAY, SAVE_TO, SECONDS, SEED};

/// How long past its time box a child may be blocked.
const GRACE: Duration = Duration::from_secs(300);
const MOST_FINDINGS: usize = 5;

/// After a finding, the rest of a time box goes to the next seed, so one fault hides no others.
pub fn run(settings: &FuzzSettings) -> io::Result<Vec<String>> {
    let test = thread::current().name().unwrap_or_default().to_owned();
    let began = Instant::now();
    let mut seed = settings.seed;
    let mut time_box = settings.time_box;
    let mut findings = Vec::new();
    while let Some(finding) = run_child(&test, seed, time_box)? {
        findings.push(finding);
        let left = settings.time_box.unwrap_or_default().saturating_sub(began.elapsed());
        if left.as_secs() == 0 || findings.len() == MOST_FINDINGS || settings.replay.is_some() {
            break;
        }
        seed = seed.wrapping_add(1);
        time_box = Some(left);
    }
    Ok(findings)
}

fn run_child(test: &str, seed: u64, time_box: Option<Duration>) -> io::Result<Option<String>> {
    let input = NamedTempFile::with_prefix("howdah-fuzz-")?;
    let log = NamedTempFile::new()?;
    let child = Command::new(env::current_exe()?)
        .args([test, "--exact", "--nocapture", "--quiet"])
        .env(SAVE_TO, input.path())
        .env(SEED, seed.to_string())
        .envs(time_box.map(|time| (SECONDS, time.as_secs().to_string())))
        .stdout(log.as_file().try_clone()?)
        .stderr(log.as_file().try_clone()?)
        .spawn()?;
    let status = wait(child, time_box.unwrap_or_default() + GRACE)?;
    let said = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
    let summary = said.lines().find(|line| line.starts_with(FINISHED));
    let cause = match (status, summary) {
        (Some(status), Some(summary)) if status.success() => {
            println!("{test}, seed {seed}: {summary}");
            return Ok(None);
        }
        (Some(status), _) if status.signal() == Some(Signal::XCPU.as_raw()) => {
            "it took too much CPU time".into()
        }
        (Some(status), _) => format!("{status}\n{}", shortened(said.trim())),
        (None, _) => "it never returned".into(),
    };
    let bytes = fs::read(&input)?;
    let (_, path) = input.keep()?;
    Ok(Some(format!(
        "{test}, seed {seed}: {cause}\nThe input has {} bytes: {}\n\
         Replay it: {REPLAY}={} cargo test --workspace --lib -- --exact {test}",
        bytes.len(),
        shortened(&bytes.escape_ascii().to_string()),
        path.display(),
    )))
}

/// `None` if it had to be killed.
fn wait(mut child: Child, longest: Duration) -> io::Result<Option<ExitStatus>> {
    let began = Instant::now();
    while began.elapsed() < longest {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        thread::sleep(Duration::from_millis(20));
    }
    child.kill()?;
    child.wait()?;
    Ok(None)
}

fn shortened(text: &str) -> String {
    if text.len() <= 1000 {
        return text.into();
    }
    let head = text.floor_char_boundary(700);
    let tail = text.floor_char_boundary(text.len() - 300);
    format!("{} […] {}", &text[..head], &text[tail..])
}
