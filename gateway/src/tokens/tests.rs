//! Tokens on a real registry, in process.

use std::{fs, path::Path, time::Duration};

use howdah_common::{
    Caller, Error, Kind, Result,
    Role::{self, Admin, Jobs, Read, Write},
};
use tempfile::TempDir;
use tokio::time::sleep;

use super::{
    cache::{CACHE_TIME, IdentityCache, TokenIdentity},
    issuer::{IssuedToken, TokenClaim, Tokens},
    job::JobSignIn,
};
use crate::registry::Registry;

async fn open(home: &TempDir) -> Tokens {
    Tokens::new(Registry::open(home.path()).await.unwrap())
}

async fn issue(tokens: &Tokens, user: &str, roles: &[Role]) -> IssuedToken {
    tokens.create(user.into(), roles.iter().copied().collect(), None).await.unwrap()
}

fn claim(secret: &str) -> TokenClaim {
    TokenClaim { secret: secret.into(), act_as: None, roles: None, vouches: false }
}

fn for_ann(secret: &str) -> TokenClaim {
    TokenClaim { act_as: Some("ann".into()), ..claim(secret) }
}

async fn roles(tokens: &Tokens, claim: TokenClaim) -> Vec<Role> {
    tokens.authenticate(&claim).await.unwrap().roles.into_iter().collect()
}

async fn refusal(tokens: &Tokens, claim: TokenClaim) -> Error {
    tokens.authenticate(&claim).await.unwrap_err()
}

#[tokio::test]
async fn a_revocation_counts_at_once_here_and_within_the_cache_time_elsewhere() {
    let home = tempfile::tempdir().unwrap();
    let here = open(&home).await;
    let elsewhere = open(&home).await;
    let IssuedToken { token, secret } = issue(&here, "ann", &[Read]).await;
    assert_eq!(roles(&here, claim(&secret)).await, [Read]);
    assert_eq!(roles(&elsewhere, claim(&secret)).await, [Read]);

    here.revoke(&token.id).await.unwrap();
    assert_eq!(refusal(&here, claim(&secret)).await.message, "the token was revoked");
    sleep(CACHE_TIME).await;
    assert_eq!(refusal(&elsewhere, claim(&secret)).await.message, "the token was revoked");
    assert_eq!(here.revoke("missing").await.unwrap_err().kind, Kind::NotFound);
}

#[tokio::test]
async fn an_answer_is_kept_unless_a_clearing_overtook_its_look_up() {
    let cache = IdentityCache::new();
    let found = || Ok(TokenIdentity { holder: Caller::admin("ann"), acting: Caller::admin("ann") });
    let revoked = async || -> Result<TokenIdentity> { Err(Error::invalid("revoked")) };
    let overtaken = async {
        cache.clear();
        found()
    };
    assert!(cache.get_or("hash", None, overtaken).await.is_ok());
    assert!(cache.get_or("hash", None, revoked()).await.is_err());

    assert!(cache.get_or("hash", None, async { found() }).await.is_ok());
    assert!(cache.get_or("hash", None, revoked()).await.is_ok());
    assert!(cache.get_or("hash", Some("bob"), revoked()).await.is_err());
}

#[tokio::test]
async fn unknown_and_expired_tokens_are_refused_and_useless_ones_not_made() {
    let home = tempfile::tempdir().unwrap();
    let tokens = open(&home).await;
    let brief = tokens.create("ann".into(), [Read].into(), Some(1)).await.unwrap();
    sleep(Duration::from_millis(5)).await;
    assert_eq!(refusal(&tokens, claim(&brief.secret)).await.message, "the token has expired");
    assert_eq!(refusal(&tokens, claim("howdah_guess")).await.kind, Kind::Unauthenticated);

    let no_roles = tokens.create("ann".into(), [].into(), None).await;
    let no_lifetime = tokens.create("ann".into(), [Read].into(), Some(0)).await;
    for useless in [no_roles, no_lifetime] {
        assert_eq!(useless.err().unwrap().kind, Kind::InvalidArgument);
    }
}

#[tokio::test]
async fn only_an_admin_acts_or_vouches_for_a_user_and_gets_that_users_roles() {
    let home = tempfile::tempdir().unwrap();
    let tokens = open(&home).await;
    let admin = issue(&tokens, "root", &[Admin]).await.secret;
    let bob = issue(&tokens, "bob", &[Read, Write]).await.secret;
    let anns = issue(&tokens, "ann", &[Read]).await.token;
    let vouching = |claim| TokenClaim { vouches: true, ..claim };

    assert_eq!(roles(&tokens, for_ann(&admin)).await, [Read]);
    assert_eq!(roles(&tokens, vouching(for_ann(&admin))).await, [Read, Write, Jobs]);
    assert_eq!(refusal(&tokens, for_ann(&bob)).await.kind, Kind::PermissionDenied);
    assert_eq!(refusal(&tokens, vouching(claim(&bob))).await.kind, Kind::PermissionDenied);

    tokens.revoke(&anns.id).await.unwrap();
    assert_eq!(roles(&tokens, for_ann(&admin)).await, []);
    issue(&tokens, "ann", &[Jobs]).await;
    assert_eq!(roles(&tokens, for_ann(&admin)).await, [Jobs]);
}

#[tokio::test]
async fn a_claim_narrows_its_tokens_roles_and_never_widens_them() {
    let home = tempfile::tempdir().unwrap();
    let tokens = open(&home).await;
    let secret = issue(&tokens, "ann", &[Read, Write]).await.secret;
    let asked = ["read", "jobs", "brand-new"].map(String::from).to_vec();
    assert_eq!(roles(&tokens, TokenClaim { roles: Some(asked), ..claim(&secret) }).await, [Read]);
    assert_eq!(roles(&tokens, claim(&secret)).await, [Read, Write]);
}

#[tokio::test]
async fn the_admins_token_is_kept_until_it_is_revoked() {
    let home = tempfile::tempdir().unwrap();
    let registry = Registry::open(home.path()).await.unwrap();
    let tokens = Tokens::new(registry.clone());
    let file = home.path().join("token");
    fs::write(&file, "too short\n").unwrap();
    let first = tokens.ensure_admin_token(&file).await.unwrap();
    assert_ne!(first, "too short");
    assert_eq!(tokens.ensure_admin_token(&file).await.unwrap(), first);
    assert!(roles(&tokens, claim(&first)).await.contains(&Admin));

    tokens.revoke(&registry.tokens().await.unwrap()[0].id).await.unwrap();
    let second = tokens.ensure_admin_token(&file).await.unwrap();
    assert_ne!(second, first);
    assert_eq!(fs::read_to_string(file).unwrap(), format!("{second}\n"));
}

#[test]
fn a_jobs_token_names_that_job_to_every_gateway_of_its_home() {
    let home = tempfile::tempdir().unwrap();
    let sign_in = |key| JobSignIn::new(home.path(), "127.0.0.1:9090".into(), key).unwrap();
    let token = &sign_in("key").variables("job1", Path::new("/work"))["HOWDAH_TOKEN"];
    assert_eq!(sign_in("key").job_of(token), Some("job1"));
    assert_eq!(sign_in("another home's key").job_of(token), None);
    assert_eq!(sign_in("key").job_of(&token.replace("job1", "job2")), None);
}
