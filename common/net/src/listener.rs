//! A listening port, in plain text or over TLS.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use howdah_common::{Error, Result};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket},
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::tls::Tls;

/// Deep enough that a burst of a thousand connections is not made to retry.
const BACKLOG: u32 = 4096;
const MAX_CONNECTIONS: usize = 10_000;
/// For a TLS handshake, and for an HTTP request's head.
const GREETING_TIME: Duration = Duration::from_secs(60);

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}
pub type Stream = Box<dyn Io>;

/// The content of `HOME/endpoints.json`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoints {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thrift: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub web: Option<String>,
}

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<Tls>,
}

impl Listener {
    pub fn bind(address: SocketAddr, tls: Option<Tls>) -> Result<Self> {
        let listen = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.set_keepalive(true)?;
            socket.set_nodelay(true)?;
            socket.bind(address)?;
            let socket = socket.listen(BACKLOG)?;
            socket.local_addr().map(|address| Self { socket, address, tls })
        };
        listen().map_err(|error| Error::from(error).context(format!("cannot listen on {address}")))
    }

    /// A free port on loopback, for parts of one process to talk to each other.
    pub fn private() -> Result<Self> {
        Self::bind((Ipv4Addr::LOCALHOST, 0).into(), None)
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    pub fn is_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// How this machine's programs reach it: `host:port`, or `tls://host:port`.
    pub fn address(&self) -> String {
        format!("{}{}", if self.is_tls() { "tls://" } else { "" }, self.host_and_port())
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.is_tls() { "https" } else { "http" }, self.host_and_port())
    }

    fn host_and_port(&self) -> String {
        let ip = match self.address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            ip => ip,
        };
        match &self.tls {
            Some(tls) => format!("{}:{}", tls.host, self.port()),
            None => SocketAddr::new(ip, self.port()).to_string(),
        }
    }

    /// Gives each connection a task. Dropping the future closes the port and every connection.
    pub async fn serve<F: Future<Output = ()> + Send + 'static>(
        self,
        converse: impl FnOnce(Stream) -> F + Clone + Send + 'static,
    ) {
        let mut connections = JoinSet::new();
        loop {
            let accepted = tokio::select! {
                accepted = self.socket.accept() => accepted,
                Some(_) = connections.join_next() => continue,
            };
            let socket = match accepted {
                Ok((socket, _)) if connections.len() < MAX_CONNECTIONS => socket,
                Ok((_, peer)) => {
                    tracing::warn!(%peer, "refused: {MAX_CONNECTIONS} connections are open");
                    continue;
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let tls = self.tls.clone();
            let converse = converse.clone();
            connections.spawn(async move {
                let stream: Stream = match tls {
                    None => Box::new(socket),
                    Some(tls) => match timeout(GREETING_TIME, tls.acceptor.accept(socket)).await {
                        Ok(Ok(secured)) => Box::new(secured),
                        _ => return,
                    },
                };
                converse(stream).await;
            });
        }
    }

    /// Requests carry this listener's [`Scheme`] in their extensions.
    pub async fn serve_http(self, routes: axum::Router) {
        let routes =
            routes.layer(axum::Extension(Scheme(if self.is_tls() { "https" } else { "http" })));
        // Builds the routes once, not for each request.
        let service = TowerToHyperService::new(routes.with_state(()));
        self.serve(async move |stream| {
            let mut http = hyper::server::conn::http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(GREETING_TIME);
            if let Err(error) = http.serve_connection(TokioIo::new(stream), service).await {
                tracing::debug!(%error, "an HTTP connection broke");
            }
        })
        .await;
    }
}

/// `http` or `https`.
#[derive(Clone, Copy, Debug)]
pub struct Scheme(pub &'static str);
