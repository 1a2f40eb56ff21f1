//! Hadoop's client sends a credential only inside a delegation token, so the gateway's own are
//! wrapped as such. The NameNode's tokens are never handed out: they would bypass the roles.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use howdah_common::Error;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    answer::{WebHdfsResult, answer},
    content,
};
use crate::call::FileCall;

const PLAIN_KIND: &str = "WEBHDFS delegation";
const TLS_KIND: &str = "SWEBHDFS delegation";
/// Hadoop writes a length above this in a second byte, after [`ONE_MORE_BYTE`].
const SHORT: u8 = 127;
const ONE_MORE_BYTE: u8 = 0x8f;

/// In a request's extensions: the secret with which its caller can come again. A caller who was
/// believed by name has none, and gets no token, as from an unsecured NameNode.
#[derive(Clone)]
pub struct Credential(pub String);

pub fn issue(call: &FileCall) -> WebHdfsResult {
    let Some(Credential(secret)) = call.head.extensions.get() else {
        return Ok(answer("Token", Value::Null));
    };
    if call.text("doas").or(call.text("roles")).is_some() {
        let error =
            Error::unsupported("a delegation token is for oneself, with no `doas` or `roles`");
        return Err(error.hint("make the user a token with `howdah token create`").into());
    }
    let kind = call.text("kind").unwrap_or(if content::scheme(call) == "https" {
        TLS_KIND
    } else {
        PLAIN_KIND
    });
    let service = call.text("service").map_or_else(|| content::host(call), Ok)?;
    let token = wrap(&call.caller.user, secret, kind, service);
    let token = token.ok_or_else(|| Error::invalid("`kind` and `service` may have 255 bytes"))?;
    Ok(answer("Token", json!({ "urlString": token })))
}

/// YARN renews a job's tokens, and asks again by the time that it is told. Nothing is extended.
pub fn renew() -> WebHdfsResult {
    Ok(answer("long", (Timestamp::now() + SignedDuration::from_hours(24)).as_millisecond()))
}

/// The secret in a `delegation` parameter, whether it is wrapped or bare.
pub fn secret_in(delegation: &str) -> String {
    unwrap(delegation).unwrap_or_else(|| delegation.into())
}

/// The content of a `HADOOP_TOKEN_FILE_LOCATION` that signs in to WebHDFS at each of `services`.
pub fn token_file(user: &str, secret: &str, is_tls: bool, services: &[String]) -> Option<Vec<u8>> {
    let kind = if is_tls { TLS_KIND } else { PLAIN_KIND };
    // A mark, a version, and the number of tokens.
    let mut file = [&b"HDTS\0"[..], &[u8::try_from(services.len()).ok()?]].concat();
    for service in services {
        file.extend(field(service.as_bytes())?);
        file.extend(encode(user, secret, kind, service)?);
    }
    // No secret keys follow.
    file.push(0);
    Some(file)
}

fn wrap(user: &str, secret: &str, kind: &str, service: &str) -> Option<String> {
    Some(BASE64_URL_SAFE_NO_PAD.encode(encode(user, secret, kind, service)?))
}

fn encode(user: &str, secret: &str, kind: &str, service: &str) -> Option<Vec<u8>> {
    // A version, the owner, and six fields that are left empty.
    let identifier = [&[0], &*field(user.as_bytes())?, &[0; 6]].concat();
    let fields = [&identifier, secret.as_bytes(), kind.as_bytes(), service.as_bytes()].map(field);
    Some(fields.into_iter().collect::<Option<Vec<_>>>()?.concat())
}

fn field(bytes: &[u8]) -> Option<Vec<u8>> {
    let length = u8::try_from(bytes.len()).ok()?;
    let head = if length <= SHORT { &[length][..] } else { &[ONE_MORE_BYTE, length] };
    Some([head, bytes].concat())
}

fn unwrap(token: &str) -> Option<String> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(token).ok()?;
    let mut rest = &bytes[..];
    let mut next = || match *rest {
        [ONE_MORE_BYTE, length, ref tail @ ..] | [length @ ..=SHORT, ref tail @ ..] => {
            let (field, after) = tail.split_at_checked(length.into())?;
            rest = after;
            Some(field)
        }
        _ => None,
    };
    let _identifier = next()?;
    let secret = next()?;
    let kind = next()?;
    let is_ours = kind == PLAIN_KIND.as_bytes() || kind == TLS_KIND.as_bytes();
    String::from_utf8(secret.into()).ok().filter(|_| is_ours)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_secret_comes_out_whole_or_not_at_all(secret in "[ -~]{0,255}", cut in 0..400_usize) {
            let token = wrap("alice", &secret, PLAIN_KIND, "127.0.0.1:14000").unwrap();
            prop_assert_eq!(&secret_in(&token), &secret);
            prop_assert!(unwrap(&token[..cut.min(token.len())]).is_none_or(|it| it == secret));
        }
    }
}
