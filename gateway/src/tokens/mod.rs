//! Makes tokens, and turns them into callers. Only a token's hash is kept.

mod job;

use std::{
    collections::{BTreeSet, HashMap},
    fs::{self, File},
    io::ErrorKind,
    path::Path,
    time::{Duration, Instant},
};

use howdah_common::{
    Caller, Context, Error, Kind, Result, Role, check_user_name, durable, os_user,
};
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

pub use self::job::JobSignIn;
use crate::registry::{Registry, TokenRow};

/// How long a token that expired, or that another gateway revoked, may still be taken.
const CACHE_TIME: Duration = Duration::from_secs(1);
const MIN_SECRET_BYTES: usize = 16;
const WORKING_ROLES: [Role; 4] = [Role::Read, Role::Write, Role::Jobs, Role::Exec];

/// A token's hash, and the user that it acts for.
type CacheKey = (String, Option<String>);

pub struct Tokens {
    registry: Registry,
    jobs: Option<JobSignIn>,
    cache: Mutex<(Instant, HashMap<CacheKey, Caller>)>,
}

impl Tokens {
    pub fn new(registry: Registry) -> Self {
        Self { registry, jobs: None, cache: Mutex::new((Instant::now(), HashMap::new())) }
    }

    /// From now on, also takes the tokens that running jobs are given.
    pub fn admit_jobs(&mut self, sign_in: JobSignIn) {
        self.jobs = Some(sign_in);
    }

    /// Returns the token in `file`. One is written there if there is none, or if it was revoked.
    pub async fn ensure_admin_token(&self, file: &Path) -> Result<String> {
        let lock = File::open(file.parent().unwrap_or(file))?;
        let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
        let mut secret = match fs::read_to_string(file) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.context(|| format!("cannot read {}", file.display()))?.trim().to_owned(),
        };
        let known = self.registry.token(&sha256(&secret)).await?;
        if known.as_ref().is_some_and(|token| !token.revoked) {
            return Ok(secret);
        }
        if known.is_some() || secret.len() < MIN_SECRET_BYTES {
            secret = new_secret();
            durable::write(file, format!("{secret}\n").as_bytes())?;
        }
        let admin = Caller::admin(os_user());
        self.register(&secret, admin.user, admin.roles, None).await?;
        Ok(secret)
    }

    /// Returns the token and its secret.
    pub async fn create(
        &self,
        user: String,
        roles: BTreeSet<Role>,
        lifetime_ms: Option<i64>,
    ) -> Result<(TokenRow, String)> {
        check_user_name(&user)?;
        if roles.is_empty() || lifetime_ms.is_some_and(|millis| millis <= 0) {
            return Err(Error::invalid(
                "a token needs at least one role, and a lifetime above zero",
            ));
        }
        let secret = new_secret();
        Ok((self.register(&secret, user, roles, lifetime_ms).await?, secret))
    }

    async fn register(
        &self,
        secret: &str,
        user: String,
        roles: BTreeSet<Role>,
        lifetime_ms: Option<i64>,
    ) -> Result<TokenRow> {
        let created_ms = Timestamp::now().as_millisecond();
        let latest = Timestamp::MAX.as_second() * 1000;
        let expires_ms = lifetime_ms.map(|millis| created_ms.saturating_add(millis).min(latest));
        let id = hex::encode(rand::random::<[u8; 6]>());
        let token = TokenRow { id, user, roles, created_ms, expires_ms, revoked: false };
        self.registry.insert_token(&token, &sha256(secret)).await?;
        self.cache.lock().await.1.clear();
        Ok(token)
    }

    pub async fn revoke(&self, id: &str) -> Result<()> {
        if !self.registry.revoke_token(id).await? {
            return Err(Error::not_found(format!("there is no token `{id}`"))
                .hint("see `howdah token list`"));
        }
        self.cache.lock().await.1.clear();
        Ok(())
    }

    pub async fn authenticate(&self, secret: &str, act_as: Option<&str>) -> Result<Caller> {
        let key = (sha256(secret), act_as.map(String::from));
        // Held across the look-up, so that a revocation cannot slip in before the insert.
        let mut cache = self.cache.lock().await;
        if cache.0.elapsed() > CACHE_TIME {
            *cache = (Instant::now(), HashMap::new());
        }
        if let Some(caller) = cache.1.get(&key) {
            return Ok(caller.clone());
        }
        let caller = self.look_up(secret, act_as).await?;
        cache.1.insert(key, caller.clone());
        Ok(caller)
    }

    async fn look_up(&self, secret: &str, act_as: Option<&str>) -> Result<Caller> {
        let refuse = |why: &str| {
            Err(Error::new(Kind::Unauthenticated, format!("the token {why}"))
                .hint("ask an admin for one from `howdah token create`"))
        };
        let now = Timestamp::now().as_millisecond();
        let job = self.jobs.as_ref().and_then(|jobs| jobs.job_of(secret));
        let holder = match self.registry.token(&sha256(secret)).await? {
            None if let Some(id) = job => match self.caller_of_job(id).await? {
                Some(caller) => caller,
                None => return refuse("was that of a job which has ended"),
            },
            None => return refuse("is not known to this gateway"),
            Some(token) if token.revoked => return refuse("was revoked"),
            Some(token) if token.expires_ms.is_some_and(|end| end <= now) => {
                return refuse("has expired");
            }
            Some(token) => Caller::new(token.user, token.roles),
        };
        let Some(user) = act_as.filter(|user| *user != holder.user) else { return Ok(holder) };
        holder.require(Role::Admin).context(|| "cannot act for another user".into())?;
        check_user_name(user)?;
        Ok(Caller::new(user, self.rights_of(user).await?))
    }

    /// The job's own caller, with no more than they still have, and never as an admin.
    async fn caller_of_job(&self, id: &str) -> Result<Option<Caller>> {
        if self.registry.job(id).await?.is_none_or(|job| job.status.state.is_finished()) {
            return Ok(None);
        }
        let Some(request) = self.registry.job_request(id).await? else { return Ok(None) };
        let then = request.caller;
        let now = Caller::new(&then.user, self.rights_of(&then.user).await?);
        let roles = WORKING_ROLES.into_iter().filter(|role| then.has(*role) && now.has(*role));
        Ok(Some(Caller::new(&then.user, roles)))
    }

    /// What an admin who acts for `user` may do: all that the user's tokens allow. Expired ones
    /// count, so that a user's pipelines stop only on a revocation. For a user who has never had a
    /// token, the admin vouches.
    async fn rights_of(&self, user: &str) -> Result<Vec<Role>> {
        let tokens = self.registry.tokens_of(user).await?;
        if tokens.is_empty() {
            return Ok(WORKING_ROLES.into());
        }
        Ok(tokens
            .into_iter()
            .filter(|token| !token.revoked)
            .flat_map(|token| token.roles)
            .collect())
    }
}

fn new_secret() -> String {
    format!("howdah_{}", hex::encode(rand::random::<[u8; 24]>()))
}

/// Secrets are long and random, so a fast hash is enough.
fn sha256(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}
