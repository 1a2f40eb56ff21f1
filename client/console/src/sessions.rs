//! Sessions, kept in the database so that they outlast a restart and serve every scheduler.
//!
//! A session splits its token in two: the cookie holds random bytes, and the database holds the
//! token XOR those. So neither a copy of the database nor a signed-out cookie gives the token.

use howdah_common::Result;
use howdah_scheduler::{Scheduler, Time};

pub(crate) const LIFETIME_SECONDS: i64 = 7 * 24 * 3600;

pub(crate) fn random_hex(bytes: usize) -> String {
    hex::encode(random_bytes(bytes))
}

fn random_bytes(count: usize) -> Vec<u8> {
    (0..count).map(|_| rand::random()).collect()
}

fn xor(left: &[u8], right: &[u8]) -> Vec<u8> {
    left.iter().zip(right).map(|(left, right)| left ^ right).collect()
}

/// Gives the cookie's value.
pub(crate) async fn open(scheduler: &Scheduler, token: &str) -> Result<String> {
    let id = random_hex(16);
    let pad = random_bytes(token.len());
    let share = hex::encode(xor(token.as_bytes(), &pad));
    let now = Time::now();
    let sessions = scheduler.console_sessions();
    sessions.delete_expired(now).await?;
    sessions.insert(&id, &share, now + LIFETIME_SECONDS * 1000).await?;
    Ok(format!("{id}.{}", hex::encode(pad)))
}

/// None once the session has ended. The gateway still has to accept the token.
pub(crate) async fn token(scheduler: &Scheduler, cookie: &str) -> Result<Option<String>> {
    let Some((id, pad)) = cookie.split_once('.') else { return Ok(None) };
    let share = scheduler.console_sessions().share(id, Time::now()).await?;
    Ok(share.and_then(|share| join(&share, pad)))
}

fn join(share: &str, pad: &str) -> Option<String> {
    let share = hex::decode(share).ok()?;
    let pad = hex::decode(pad).ok()?;
    String::from_utf8(xor(&share, &pad)).ok()
}

pub(crate) async fn close(scheduler: &Scheduler, cookie: &str) -> Result<()> {
    let id = cookie.split('.').next().unwrap_or_default();
    scheduler.console_sessions().delete(id).await
}
