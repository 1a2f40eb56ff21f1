//! Remembers for a moment whom each token stands for, so that most calls skip the registry.
//!
//! Invariant: nothing that was looked up before a `clear`, even in part, is given out after it.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use howdah_common::{Caller, Result};
use moka::sync::Cache;

/// How long a token that expired, or that another gateway revoked, may still be taken.
pub const CACHE_TIME: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct TokenIdentity {
    pub holder: Caller,
    pub acting: Caller,
}

pub struct IdentityCache {
    entries: Cache<IdentityKey, CachedIdentity>,
    /// Counts the clearings. A look-up that one overtakes is kept under a key that nobody asks for.
    generation: AtomicU64,
}

#[derive(PartialEq, Eq, Hash)]
struct IdentityKey {
    generation: u64,
    token_hash: String,
    act_as: Option<String>,
}

#[derive(Clone)]
struct CachedIdentity {
    identity: TokenIdentity,
    /// Its age counts from the start of its look-up, which may have been slow.
    asked_at: Instant,
}

impl IdentityCache {
    pub fn new() -> Self {
        let entries = Cache::builder().time_to_live(CACHE_TIME).build();
        Self { entries, generation: AtomicU64::new(0) }
    }

    /// Awaits `look_up` only if there is no fresh answer. A refusal is not kept.
    pub async fn get_or(
        &self,
        token_hash: &str,
        act_as: Option<&str>,
        look_up: impl Future<Output = Result<TokenIdentity>>,
    ) -> Result<TokenIdentity> {
        let key = IdentityKey {
            generation: self.generation.load(Ordering::SeqCst),
            token_hash: token_hash.into(),
            act_as: act_as.map(String::from),
        };
        if let Some(cached) = self.entries.get(&key)
            && cached.asked_at.elapsed() <= CACHE_TIME
        {
            return Ok(cached.identity);
        }
        let asked_at = Instant::now();
        let identity = look_up.await?;
        self.entries.insert(key, CachedIdentity { identity: identity.clone(), asked_at });
        Ok(identity)
    }

    pub fn clear(&self) {
        self.generation.fetch_add(1, Ordering::SeqCst);
    }
}
