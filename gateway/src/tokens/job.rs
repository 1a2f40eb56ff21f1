//! How a shell job's own `howdah` finds this gateway, and signs in as the job's caller.
//!
//! A job's token is its id, signed with a key that all of a home's gateways have. So nothing is
//! stored, and it still works after another gateway has taken the job over.

use std::collections::BTreeMap;

use hmac::{Hmac, KeyInit, Mac};
use howdah_common::{Error, Result};
use sha2::Sha256;

use crate::Config;

const PREFIX: &str = "howdah_";

#[derive(Clone)]
pub struct JobSignIn {
    signer: Hmac<Sha256>,
    /// What every job is told.
    shared: BTreeMap<String, String>,
}

impl JobSignIn {
    pub fn new(config: &Config, address: String, key: &str) -> Result<Self> {
        let mut shared = BTreeMap::from([("HOWDAH_GATEWAY".into(), address)]);
        // The home leads to the scheduler, but an account of its own cannot enter it.
        if config.exec.is_none() {
            shared.insert("HOWDAH_HOME".into(), config.home.to_string_lossy().into());
        }
        Ok(Self { signer: Hmac::new_from_slice(key.as_bytes()).map_err(Error::internal)?, shared })
    }

    pub fn variables(&self, job: &str) -> BTreeMap<String, String> {
        let signature = self.signer.clone().chain_update(job).finalize().into_bytes();
        let mut variables = self.shared.clone();
        variables
            .insert("HOWDAH_TOKEN".into(), format!("{PREFIX}{job}_{}", hex::encode(signature)));
        variables
    }

    /// The id of the job that was given `token`, if any was.
    pub fn job_of<'a>(&self, token: &'a str) -> Option<&'a str> {
        let (job, signature) = token.strip_prefix(PREFIX)?.split_once('_')?;
        self.signer.clone().chain_update(job).verify_slice(&hex::decode(signature).ok()?).ok()?;
        Some(job)
    }
}
