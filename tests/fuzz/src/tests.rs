//! The harness finds each kind of fault that it is meant to.

use std::{fs, hint::black_box};

use crate::{Fuzz, environment::REPLAY, mutate::Mutator};

fn brackets() -> Fuzz<'static> {
    let mut fuzz = Fuzz::new(["a + b"], &["(…)"]).stack_bytes(256 << 10);
    fuzz.target.cpu_seconds = 0;
    fuzz
}

fn is_deep(input: &[u8]) -> bool {
    input.windows(100).any(|run| run.iter().all(|byte| *byte == b'('))
}

/// Runs `fault` on deeply nested inputs, and returns the first report.
fn report_of(fault: fn()) -> String {
    let findings = brackets().findings(|input| {
        if is_deep(input) {
            fault();
        }
    });
    for finding in &findings {
        let (_, rest) = finding.split_once(&format!("{REPLAY}=")).unwrap();
        let (saved, _) = rest.split_once(" cargo").unwrap();
        assert!(is_deep(&fs::read(saved).unwrap()), "{finding}");
        fs::remove_file(saved).unwrap();
    }
    findings.into_iter().next().expect("nothing was found")
}

#[test]
fn a_panic_is_found() {
    assert!(report_of(|| panic!("too deep")).contains("too deep"));
}

#[test]
fn an_overflowed_stack_is_found() {
    fn descend(depth: u64) -> u64 {
        if depth == 0 { 0 } else { black_box(descend(depth - 1)) + 1 }
    }
    assert!(report_of(|| _ = descend(u64::MAX)).contains("overflowed its stack"));
}

#[test]
fn an_endless_loop_is_found() {
    assert!(report_of(|| while black_box(true) {}).contains("too much CPU time"));
}

#[test]
fn a_seed_fixes_the_inputs() {
    let fuzz = brackets();
    let inputs = |seed| Mutator::new(&fuzz.target, seed, 1000).take(50).collect::<Vec<_>>();
    assert_eq!(inputs(1), inputs(1));
    assert_ne!(inputs(1), inputs(2));
}
