//! Compares what was measured with what was expected.

use std::{fmt, str::FromStr};

use bigdecimal::{BigDecimal, ToPrimitive, Zero};

use super::{
    finding::{CheckFinding, CheckLevel},
    plan::{Check, CheckTest},
};
use crate::tasks::count;

/// A number as the engine printed it, so that no digit of a decimal is lost.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Measure {
    Number(BigDecimal),
    /// Such as `NaN`, or what a sum says that is too large for its type.
    Other(String),
}

impl Measure {
    pub fn parse(text: &str) -> Self {
        BigDecimal::from_str(text).map_or_else(|_| Self::Other(text.into()), Self::Number)
    }

    pub fn of(finding: &CheckFinding) -> Option<Self> {
        let text = finding.exact.clone().or(finding.value.map(|value| value.to_string()))?;
        Some(Self::parse(&text))
    }

    pub fn as_f64(&self) -> f64 {
        match self {
            Self::Number(number) => number.to_f64().unwrap_or(f64::NAN),
            Self::Other(_) => f64::NAN,
        }
    }
}

impl From<u64> for Measure {
    fn from(count: u64) -> Self {
        Self::Number(count.into())
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => f.write_str(&number.normalized().to_plain_string()),
            Self::Other(text) => f.write_str(text),
        }
    }
}

struct Judgement {
    passed: bool,
    actual: String,
}

/// `measure` is the check's aggregate, or its query's number of rows. `baseline` is the last good
/// run's.
pub(crate) fn judge(check: &Check, measure: &Measure, baseline: Option<Measure>) -> CheckFinding {
    let measured = measure.as_f64();
    let none_of =
        |unit| Judgement { passed: measured == 0.0, actual: count(measured as u64, unit) };
    let Judgement { passed, actual } = match &check.test {
        CheckTest::Known { passed, actual } => {
            Judgement { passed: *passed, actual: actual.clone() }
        }
        CheckTest::Rows { min, max } => Judgement {
            passed: (*min..=*max).contains(&(measured as u64)),
            actual: measured.to_string(),
        },
        CheckTest::EachRow(_) => none_of("offending row"),
        CheckTest::NoRows { unit, .. } => none_of(unit),
        CheckTest::Overall(_) => {
            Judgement { passed: measured == 0.0, actual: (measured == 0.0).to_string() }
        }
        CheckTest::Change { limit, .. } => change(measure, baseline, *limit),
    };
    let plottable = !matches!(check.test, CheckTest::Known { .. } | CheckTest::Overall(_))
        && measured.is_finite();
    CheckFinding {
        name: check.name.clone(),
        level: check.level,
        passed,
        expected: check.expected.clone(),
        actual,
        value: plottable.then_some(measured),
        exact: (plottable && matches!(check.test, CheckTest::Change { .. }))
            .then(|| measure.to_string()),
        samples: Vec::new(),
    }
}

fn change(measure: &Measure, baseline: Option<Measure>, limit: f64) -> Judgement {
    let Some(baseline) = baseline else {
        let passed = matches!(measure, Measure::Number(_));
        return Judgement { passed, actual: format!("{measure}, with no earlier run to compare") };
    };
    let mut actual = format!("{measure}, after {baseline}");
    let (Measure::Number(now), Measure::Number(then), Measure::Number(limit)) =
        (measure, &baseline, Measure::parse(&limit.to_string()))
    else {
        return Judgement { passed: false, actual };
    };
    let moved = (now - then) * BigDecimal::from(100);
    let passed = moved.abs() <= limit * then.abs();
    if !then.is_zero()
        && let Some(percent) = (moved / then.abs()).to_f64()
    {
        actual += &format!(" ({percent:+.1}%)");
    }
    Judgement { passed, actual }
}

/// The findings that did not pass, for a terminal.
pub(crate) fn report(findings: &[CheckFinding]) -> String {
    let mut lines = Vec::new();
    for CheckFinding { name, level, expected, actual, samples, .. } in
        findings.iter().filter(|finding| !finding.passed)
    {
        let warning = if *level == CheckLevel::Warn { "warning: " } else { "" };
        lines.push(format!("{warning}{name}: expected {expected}, found {actual}"));
        lines.extend(samples.iter().map(|row| format!("  {row}")));
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::Measure;

    fn change(now: &str, then: Option<&str>, limit: f64) -> (bool, String) {
        let judged = super::change(&Measure::parse(now), then.map(Measure::parse), limit);
        (judged.passed, judged.actual)
    }

    #[test]
    fn a_change_is_measured_against_the_size_of_the_baseline() {
        assert_eq!(change("80.0", Some("100"), 20.0), (true, "80, after 100 (-20.0%)".into()));
        assert_eq!(change("-79", Some("-100"), 20.0), (false, "-79, after -100 (+21.0%)".into()));
        assert_eq!(change("1", Some("0"), 500.0), (false, "1, after 0".into()));
        assert!(change("0", Some("0"), 0.0).0);
        assert!(change("5.0E7", None, 0.0).0);
        assert!(!change("NaN", Some("1"), 20.0).0 && !change("NaN", None, 20.0).0);
    }

    #[test]
    fn no_digit_of_a_sum_is_lost() {
        assert_eq!(change("0.33", Some("0.30"), 10.0), (true, "0.33, after 0.3 (+10.0%)".into()));
        assert!(!change("12345678901234567890.02", Some("12345678901234567890.01"), 0.0).0);
    }
}
