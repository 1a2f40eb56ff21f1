//! Under Kerberos: a user's delegation tokens for HDFS, YARN and the history server.
//!
//! Only Hadoop's own client can fetch them all, so it runs a small class of Howdah's.

use std::{sync::Arc, time::Duration};

use howdah_common::{Error, Result};
use howdah_engine::Job;
use moka::future::Cache;
use tokio::fs;

use crate::yarn::{
    cluster::YarnCluster,
    setup::{ClientSetup, text},
};

/// `java/generate` compiles it.
const CLASS: &[u8] = include_bytes!("../../../java/HowdahTokens.class");
/// Fetching starts a JVM. Tokens last a day by default, and a script gets most of that.
const KEPT_FOR: Duration = Duration::from_mins(30);

pub struct OwnersTokens {
    by_user: Cache<String, Arc<Vec<u8>>>,
}

impl OwnersTokens {
    pub fn new() -> Self {
        Self { by_user: Cache::builder().time_to_live(KEPT_FOR).build() }
    }

    /// As the content of a `HADOOP_TOKEN_FILE_LOCATION`.
    pub async fn of_owner(&self, cluster: &YarnCluster, job: &Job) -> Result<Arc<Vec<u8>>> {
        let fetched = self.by_user.try_get_with_by_ref(&job.caller.user, self.fetch(cluster, job));
        fetched.await.map_err(|error| Error::clone(&error))
    }

    async fn fetch(&self, cluster: &YarnCluster, job: &Job) -> Result<Arc<Vec<u8>>> {
        let folder = cluster.private_folder()?;
        let inside = folder.path();
        fs::create_dir(inside.join("howdah")).await?;
        fs::write(inside.join("howdah/HowdahTokens.class"), CLASS).await?;
        let setup = ClientSetup {
            folder: inside.join("conf"),
            variables: cluster.owner_variables(job, inside).await?,
            jars: vec![inside.into()],
            ..ClientSetup::default()
        };
        let call = setup.install(&cluster.site, &cluster.client).await?;
        let file = inside.join("tokens");
        cluster.client.run(call.with(&["howdah.HowdahTokens", &text(&file)])).await?;
        Ok(Arc::new(fs::read(file).await?))
    }
}
