//! The engine's settings, and what is opened from them.

use std::{path::PathBuf, sync::Arc};

use bytesize::ByteSize;
use howdah_common::{Result, StorePath};
use howdah_store::TableFolders;
use serde::{Deserialize, Serialize};

use crate::catalog::{Catalog, CatalogKind};

/// The `[sql]` table of `howdah.toml`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SqlSettings {
    /// What all running queries may hold at once. Sorts and aggregations spill beyond it.
    pub memory: ByteSize,
    /// Where tables with no `LOCATION` are kept.
    pub warehouse: String,
}

impl Default for SqlSettings {
    fn default() -> Self {
        Self { memory: ByteSize::gib(1), warehouse: "/user/howdah/warehouse".into() }
    }
}

/// The embedded engine's catalog and limits.
pub struct SqlWarehouse {
    pub(crate) catalog: Arc<dyn Catalog>,
    pub(crate) memory: ByteSize,
}

impl SqlWarehouse {
    /// The catalog is kept in the local folder `catalog_dir`, which processes may share.
    pub fn new(settings: &SqlSettings, catalog_dir: PathBuf) -> Result<Self> {
        let warehouse = StorePath::parse(&settings.warehouse)
            .map_err(|error| error.context("`[sql] warehouse`"))?;
        let catalog = CatalogKind::Local { folder: catalog_dir }.open(warehouse);
        Ok(Self { catalog, memory: settings.memory })
    }

    pub fn table_folders(&self) -> Arc<dyn TableFolders> {
        self.catalog.table_folders()
    }
}
