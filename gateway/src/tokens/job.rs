//! How a shell job's own `howdah` finds this gateway, and signs in as the job's caller.
//!
//! A job's token is its id, signed with a key that all of a home's gateways have. So nothing is
//! stored, and it still works after another gateway has taken the job over.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use hmac::{Hmac, KeyInit, Mac};
use howdah_common::{Error, Result, durable};
use howdah_net::Endpoints;
use sha2::Sha256;

const PREFIX: &str = "howdah_";

#[derive(Clone)]
pub struct JobSignIn {
    signer: Hmac<Sha256>,
    gateway: String,
    scheduler: Arc<OnceLock<String>>,
    home: PathBuf,
}

impl JobSignIn {
    pub fn new(home: &Path, gateway: String, key: &str) -> Result<Self> {
        let signer = Hmac::new_from_slice(key.as_bytes()).map_err(Error::internal)?;
        Ok(Self { signer, gateway, scheduler: Arc::default(), home: home.into() })
    }

    pub fn name_scheduler(&self, url: String) {
        self.scheduler.get_or_init(|| url);
    }

    pub fn variables(&self, job: &str, folder: &Path) -> BTreeMap<String, String> {
        let signature = self.signer.clone().chain_update(job).finalize().into_bytes();
        let daemon =
            || durable::read_json::<Endpoints>(&self.home.join("endpoints.json")).ok()??.web;
        let variables = [
            ("HOWDAH_TOKEN", Some(format!("{PREFIX}{job}_{}", hex::encode(signature)))),
            ("HOWDAH_GATEWAY", Some(self.gateway.clone())),
            ("HOWDAH_SCHEDULER", self.scheduler.get().cloned().or_else(daemon)),
            // An empty one, since the real one is closed to programs.
            ("HOWDAH_HOME", Some(folder.join("no-home").to_string_lossy().into())),
        ];
        variables.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
    }

    /// The id of the job that was given `token`, if any was.
    pub fn job_of<'a>(&self, token: &'a str) -> Option<&'a str> {
        let (job, signature) = token.strip_prefix(PREFIX)?.split_once('_')?;
        self.signer.clone().chain_update(job).verify_slice(&hex::decode(signature).ok()?).ok()?;
        Some(job)
    }
}
