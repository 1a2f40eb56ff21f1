//! Short digests, for telling whether two things are the same.

use serde::Serialize;
use sha2::{Digest, Sha256};

pub(crate) fn of_bytes(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..8])
}

/// Of its JSON, in which the order of keys counts.
pub fn digest(value: &impl Serialize) -> String {
    of_bytes(&serde_json::to_vec(value).unwrap_or_default())
}
