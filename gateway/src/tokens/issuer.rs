//! Makes tokens, and turns them into callers. Only a token's hash is kept.

use std::{collections::BTreeSet, fs::File, io::ErrorKind, path::Path, sync::Arc};

use howdah_common::{
    Caller, Context, Error, Kind, Result, Role, Throttle, check_user_name, durable, os_user,
};
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use tokio::{fs, task::spawn_blocking};

use super::{
    cache::{IdentityCache, TokenIdentity},
    job::JobSignIn,
    standing::WORKING_ROLES,
};
use crate::{
    programs::Programs,
    registry::{Registry, Revocation, TokenRow},
};

const MIN_SECRET_BYTES: usize = 16;
const VOUCHED_ROLES: [Role; 3] = [Role::Read, Role::Write, Role::Jobs];

/// What a call shows, and asks to be taken for.
pub struct TokenClaim {
    pub secret: String,
    pub act_as: Option<String>,
    pub roles: Option<Vec<String>>,
    pub vouches: bool,
}

pub struct IssuedToken {
    pub token: TokenRow,
    pub secret: String,
}

pub struct Tokens {
    registry: Registry,
    jobs: Option<JobTokens>,
    cache: IdentityCache,
    pub throttle: Throttle,
}

struct JobTokens {
    sign_in: JobSignIn,
    programs: Arc<Programs>,
}

impl Tokens {
    pub fn new(registry: Registry) -> Self {
        Self { registry, jobs: None, cache: IdentityCache::new(), throttle: Throttle::default() }
    }

    /// From now on, also takes the tokens that running jobs are given.
    pub fn admit_jobs(&mut self, sign_in: JobSignIn, programs: Arc<Programs>) {
        self.jobs = Some(JobTokens { sign_in, programs });
    }

    /// Returns the token in `file`. One is written there if there is none, or if it was revoked.
    pub async fn ensure_admin_token(&self, file: &Path) -> Result<String> {
        let lock = File::open(file.parent().unwrap_or(file))?;
        let _lock = spawn_blocking(move || lock.lock().map(|()| lock)).await??;
        let mut secret = match fs::read_to_string(file).await {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.context(|| format!("cannot read {}", file.display()))?.trim().to_owned(),
        };
        let known = self.registry.token(&sha256(&secret)).await?;
        if known.as_ref().is_some_and(|token| token.revoked_ms.is_none()) {
            return Ok(secret);
        }
        if known.is_some() || secret.len() < MIN_SECRET_BYTES {
            secret = new_secret();
            let file = file.to_owned();
            let line = format!("{secret}\n");
            spawn_blocking(move || durable::write(&file, line.as_bytes())).await??;
        }
        let admin = Caller::admin(os_user());
        self.register(&secret, admin.user, admin.roles, None).await?;
        Ok(secret)
    }

    pub async fn create(
        &self,
        user: String,
        roles: BTreeSet<Role>,
        lifetime_ms: Option<i64>,
    ) -> Result<IssuedToken> {
        check_user_name(&user)?;
        if roles.is_empty() || lifetime_ms.is_some_and(|millis| millis <= 0) {
            return Err(Error::invalid(
                "a token needs at least one role, and a lifetime above zero",
            ));
        }
        let secret = new_secret();
        let token = self.register(&secret, user, roles, lifetime_ms).await?;
        Ok(IssuedToken { token, secret })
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
        self.cache.clear();
        Ok(token)
    }

    pub async fn revoke(&self, id: &str) -> Result<()> {
        if self.registry.revoke_token(id).await? == Revocation::NoSuchToken {
            return Err(Error::not_found(format!("there is no token `{id}`"))
                .hint("see `howdah token list`"));
        }
        self.cache.clear();
        Ok(())
    }

    pub async fn authenticate(&self, claim: &TokenClaim) -> Result<Caller> {
        let hash = sha256(&claim.secret);
        let look_up = self.look_up(claim, &hash);
        let identity = self.cache.get_or(&hash, claim.act_as.as_deref(), look_up).await;
        let TokenIdentity { holder, mut acting } = self.throttle.slow_if_refused(identity).await?;
        if claim.vouches {
            holder.require(Role::Admin).context(|| "cannot vouch for a user".into())?;
            acting.roles.extend(VOUCHED_ROLES);
        }
        let Some(roles) = &claim.roles else { return Ok(acting) };
        // A role that this version does not know gives nothing.
        let most = roles.iter().filter_map(|role| role.parse().ok()).collect();
        Ok(acting.within(&most))
    }

    async fn look_up(&self, claim: &TokenClaim, hash: &str) -> Result<TokenIdentity> {
        let now = Timestamp::now().as_millisecond();
        let holder = match self.registry.token(hash).await? {
            Some(token) => holder_of(token, now)?,
            None => self.caller_of_job(&claim.secret).await?,
        };
        let Some(user) = claim.act_as.as_deref().filter(|user| *user != holder.user) else {
            return Ok(TokenIdentity { acting: holder.clone(), holder });
        };
        holder.require(Role::Admin).context(|| "cannot act for another user".into())?;
        check_user_name(user)?;
        Ok(TokenIdentity { holder, acting: self.registry.standing_of(user).await?.at(now) })
    }

    /// The caller of the job that was given `secret`, with no more than they still have.
    async fn caller_of_job(&self, secret: &str) -> Result<Caller> {
        let unknown = || refusal("is not known to this gateway");
        let ended = || refusal("was that of a job which has ended");
        let jobs = self.jobs.as_ref().ok_or_else(unknown)?;
        let id = jobs.sign_in.job_of(secret).ok_or_else(unknown)?;
        if self.registry.job(id).await?.is_none_or(|job| job.status.state.is_finished()) {
            return Err(ended());
        }
        let request = self.registry.job_request(id).await?.ok_or_else(ended)?;
        let standing = self.registry.standing_of(&request.caller.user).await?;
        let caller = request.caller.within(&standing.at(Timestamp::now().as_millisecond()).roles);
        // No program is an admin, but for one that could read the admin's token anyway.
        let is_confined = jobs.programs.require_confinement().await.is_ok();
        Ok(if is_confined { caller.within(&WORKING_ROLES.into()) } else { caller })
    }
}

fn holder_of(token: TokenRow, now_ms: i64) -> Result<Caller> {
    if token.revoked_ms.is_some() {
        return Err(refusal("was revoked"));
    }
    if token.expires_ms.is_some_and(|end| end <= now_ms) {
        return Err(refusal("has expired"));
    }
    Ok(Caller::new(token.user, token.roles))
}

fn refusal(why: &str) -> Error {
    Error::new(Kind::Unauthenticated, format!("the token {why}"))
        .hint("ask an admin for one from `howdah token create`")
}

fn new_secret() -> String {
    format!("howdah_{}", hex::encode(rand::random::<[u8; 24]>()))
}

/// Secrets are long and random, so a fast hash is enough.
fn sha256(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}
