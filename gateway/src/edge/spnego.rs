//! Lets in file clients that show a Kerberos ticket, as `curl --negotiate` and `hadoop fs` do.
//!
//! Java cannot answer a challenge while it streams an upload, so a redirect carries a pass: a
//! signed, short-lived stand-in for the ticket that is good for that one path. A delegation
//! token holds a pass for every path.

use std::sync::Arc;

use axum::{
    extract::{Query, Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use headers::{Authorization, HeaderMapExt, authorization::Credentials};
use hmac::{Hmac, KeyInit, Mac};
use howdah_common::{Caller, Error, Kind, Result, Role, check_user_name};
use howdah_files::{Credential, is_for_files, secret_in};
use howdah_kerberos::Login;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use sha2::Sha256;

const PASS: &str = "kerberos.pass";
/// Some clients append to one address for the whole of an upload.
const PASS_SECONDS: i64 = 3600;
const DELEGATION_SECONDS: i64 = 24 * 3600;
/// Stands for every path in a signature. No route of files has this name.
const ANY_PATH: &str = "*";

pub struct Spnego {
    login: Login,
    /// Signs passes, which therefore die with the gateway.
    key: [u8; 32],
}

/// What the ticket or the pass came to. The request has none if it showed neither.
#[derive(Clone)]
pub struct Negotiated(pub Result<Caller>);

/// What a request shows.
enum KerberosEvidence {
    /// In Base64.
    Ticket(String),
    PathPass(String),
    Delegation(String),
}

struct KerberosUser {
    name: String,
    /// For one who showed a ticket: the token that proves the gateway to them.
    proof: Option<Vec<u8>>,
}

/// The value of an `Authorization: Negotiate` header.
struct Negotiate(HeaderValue);

impl Credentials for Negotiate {
    const SCHEME: &'static str = "Negotiate";

    fn decode(value: &HeaderValue) -> Option<Self> {
        Some(Self(value.clone()))
    }

    fn encode(&self) -> HeaderValue {
        self.0.clone()
    }
}

impl KerberosEvidence {
    fn by(headers: &HeaderMap, query: &[(String, String)]) -> Option<Self> {
        if let Some(Authorization(Negotiate(value))) = headers.typed_get()
            && let Ok(value) = value.to_str()
        {
            return Some(Self::Ticket(value[Negotiate::SCHEME.len()..].trim().into()));
        }
        if let Some(pass) = parameter(query, PASS) {
            return Some(Self::PathPass(pass.into()));
        }
        let secret = secret_in(parameter(query, "delegation")?);
        Some(Self::Delegation(secret.strip_prefix(PASS)?.into()))
    }
}

pub async fn negotiate(
    State(spnego): State<Arc<Spnego>>,
    mut request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path().to_owned();
    if !is_for_files(&path) {
        return next.run(request).await;
    }
    let query = Query::<Vec<(String, String)>>::try_from_uri(request.uri()).unwrap_or_default().0;
    let Some(shown) = KerberosEvidence::by(request.headers(), &query) else {
        return with_challenge(next.run(request).await, None);
    };
    let user = match spnego.verify(&shown, &path).await {
        Ok(user) => user,
        Err(error) => {
            request.extensions_mut().insert(Negotiated(Err(error)));
            return with_challenge(next.run(request).await, None);
        }
    };
    if let KerberosEvidence::Ticket(_) = shown {
        let expiry = Timestamp::now().as_second() + DELEGATION_SECONDS;
        let pass = spnego.pass(&user.name, ANY_PATH, expiry);
        request.extensions_mut().insert(Credential(format!("{PASS}{pass}")));
    }
    request.extensions_mut().insert(Negotiated(caller_for(&user.name, parameter(&query, "doas"))));

    // Hadoop's client tries its ticket this way first.
    let mut response = if request.method() == Method::OPTIONS {
        StatusCode::OK.into_response()
    } else {
        next.run(request).await
    };
    if response.status() == StatusCode::TEMPORARY_REDIRECT && parameter(&query, PASS).is_none() {
        spnego.add_pass(&mut response, &user.name, &path);
    }
    with_challenge(response, user.proof)
}

fn parameter<'a>(query: &'a [(String, String)], name: &str) -> Option<&'a str> {
    query.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}

fn caller_for(user: &str, act_as: Option<&str>) -> Result<Caller> {
    if act_as.is_some_and(|other| !other.is_empty() && other != user) {
        let message = "acting for another user takes an admin's token";
        return Err(Error::new(Kind::PermissionDenied, message));
    }
    Ok(Caller::new(user, [Role::Read, Role::Write]))
}

/// Asks a client that was refused for a ticket, and gives one that showed a ticket its `proof`.
fn with_challenge(mut response: Response, proof: Option<Vec<u8>>) -> Response {
    let challenge = if response.status() == StatusCode::UNAUTHORIZED {
        "Negotiate".to_owned()
    } else if let Some(proof) = proof {
        format!("Negotiate {}", BASE64_STANDARD.encode(proof))
    } else {
        return response;
    };
    if let Ok(challenge) = HeaderValue::try_from(challenge) {
        response.headers_mut().append(header::WWW_AUTHENTICATE, challenge);
    }
    response
}

impl Spnego {
    pub fn new(login: Login) -> Self {
        Self { login, key: rand::random() }
    }

    async fn verify(&self, shown: &KerberosEvidence, path: &str) -> Result<KerberosUser> {
        let name = match shown {
            KerberosEvidence::Ticket(ticket) => return self.accept(ticket).await,
            KerberosEvidence::PathPass(pass) => self.holder(pass, path, Timestamp::now())?,
            KerberosEvidence::Delegation(pass) => self.holder(pass, ANY_PATH, Timestamp::now())?,
        };
        Ok(KerberosUser { name, proof: None })
    }

    /// Lets the redirect in `response` be followed with no ticket.
    fn add_pass(&self, response: &mut Response, user: &str, path: &str) {
        let Some(location) = response.headers_mut().get_mut(header::LOCATION) else { return };
        let pass = self.pass(user, path, Timestamp::now().as_second() + PASS_SECONDS);
        let with_pass = [location.as_bytes(), format!("&{PASS}={pass}").as_bytes()].concat();
        if let Ok(with_pass) = HeaderValue::try_from(with_pass) {
            *location = with_pass;
        }
    }

    async fn accept(&self, ticket: &str) -> Result<KerberosUser> {
        let ticket = BASE64_STANDARD.decode(ticket).map_err(|_| refused("it is not Base64"))?;
        let accepted = self.login.accept(ticket).await?;
        let name = user_of(&accepted.principal, self.login.principal())?;
        Ok(KerberosUser { name, proof: Some(accepted.proof) })
    }

    fn pass(&self, user: &str, path: &str, expiry: i64) -> String {
        let signature = self.signature(user, path, expiry).finalize().into_bytes();
        format!("{expiry}.{}.{user}", hex::encode(signature))
    }

    fn holder(&self, pass: &str, path: &str, now: Timestamp) -> Result<String> {
        let verify = || {
            let (expiry, rest) = pass.split_once('.')?;
            let (signature, user) = rest.split_once('.')?;
            let expiry = expiry.parse().ok().filter(|&expiry| expiry > now.as_second())?;
            self.signature(user, path, expiry).verify_slice(&hex::decode(signature).ok()?).ok()?;
            Some(user.into())
        };
        verify().ok_or_else(|| refused("its address has expired, or is for another path"))
    }

    fn signature(&self, user: &str, path: &str, expiry: i64) -> Hmac<Sha256> {
        let mut key = [0; 64];
        key[..32].copy_from_slice(&self.key);
        // A redirect may escape the path otherwise than the request did.
        let path = percent_decode_str(path).decode_utf8_lossy();
        let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
        let signed = serde_json::json!([user, parts, expiry]).to_string();
        Hmac::new(&key.into()).chain_update(signed)
    }
}

/// Hadoop's default rule: the first part of a principal of one's own realm.
fn user_of(principal: &str, own: &str) -> Result<String> {
    let realm = |principal| str::rsplit_once(principal, '@').map(|(_, realm)| realm);
    if realm(principal) != realm(own) {
        return Err(refused(&format!("`{principal}` is of another realm")));
    }
    let user = principal.split(['/', '@']).next().unwrap_or_default();
    check_user_name(user).map(|()| user.into())
}

fn refused(cause: &str) -> Error {
    Error::new(Kind::Unauthenticated, format!("the Kerberos login was refused: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_principals_of_the_gateways_realm_are_users() {
        let user = |principal| user_of(principal, "howdah/edge@HERE").ok();
        assert_eq!(user("alice/laptop@HERE").unwrap(), "alice");
        for stranger in ["alice@THERE", "alice\\@HERE@THERE", "a\\/b@HERE", "alice"] {
            assert_eq!(user(stranger), None, "{stranger}");
        }
    }
}
