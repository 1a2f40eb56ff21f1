//! Makes tokens, and turns them into callers. Only a token's hash is kept.

mod job;
mod standing;

use std::{
    collections::{BTreeSet, HashMap},
    fs::{self, File},
    io::ErrorKind,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use howdah_common::{
    Caller, Context, Error, Kind, Result, Role, Throttle, check_user_name, durable, os_user,
};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

pub use self::job::JobSignIn;
use self::standing::WORKING_ROLES;
use crate::{
    programs::Programs,
    registry::{Registry, Revocation, TokenRow},
};

/// How long a token that expired, or that another gateway revoked, may still be taken.
const CACHE_TIME: Duration = Duration::from_secs(1);
const MIN_SECRET_BYTES: usize = 16;
const VOUCHED_ROLES: [Role; 3] = [Role::Read, Role::Write, Role::Jobs];

/// What a call shows, and asks to be taken for.
pub struct Claim {
    pub secret: String,
    pub act_as: Option<String>,
    pub roles: Option<Vec<String>>,
    pub vouches: bool,
}

pub struct Tokens {
    registry: Registry,
    programs: Arc<Programs>,
    jobs: Option<JobSignIn>,
    cache: Mutex<Cache>,
    pub throttle: Throttle,
}

struct Cache {
    cleared_at: Instant,
    /// By a token's hash, and the user that it acts for.
    callers: HashMap<(String, Option<String>), Identity>,
}

#[derive(Clone)]
struct Identity {
    holder: Caller,
    acting: Caller,
}

impl Default for Cache {
    fn default() -> Self {
        Self { cleared_at: Instant::now(), callers: HashMap::new() }
    }
}

impl Tokens {
    pub fn new(registry: Registry, programs: Arc<Programs>) -> Self {
        Self {
            registry,
            programs,
            jobs: None,
            cache: Mutex::default(),
            throttle: Throttle::default(),
        }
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
        if known.as_ref().is_some_and(|token| token.revoked_ms.is_none()) {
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
        let token = TokenRow { id, user, roles, created_ms, expires_ms, revoked_ms: None };
        self.registry.insert_token(&token, &sha256(secret)).await?;
        *self.cache() = Cache::default();
        Ok(token)
    }

    pub async fn revoke(&self, id: &str) -> Result<()> {
        if self.registry.revoke_token(id).await? == Revocation::NoSuchToken {
            return Err(Error::not_found(format!("there is no token `{id}`"))
                .hint("see `howdah token list`"));
        }
        *self.cache() = Cache::default();
        Ok(())
    }

    pub async fn authenticate(&self, claim: &Claim) -> Result<Caller> {
        let identity = self.identify(&claim.secret, claim.act_as.as_deref()).await;
        let Identity { holder, mut acting } = self.throttle.slow_if_refused(identity).await?;
        if claim.vouches {
            holder.require(Role::Admin).context(|| "cannot vouch for a user".into())?;
            acting.roles.extend(VOUCHED_ROLES);
        }
        // A role that this version does not know gives nothing.
        let most =
            claim.roles.as_ref().map(|roles| roles.iter().flat_map(|it| it.parse()).collect());
        Ok(most.map_or_else(|| acting.clone(), |most| acting.within(&most)))
    }

    async fn identify(&self, secret: &str, act_as: Option<&str>) -> Result<Identity> {
        let key = (sha256(secret), act_as.map(String::from));
        let cleared_at = {
            let mut cache = self.cache();
            if cache.cleared_at.elapsed() > CACHE_TIME {
                *cache = Cache::default();
            }
            if let Some(known) = cache.callers.get(&key) {
                return Ok(known.clone());
            }
            cache.cleared_at
        };
        let identity = self.look_up(secret, act_as).await?;
        let mut cache = self.cache();
        // Otherwise a revocation may have come since the look-up.
        if cache.cleared_at == cleared_at {
            cache.callers.insert(key, identity.clone());
        }
        Ok(identity)
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn look_up(&self, secret: &str, act_as: Option<&str>) -> Result<Identity> {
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
            Some(token) if token.revoked_ms.is_some() => return refuse("was revoked"),
            Some(token) if token.expires_ms.is_some_and(|end| end <= now) => {
                return refuse("has expired");
            }
            Some(token) => Caller::new(token.user, token.roles),
        };
        let Some(user) = act_as.filter(|user| *user != holder.user) else {
            return Ok(Identity { acting: holder.clone(), holder });
        };
        holder.require(Role::Admin).context(|| "cannot act for another user".into())?;
        check_user_name(user)?;
        Ok(Identity { holder, acting: self.registry.standing_of(user).await?.at(now) })
    }

    /// The job's own caller, with no more than they still have.
    async fn caller_of_job(&self, id: &str) -> Result<Option<Caller>> {
        if self.registry.job(id).await?.is_none_or(|job| job.status.state.is_finished()) {
            return Ok(None);
        }
        let Some(request) = self.registry.job_request(id).await? else { return Ok(None) };
        let standing = self.registry.standing_of(&request.caller.user).await?;
        let caller = request.caller.within(&standing.at(Timestamp::now().as_millisecond()).roles);
        // No program is an admin, but for one that could read the admin's token anyway.
        let is_confined = self.programs.require_confinement().await.is_ok();
        Ok(Some(if is_confined { caller.within(&WORKING_ROLES.into()) } else { caller }))
    }
}

fn new_secret() -> String {
    format!("howdah_{}", hex::encode(rand::random::<[u8; 24]>()))
}

/// Secrets are long and random, so a fast hash is enough.
fn sha256(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}
