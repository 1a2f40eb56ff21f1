//! What a gateway needs to run jobs on the cluster.

use std::{path::PathBuf, sync::Arc};

use howdah_engine::{Engine, supervisor::Supervisor};

use crate::{
    cluster::Cluster,
    settings::HadoopSettings,
    yarn::{HadoopClient, Yarn},
};

impl Cluster {
    /// `None` when the site has no YARN.
    pub fn engine(&self, supervisor: Supervisor) -> Option<Arc<dyn Engine>> {
        Some(Arc::new(Yarn::new(self, supervisor)?))
    }
}

impl HadoopSettings {
    /// The folders that the site's client runs from.
    pub fn installations(&self) -> Vec<PathBuf> {
        HadoopClient::new(self).installations()
    }
}
