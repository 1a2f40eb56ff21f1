//! The replies that are not JSON.

use aide::{
    OperationOutput,
    generate::GenContext,
    openapi::{self, MediaType, Operation},
};
use axum::{
    body::Body,
    http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE},
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures::stream::BoxStream;
use howdah_common::Result;

const ANY_BYTES: &str = "application/octet-stream";

/// A browser saves this, and never shows it as a page of ours.
pub struct Attachment {
    pub name: String,
    pub length: Option<u64>,
    pub content: Body,
}

impl IntoResponse for Attachment {
    fn into_response(self) -> Response {
        let name: String = url::form_urlencoded::byte_serialize(self.name.as_bytes()).collect();
        let name = name.replace('+', "%20").replace('*', "%2A");
        let disposition = format!("attachment; filename*=UTF-8''{name}");
        let headers = [(CONTENT_TYPE, ANY_BYTES), (CONTENT_DISPOSITION, &disposition)];
        let length = self.length.map(|length| [(CONTENT_LENGTH, length)]);
        (headers, length, self.content).into_response()
    }
}

impl OperationOutput for Attachment {
    type Inner = ();

    fn operation_response(_: &mut GenContext, _: &mut Operation) -> Option<openapi::Response> {
        Some(response_of(ANY_BYTES))
    }
}

/// Server-sent events.
pub struct EventStream(pub BoxStream<'static, Result<Event>>);

impl IntoResponse for EventStream {
    fn into_response(self) -> Response {
        Sse::new(self.0).keep_alive(KeepAlive::default()).into_response()
    }
}

impl OperationOutput for EventStream {
    type Inner = ();

    fn operation_response(_: &mut GenContext, _: &mut Operation) -> Option<openapi::Response> {
        Some(response_of("text/event-stream"))
    }
}

fn response_of(media_type: &str) -> openapi::Response {
    let content = [(media_type.to_owned(), MediaType::default())].into();
    openapi::Response { content, ..Default::default() }
}
