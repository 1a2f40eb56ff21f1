//! The terminal: data goes to stdout; progress, errors and advice go to stderr.

use std::io::{self, ErrorKind, Write};

use console::{Alignment, measure_text_width, pad_str, style};
use howdah_common::{Error, Result};
use howdah_scheduler::Time;
use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;

/// `println!` that does not panic when stdout is closed.
macro_rules! outln {
    ($($format:tt)*) => {
        $crate::output::write(format!("{}\n", format_args!($($format)*)).as_bytes())
    };
}

/// `eprintln!` that does not panic when stderr is closed.
macro_rules! errln {
    ($($format:tt)*) => {
        $crate::output::write_stderr(format!("{}\n", format_args!($($format)*)).as_bytes())
    };
}

/// Ends the process if stdout is gone, as `howdah … | head` expects.
pub fn write(bytes: &[u8]) {
    let mut stdout = io::stdout().lock();
    if let Err(error) = stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        if error.kind() != ErrorKind::BrokenPipe {
            print_error(&Error::from(error).context("cannot write the output"));
        }
        std::process::exit(1);
    }
}

pub fn write_stderr(bytes: &[u8]) {
    let _ = io::stderr().write_all(bytes);
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    outln!("{}", serde_json::to_string_pretty(value)?);
    Ok(())
}

pub fn print_error(error: &Error) {
    errln!("{} {}", style("error:").for_stderr().red().bold(), plain(&error.message));
    for line in error.details.iter().flat_map(|details| details.lines()) {
        errln!("  {} {}", style("│").for_stderr().dim(), plain(line));
    }
    if let Some(hint) = &error.hint {
        errln!("{} {}", style("hint:").for_stderr().cyan().bold(), plain(hint));
    }
}

/// Users' text with the terminal's control characters spelt out. Tabs and line ends stay.
pub fn plain(text: &str) -> String {
    let spell = |c: char| match c {
        '\t' | '\n' => c.to_string(),
        _ if c.is_control() => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    text.chars().map(spell).collect()
}

/// Aligned columns under a header.
pub fn print_table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let rows = rows.into_iter().map(|row| row.map(|cell| plain(&cell).replace(['\t', '\n'], " ")));
    let header = header.map(|title| style(title).bold().to_string());
    let lines: Vec<_> = [header].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        lines.iter().map(|line| measure_text_width(&line[column])).max().unwrap_or(0)
    });
    for line in &lines {
        let cells: Vec<_> = line
            .iter()
            .zip(widths)
            .map(|(cell, width)| pad_str(cell, width, Alignment::Left, None))
            .collect();
        outln!("{}", cells.join("  ").trim_end());
    }
}

pub fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%F %T").to_string()
}

/// With the offset of the named zone, or else of this machine's, so that it can be typed back in.
pub fn slot_text(slot: Time, zone: Option<&str>) -> String {
    slot.in_zone(&zone.and_then(|name| TimeZone::get(name).ok()).unwrap_or_else(TimeZone::system))
}

/// Such as `850ms`, `4.2s` or `3m 5s`.
pub fn time_between(start: Timestamp, end: Timestamp) -> String {
    match end.duration_since(start).as_millis().max(0) as u64 {
        millis @ ..1000 => format!("{millis}ms"),
        millis @ ..60_000 => format!("{:.1}s", millis as f64 / 1000.0),
        millis => {
            humantime::format_duration(std::time::Duration::from_secs(millis / 1000)).to_string()
        }
    }
}
