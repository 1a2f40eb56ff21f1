//! One TCP connection to HiveServer2, with SASL's framing or none.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpStream},
    sync::{Arc, Mutex},
    time::Duration,
};

use howdah_common::{Error, Result};
use rustix::net::sockopt;
use thrift::protocol::TSerializable;
use tokio::{task::spawn_blocking, time::timeout};

use super::{
    message::{MAX_REPLY_BYTES, encode_call, frame, lost, read_reply, too_large},
    sasl::{self, Seal},
};
use crate::settings::HiveServer;

const CONNECT_TIME: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(30);

/// The first byte of every message in Thrift's binary protocol.
const THRIFT_MARK: u8 = 0x80;

/// Its errors are `Unavailable` when the connection is lost.
pub struct HiveConnection {
    address: String,
    wire: Arc<Mutex<Wire>>,
    socket: TcpStream,
}

impl HiveConnection {
    pub async fn open(server: &HiveServer, user: &str) -> Result<Self> {
        let address = &server.address;
        let unreachable = |cause: io::Error| {
            Error::unavailable(format!("cannot reach HiveServer2 at {address}: {cause}"))
                .hint("check that it runs, and `[hive] url`")
                .caused_by(cause)
        };
        let connection = Self::connect(address, server.sasl).await.map_err(unreachable)?;
        if server.sasl {
            connection.log_in(server, user).await?;
        }
        Ok(connection)
    }

    async fn log_in(&self, server: &HiveServer, user: &str) -> Result<()> {
        let ticket = match &server.kerberos {
            Some(kerberos) => {
                Some((kerberos.login.initiate(&kerberos.principal).await?, kerberos.protection))
            }
            None => None,
        };
        let user = user.to_owned();
        let password = server.password.clone();
        let greeting = self.with_wire(move |wire| {
            // Nothing is buffered yet, and the exchange reads no further than its own end.
            let socket = wire.stream.get_mut();
            match ticket {
                Some(((context, token), least)) => {
                    wire.seal = sasl::gssapi(socket, context, &token, least)?;
                    Ok(())
                }
                None => sasl::plain(socket, &user, &password),
            }
        });
        timeout(CONNECT_TIME, greeting).await.map_err(|_| {
            Error::unavailable(format!(
                "HiveServer2 at {} does not answer a SASL greeting \
                 (if it uses NOSASL, add `;auth=noSasl` to `[hive] url`)",
                self.address
            ))
        })?
    }

    async fn connect(address: &str, framed: bool) -> io::Result<Self> {
        let socket = timeout(CONNECT_TIME, tokio::net::TcpStream::connect(address)).await??;
        let socket = socket.into_std()?;
        socket.set_nonblocking(false)?;
        socket.set_nodelay(true)?;
        // A call may take any time, so only this notices a server whose machine is gone.
        sockopt::set_socket_keepalive(&socket, true)?;
        sockopt::set_tcp_keepidle(&socket, KEEPALIVE)?;
        sockopt::set_tcp_keepintvl(&socket, KEEPALIVE)?;
        let wire = Wire { stream: BufReader::new(socket.try_clone()?), framed, seal: None };
        Ok(Self { address: address.into(), wire: Arc::new(Mutex::new(wire)), socket })
    }

    /// `hiveserver2.thrift` lists each method's request and reply.
    pub async fn call<R: TSerializable + Send + 'static>(
        &self,
        method: &'static str,
        request: impl TSerializable + Send + 'static,
    ) -> Result<R> {
        self.with_wire(move |wire| wire.call(method, &request)).await
    }

    async fn with_wire<T: Send + 'static>(
        &self,
        exchange: impl FnOnce(&mut Wire) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let wire = self.wire.clone();
        let done = spawn_blocking(move || {
            exchange(&mut *wire.lock().map_err(|error| Error::internal(error.to_string()))?)
        });
        done.await?.map_err(|error| error.context(format!("HiveServer2 at {}", self.address)))
    }
}

impl Drop for HiveConnection {
    /// Frees a thread that still waits for a reply.
    fn drop(&mut self) {
        self.socket.shutdown(Shutdown::Both).ok();
    }
}

struct Wire {
    stream: BufReader<TcpStream>,
    framed: bool,
    seal: Option<Seal>,
}

impl Wire {
    fn call<R: TSerializable>(&mut self, method: &str, request: &impl TSerializable) -> Result<R> {
        let mut message = encode_call(method, request).map_err(Error::internal)?;
        if !self.framed {
            self.send(&message)?;
            self.expect_bare_thrift()?;
            return read_reply(&mut self.stream, method);
        }
        if let Some(seal) = &mut self.seal {
            message = seal.close(&message)?;
        }
        self.send(&frame(&message))?;
        let length = u64::from(u32::from_be_bytes(self.receive()?));
        let Some(seal) = &mut self.seal else { return read_reply(&mut self.stream, method) };
        if length > MAX_REPLY_BYTES {
            return Err(too_large());
        }
        let mut sealed = Vec::new();
        (&mut self.stream).take(length).read_to_end(&mut sealed).map_err(lost)?;
        read_reply(&seal.open(&sealed)?[..], method)
    }

    fn expect_bare_thrift(&mut self) -> Result<()> {
        let arrived = self.stream.fill_buf().map_err(lost)?;
        if arrived.first().is_some_and(|&byte| byte != THRIFT_MARK) {
            return Err(Error::invalid("it does not speak NOSASL")
                .lasting("remove `;auth=noSasl` from `[hive] url`, and check the port"));
        }
        Ok(())
    }

    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.stream.get_mut().write_all(bytes).map_err(lost)
    }

    fn receive<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.stream.read_exact(&mut bytes).map(|()| bytes).map_err(lost)
    }
}
