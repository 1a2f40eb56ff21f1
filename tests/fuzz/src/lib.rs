//! Feeds a parser mutated samples, as `docs/testing.md` describes.
//!
//! A test starts its own program again to do that, and the child saves each input before it tries it.
//! So an overflowed stack, a failed allocation and an endless loop are reported as a panic is.
//!
//! Deliberately absent: guidance by coverage, which needs a nightly compiler, and shrinking.

mod child;
pub mod hiveql;
mod mutate;
mod parent;
#[cfg(test)]
mod tests;

use std::{env, path::PathBuf, time::Duration};

const SEED: &str = "HOWDAH_FUZZ_SEED";
const SECONDS: &str = "HOWDAH_FUZZ_SECONDS";
const REPLAY: &str = "HOWDAH_FUZZ_REPLAY";
/// Set for the child alone: where it saves each input.
const SAVE_TO: &str = "HOWDAH_FUZZ_SAVE_TO";
/// How the child's last line starts.
const FINISHED: &str = "no finding in";

pub struct Fuzz<'a> {
    samples: Vec<Vec<u8>>,
    dictionary: &'a [&'a str],
    cases: usize,
    stack_bytes: usize,
    cpu_seconds: u64,
}

impl<'a> Fuzz<'a> {
    /// A `…` in an entry of the dictionary stands for a piece of the input, so `(…)` nests it. A `№`
    /// counts the repeats, for names that must differ.
    pub fn new(
        samples: impl IntoIterator<Item = impl Into<Vec<u8>>>,
        dictionary: &'a [&'a str],
    ) -> Self {
        let samples: Vec<_> = samples.into_iter().map(Into::into).collect();
        assert!(!samples.is_empty() && !dictionary.is_empty(), "there is nothing to mutate");
        Self { samples, dictionary, cases: 500, stack_bytes: 16 << 20, cpu_seconds: 5 }
    }

    /// How many inputs a run with no time box tries.
    pub fn cases(self, cases: usize) -> Self {
        Self { cases, ..self }
    }

    /// For a parser that the product does not run on one of the daemon's usual threads.
    pub fn stack_bytes(self, stack_bytes: usize) -> Self {
        Self { stack_bytes, ..self }
    }

    /// `check` panics if a property is broken. Call this once in a test, on the test's own thread.
    pub fn bytes(self, check: impl FnMut(&[u8]) + Send) {
        let findings = self.findings(check);
        assert!(findings.is_empty(), "{}", findings.join("\n\n"));
    }

    pub fn text(self, mut check: impl FnMut(&str) + Send) {
        self.bytes(|input| check(&String::from_utf8_lossy(input)));
    }

    fn findings(self, check: impl FnMut(&[u8]) + Send) -> Vec<String> {
        let settings = Settings::from_environment();
        let findings = match env::var_os(SAVE_TO) {
            Some(file) => child::run(&self, &settings, file.as_ref(), check).map(|()| Vec::new()),
            None => parent::run(&settings),
        };
        findings.expect("the fuzz harness failed")
    }
}

struct Settings {
    seed: u64,
    time_box: Option<Duration>,
    replay: Option<PathBuf>,
}

impl Settings {
    fn from_environment() -> Self {
        let number = |name: &str| {
            let text = env::var(name).ok()?;
            Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
        };
        Self {
            seed: number(SEED).unwrap_or(0),
            time_box: number(SECONDS).map(Duration::from_secs),
            replay: env::var_os(REPLAY).map(Into::into),
        }
    }
}
