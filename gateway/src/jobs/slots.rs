//! Shares `max_running_jobs` among users, so that one user's jobs never keep out all of another's.
//!
//! A free slot goes to whoever has the fewest. A user with none gets one even when all are taken.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio_util::sync::CancellationToken;

#[derive(Clone)]
pub struct JobSlots(Arc<Mutex<SlotTable>>);

struct SlotTable {
    limit: usize,
    taken: usize,
    tickets: u64,
    users: HashMap<String, UserShare>,
}

#[derive(Default)]
struct UserShare {
    taken: usize,
    /// By ticket. Each fires when its turn has come.
    waiting: BTreeMap<u64, CancellationToken>,
}

/// A user's first job in the queue. The least goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    users_slots: usize,
    ticket: u64,
    user: String,
}

/// A place in the queue, and then a slot, until it is dropped.
pub struct JobSlot {
    slots: JobSlots,
    user: String,
    ticket: u64,
    turn: CancellationToken,
}

impl JobSlots {
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Mutex::new(SlotTable { limit, taken: 0, tickets: 0, users: HashMap::new() })))
    }

    pub fn ask(&self, user: &str) -> JobSlot {
        let mut state = self.state();
        let turn = CancellationToken::new();
        state.tickets += 1;
        let ticket = state.tickets;
        state.users.entry(user.into()).or_default().waiting.insert(ticket, turn.clone());
        state.hand_out();
        JobSlot { slots: self.clone(), user: user.into(), ticket, turn }
    }

    fn state(&self) -> MutexGuard<'_, SlotTable> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl SlotTable {
    fn hand_out(&mut self) {
        while let Some(Candidate { user, ticket, .. }) = self.next_in_line() {
            self.grant(&user, ticket);
        }
    }

    fn next_in_line(&self) -> Option<Candidate> {
        let may_have = self.users.iter().filter(|(_, it)| self.taken < self.limit || it.taken == 0);
        let first = |(user, share): (&String, &UserShare)| {
            let ticket = *share.waiting.keys().next()?;
            Some(Candidate { users_slots: share.taken, ticket, user: user.clone() })
        };
        may_have.filter_map(first).min()
    }

    fn grant(&mut self, user: &str, ticket: u64) {
        if let Some(share) = self.users.get_mut(user)
            && let Some(turn) = share.waiting.remove(&ticket)
        {
            share.taken += 1;
            self.taken += 1;
            turn.cancel();
        }
    }
}

impl JobSlot {
    pub fn is_granted(&self) -> bool {
        self.turn.is_cancelled()
    }

    pub async fn granted(&self) {
        self.turn.cancelled().await;
    }

    /// For work that is under way whatever the limit, and must still be counted.
    pub fn seize(&self) {
        self.slots.state().grant(&self.user, self.ticket);
    }
}

impl Drop for JobSlot {
    fn drop(&mut self) {
        let state = &mut *self.slots.state();
        let Some(share) = state.users.get_mut(&self.user) else { return };
        if share.waiting.remove(&self.ticket).is_none() {
            share.taken -= 1;
            state.taken -= 1;
        }
        if share.taken == 0 && share.waiting.is_empty() {
            state.users.remove(&self.user);
        }
        state.hand_out();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn granted(slots: &[JobSlot]) -> Vec<bool> {
        slots.iter().map(JobSlot::is_granted).collect()
    }

    #[test]
    fn one_users_flood_leaves_room_for_another() {
        let slots = JobSlots::new(4);
        let mut ann: Vec<_> = (0..6).map(|_| slots.ask("ann")).collect();
        let bob: Vec<_> = (0..3).map(|_| slots.ask("bob")).collect();
        assert_eq!(granted(&ann), [true, true, true, true, false, false]);
        assert_eq!(granted(&bob), [true, false, false]);
        ann.drain(..2);
        assert_eq!(granted(&ann), [true, true, false, false]);
        assert_eq!(granted(&bob), [true, true, false]);
    }

    #[test]
    fn a_seized_slot_counts_and_a_place_in_the_queue_does_not() {
        let slots = JobSlots::new(1);
        let [first, seized, given_up, last] = [(); 4].map(|()| slots.ask("ann"));
        seized.seize();
        drop((first, given_up));
        assert!(!last.is_granted());
        drop(seized);
        assert!(last.is_granted());
    }
}
