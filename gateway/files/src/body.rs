//! Content on its way in and out.

use std::time::Duration;

use axum::{
    body::{Body, BodyDataStream, HttpBody},
    http::{HeaderMap, HeaderValue, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use howdah_common::{Error, Kind, Result};
use howdah_store::ByteStream;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::{runtime::Handle, time::timeout};

/// Long, since a program may write its output to an open upload as it computes.
const STALL_TIME: Duration = Duration::from_secs(3600);
const DISCARD_TIME: Duration = Duration::from_secs(60);
pub const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// A request's body. Many clients send all of it before they look for an answer, so what is left
/// unread is discarded for a while: they would otherwise see a broken pipe, and not the reason.
pub struct RequestBody {
    rest: Option<BodyDataStream>,
    /// The client sends nothing until it is told to.
    is_held_back: bool,
}

impl RequestBody {
    pub fn new(headers: &HeaderMap, body: Body) -> Self {
        let rest = (!body.is_end_stream()).then(|| body.into_data_stream());
        Self { rest, is_held_back: headers.contains_key(header::EXPECT) }
    }

    pub fn into_stream(self) -> ByteStream {
        let chunks = stream::try_unfold(self, async |mut incoming| {
            Ok(incoming.next().await?.map(|chunk| (chunk, incoming)))
        });
        chunks.boxed()
    }

    async fn next(&mut self) -> Result<Option<Bytes>> {
        self.is_held_back = false;
        let Some(rest) = &mut self.rest else { return Ok(None) };
        let ending = match timeout(STALL_TIME, rest.next()).await {
            Ok(Some(Ok(chunk))) => return Ok(Some(chunk)),
            Ok(None) => Ok(None),
            Ok(Some(Err(cause))) => {
                let message = format!("the upload broke off: {cause}");
                Err(Error::new(Kind::Cancelled, message).caused_by(cause))
            }
            Err(_) => Err(Error::new(Kind::TimedOut, "the upload sent nothing for an hour")),
        };
        self.rest = None;
        ending
    }
}

impl Drop for RequestBody {
    fn drop(&mut self) {
        if !self.is_held_back
            && let Some(mut rest) = self.rest.take()
            && let Ok(runtime) = Handle::try_current()
        {
            let discard = async move { while let Some(Ok(_)) = rest.next().await {} };
            runtime.spawn(async { timeout(DISCARD_TIME, discard).await });
        }
    }
}

/// Waits for the first chunk, so that content that cannot be read at all gets a proper error.
pub async fn started(mut content: ByteStream) -> Result<ByteStream> {
    Ok(match content.try_next().await? {
        Some(first) => stream::iter([Ok(first)]).chain(content).boxed(),
        None => stream::empty().boxed(),
    })
}

/// A later failure cuts the connection, which a client can tell from the end of the content.
pub async fn streamed(content: ByteStream, content_type: &'static str) -> Result<Response> {
    let report = |error: &Error| tracing::warn!(%error, "a download was cut short");
    let body = Body::from_stream(started(content).await?.inspect_err(report));
    Ok(([(header::CONTENT_TYPE, HeaderValue::from_static(content_type))], body).into_response())
}

/// Bytes that a browser saves as `name`, and never shows.
pub async fn attachment(content: ByteStream, name: &str, length: Option<u64>) -> Result<Response> {
    let mut response = streamed(content, "application/octet-stream").await?;
    let name = utf8_percent_encode(name, ESCAPED);
    let disposition = format!("attachment; filename=\"{name}\"; filename*=UTF-8''{name}");
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_DISPOSITION, disposition.try_into().map_err(Error::internal)?);
    headers.extend(length.map(|length| (header::CONTENT_LENGTH, length.into())));
    Ok(response)
}
