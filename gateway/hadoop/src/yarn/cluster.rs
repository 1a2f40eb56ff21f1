//! The cluster as every framework's launcher sees it.

use std::{
    collections::BTreeMap,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use howdah_common::Result;
use howdah_engine::Job;
use tempfile::TempDir;
use tokio::sync::Semaphore;

use super::{client::HadoopClient, framework::job_tag};
use crate::{Cluster, mounts::Mounts, rest::RestClient, site::HadoopSite};

pub struct YarnCluster {
    pub site: Arc<HadoopSite>,
    pub web: RestClient,
    pub hdfs: Arc<Mounts>,
    pub client: HadoopClient,
    /// Limits the clients that kill. Launchers' slots would not do: the jobs to kill may hold them.
    pub killers: Semaphore,
    home: PathBuf,
}

impl YarnCluster {
    pub fn new(Cluster { settings, site, web, hdfs, home }: &Cluster) -> Self {
        Self {
            site: site.clone(),
            web: web.clone(),
            hdfs: hdfs.clone(),
            client: HadoopClient::new(settings),
            home: home.clone(),
            killers: Semaphore::new(settings.max_launchers.get()),
        }
    }

    /// For a client of the gateway's own. It lies in the home, which no user's program can enter.
    pub fn private_folder(&self) -> Result<TempDir> {
        let mut folder = tempfile::Builder::new();
        folder.prefix(".client-").permissions(PermissionsExt::from_mode(0o700));
        Ok(folder.tempdir_in(self.home.canonicalize()?)?)
    }

    /// The variables that name the job, and make Hadoop's libraries act as its caller.
    pub async fn job_variables(&self, job: &Job) -> Result<BTreeMap<String, String>> {
        let mut env = self.owner_variables(job, &job.dir).await?;
        env.extend([
            ("HOWDAH_JOB_ID".into(), job.id.clone()),
            ("HOWDAH_YARN_TAG".into(), job_tag(job)),
            ("TMPDIR".into(), job.temporary_folder().to_string_lossy().into()),
        ]);
        Ok(env)
    }

    /// Only those that make the libraries act as its caller. `folder` gets the gateway's ticket.
    pub async fn owner_variables(
        &self,
        job: &Job,
        folder: &Path,
    ) -> Result<BTreeMap<String, String>> {
        let mut env = BTreeMap::new();
        let user = job.caller.user.clone();
        if let Some(login) = self.web.login() {
            // Hadoop's client cannot renew a ticket that it uses for another user, so it gets a
            // new one.
            let ticket = folder.join("ticket");
            login.write_ticket(&ticket).await?;
            env.insert("KRB5CCNAME".into(), format!("FILE:{}", ticket.display()));
            env.insert("HADOOP_PROXY_USER".into(), user);
        } else {
            env.insert("HADOOP_USER_NAME".into(), user);
        }
        Ok(env)
    }
}
