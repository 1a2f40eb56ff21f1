//! Finds the driver's own exception among all that Spark prints. Those words are read here alone.

use howdah_common::{Error, Kind};
use howdah_engine::{last_lines, supervisor::Exit};

use crate::submission::NO_WAREHOUSE;

const TRACEBACK: &str = "Traceback (most recent call last):";
/// What `spark-submit` and YARN's master put before an exception that ends a JVM's driver.
const THROWN: [&str; 2] = ["Exception in thread \"main\" ", "User class threw exception: "];
/// The task's own exception comes further down.
const TASK_FAILED: &str = "Job aborted due to stage failure";
const SHOWN_LINES: usize = 40;
const SUMMARY_BYTES: usize = 600;

pub struct DriverException {
    /// One line.
    pub summary: String,
    pub details: String,
}

impl DriverException {
    pub fn find(output: &str) -> Option<Self> {
        let lines: Vec<_> = output.lines().filter(|line| !is_noise(line)).collect();
        let (start, summary) = in_python(&lines).or_else(|| in_java(&lines))?;
        let causes =
            lines[start..].iter().take_while(|line| !line.starts_with("Driver stacktrace"));
        let cause = causes.filter_map(|line| line.strip_prefix("Caused by: ")).last();
        let summary = cause.filter(|_| summary.contains(TASK_FAILED)).unwrap_or(summary);
        let own = lines[start..].iter().enumerate();
        let own =
            own.take_while(|(at, line)| *at == 0 || !is_log_line(line)).map(|(_, line)| *line);
        let details = own.take(SHOWN_LINES).collect::<Vec<_>>().join("\n");
        let summary = if output.contains(NO_WAREHOUSE.trim_start_matches("file:"))
            && details.contains("no-metastore")
        {
            "Spark knows no metastore, so a table that it saved would be lost; write to \
             `step.output`, or set `metastore` under `[hive]`"
        } else {
            &summary[..summary.floor_char_boundary(SUMMARY_BYTES)]
        };
        Some(Self { summary: summary.trim().into(), details })
    }
}

/// `output` is the end of what `spark-submit` printed.
pub fn submit_failure(exit: &Exit, output: &str) -> Error {
    let failed = |message| Error::new(Kind::JobFailed, message);
    match DriverException::find(output) {
        Some(DriverException { summary, details }) => failed(summary).details(details),
        None => {
            let said = output.lines().filter(|line| !line.contains(" INFO ") && !is_noise(line));
            let said = last_lines(&said.collect::<Vec<_>>().join("\n"));
            failed(format!("`spark-submit` {exit}")).details(said)
        }
    }
}

/// The last traceback is the nearest to the cause: Spark quotes an executor's below the driver's.
fn in_python<'a>(lines: &[&'a str]) -> Option<(usize, &'a str)> {
    // A file that does not compile gets no traceback.
    let start = lines.iter().rposition(|line| line.ends_with(TRACEBACK) && !line.starts_with(' '));
    let start = start.or_else(|| lines.iter().position(|line| line.starts_with("  File \"")))?;
    let mut rest = lines[start + 1..].iter().copied().filter(|line| !is_log_line(line));
    let raised = rest.find(|line| !line.starts_with(' ') && !line.is_empty())?;
    let cause = match raised.starts_with("py4j.protocol.Py4JJavaError") {
        true => rest.next().and_then(|line| line.strip_prefix(": ")),
        false if raised.trim_end().ends_with(':') => rest.find(|line| !line.trim().is_empty()),
        false => None,
    };
    let summary = cause.unwrap_or(raised);
    Some((start, summary.strip_prefix("pyspark.errors.exceptions.captured.").unwrap_or(summary)))
}

fn in_java<'a>(lines: &[&'a str]) -> Option<(usize, &'a str)> {
    lines.iter().enumerate().rev().find_map(|(at, line)| {
        let thrown = THROWN.iter().find_map(|mark| Some(line.split_once(mark)?.1))?;
        Some((at, if thrown.trim().is_empty() { *lines.get(at + 1)? } else { thrown }))
    })
}

fn is_log_line(line: &str) -> bool {
    line.starts_with("{\"ts\"")
        || line.starts_with(|c: char| c.is_ascii_digit())
            && [" INFO ", " WARN ", " ERROR "].iter().any(|level| line.contains(level))
}

fn is_noise(line: &str) -> bool {
    let frame = line.strip_prefix("\tat ").unwrap_or_default();
    ["org.apache.", "java", "jdk.", "sun.", "scala.", "py4j."]
        .iter()
        .any(|it| frame.starts_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_own_exception_is_found() {
        let python = "Traceback (most recent call last):\n  File \"a.py\", line 3\n    go()\n";
        let log = "27/01/02 10:00:00 INFO SparkContext: stopping\n";
        let via_java = "py4j.protocol.Py4JJavaError: An error occurred while calling o1.save.\n";
        for (output, summary) in [
            (format!("{log}{python}KeyError: 'x'\n{log}"), "KeyError: 'x'"),
            (format!("{python}{log}KeyError: 'x'"), "KeyError: 'x'"),
            (format!("{python}{via_java}: java.io.IOException: full"), "java.io.IOException: full"),
            (format!("{python}{via_java}: Aborted: {python}ValueError: row"), "ValueError: row"),
            (format!("{python}{via_java}: {TASK_FAILED}\nCaused by: a.B: row"), "a.B: row"),
            ("  File \"a.py\", line 1\n    if\n      ^\nSyntaxError: no".into(), "SyntaxError: no"),
            (format!("Exception in thread \"main\" a.B: boom\n\tat Job.main\n{log}"), "a.B: boom"),
            ("User class threw exception: a.B: boom\n\tat Job.main".into(), "a.B: boom"),
        ] {
            let found = DriverException::find(&output).unwrap();
            assert_eq!(found.summary, summary, "{output}");
            assert!(!found.details.contains("INFO"), "{}", found.details);
        }
        assert!(DriverException::find(log).is_none());
    }
}
