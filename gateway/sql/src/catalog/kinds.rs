//! The list of catalogs.

use std::{path::PathBuf, sync::Arc};

use howdah_common::StorePath;

use super::{local::LocalCatalog, operations::Catalog};

/// Each with what it takes to reach it.
pub enum CatalogKind {
    Local { folder: PathBuf },
}

impl CatalogKind {
    /// `warehouse` is where tables with no `LOCATION` are kept.
    pub fn open(self, warehouse: StorePath) -> Arc<dyn Catalog> {
        match self {
            Self::Local { folder } => Arc::new(LocalCatalog::new(folder, warehouse)),
        }
    }
}
