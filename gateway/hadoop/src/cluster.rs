//! A cluster as its site's files describe it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use howdah_common::{Error, Result, StorePath};
use howdah_kerberos::Login;
use howdah_store::Store;

use crate::{
    mounts::Mounts,
    rest::RestClient,
    settings::HadoopSettings,
    site::{HadoopSite, xml},
};

/// Where Apache's Hive and the vendors' keep their tables by default.
const USUAL_WAREHOUSES: [&str; 4] = [
    "/user/hive/warehouse",
    "/apps/hive/warehouse",
    "/warehouse/tablespace/managed/hive",
    "/warehouse/tablespace/external/hive",
];

pub struct Cluster {
    pub(crate) settings: HadoopSettings,
    pub(crate) site: Arc<HadoopSite>,
    pub(crate) web: RestClient,
    pub(crate) hdfs: Arc<Mounts>,
    pub(crate) home: PathBuf,
}

impl Cluster {
    /// Reads the site's files. Nothing is contacted, so a gateway starts during an outage too.
    pub fn open(settings: &HadoopSettings, login: Option<&Login>, home: &Path) -> Result<Self> {
        let site = Arc::new(HadoopSite::read(&settings.conf_dir)?);
        let is_secured = site.is("hadoop.security.authentication", "kerberos");
        if is_secured && login.is_none() {
            return Err(Error::invalid("the cluster uses Kerberos, and the gateway has no keytab")
                .hint("set `principal` and `keytab` under `[kerberos]` in howdah.toml"));
        }
        let web = RestClient::new(&site, login.filter(|_| is_secured).cloned())?;
        let hdfs = Arc::new(Mounts::new(&site, &web, home)?);
        if let Some(zone) = &settings.timezone {
            hdfs.services().try_for_each(|hdfs| hdfs.time_zone.assume(zone))?;
        }
        Ok(Self { settings: settings.clone(), site, web, hdfs, home: home.into() })
    }

    /// Starts deleting the drafts that a crash or an outage leaves on HDFS.
    pub fn keep_sweeping(&self) {
        self.hdfs.services().for_each(|hdfs| hdfs.keep_sweeping());
    }

    pub fn store(&self) -> Arc<dyn Store> {
        self.hdfs.clone()
    }

    /// The usual ones, and those that a `hive-site.xml` among the site's files names.
    pub fn hive_warehouses(&self) -> Result<Vec<StorePath>> {
        let file = self.site.folder().join("hive-site.xml");
        let mut properties = if file.exists() { xml::read(&file)? } else { Vec::new() };
        properties
            .retain(|it| it.name.contains("metastore.warehouse.") && it.name.ends_with(".dir"));
        let store = self.hdfs.uris();
        let named = properties.iter().map(|property| property.value.trim());
        named.chain(USUAL_WAREHOUSES).filter_map(|it| store.path_of(it)).collect()
    }
}
