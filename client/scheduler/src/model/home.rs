//! A scheduler in this process, on a database of its own, that does nothing by itself.

use std::sync::Arc;

use howdah_client::Client;
use howdah_common::{Caller, Role};
use howdah_sinks::Sinks;
use serde_json::json;
use tempfile::TempDir;

use super::webhook::{CONNECTION, Webhook};
use crate::{Mode, Scheduler, SchedulerConfig, SchedulerSetup, Time, db};

/// 2024-03-01, the first slot that anyone asks for.
pub(super) const DAY_ONE: Time = Time(1_709_251_200_000);
pub(super) const REGIONS: [&str; 2] = ["north", "south"];

/// A database that one history after another uses.
pub(crate) struct Home {
    folder: TempDir,
    pub scheduler: Scheduler,
    pub(super) webhook: Webhook,
    region: usize,
}

impl Home {
    pub async fn new() -> Self {
        howdah_net::use_ring();
        // In memory where it can be, since every commit is synced.
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let webhook = Webhook::new().await;
        Self {
            scheduler: open(&folder, &webhook, 0, Mode::Daemon).await,
            folder,
            webhook,
            region: 0,
        }
    }

    pub fn caller(&self) -> Caller {
        Caller { user: "ann".into(), roles: [Role::Admin].into() }
    }

    pub async fn restart_with_other_vars(&mut self) {
        self.scheduler.stop().await;
        self.region = 1 - self.region;
        self.scheduler = open(&self.folder, &self.webhook, self.region, Mode::Daemon).await;
    }

    /// A second scheduler on the same database.
    pub async fn another(&self, mode: Mode) -> Scheduler {
        open(&self.folder, &self.webhook, self.region, mode).await
    }

    pub(super) async fn empty(&mut self) {
        if self.region != 0 {
            self.restart_with_other_vars().await;
        }
        db::testing::empty(&self.scheduler.database).await;
    }
}

async fn open(folder: &TempDir, webhook: &Webhook, region: usize, mode: Mode) -> Scheduler {
    let vars = Arc::new([("region".to_owned(), REGIONS[region].into())].into());
    let connections = json!({ CONNECTION: { "url": webhook.url() } });
    let connections = serde_json::from_value(connections).unwrap();
    let sinks = Arc::new(Sinks { connections, ..Sinks::default() });
    let config = SchedulerConfig {
        home: folder.path().into(),
        settings: SchedulerSetup { vars, sinks, ..SchedulerSetup::default() },
        // Never called: jobs go to the fake gateway, and the caller has every role.
        gateway: Client::new("127.0.0.1:0", "").unwrap(),
        mode,
    };
    Scheduler::open(config).await.unwrap()
}
