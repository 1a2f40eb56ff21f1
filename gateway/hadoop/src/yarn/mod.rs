//! Runs streaming and jar jobs on YARN.
//!
//! The site's own client submits, under a supervisor. From then on the ResourceManager is asked.
//!
//! Invariant: the intent is on disk before a launcher starts, and a launcher starts at most once.
//! Invariant: another launch follows only one that is known to have submitted nothing.
//! Invariant: applications are found by the job's tag alone, never in what a program prints.
//! Invariant: when `run` returns, the launcher is dead and YARN lists no live application.

mod client;
mod ending;
mod launch;
mod ledger;
mod mapreduce;
mod resource_manager;
mod rules;
mod slots;
mod verdict;
mod watch;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
pub use client::Client;
use howdah_common::{Caller, Error, JobResult, Kind, Result, StorePath, Work};
use howdah_engine::{Engine, Job, supervisor::Supervisor};
use ledger::Ledger;
pub use mapreduce::History;
pub use resource_manager::ResourceManager;
use slots::{Slot, Slots};
use verdict::Verdict;
use watch::Watch;

use crate::{Cluster, hdfs::Hdfs, rest::Web, site::Site};

pub const TAGS: &str = "mapreduce.job.tags";
const LAUNCH_LINE: &str = "starting Hadoop's client";
const OUTAGE_PAUSE: Duration = Duration::from_secs(1);

pub struct Yarn {
    site: Arc<Site>,
    web: Web,
    hdfs: Arc<Hdfs>,
    manager: ResourceManager,
    history: Option<History>,
    client: Client,
    supervisor: Supervisor,
    slots: Slots,
}

#[async_trait]
impl Engine for Yarn {
    fn name(&self) -> &'static str {
        "yarn"
    }

    fn is_cluster(&self) -> bool {
        true
    }

    fn takes(&self, work: &Work) -> bool {
        matches!(work, Work::Streaming(_) | Work::Jar(_))
    }

    fn check(&self, work: &Work) -> Result<()> {
        check_tags(&self.site)?;
        rules::check(work)
    }

    fn runs_programs_here(&self, work: &Work) -> bool {
        rules::runs_programs_here(work)
    }

    /// It has `max_launchers`, and the cluster has its queues.
    fn takes_a_slot(&self) -> bool {
        false
    }

    async fn admit(&self, caller: &Caller, _: &Work) -> Result<()> {
        self.client.command()?;
        self.manager.info(&caller.user).await.map(drop)
    }

    async fn run(&self, job: &Job) -> Result<JobResult> {
        let (mut earlier, mut number) = (Ledger::read(job)?, 1);
        loop {
            let (ledger, slot) = match earlier.take() {
                Some(ledger) if ledger.record(job).exists() => (ledger, self.slots.seize()),
                // Even when stopped, its supervisor is asked: it may have had the order already.
                Some(ledger) => {
                    let slot = job.stop.run_until_cancelled(self.queue(job)).await;
                    (ledger, slot.unwrap_or_else(|| self.slots.seize()))
                }
                None => {
                    let prepared = job.stop.run_until_cancelled(self.prepare(job, number)).await;
                    prepared.ok_or_else(Job::cancelled)??
                }
            };
            number = ledger.number + 1;
            let mut watch = Watch::new(self, job, ledger);
            let verdict = watch.follow(slot).await;
            job.note(None);
            if matches!(verdict, Verdict::Succeeded | Verdict::ApplicationFailed(_)) {
                ending::gather_last_reports(self, job, &mut watch).await;
            }
            return match verdict {
                Verdict::Succeeded => Ok(ending::result(job, &watch)),
                Verdict::Cancelled => Err(Job::cancelled()),
                Verdict::ApplicationFailed(place) => {
                    let apps: Vec<_> = watch.ledger.applications.values().collect();
                    Err(ending::application_failure(self, job, apps[place]).await)
                }
                Verdict::LauncherFailed => Err(ending::launcher_failure(job, &watch.launcher)),
                Verdict::Unknown => Err(ending::unknown_outcome(&watch)),
                Verdict::LaunchAgain => {
                    job.log("the client was cut short before it submitted anything");
                    continue;
                }
            };
        }
    }
}

impl Yarn {
    /// `None` when the site has no YARN.
    pub(crate) fn new(cluster: &Cluster, supervisor: Supervisor) -> Option<Self> {
        let Cluster { settings, site, web, hdfs } = cluster;
        Some(Self {
            manager: ResourceManager::new(site, web)?,
            history: History::new(site, web),
            client: Client::new(settings),
            slots: Slots::new(settings.max_launchers.get()),
            site: site.clone(),
            web: web.clone(),
            hdfs: hdfs.clone(),
            supervisor,
        })
    }

    async fn queue(&self, job: &Job) -> Slot<'_> {
        if self.slots.are_full() {
            let limit = self.slots.limit;
            job.note(Some(format!("waiting for a free launcher (`max_launchers` is {limit})")));
        }
        self.slots.wait().await
    }

    /// Waits for a slot and for the cluster, and records the intent to launch.
    async fn prepare(&self, job: &Job, number: u32) -> Result<(Ledger, Slot<'_>)> {
        let slot = self.queue(job).await;
        let ledger = loop {
            match self.plan(job, number).await {
                Err(error) if error.kind == Kind::Unavailable => {
                    job.note(Some(waiting_note(&error)))
                }
                ledger => break ledger?,
            }
            tokio::time::sleep(OUTAGE_PAUSE).await;
        };
        ledger.save(job).await?;
        job.log(format!("{LAUNCH_LINE}; the job's YARN tag is {}", tag(job)));
        Ok((ledger, slot))
    }

    async fn plan(&self, job: &Job, number: u32) -> Result<Ledger> {
        check_output(job).await?;
        let launch = launch::prepare(self, job).await?;
        Ok(Ledger::new(number, launch, self.manager.now(&job.caller.user).await?))
    }
}

/// Also shows that HDFS is there.
async fn check_output(job: &Job) -> Result<()> {
    let Work::Streaming(_) = job.work else {
        return job.store.status(&job.caller, &StorePath::root()).await.map(drop);
    };
    match job.store.status(&job.caller, &job.output).await {
        Err(error) if error.kind == Kind::NotFound => Ok(()),
        Err(error) => Err(error),
        Ok(_) => {
            let exists = format!("the output folder `{}` already exists", job.output);
            Err(Error::new(Kind::AlreadyExists, exists).hint("delete it, or choose another"))
        }
    }
}

pub fn check_tags(site: &Site) -> Result<()> {
    if !site.is_final(TAGS) {
        return Ok(());
    }
    Err(Error::unsupported(format!(
        "the site makes `{TAGS}` final, so jobs could not be found again"
    ))
    .hint("take `<final>` off that property in mapred-site.xml"))
}

fn tag(job: &Job) -> String {
    format!("howdah-{}", job.id)
}

/// As much as an error shows.
fn last_lines(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(20)..].join("\n")
}

fn waiting_note(error: &Error) -> String {
    format!("waiting: {error}")
}
