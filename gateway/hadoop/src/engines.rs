//! What a gateway needs to run jobs on the cluster.

use std::{path::PathBuf, sync::Arc};

use howdah_engine::{ClusterForScripts, Engine, supervisor::Supervisor};
use howdah_spark::{SiteForLocalMode, Spark, SparkClient};

use crate::{
    cluster::Cluster,
    settings::HadoopSettings,
    yarn::{HadoopClient, Yarn, YarnForScripts},
};

impl Cluster {
    /// `None` when the site has no YARN.
    pub fn engine(
        &self,
        supervisor: Supervisor,
        spark: Option<Arc<Spark>>,
    ) -> Option<Arc<dyn Engine>> {
        Some(Arc::new(Yarn::new(self, supervisor, spark)?))
    }

    pub fn for_scripts(&self, spark: SparkClient) -> Arc<dyn ClusterForScripts> {
        Arc::new(YarnForScripts::new(self, spark))
    }

    /// Nothing under Kerberos, where Spark would then want a ticket even for the gateway's store.
    pub fn for_local_spark(&self) -> SiteForLocalMode {
        if self.web.login().is_some() {
            return SiteForLocalMode::new();
        }
        let mut variables = HadoopClient::new(&self.settings).environment();
        variables.insert("HADOOP_CONF_DIR".into(), self.site.folder().to_string_lossy().into());
        variables
    }
}

impl HadoopSettings {
    /// The folders that the site's client runs from.
    pub fn installations(&self) -> Vec<PathBuf> {
        HadoopClient::new(self).installations()
    }
}
