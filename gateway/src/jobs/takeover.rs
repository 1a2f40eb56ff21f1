//! Taking a job over from a gateway that has stopped.

use std::sync::Arc;

use howdah_common::{Error, JobState, Kind, Result};

use super::{live::LiveJob, run::JobStart, state::Jobs};

/// After this many in a row, a job is taken for their cause.
const MAX_CRASHES: i64 = 4;

impl Jobs {
    /// `None` when the job has ended, or another living gateway runs it.
    pub(super) async fn live_or_taken_over(self: &Arc<Self>, id: &str) -> Result<Option<LiveJob>> {
        if let Some(live) = self.live(id).await {
            return Ok(Some(live));
        }
        let Some(dead) = self.row(id).await?.holder.filter(|holder| !self.holder.is_alive(holder))
        else {
            return Ok(None);
        };
        let Some(request) = self.registry.job_request(id).await? else { return Ok(None) };
        let Some(row) = self.registry.take_over_job(id, &dead, &self.holder.id).await? else {
            return Ok(None);
        };
        tracing::info!(job = id, "taking over from a gateway that has stopped");
        let mut start = JobStart {
            resumed: row.status.state == JobState::Running,
            killed: row.kill_requested,
            ..JobStart::default()
        };
        if let Some(engine) = self.parts.engine_named(&row.status.engine) {
            start.slot = self.slot_for(&**engine, &request.caller);
            // A supervised program has gone on all the while.
            if let Some(slot) = &start.slot
                && start.resumed
                && engine.is_supervised()
            {
                slot.seize();
            }
            let runs_in_gateway = !engine.is_supervised() && !engine.is_cluster();
            if runs_in_gateway && row.crashes >= MAX_CRASHES {
                start.refusal = Some(kills_gateways());
            }
        }
        Ok(Some(self.start(row.status, request, start).await))
    }
}

fn kills_gateways() -> Error {
    let message =
        format!("the gateway died {MAX_CRASHES} times while this job ran, so it is given up");
    Error::new(Kind::LimitExceeded, message)
        .hint("see whether the machine ran out of memory, and run it again or on the cluster")
}
