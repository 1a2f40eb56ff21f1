//! A worker: takes one task at a time, keeps its lease alive, and reports its end.

use std::{sync::Arc, time::Duration};

use howdah_common::{Error, Result};
use howdah_engine::RetryPauses;
use tokio::{
    runtime::Handle,
    sync::{oneshot, watch},
    time::{Instant, sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    coordinator::Coordinator,
    protocol::{Assignment, CoordinatorLink, LeaseState},
    task::{self, TaskChannel},
};

const RECONNECT_PAUSE: Duration = Duration::from_millis(200);
const SPARE_AFTER: Duration = Duration::from_secs(1);

/// Works until `stop` fires, using about `memory` bytes. Outlasts the coordinator's absences.
pub async fn work(link: Arc<dyn CoordinatorLink>, memory: usize, stop: CancellationToken) {
    let mut last_problem = None;
    let mut pauses = RetryPauses::around(RECONNECT_PAUSE);
    while let Some(taken) = stop.run_until_cancelled(link.take()).await {
        match taken {
            Ok(assignment) => {
                last_problem = None;
                if let Some(assignment) = assignment {
                    attempt(&link, assignment, memory, stop.child_token()).await;
                }
            }
            Err(error) => {
                if last_problem.as_ref() != Some(&error) {
                    tracing::warn!(%error, "waiting for the gateway");
                    last_problem = Some(error);
                }
                pauses.wait().await;
            }
        }
    }
}

/// Lends a worker, for one task, to each user whom others' tasks keep from all the rest.
pub async fn lend_spares(
    coordinator: Arc<Coordinator>,
    memory: usize,
    spares: TaskTracker,
    stop: CancellationToken,
) {
    while stop.run_until_cancelled(sleep(SPARE_AFTER)).await.is_some() {
        while let Some(assignment) = coordinator.assign_to_unserved() {
            let link: Arc<dyn CoordinatorLink> = coordinator.clone();
            let stop = stop.child_token();
            spares.spawn(async move { attempt(&link, assignment, memory, stop).await });
        }
    }
}

async fn attempt(
    link: &Arc<dyn CoordinatorLink>,
    assignment: Assignment,
    memory: usize,
    stop: CancellationToken,
) {
    let _stop_if_dropped = stop.clone().drop_guard();
    let id = assignment.id.clone();
    let lease = assignment.lease;
    let (status_sender, status) = watch::channel(None);
    let channel = TaskChannel {
        link: link.clone(),
        attempt: id.clone(),
        runtime: Handle::current(),
        stop: stop.clone(),
    };
    let run_and_report = async {
        let outcome =
            on_thread(move || task::run(&assignment, &channel, memory, status_sender)).await;
        let report = link.report(&id, outcome);
        // A report may take long, while the store closes a file, but not once it is unwanted.
        let abandoned = async {
            stop.cancelled().await;
            sleep(RECONNECT_PAUSE).await;
        };
        tokio::select! {
            reported = report => if let Err(error) = reported {
                tracing::warn!(%error, "cannot report a task's end");
            },
            () = abandoned => {}
        }
    };
    let keep_lease = async {
        hold_lease(link.as_ref(), &id, lease, &status).await;
        stop.cancel();
        std::future::pending().await
    };
    tokio::select! {
        () = run_and_report => {}
        () = keep_lease => {}
    }
}

/// Returns when the lease is lost.
async fn hold_lease(
    link: &dyn CoordinatorLink,
    id: &str,
    lease: Duration,
    status: &watch::Receiver<Option<String>>,
) {
    let mut renewed = Instant::now();
    let mut pauses = RetryPauses::around(RECONNECT_PAUSE);
    loop {
        let status = status.borrow().clone();
        match timeout(lease, link.renew(id, status)).await {
            Ok(Ok(LeaseState::Held)) => renewed = Instant::now(),
            Ok(Err(_)) if renewed.elapsed() < lease => pauses.wait().await,
            Ok(Ok(LeaseState::Revoked) | Err(_)) | Err(_) => return,
        }
    }
}

/// Not the runtime's own pool, whose threads it waits for when it shuts down.
async fn on_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, outcome) = oneshot::channel();
    std::thread::Builder::new()
        .name("mapreduce".into())
        .spawn(move || drop(sender.send(work())))?;
    outcome.await.map_err(|_| Error::internal("the task's thread panicked"))?
}
