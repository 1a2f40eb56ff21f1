//! Holds every running job's tasks, and leases them to workers.

mod driver;
mod lease;
mod plan;
mod pool;
mod staging;

use std::{
    collections::{HashMap, VecDeque},
    fs,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use bytes::Bytes;
use bytesize::ByteSize;
use howdah_common::{Error, Kind, Result};
use howdah_engine::Job;
use lease::Lease;
use pool::Pool;
use tokio::{
    sync::{Notify, mpsc},
    time::timeout,
};

use crate::{
    Settings,
    folders::JobFolder,
    protocol::{Assignment, Counters, Link, MapInput},
    splits::Split,
};

const LONG_POLL: Duration = Duration::from_secs(20);
/// Also how soon a program's status message shows.
const LONGEST_RENEWAL: Duration = Duration::from_secs(1);

pub struct Coordinator {
    state: Mutex<State>,
    task_offered: Notify,
    lease: Duration,
    max_archive: ByteSize,
    own_workers: usize,
}

#[derive(Default)]
struct State {
    /// The job that was served longest ago comes first.
    queue: VecDeque<Arc<Running>>,
    leases: HashMap<String, Arc<Lease>>,
    closed: bool,
}

/// A job whose tasks are on offer.
struct Running {
    job: Job,
    folder: JobFolder,
    splits: Vec<Split>,
    pool: Mutex<Pool>,
    /// To the job's driver, which alone ends attempts.
    reports: mpsc::UnboundedSender<(String, Result<Counters>)>,
}

impl Running {
    fn pool(&self) -> MutexGuard<'_, Pool> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Coordinator {
    pub fn new(settings: &Settings, own_workers: usize) -> Self {
        let Settings { lease, max_archive, .. } = *settings;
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

    fn state(&self) -> MutexGuard<'_, State> {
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
        let wanting = state.queue.iter().enumerate().filter_map(|(place, running)| {
            let is_theirs =
                |lease: &&Arc<Lease>| lease.running.job.caller.user == running.job.caller.user;
            let (users_tasks, pool) =
                (state.leases.values().filter(is_theirs).count(), running.pool());
            pool.next_task().map(|_| (users_tasks, pool.working(), place))
        });
        let (.., place) = wanting.min().filter(|first| may_have(first.0) && !state.closed)?;
        let running = state.queue.remove(place)?;
        state.queue.push_back(running.clone());

        let attempt = running.pool().take(Instant::now())?;
        let id = uuid::Uuid::new_v4().simple().to_string();
        let lease = Arc::new(Lease::new(id.clone(), attempt, running.clone()));
        state.leases.insert(id.clone(), lease.clone());
        // Made under the lock, so that no folder appears after the job is withdrawn.
        if let Err(error) = fs::create_dir(running.folder.attempt(&id)) {
            let error = Error::from(error).context("cannot make the task's folder");
            let _ = running.reports.send((id, Err(error)));
            return None;
        }
        let input = lease.split().map(|split| MapInput {
            uri: running.job.store.uri(&split.path),
            split: split.clone(),
        });
        Some(Assignment { id, attempt, folder: running.folder.clone(), input, lease: self.lease })
    }

    /// Stops offering a job's tasks, and revokes the leases on them.
    fn withdraw(&self, running: &Arc<Running>) {
        let mut state = self.state();
        state.queue.retain(|other| !Arc::ptr_eq(other, running));
        for (_, lease) in state.leases.extract_if(|_, lease| Arc::ptr_eq(&lease.running, running)) {
            lease.revoked.cancel();
        }
    }

    fn held(&self, attempt: &str) -> Result<Arc<Lease>> {
        self.state().leases.get(attempt).cloned().ok_or_else(revoked)
    }
}

fn revoked() -> Error {
    Error::new(Kind::Cancelled, "its lease was revoked")
}

#[async_trait]
impl Link for Coordinator {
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

    async fn renew(&self, attempt: &str, status: Option<String>) -> Result<bool> {
        let Ok(lease) = self.held(attempt) else { return Ok(false) };
        if !lease.running.pool().renew(lease.attempt, Instant::now()) {
            return Ok(false);
        }
        if let Some(status) = status {
            lease.running.job.note(Some(format!("{}: {status}", lease.attempt.task)));
        }
        let pause = LONGEST_RENEWAL.min(self.lease / 4);
        Ok(timeout(pause, lease.revoked.cancelled()).await.is_err())
    }

    async fn read(&self, attempt: &str) -> Result<Bytes> {
        let lease = self.held(attempt)?;
        lease.while_held(lease.read()).await
    }

    async fn write(&self, attempt: &str, bytes: Bytes) -> Result<()> {
        let lease = self.held(attempt)?;
        lease.while_held(lease.write(bytes)).await
    }

    async fn report(&self, attempt: &str, mut outcome: Result<Counters>) -> Result<()> {
        let Ok(lease) = self.held(attempt) else { return Ok(()) };
        if outcome.is_ok() {
            outcome = lease.while_held(lease.close_output()).await.and(outcome);
        }
        let _ = lease.running.reports.send((attempt.to_owned(), outcome));
        Ok(())
    }
}
