//! One job's tasks, each idle, working or done. Time is an argument, and there is no I/O.
//!
//! Invariant: a task has at most one live attempt, and only that attempt can end it.
//! Invariant: no reduce starts before every map is done.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use howdah_common::TaskCount;

use crate::task_id::{TaskAttempt, TaskId, TaskPhase};

/// Losing a worker is no fault of the task's, unless the task is what kills them.
const MAX_LOSSES: u32 = 20;

pub struct TaskPool {
    idle: BTreeSet<TaskId>,
    working: BTreeMap<TaskId, LiveAttempt>,
    ended_attempts: BTreeMap<TaskId, AttemptCounts>,
    maps: Stage,
    reduces: Stage,
    lease: Duration,
}

#[derive(Clone, Copy)]
pub struct Stage {
    count: TaskCount,
    max_failures: u32,
}

struct LiveAttempt {
    attempt: u32,
    lapses: Instant,
}

#[derive(Clone, Copy, Default)]
struct AttemptCounts {
    failures: u32,
    losses: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AttemptEnd {
    Succeeded,
    Failed,
    Lost,
}

#[derive(Debug, PartialEq)]
pub enum TaskVerdict {
    /// The attempt was no longer the task's live one.
    Ignored,
    Done,
    Retry,
    /// The task has now ended in this way so many times that the job fails.
    GiveUp(u32),
}

impl Stage {
    pub fn new(tasks: u32, max_failures: u32) -> Self {
        Self { count: TaskCount { done: 0, total: tasks }, max_failures }
    }

    fn tasks(self, phase: TaskPhase) -> impl Iterator<Item = TaskId> {
        (0..self.count.total).map(move |index| TaskId { phase, index })
    }
}

impl TaskPool {
    pub fn new(maps: Stage, reduces: Stage, lease: Duration) -> Self {
        let idle = maps.tasks(TaskPhase::Map).chain(reduces.tasks(TaskPhase::Reduce)).collect();
        Self {
            idle,
            working: BTreeMap::new(),
            ended_attempts: BTreeMap::new(),
            maps,
            reduces,
            lease,
        }
    }

    pub fn idle(&self) -> Vec<TaskId> {
        self.idle.iter().copied().collect()
    }

    /// Records a task that was done before a restart.
    pub fn restore(&mut self, task: TaskId) {
        if self.idle.remove(&task) {
            self.stage(task).count.done += 1;
        }
    }

    pub fn next_task(&self) -> Option<TaskId> {
        let maps_done = self.maps.count.done == self.maps.count.total;
        self.idle.first().copied().filter(|task| task.phase == TaskPhase::Map || maps_done)
    }

    pub fn take(&mut self, now: Instant) -> Option<TaskAttempt> {
        let task = self.next_task()?;
        self.idle.remove(&task);
        let ended = self.ended_attempts.get(&task).copied().unwrap_or_default();
        let number = ended.failures + ended.losses;
        self.working.insert(task, LiveAttempt { attempt: number, lapses: now + self.lease });
        Some(TaskAttempt { task, number })
    }

    pub fn renew(&mut self, attempt: TaskAttempt, now: Instant) -> bool {
        match self.working.get_mut(&attempt.task) {
            Some(lease) if lease.attempt == attempt.number => {
                lease.lapses = now + self.lease;
                true
            }
            _ => false,
        }
    }

    /// These stay live until they are ended as [`AttemptEnd::Lost`].
    pub fn lapsed(&self, now: Instant) -> Vec<TaskAttempt> {
        let lapsed = self.working.iter().filter(|(_, lease)| lease.lapses <= now);
        lapsed.map(|(&task, lease)| TaskAttempt { task, number: lease.attempt }).collect()
    }

    pub fn end(
        &mut self,
        TaskAttempt { task, number }: TaskAttempt,
        ending: AttemptEnd,
    ) -> TaskVerdict {
        if self.working.get(&task).is_none_or(|lease| lease.attempt != number) {
            return TaskVerdict::Ignored;
        }
        self.working.remove(&task);
        let (times, limit) = match ending {
            AttemptEnd::Succeeded => {
                self.stage(task).count.done += 1;
                return TaskVerdict::Done;
            }
            AttemptEnd::Failed => {
                let limit = self.stage(task).max_failures;
                (&mut self.ended_attempts.entry(task).or_default().failures, limit)
            }
            AttemptEnd::Lost => {
                (&mut self.ended_attempts.entry(task).or_default().losses, MAX_LOSSES)
            }
        };
        *times += 1;
        if *times >= limit {
            return TaskVerdict::GiveUp(*times);
        }
        self.idle.insert(task);
        TaskVerdict::Retry
    }

    pub fn working(&self) -> usize {
        self.working.len()
    }

    /// Of maps, and of reduces.
    pub fn counts(&self) -> [TaskCount; 2] {
        [self.maps.count, self.reduces.count]
    }

    pub fn is_done(&self) -> bool {
        self.counts().iter().all(|count| count.done == count.total)
    }

    fn stage(&mut self, task: TaskId) -> &mut Stage {
        if task.phase == TaskPhase::Map { &mut self.maps } else { &mut self.reduces }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const SECOND: Duration = Duration::from_secs(1);

    fn pool(maps: u32, reduces: u32, max_failures: u32) -> TaskPool {
        TaskPool::new(
            Stage::new(maps, max_failures),
            Stage::new(reduces, max_failures),
            10 * SECOND,
        )
    }

    #[test]
    fn a_renewed_lease_holds_and_a_lapsed_one_is_offered_again() {
        let mut pool = pool(1, 0, 4);
        let start = Instant::now();
        let first = pool.take(start).unwrap();
        assert!(pool.renew(first, start + 9 * SECOND));
        assert_eq!(pool.lapsed(start + 18 * SECOND), []);
        assert_eq!(pool.lapsed(start + 19 * SECOND), [first]);
        assert_eq!(pool.end(first, AttemptEnd::Lost), TaskVerdict::Retry);

        let second = pool.take(start + 19 * SECOND).unwrap();
        assert!(!pool.renew(first, start + 20 * SECOND));
        assert_eq!(pool.end(first, AttemptEnd::Succeeded), TaskVerdict::Ignored);
        assert!(!pool.is_done());
        assert_eq!(pool.end(second, AttemptEnd::Succeeded), TaskVerdict::Done);
        assert!(pool.is_done());
    }

    #[test]
    fn the_fourth_failure_ends_the_job_and_losses_count_apart() {
        let mut pool = pool(1, 1, 4);
        let mut end = |ending| {
            let attempt = pool.take(Instant::now()).unwrap();
            pool.end(attempt, ending)
        };
        for ending in [AttemptEnd::Failed, AttemptEnd::Lost].repeat(3) {
            assert_eq!(end(ending), TaskVerdict::Retry);
        }
        assert_eq!(end(AttemptEnd::Failed), TaskVerdict::GiveUp(4));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_history_commits_each_task_once_and_maps_first(
            maps in 0u32..5,
            reduces in 0u32..4,
            steps in prop::collection::vec((0usize..5, any::<prop::sample::Index>()), 0..60),
        ) {
            let mut pool = pool(maps, reduces, u32::MAX);
            let now = Instant::now();
            let mut issued = Vec::<TaskAttempt>::new();
            let mut committed = Vec::new();
            for (action, which) in steps {
                match [AttemptEnd::Succeeded, AttemptEnd::Failed, AttemptEnd::Lost].get(action) {
                    Some(&ending) if !issued.is_empty() => {
                        let attempt = *which.get(&issued);
                        if pool.end(attempt, ending) == TaskVerdict::Done {
                            committed.push(attempt.task);
                        }
                    }
                    _ => if let Some(attempt) = pool.take(now) {
                        prop_assert!(!issued.contains(&attempt));
                        let maps_are_done = committed.len() >= maps as usize;
                        prop_assert!(attempt.task.phase == TaskPhase::Map || maps_are_done);
                        issued.push(attempt);
                    },
                }
            }
            for attempt in pool.lapsed(now + 10 * SECOND) {
                pool.end(attempt, AttemptEnd::Lost);
            }
            while let Some(attempt) = pool.take(now) {
                prop_assert_eq!(pool.end(attempt, AttemptEnd::Succeeded), TaskVerdict::Done);
                committed.push(attempt.task);
            }
            prop_assert!(pool.is_done());
            prop_assert!(committed.is_sorted_by_key(|task| task.phase));
            prop_assert_eq!(committed.len() as u32, maps + reduces);
            prop_assert_eq!(BTreeSet::from_iter(committed).len() as u32, maps + reduces);
        }
    }
}
