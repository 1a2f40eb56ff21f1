//! Shares one limit of memory among workers, by watching what their processes really hold.
//!
//! Each may take all of it. Where several together take more, the largest gives way, and starts
//! again when there is room for twice as much.
//!
//! Invariant: work fails for memory only if it passes the limit alone.
//! Invariant: the eldest of the large never gives way, so all get their turn.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use howdah_common::{Error, Result};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use super::process::{Worker, held_bytes};
use crate::memory::OVERHEAD_BYTES;

const LOOK_EVERY: Duration = Duration::from_millis(10);

pub struct MemoryBudget {
    shared_seats: Arc<Semaphore>,
    state: Mutex<MemoryLedger>,
}

struct MemoryLedger {
    limits: MemoryLimits,
    /// Each user has one besides the shared ones, so nobody can take all.
    own_seats: HashMap<String, Arc<Semaphore>>,
    /// The eldest first.
    members: BTreeMap<u64, BudgetMember>,
    tickets: u64,
    is_watched: bool,
}

#[derive(Clone, Copy)]
struct MemoryLimits {
    total: u64,
    /// What each worker holds without its being counted, so that small work never waits.
    free: u64,
}

#[derive(Default)]
struct BudgetMember {
    process: Option<WatchedProcess>,
    held: u64,
    /// What it is expected to need, since it gave way.
    claim: u64,
    is_changing: bool,
    /// `GivesWay` stands until the member may start again.
    verdict: Option<MemoryVerdict>,
}

struct WatchedProcess {
    pid: u32,
    kill: CancellationToken,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MemoryVerdict {
    TooLarge,
    GivesWay,
}

/// The right to keep one worker busy.
pub struct Seat {
    budget: Arc<MemoryBudget>,
    ticket: u64,
    _permit: OwnedSemaphorePermit,
}

impl MemoryBudget {
    pub fn new(total: u64, free: u64, shared_seats: usize) -> Arc<Self> {
        let state = MemoryLedger {
            limits: MemoryLimits { total, free },
            own_seats: HashMap::new(),
            members: BTreeMap::new(),
            tickets: 0,
            is_watched: false,
        };
        Arc::new(Self { shared_seats: Semaphore::new(shared_seats).into(), state: state.into() })
    }

    pub async fn seat(self: &Arc<Self>, user: &str) -> Result<Seat> {
        let one = || Semaphore::new(1).into();
        let own = self.state().own_seats.entry(user.into()).or_insert_with(one).clone();
        let permit = tokio::select! {
            biased;
            permit = own.acquire_owned() => permit,
            permit = self.shared_seats.clone().acquire_owned() => permit,
        };
        let permit = permit.map_err(Error::internal)?;
        let mut state = self.state();
        state.tickets += 1;
        let ticket = state.tickets;
        state.members.insert(ticket, BudgetMember::default());
        if !std::mem::replace(&mut state.is_watched, true) {
            tokio::spawn(self.clone().watch());
        }
        Ok(Seat { budget: self.clone(), ticket, _permit: permit })
    }

    async fn watch(self: Arc<Self>) {
        loop {
            sleep(LOOK_EVERY).await;
            let mut state = self.state();
            if state.members.is_empty() {
                state.is_watched = false;
                return;
            }
            let limits = state.limits;
            let mut members: Vec<_> = state.members.values_mut().collect();
            for member in &mut members {
                member.held = member.process.as_ref().map_or(0, |it| held_bytes(it.pid));
            }
            limits.judge(&mut members);
            limits.readmit(&mut members);
            for member in members.iter().filter(|member| member.verdict.is_some()) {
                member.process.iter().for_each(|process| process.kill.cancel());
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, MemoryLedger> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl MemoryLimits {
    fn counted(self, member: &BudgetMember) -> u64 {
        if member.verdict.is_some() { 0 } else { member.held.saturating_sub(self.free) }
    }

    /// `members` come eldest first.
    fn judge(self, members: &mut [&mut BudgetMember]) {
        for member in members.iter_mut() {
            // A change is short, and its outcome is unknown if it is cut off.
            let grace = if member.is_changing { OVERHEAD_BYTES } else { 0 };
            if self.counted(member) > self.total + grace {
                member.verdict = Some(MemoryVerdict::TooLarge);
            }
        }
        while members.iter().map(|member| self.counted(member)).sum::<u64>() > self.total {
            let younger = members.iter_mut().filter(|member| self.counted(member) > 0).skip(1);
            let largest = younger.filter(|member| !member.is_changing).max_by_key(|it| it.held);
            let Some(member) = largest else { return };
            member.claim = (2 * member.held.max(member.claim)).min(self.total);
            member.verdict = Some(MemoryVerdict::GivesWay);
        }
    }

    /// Only elders count, or a flow of new work could keep a member out for good.
    fn readmit(self, members: &mut [&mut BudgetMember]) {
        let mut taken = 0;
        for member in members {
            let is_waiting =
                member.verdict == Some(MemoryVerdict::GivesWay) && member.process.is_none();
            if is_waiting && taken + member.claim <= self.total {
                member.verdict = None;
            }
            if member.verdict.is_none() {
                taken += self.counted(member).max(member.claim);
            }
        }
    }
}

impl Seat {
    fn with<T>(&self, change: impl FnOnce(&mut BudgetMember) -> T) -> T {
        change(self.budget.state().members.entry(self.ticket).or_default())
    }

    pub fn watch(&self, worker: &Worker) {
        let process = WatchedProcess { pid: worker.pid, kill: worker.kill.clone() };
        self.with(|member| member.process = Some(process));
    }

    /// Stops watching the worker, and says why it was killed, if that was for its memory.
    pub fn release(&self) -> Option<MemoryVerdict> {
        self.with(|member| {
            member.process = None;
            member.is_changing = false;
            member.verdict.take_if(|verdict| *verdict == MemoryVerdict::TooLarge).or(member.verdict)
        })
    }

    /// Whether the worker may make a change, which it may not if it is about to be killed.
    pub fn begin_change(&self) -> bool {
        self.with(|member| {
            member.is_changing |= member.verdict.is_none();
            member.is_changing
        })
    }

    pub fn end_change(&self) {
        self.with(|member| member.is_changing = false);
    }

    pub fn is_changing(&self) -> bool {
        self.with(|member| member.is_changing)
    }

    /// Returns at once unless the work has had to give way.
    pub async fn wait_for_room(&self) {
        while self.with(|member| member.verdict.is_some()) {
            sleep(LOOK_EVERY).await;
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.budget.state().members.remove(&self.ticket);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::{MemoryVerdict::*, *};

    const LIMITS: MemoryLimits = MemoryLimits { total: 100, free: 10 };

    fn holding<const N: usize>(amounts: [u64; N]) -> [BudgetMember; N] {
        amounts.map(|held| BudgetMember { held, ..BudgetMember::default() })
    }

    fn verdicts<const N: usize>(members: &mut [BudgetMember; N]) -> [Option<MemoryVerdict>; N] {
        LIMITS.judge(&mut members.each_mut());
        members.each_ref().map(|member| member.verdict)
    }

    #[test]
    fn only_what_is_too_large_alone_fails() {
        assert_eq!(verdicts(&mut holding([10, 110, 10])), [None; 3]);
        assert_eq!(verdicts(&mut holding([111, 50])), [Some(TooLarge), None]);
        assert_eq!(verdicts(&mut holding([5, 90, 20, 40])), [None, None, None, Some(GivesWay)]);
    }

    #[test]
    fn a_change_is_not_cut_off_for_anothers_sake() {
        let mut members = holding([90, 20, 40]);
        members[2].is_changing = true;
        assert_eq!(verdicts(&mut members), [None, Some(GivesWay), None]);
    }

    #[test]
    fn those_that_gave_way_come_back_in_turn() {
        let mut members = holding([100, 40, 40]);
        verdicts(&mut members);
        members[1..].iter_mut().for_each(|member| member.held = 0);
        LIMITS.readmit(&mut members.each_mut());
        assert_eq!([members[1].verdict, members[2].verdict], [Some(GivesWay); 2]);
        members[0].held = 0;
        LIMITS.readmit(&mut members.each_mut());
        assert_eq!([members[1].verdict, members[2].verdict], [None, Some(GivesWay)]);
    }

    #[tokio::test]
    async fn one_user_cannot_take_every_seat() {
        let budget = MemoryBudget::new(100, 10, 1);
        let _taken = [budget.seat("ana").await.unwrap(), budget.seat("ana").await.unwrap()];
        assert!(budget.seat("ana").now_or_never().is_none());
        assert!(budget.seat("bo").now_or_never().is_some());
    }
}
