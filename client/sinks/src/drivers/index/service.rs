//! Requests to OpenSearch or Elasticsearch, and what their failures mean.

use std::{error::Error as _, time::Duration};

use howdah_common::{Error, Kind, Result};
use howdah_net::Mismatch;
use reqwest::{Certificate, Client, Method, RequestBuilder, redirect::Policy};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::connections::SinkConnection;

const SERVICE: &str = "OpenSearch";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_TIMEOUT: Duration = Duration::from_secs(300);

pub(super) struct SearchService {
    client: Client,
    pub connection: SinkConnection,
}

impl SearchService {
    pub fn new(connection: SinkConnection) -> Result<Self> {
        let build = || {
            let trusted =
                Certificate::from_pem_bundle(connection.ca.as_deref().unwrap_or_default())?;
            let builder = Client::builder()
                .connect_timeout(CONNECT_TIMEOUT)
                .timeout(REPLY_TIMEOUT)
                .redirect(Policy::none())
                .no_proxy();
            // Plain HTTP then works on a machine with no certificates installed.
            let own_roots = connection.ca.is_some() || connection.url.scheme() == "http";
            if own_roots { builder.tls_certs_only(trusted) } else { builder }.build()
        };
        let client = build().map_err(|error| {
            let error = error.without_url();
            connection.error(Kind::InvalidArgument, root_cause(&error)).caused_by(error)
        })?;
        Ok(Self { client, connection })
    }

    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.connection.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        self.client.request(method, url)
    }

    pub async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let unreachable = |error| self.unreachable(error);
        let foreign = |cause| self.connection.unreachable(SERVICE, Some(Mismatch::Protocol), cause);
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let body = response.bytes().await.map_err(unreachable)?;
        if status.is_success() {
            return serde_json::from_slice(&body).map_err(|error| foreign(error.to_string()));
        }
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let kind = match status.as_u16() {
            // A proxy may give these too, with a body of its own.
            401 | 403 => Kind::PermissionDenied,
            413 => Kind::InvalidArgument,
            429 => Kind::LimitExceeded,
            408 | 502..=504 => Kind::Unavailable,
            _ if body.is_null() => return Err(foreign(status.to_string())),
            400 => Kind::InvalidArgument,
            404 => Kind::NotFound,
            _ => Kind::Internal,
        };
        Err(self
            .connection
            .error(kind, reason(&body["error"]).unwrap_or_else(|| status.to_string())))
    }

    fn unreachable(&self, error: reqwest::Error) -> Error {
        // The URL may hold a secret.
        let error = error.without_url();
        self.connection
            .unreachable(SERVICE, Mismatch::behind(&error), root_cause(&error))
            .caused_by(error)
    }
}

/// The text of one of the service's error objects.
pub(super) fn reason(error: &Value) -> Option<String> {
    let outer = error["reason"].as_str().or(error.as_str())?;
    Some(match reason(&error["caused_by"]) {
        Some(inner) if !outer.contains(&inner) => format!("{outer}: {inner}"),
        _ => outer.into(),
    })
}

fn root_cause(error: &reqwest::Error) -> String {
    let chain = std::iter::successors(error.source(), |&cause| cause.source());
    chain.last().map_or_else(|| error.to_string(), ToString::to_string)
}
