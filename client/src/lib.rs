//! The Rust client of Howdah's gateway: files, jobs and their results.
//!
//! ```no_run
//! use howdah_client::Client;
//! use howdah_client::common::{JobSpec, SqlJob, Work};
//!
//! # async fn example() -> howdah_client::common::Result<()> {
//! let gateway = Client::new("127.0.0.1:9090", "the token")?;
//! gateway.write_file(&"/data/hello.txt".parse()?, b"hello\n".to_vec(), true).await?;
//!
//! let script = "SELECT count(*) FROM flights".to_owned();
//! let spec = JobSpec::new("count", Work::Sql(SqlJob { script, ..Default::default() }));
//! // Submitting this key again, say after a crash, returns the same job.
//! let job = gateway.submit("count-2026-01-31", &spec, None).await?;
//! let job = gateway.wait_until_finished(&job.id).await?;
//! if let Some(data) = &job.result.data {
//!     println!("{:?}", gateway.fetch_rows(data, 0, 10).await?.rows);
//! }
//! # Ok(())
//! # }
//! ```

mod exports;
mod files;
mod gate;
mod jobs;
mod rows;
mod tokens;
mod transfer;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

pub use howdah_common as common;
use howdah_common::{Caller, Error, Kind, Result, Role};
use howdah_net::{Connector, Mismatch, use_ring};
use howdah_thrift::{Channel, Method, idl, methods::GET_INFO};
pub use jobs::JobQuery;
pub use rows::{RowPage, Rows};
use thrift::protocol::TSerializable;
pub use tokens::Token;
use tokio::sync::OnceCell;
pub use transfer::{Download, ResumableUpload};

/// Cheap to clone; clones share their connections.
///
/// A call that fails with [`common::Kind::Unavailable`] is not repeated, and may or may not have
/// been carried out. Reads and [`Client::submit`] are always safe to repeat.
///
/// A refused certificate, or a peer that is no gateway, is `Internal`, as waiting will not mend it.
/// But once the gateway has answered, calls about a job report that too as `Unavailable`, since the
/// job may be running.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    credentials: idl::Credentials,
}

struct Shared {
    connector: Connector,
    channel: Channel,
    http: OnceCell<reqwest::Client>,
    /// Forgotten when a request fails, since a restarted gateway may have another port.
    http_url: tokio::sync::Mutex<Option<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Info {
    pub version: String,
    /// Changes only when the gateway's job history is lost.
    pub registry_id: String,
    /// Whom the credentials stand for.
    pub caller: Caller,
    pub http_url: String,
    pub store_uri: String,
    /// The engines that are configured to run on a cluster.
    pub cluster_engines: Vec<String>,
}

impl Info {
    pub fn uses_cluster(&self) -> bool {
        !self.store_uri.starts_with("file:") || !self.cluster_engines.is_empty()
    }
}

impl Client {
    /// `address` is the Thrift listener's: `host:port`, or `tls://host:port`. Nothing is sent yet.
    pub fn new(address: &str, token: &str) -> Result<Self> {
        let connector = Connector::new(address)?;
        let channel = Channel::new(connector.clone());
        let shared = Shared { connector, channel, http: OnceCell::new(), http_url: None.into() };
        Ok(Self {
            shared: Arc::new(shared),
            credentials: idl::Credentials::new(token.into(), None, None, None),
        })
    }

    /// The same gateway, with someone else's token.
    #[must_use]
    pub fn with_token(&self, token: &str) -> Self {
        Self {
            shared: self.shared.clone(),
            credentials: idl::Credentials::new(token.into(), None, None, None),
        }
    }

    /// Acts for `user`, with that user's rights. It takes an admin's token.
    #[must_use]
    pub fn acting_as(&self, user: &str) -> Self {
        let mut acting = self.clone();
        acting.credentials.act_as = Some(user.into());
        acting
    }

    /// Keeps only those of its roles that are among `roles`.
    #[must_use]
    pub fn limited_to(&self, roles: &BTreeSet<Role>) -> Self {
        let mut limited = self.clone();
        limited.credentials.roles = Some(roles.iter().map(Role::to_string).collect());
        limited
    }

    /// Acts for `user` with `read`, `write` and `jobs`, even if their tokens have been revoked. It
    /// takes an admin's token.
    #[must_use]
    pub fn vouching_for(&self, user: &str) -> Self {
        let mut vouching = self.acting_as(user);
        vouching.credentials.vouch = Some(true);
        vouching
    }

    /// Also the way to check a token.
    pub async fn info(&self) -> Result<Info> {
        let info = self.call(GET_INFO, idl::Empty {}).await?;
        Ok(Info {
            version: info.version,
            registry_id: info.registry_id,
            caller: Caller::new(info.user, info.roles.iter().filter_map(|role| role.parse().ok())),
            http_url: self.shared.connector.sibling_url(info.http_port as u16),
            store_uri: info.store_uri,
            cluster_engines: info.cluster_engines,
        })
    }

    async fn call<Q: TSerializable, R: TSerializable>(
        &self,
        method: Method<Q, R>,
        request: Q,
    ) -> Result<R> {
        self.shared.channel.call(method, &self.credentials, request).await
    }

    async fn call_about_job<Q: TSerializable, R: TSerializable>(
        &self,
        method: Method<Q, R>,
        request: Q,
    ) -> Result<R> {
        self.shared.channel.call_about_job(method, &self.credentials, request).await
    }

    /// A request to the HTTP listener, with this client's credentials. `route` starts with `/`.
    async fn request(
        &self,
        method: reqwest::Method,
        route: &str,
    ) -> Result<reqwest::RequestBuilder> {
        let secure = self.shared.connector.is_tls();
        let http = self.shared.http.get_or_try_init(async || http_client(secure)).await?;
        let known = self.shared.http_url.lock().await.clone();
        let base = match known {
            Some(base) => base,
            None => self.info().await?.http_url,
        };
        let request =
            http.request(method, format!("{base}{route}")).bearer_auth(&self.credentials.token);
        *self.shared.http_url.lock().await = Some(base);
        let idl::Credentials { act_as, roles, vouch, .. } = self.credentials.clone();
        // An empty value would count as none given.
        let roles = roles.map(|roles| format!("{},", roles.join(",")));
        let query = [("doas", act_as), ("roles", roles), ("vouch", vouch.map(|it| it.to_string()))];
        let query: Vec<_> = query.into_iter().filter_map(|(key, it)| Some((key, it?))).collect();
        Ok(request.query(&query))
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<reqwest::Response> {
        let sent = request.send().await;
        if sent.is_err() {
            *self.shared.http_url.lock().await = None;
        }
        checked(sent.map_err(http_error)?).await
    }
}

/// An HTTP client for Howdah's own listeners. Only a `secure` one loads the system's certificates,
/// which takes time and fails on a machine that has none.
pub fn http_client(secure: bool) -> Result<reqwest::Client> {
    use_ring();
    let builder = reqwest::Client::builder().no_proxy().connect_timeout(Duration::from_secs(10));
    if secure { builder } else { builder.tls_certs_only([]) }.build().map_err(Error::internal)
}

/// Turns a failure from one of Howdah's listeners, whose body is the error as JSON, into that error.
pub async fn checked(response: reqwest::Response) -> Result<reqwest::Response> {
    let status = response.status();
    if !status.is_client_error() && !status.is_server_error() {
        return Ok(response);
    }
    // The answer to HEAD has no body, and a proxy's is not ours.
    let kind = match status.as_u16() {
        401 => Kind::Unauthenticated,
        403 => Kind::PermissionDenied,
        404 => Kind::NotFound,
        502..=504 => Kind::Unavailable,
        _ => Kind::Internal,
    };
    let bare = Error::new(kind, format!("the server answered {status}"));
    Err(response.json().await.unwrap_or(bare))
}

/// Says why a request got no whole answer. An error from the request's own body comes out as it was.
pub fn http_error(error: reqwest::Error) -> Error {
    let server = error.url().map(|url| url.origin().ascii_serialization());
    let mut cause: &dyn std::error::Error = &error;
    while let Some(deeper) = cause.source() {
        if let Some(ours) = deeper.downcast_ref::<Error>() {
            return ours.clone();
        }
        cause = deeper;
    }
    let server = server.as_deref().unwrap_or("the server");
    let Some(mismatch) = Mismatch::behind(&error) else {
        return Error::unavailable(format!("the request to {server} broke off: {cause}"));
    };
    let next_step = match mismatch {
        Mismatch::Certificate => "renew it, or name its authority in SSL_CERT_FILE",
        Mismatch::Tls | Mismatch::Protocol => "check the port, and whether it takes http or https",
    };
    Error::internal(format!("cannot reach {server}: {} ({cause})", mismatch.describe("Howdah")))
        .lasting(next_step)
}
