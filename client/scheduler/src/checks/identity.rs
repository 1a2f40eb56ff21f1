//! Tells whether the files at a path are still the same.

use howdah_client::Client;
use howdah_common::{Kind, Result, StorePath};
use serde::{Deserialize, Serialize};

/// The very files that were at a path at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Identity")]
pub struct DataIdentity {
    pub path: StorePath,
    /// Empty in what version 0.1.0 recorded, which so matches nothing.
    #[serde(default)]
    pub digest: String,
}

impl DataIdentity {
    pub(crate) async fn take(gateway: &Client, path: &StorePath) -> Result<Self> {
        Ok(Self { path: path.clone(), digest: gateway.identify(path).await? })
    }

    pub(crate) async fn is_current(&self, gateway: &Client) -> Result<bool> {
        match Self::take(gateway, &self.path).await {
            Err(gone) if gone.kind == Kind::NotFound => Ok(false),
            now => Ok(now? == *self),
        }
    }
}
