//! Leases the running jobs' tasks to workers, and serves their calls.

use std::{
    collections::{HashMap, VecDeque},
    fs,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use bytes::Bytes;
use bytesize::ByteSize;
use howdah_common::{Error, Result};
use tokio::{sync::Notify, time::timeout};

use super::{
    lease::{TaskLease, revoked},
    running::{AttemptReport, RunningJob},
};
use crate::{
    protocol::{Assignment, CoordinatorLink, LeaseState, MapInput, TaskCounters},
    settings::MapReduceSettings,
};

const LONG_POLL: Duration = Duration::from_secs(20);
/// Also how soon a program's status message shows.
const LONGEST_RENEWAL: Duration = Duration::from_secs(1);

pub struct Coordinator {
    state: Mutex<DispatchState>,
    pub(super) task_offered: Notify,
    pub(super) lease: Duration,
    pub(super) max_archive: ByteSize,
    pub(super) own_workers: usize,
}

#[derive(Default)]
pub struct DispatchState {
    /// The job that was served longest ago comes first.
    pub queue: VecDeque<Arc<RunningJob>>,
    pub leases: HashMap<String, Arc<TaskLease>>,
    closed: bool,
}

/// A job that has a task to give. The least is served first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TaskClaim {
    users_tasks: usize,
    jobs_tasks: usize,
    /// In the queue.
    place: usize,
}

impl Coordinator {
    pub fn new(settings: &MapReduceSettings, own_workers: usize) -> Self {
        let MapReduceSettings { lease, max_archive, .. } = *settings;
        Self {
            state: Mutex::default(),
            task_offered: Notify::new(),
            lease,
            max_archive,
            own_workers,
        }
    }

    /// Offers no more tasks. Jobs stay as they are, for the next gateway to resume.
    pub fn close(&self) {
        let mut state = self.state();
        state.closed = true;
        state.leases.values().for_each(|lease| lease.revoked.cancel());
    }

    pub(super) fn state(&self) -> MutexGuard<'_, DispatchState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A task of a user who has none at work.
    pub fn assign_to_unserved(&self) -> Option<Assignment> {
        self.assign_if(|users_tasks| users_tasks == 0)
    }

    /// Serves the user, and then the job, that has the fewest tasks at work, so that they share the
    /// workers evenly. `may_have` is asked about that user's count.
    fn assign_if(&self, may_have: impl Fn(usize) -> bool) -> Option<Assignment> {
        let mut state = self.state();
        let claims = state.queue.iter().enumerate().filter_map(|(place, running)| {
            let is_theirs =
                |lease: &&Arc<TaskLease>| lease.running.job.caller.user == running.job.caller.user;
            let users_tasks = state.leases.values().filter(is_theirs).count();
            let pool = running.pool();
            pool.next_task().map(|_| TaskClaim { users_tasks, jobs_tasks: pool.working(), place })
        });
        let TaskClaim { place, .. } =
            claims.min().filter(|first| may_have(first.users_tasks) && !state.closed)?;
        let running = state.queue.remove(place)?;
        state.queue.push_back(running.clone());

        let attempt = running.pool().take(Instant::now())?;
        let id = uuid::Uuid::new_v4().simple().to_string();
        let lease = Arc::new(TaskLease::new(id.clone(), attempt, running.clone()));
        state.leases.insert(id.clone(), lease.clone());
        // Made under the lock, so that no folder appears after the job is withdrawn.
        if let Err(error) = fs::create_dir(running.folder.attempt(&id)) {
            let error = Error::from(error).context("cannot make the task's folder");
            let _ = running.reports.send(AttemptReport { id, outcome: Err(error) });
            return None;
        }
        let input = lease.split().map(|split| MapInput {
            uri: running.job.store.uri(&split.path),
            split: split.clone(),
        });
        Some(Assignment { id, attempt, folder: running.folder.clone(), input, lease: self.lease })
    }

    /// Stops offering a job's tasks, and revokes the leases on them.
    pub(super) fn withdraw(&self, running: &Arc<RunningJob>) {
        let mut state = self.state();
        state.queue.retain(|other| !Arc::ptr_eq(other, running));
        for (_, lease) in state.leases.extract_if(|_, lease| Arc::ptr_eq(&lease.running, running)) {
            lease.revoked.cancel();
        }
    }

    fn held(&self, attempt: &str) -> Result<Arc<TaskLease>> {
        self.state().leases.get(attempt).cloned().ok_or_else(revoked)
    }
}

#[async_trait]
impl CoordinatorLink for Coordinator {
    async fn take(&self) -> Result<Option<Assignment>> {
        let next = async {
            loop {
                let offered = self.task_offered.notified();
                match self.assign_if(|_| true) {
                    Some(assignment) => return assignment,
                    None => offered.await,
                }
            }
        };
        Ok(timeout(LONG_POLL, next).await.ok())
    }

    async fn renew(&self, attempt: &str, status: Option<String>) -> Result<LeaseState> {
        let Ok(lease) = self.held(attempt) else { return Ok(LeaseState::Revoked) };
        if !lease.running.pool().renew(lease.attempt, Instant::now()) {
            return Ok(LeaseState::Revoked);
        }
        if let Some(status) = status {
            lease.running.job.note(Some(format!("{}: {status}", lease.attempt.task)));
        }
        let pause = LONGEST_RENEWAL.min(self.lease / 4);
        Ok(match timeout(pause, lease.revoked.cancelled()).await {
            Ok(()) => LeaseState::Revoked,
            Err(_) => LeaseState::Held,
        })
    }

    async fn read(&self, attempt: &str) -> Result<Bytes> {
        let lease = self.held(attempt)?;
        lease.while_held(lease.read()).await
    }

    async fn write(&self, attempt: &str, bytes: Bytes) -> Result<()> {
        let lease = self.held(attempt)?;
        lease.while_held(lease.write(bytes)).await
    }

    async fn report(&self, attempt: &str, mut outcome: Result<TaskCounters>) -> Result<()> {
        let Ok(lease) = self.held(attempt) else { return Ok(()) };
        if outcome.is_ok() {
            outcome = lease.while_held(lease.close_output()).await.and(outcome);
        }
        let _ = lease.running.reports.send(AttemptReport { id: attempt.to_owned(), outcome });
        Ok(())
    }
}
