//! What a test calls: it describes a target, and runs as the parent or as the child.

use std::env;

use crate::{
    child,
    environment::{FuzzSettings, SAVE_TO},
    parent,
    target::FuzzTarget,
};

pub struct Fuzz<'a> {
    pub(crate) target: FuzzTarget<'a>,
}

impl<'a> Fuzz<'a> {
    /// A `…` in an entry of the dictionary stands for a piece of the input, so `(…)` nests it.
    /// A `№` counts the repeats, for names that must differ.
    pub fn new(
        samples: impl IntoIterator<Item = impl Into<Vec<u8>>>,
        dictionary: &'a [&'a str],
    ) -> Self {
        let samples: Vec<_> = samples.into_iter().map(Into::into).collect();
        assert!(!samples.is_empty() && !dictionary.is_empty(), "there is nothing to mutate");
        let target =
            FuzzTarget { samples, dictionary, cases: 500, stack_bytes: 16 << 20, cpu_seconds: 5 };
        Self { target }
    }

    /// How many inputs a run with no time box tries.
    pub fn cases(self, cases: usize) -> Self {
        Self { target: FuzzTarget { cases, ..self.target } }
    }

    /// For a parser that the product does not run on one of the daemon's usual threads.
    pub fn stack_bytes(self, stack_bytes: usize) -> Self {
        Self { target: FuzzTarget { stack_bytes, ..self.target } }
    }

    /// `check` panics if a property is broken. Call this once in a test, on the test's own thread.
    pub fn bytes(self, check: impl FnMut(&[u8]) + Send) {
        let findings = self.findings(check);
        assert!(findings.is_empty(), "{}", findings.join("\n\n"));
    }

    pub fn text(self, mut check: impl FnMut(&str) + Send) {
        self.bytes(|input| check(&String::from_utf8_lossy(input)));
    }

    pub(crate) fn findings(self, check: impl FnMut(&[u8]) + Send) -> Vec<String> {
        let settings = FuzzSettings::from_environment();
        let findings = match env::var_os(SAVE_TO) {
            Some(file) => {
                child::run(&self.target, &settings, file.as_ref(), check).map(|()| Vec::new())
            }
            None => parent::run(&settings),
        };
        findings.expect("the fuzz harness failed")
    }
}
