//! Picks the telling lines out of what launchers print.

use howdah_engine::{Job, read_end};

/// Logged before each launch, so that its output can be told from an earlier one's.
pub const LAUNCH_LINE: &str = "starting Hadoop's client";
const OUTPUT_BYTES: u64 = 256 << 10;
/// What Hadoop's client prints when a daemon is away. Its exit status does not tell.
const OUTAGE_SIGNS: [&str; 6] = [
    "ConnectException",
    "ConnectTimeoutException",
    "EOFException",
    "NoRouteToHostException",
    "StandbyException",
    "in safe mode",
];

/// The end of what the latest launcher printed, without the stack frames that bury its words.
pub async fn launcher_output(job: &Job) -> String {
    let text = read_end(&job.log_path, OUTPUT_BYTES).await;
    let own = text.rsplit_once(LAUNCH_LINE).and_then(|(_, rest)| rest.split_once('\n'));
    without_stack(own.map_or(&text, |(_, own)| own))
}

pub fn shows_an_outage(launcher_output: &str) -> bool {
    OUTAGE_SIGNS.iter().any(|sign| launcher_output.contains(sign))
}

pub fn first_line(text: &str) -> &str {
    text.trim().lines().next().unwrap_or_default()
}

pub fn without_stack(text: &str) -> String {
    let is_frame =
        |line: &&str| ["\tat org.apache.", "\tat java"].iter().any(|s| line.starts_with(s));
    text.lines().filter(|line| !is_frame(line)).collect::<Vec<_>>().join("\n")
}
