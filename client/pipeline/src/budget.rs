//! Bounds the processor time and the text that one piece of work on a pipeline may take.
//!
//! The limits of size catch each single excess at once. This catches their products, such as a slow
//! template in every item of every step. It counts the thread's own time, so a busy machine
//! changes no verdict.

use std::{cell::Cell, time::Duration};

use howdah_common::{Error, Kind, Result};
use rustix::time::{ClockId, clock_gettime};

#[derive(Clone, Copy)]
pub(crate) struct WorkBudget {
    doing: &'static str,
    seconds: u64,
    mebibytes: usize,
}

pub(crate) const NEW_FILE: WorkBudget =
    WorkBudget { doing: "checking the file", seconds: 10, mebibytes: 64 };
/// With room for a slower machine than the one that accepted it.
pub(crate) const STORED_FILE: WorkBudget =
    WorkBudget { doing: "loading the file", seconds: 60, mebibytes: 256 };
pub(crate) const RUN: WorkBudget =
    WorkBudget { doing: "filling in all the steps", seconds: 10, mebibytes: 256 };
pub(crate) const STEP: WorkBudget =
    WorkBudget { doing: "filling in the step", seconds: 2, mebibytes: 64 };

/// The reading at which a budget runs out.
#[derive(Clone, Copy)]
struct BudgetEnd<T> {
    at: T,
    budget: WorkBudget,
}

#[derive(Clone, Copy)]
struct Ends {
    time: BudgetEnd<Duration>,
    text: BudgetEnd<usize>,
}

thread_local! {
    static ENDS: Cell<Option<Ends>> = const { Cell::new(None) };
    static TEXT_MADE: Cell<usize> = const { Cell::new(0) };
}

/// Holds the thread to a budget until it is dropped. Never keep one across an `await`.
#[must_use]
pub(crate) struct Spending {
    outer: Option<Ends>,
}

impl WorkBudget {
    /// Within another budget, both hold.
    pub fn start(self) -> Spending {
        let mut ends = Ends {
            time: BudgetEnd { at: thread_time() + Duration::from_secs(self.seconds), budget: self },
            text: BudgetEnd { at: TEXT_MADE.get() + (self.mebibytes << 20), budget: self },
        };
        let outer = ENDS.get();
        if let Some(outer) = outer {
            ends.time = std::cmp::min_by_key(outer.time, ends.time, |end| end.at);
            ends.text = std::cmp::min_by_key(outer.text, ends.text, |end| end.at);
        }
        ENDS.set(Some(ends));
        Spending { outer }
    }
}

impl Drop for Spending {
    fn drop(&mut self) {
        ENDS.set(self.outer);
    }
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// Fails once the budget is used up, and from then on.
pub(crate) fn check() -> Result<()> {
    let Some(Ends { time, text }) = ENDS.get() else { return Ok(()) };
    let message = if TEXT_MADE.get() > text.at {
        format!("{} makes over {} MiB of text", text.budget.doing, text.budget.mebibytes)
    } else if thread_time() > time.at {
        format!("{} takes over {} s of processor time", time.budget.doing, time.budget.seconds)
    } else {
        return Ok(());
    };
    Err(Error::new(Kind::LimitExceeded, message)
        .hint("use fewer items or simpler templates, or split the pipeline"))
}

/// Counts text that has been made.
pub(crate) fn spend(bytes: usize) -> Result<()> {
    TEXT_MADE.set(TEXT_MADE.get() + bytes);
    check()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tighter_of_two_budgets_holds_until_it_ends() {
        let _run = RUN.start();
        for _ in 0..4 {
            let _step = STEP.start();
            spend(60 << 20).unwrap();
        }
        let step = STEP.start();
        assert!(spend(60 << 20).unwrap_err().message.contains("all the steps"));
        drop(step);
        assert!(check().is_err());
    }

    #[test]
    fn time_runs_out() {
        let spending = WorkBudget { seconds: 0, ..STEP }.start();
        assert!(std::iter::repeat_with(check).take(1_000_000).any(|it| it.is_err()));
        drop(spending);
        assert_eq!(check(), Ok(()));
    }
}
