//! An unfinished job, as the gateway that runs it holds it in memory.

use std::sync::{Arc, OnceLock};

use howdah_common::{Caller, Error, JobStatus, Kind};
use jiff::Timestamp;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::registry::JobRequest;

#[derive(Clone)]
pub struct LiveJob {
    pub status: watch::Sender<JobStatus>,
    pub kill: CancellationToken,
    /// Why the gateway itself has killed it.
    kill_reason: Arc<OnceLock<Error>>,
    pub caller: Caller,
    pub is_vouched: bool,
}

impl LiveJob {
    pub fn new(status: JobStatus, request: &JobRequest) -> Self {
        Self {
            status: watch::Sender::new(status),
            kill: CancellationToken::new(),
            kill_reason: Arc::default(),
            caller: request.caller.clone(),
            is_vouched: request.is_vouched,
        }
    }

    pub fn kill_for(&self, reason: Error) {
        self.kill_reason.get_or_init(|| reason);
        self.kill.cancel();
    }

    /// Puts the gateway's reason for a kill in place of the engine's bare `Cancelled`.
    pub fn explain(&self, error: Error) -> Error {
        match self.kill_reason.get() {
            Some(reason) if error.kind == Kind::Cancelled => reason.clone(),
            _ => error,
        }
    }

    pub fn show_note(&self, note: Option<String>) {
        self.status.send_replace(self.changed(|status| status.progress.note = note));
    }

    /// The next version of its status, which nobody sees yet.
    pub fn changed(&self, change: impl FnOnce(&mut JobStatus)) -> JobStatus {
        let mut status = self.status.borrow().clone();
        change(&mut status);
        // From the clock, so that a gateway that takes over repeats no unsaved version.
        status.version = (status.version + 1).max(Timestamp::now().as_millisecond() as u64);
        status
    }
}
