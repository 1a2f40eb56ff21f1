//! Seeded histories.
//!
//! People edit, trigger, cancel, mark, redo, pause and backfill four linked pipelines, while jobs
//! fail, data comes late and messages are cut off. `oracle` says what must hold after each action.
//!
//! Deliberately absent: the main loop's timers, and steps that need a store, such as `publish`.

use std::{ops::Range, panic::AssertUnwindSafe};

use futures::FutureExt;

use super::{
    Home,
    world::{Luck, World},
};
use crate::safeguard::{Safeguard, TAKEN_OUT};

const HISTORIES: u64 = 200;
const ACTIONS: usize = 10;

/// The first of these histories that goes wrong, as a transcript.
fn first_finding(seeds: Range<u64>, taken_out: Option<Safeguard>) -> Option<String> {
    TAKEN_OUT.set(taken_out);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let mut home = Home::new().await;
        for seed in seeds {
            let mut world = World::new(&mut home, seed).await;
            let history = async {
                world.begin().await;
                for _ in 0..ACTIONS {
                    world.act().await;
                    world.work(1, Luck::Mixed).await;
                    world.check().await;
                }
                world.settle().await;
                world.check().await;
            };
            if let Err(panic) = AssertUnwindSafe(history).catch_unwind().await {
                let cause = panic.downcast_ref::<String>().cloned().unwrap_or_default();
                return Some(format!("seed {seed}:\n{}\n{cause}", world.transcript.join("\n")));
            }
        }
        None
    })
}

fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().unwrap())
}

#[test]
fn no_history_ends_green_and_wrong() {
    let first = number_in("HOWDAH_MODEL_SEED").unwrap_or(0);
    let count = number_in("HOWDAH_MODEL_HISTORIES").unwrap_or(HISTORIES);
    // More threads than cores, since each mostly waits for its database's own thread.
    let threads = 2 * std::thread::available_parallelism().map_or(1, usize::from) as u64;
    let share = |thread: u64| first + count * thread / threads;
    let workers: Vec<_> = (0..threads)
        .map(|thread| share(thread)..share(thread + 1))
        .map(|seeds| std::thread::spawn(|| first_finding(seeds, None)))
        .collect();
    for worker in workers {
        if let Some(finding) = worker.join().unwrap() {
            panic!("{finding}");
        }
    }
}

macro_rules! fails_without {
    ($($name:ident: $safeguard:ident => $finding:literal,)*) => {$(
        #[test]
        fn $name() {
            let finding = first_finding(0..2000, Some(Safeguard::$safeguard)).expect("no finding");
            assert!(finding.lines().any(|line| line.starts_with($finding)), "{finding}");
        }
    )*};
}

fails_without! {
    it_fails_without_fingerprints: Fingerprints => "green but wrong",
    it_fails_if_a_cancel_holds_nothing_back: CancelHoldsFollowers => "ran past a parent",
    it_fails_if_late_data_keeps_old_versions: LateDataUsesCurrentVersion => "wrong version",
    it_fails_if_a_backfill_keeps_given_values: BackfillDropsGivenValues => "green but wrong",
    it_fails_if_readers_start_at_once: ReadersStartLater => "started before",
    it_fails_if_previous_passes_over_holes: PreviousSeesHoles => "passed over a hole",
    it_fails_if_a_fresh_start_keeps_answers: FreshStartLooksAgain => "green but wrong",
    it_fails_if_a_failure_drops_answers: FailureKeepsAnswers => "looked again",
    it_fails_if_stale_plans_are_carried_out: StalePlansAreRefused => "carried out twice",
}
