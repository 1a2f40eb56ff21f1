//! What a gateway holds for its jobs. The other files here each add one part of their life.

use std::{collections::HashMap, sync::Arc};

use howdah_common::{Caller, Error, Result};
use howdah_engine::Engine;
use tokio::sync::Mutex;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    holder::Holder,
    live::LiveJob,
    places::JobFolders,
    rights::Rights,
    slots::{JobSlot, JobSlots},
};
use crate::{
    assemble::GatewayParts,
    metrics::GatewayMetrics,
    programs::Programs,
    registry::{JobRow, Registry},
    settings::GatewaySettings,
    tokens::JobSignIn,
};

pub struct Jobs {
    pub(super) registry: Registry,
    pub(super) parts: Arc<GatewayParts>,
    pub(super) metrics: Arc<GatewayMetrics>,
    pub(super) settings: GatewaySettings,
    pub(super) folders: JobFolders,
    pub(super) rights: Rights,
    pub(super) programs: Arc<Programs>,
    pub(super) sign_in: JobSignIn,
    pub(super) holder: Holder,
    /// The unfinished jobs that this gateway runs.
    pub(super) live: Mutex<HashMap<String, LiveJob>>,
    pub(super) slots: JobSlots,
    pub(super) tasks: TaskTracker,
    pub(super) letting_go: CancellationToken,
}

impl Jobs {
    pub(super) async fn live(&self, id: &str) -> Option<LiveJob> {
        self.live.lock().await.get(id).cloned()
    }

    pub(super) async fn row(&self, id: &str) -> Result<JobRow> {
        self.registry.job(id).await?.ok_or_else(|| no_such_job(id))
    }

    pub(super) fn slot_for(&self, engine: &dyn Engine, caller: &Caller) -> Option<JobSlot> {
        engine.takes_a_slot().then(|| self.slots.ask(&caller.user))
    }
}

pub fn no_such_job(id: &str) -> Error {
    Error::not_found(format!("there is no job `{id}`")).hint("see `howdah job list`")
}
