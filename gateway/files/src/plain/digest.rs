//! Checks content against the digest that its sender states (RFC 9530).

use async_stream::try_stream;
use axum::http::HeaderName;
use base64::{Engine, prelude::BASE64_STANDARD};
use futures::TryStreamExt;
use howdah_common::{Error, Result};
use howdah_store::ByteStream;
use sha2::{Digest, Sha256, Sha512};

use crate::call::FileCall;

/// Covers the body of one request.
pub const CONTENT: &str = "content-digest";
/// Covers the whole file.
pub const WHOLE_FILE: &str = "repr-digest";

pub struct StatedDigest {
    header: &'static str,
    digest: Vec<u8>,
}

impl StatedDigest {
    /// A digest that cannot be checked is refused, since its sender counts on the check.
    pub fn of(call: &FileCall, header: &'static str) -> Result<Option<Self>> {
        let lines = call.head.headers.get_all(HeaderName::from_static(header));
        if lines.iter().next().is_none() {
            return Ok(None);
        }
        let members = lines.iter().flat_map(|line| line.to_str().unwrap_or_default().split(','));
        let digest = members.filter_map(parse).next().ok_or_else(|| {
            Error::invalid(format!("`{header}` holds no SHA-256 or SHA-512 digest"))
                .hint("write it as `sha-256=:BASE64:`, with both colons")
        })?;
        Ok(Some(Self { header, digest }))
    }

    /// The same content, which ends in an error if its digest is another.
    pub fn check(self, content: ByteStream) -> ByteStream {
        if self.digest.len() == Sha256::output_size() {
            self.check_with::<Sha256>(content)
        } else {
            self.check_with::<Sha512>(content)
        }
    }

    fn check_with<D: Digest + Send + 'static>(self, mut content: ByteStream) -> ByteStream {
        Box::pin(try_stream! {
            let mut hasher = D::new();
            while let Some(chunk) = content.try_next().await? {
                hasher.update(&chunk);
                yield chunk;
            }
            let found = hasher.finalize().to_vec();
            if found != self.digest {
                let header = self.header;
                let found = BASE64_STANDARD.encode(found);
                let message = format!("the content's digest is {found}, which `{header}` is not");
                Err(Error::invalid(message).hint("nothing was changed; send the file again"))?;
            }
        })
    }
}

fn parse(member: &str) -> Option<Vec<u8>> {
    let (algorithm, value) = member.trim().split_once('=')?;
    let digest = BASE64_STANDARD.decode(value.strip_prefix(':')?.strip_suffix(':')?).ok()?;
    let is_known = matches!(
        (algorithm.to_ascii_lowercase().as_str(), digest.len()),
        ("sha-256", 32) | ("sha-512", 64)
    );
    is_known.then_some(digest)
}
