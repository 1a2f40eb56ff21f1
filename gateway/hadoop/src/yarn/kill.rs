//! Kills a job's applications: by REST, or else with the site's client.
//!
//! Some vendors allow the ResourceManager's web port only GET, and a cluster with Kerberos refuses
//! a kill from web pages that are open. The client uses RPC, as the job's owner.

use std::{collections::BTreeMap, time::Duration};

use howdah_common::{Error, Result};
use howdah_engine::Job;
use tokio::time::Instant;

use super::{cluster::YarnCluster, resource_manager::ResourceManager, setup::ClientSetup};

/// Logged once for each application that REST would not kill.
pub const BY_CLIENT: &str = "killing it with Hadoop's client";
/// What `yarn` runs. Only `hadoop` is sure to be here, and it runs any class.
const YARN_COMMAND: &str = "org.apache.hadoop.yarn.client.cli.ApplicationCLI";
/// Each try starts a JVM.
const CLIENT_PAUSE: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct ApplicationKiller {
    /// By the application's id.
    tries: BTreeMap<String, ClientTry>,
}

struct ClientTry {
    ended_at: Instant,
    outcome: Result<()>,
}

impl ApplicationKiller {
    /// Only asks, and is called again for as long as YARN lists the application as alive.
    pub async fn kill(
        &mut self,
        cluster: &YarnCluster,
        manager: &ResourceManager,
        job: &Job,
        id: &str,
    ) -> Result<()> {
        let Err(refusal) = manager.kill(&job.caller.user, id).await else { return Ok(()) };
        let last = self.tries.get(id);
        match last {
            Some(last) if last.ended_at.elapsed() < CLIENT_PAUSE => return last.outcome.clone(),
            Some(_) => {}
            None => {
                job.log(format!("cannot kill {id} by REST: {refusal}; {BY_CLIENT}"));
                job.note(Some(format!("{id} is alive; {BY_CLIENT}")));
            }
        }
        let outcome = kill_by_client(cluster, job, id).await;
        let outcome = outcome.map_err(|failure| cannot_kill(id, &refusal, &failure));
        if let Err(error) = &outcome
            && last.is_none_or(|last| last.outcome.is_ok())
        {
            job.log(&error.message);
            tracing::error!(job = job.id, %error, "a job cannot be stopped");
        }
        let tried = ClientTry { ended_at: Instant::now(), outcome: outcome.clone() };
        self.tries.insert(id.into(), tried);
        outcome
    }
}

async fn kill_by_client(cluster: &YarnCluster, job: &Job, id: &str) -> Result<()> {
    let _turn = cluster.killers.acquire().await.map_err(Error::internal)?;
    // Not the launcher's folder: this client is not confined, so it reads no user's properties.
    let folder = cluster.private_folder()?;
    let setup = ClientSetup {
        folder: folder.path().join("conf"),
        variables: cluster.owner_variables(job, folder.path()).await?,
        ..ClientSetup::default()
    };
    let call = setup.install(&cluster.site, &cluster.client).await?;
    cluster.client.run(call.with(&[YARN_COMMAND, "application", "-kill", id])).await?;
    Ok(())
}

/// A note and a log show only the message, so that holds the next step too.
fn cannot_kill(id: &str, refusal: &Error, failure: &Error) -> Error {
    let stderr = failure.details.as_deref().unwrap_or_default();
    let thrown = stderr.lines().find(|line| line.contains("Exception"));
    let cause = thrown.or(stderr.trim().lines().last());
    let cause = cause.map(|line| format!(" ({line})")).unwrap_or_default();
    Error::unavailable(format!(
        "cannot kill {id}: {refusal}, and {failure}{cause}. It is tried again, and \
         `yarn application -kill {id}` by an admin of YARN ends the wait"
    ))
}
