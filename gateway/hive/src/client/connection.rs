//! One TCP connection to HiveServer2, with SASL's framing or none.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpStream},
    sync::{Arc, Mutex},
    time::Duration,
};

use howdah_common::{Error, Kind, Result};
use rustix::net::sockopt;
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TInputProtocol, TMessageIdentifier, TMessageType,
    TOutputProtocol,
};
use tokio::{task::spawn_blocking, time::timeout};

use super::{
    sasl::{self, Seal},
    value::Value,
};
use crate::settings::Server;

const CONNECT_TIME: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(30);
const MAX_REPLY_BYTES: u64 = 256 << 20;

/// The first byte of every message in Thrift's binary protocol.
const THRIFT_MARK: u8 = 0x80;

/// Its errors are `Unavailable` when the connection is lost.
pub struct Connection {
    address: String,
    wire: Arc<Mutex<Wire>>,
    socket: TcpStream,
}

impl Connection {
    pub async fn open(server: &Server, user: &str) -> Result<Self> {
        let address = &server.address;
        let unreachable = |cause: io::Error| {
            Error::unavailable(format!("cannot reach HiveServer2 at {address}: {cause}"))
                .hint("check that it runs, and `[hive] url`")
        };
        let connection = Self::connect(address, server.sasl).await.map_err(unreachable)?;
        if server.sasl {
            connection.log_in(server, user).await?;
        }
        Ok(connection)
    }

    async fn log_in(&self, server: &Server, user: &str) -> Result<()> {
        let ticket = match &server.kerberos {
            Some(kerberos) => {
                Some((kerberos.login.initiate(&kerberos.principal).await?, kerberos.protection))
            }
            None => None,
        };
        let (user, password) = (user.to_owned(), server.password.clone());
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

    pub async fn call(&self, method: &'static str, request: Value) -> Result<Value> {
        self.with_wire(move |wire| wire.call(method, request)).await
    }

    async fn with_wire<T: Send + 'static>(
        &self,
        exchange: impl FnOnce(&mut Wire) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let wire = self.wire.clone();
        let done = spawn_blocking(move || {
            exchange(&mut *wire.lock().map_err(|poisoned| Error::internal(poisoned.to_string()))?)
        });
        done.await?.map_err(|error| error.context(format!("HiveServer2 at {}", self.address)))
    }
}

impl Drop for Connection {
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
    fn call(&mut self, method: &str, request: Value) -> Result<Value> {
        let mut message = Vec::new();
        let mut output = TBinaryOutputProtocol::new(&mut message, true);
        output
            .write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, 0))
            .and_then(|()| Value::of([(1, request)]).write(&mut output))
            .map_err(Error::internal)?;
        if let Some(seal) = &mut self.seal {
            message = seal.close(&message)?;
        }
        if self.framed {
            self.send(&frame(&message))?;
            let length = u64::from(u32::from_be_bytes(self.receive()?));
            if let Some(seal) = &mut self.seal {
                if length > MAX_REPLY_BYTES {
                    return Err(too_large());
                }
                let mut sealed = Vec::new();
                (&mut self.stream).take(length).read_to_end(&mut sealed).map_err(lost)?;
                return read_reply(&seal.open(&sealed)?[..], method);
            }
        } else {
            self.send(&message)?;
            if self
                .stream
                .fill_buf()
                .map_err(lost)?
                .first()
                .is_some_and(|&byte| byte != THRIFT_MARK)
            {
                return Err(Error::invalid("it does not speak NOSASL")
                    .lasting("remove `;auth=noSasl` from `[hive] url`, and check the port"));
            }
        }
        read_reply(&mut self.stream, method)
    }

    fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.stream.get_mut().write_all(bytes).map_err(lost)
    }

    fn receive<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.stream.read_exact(&mut bytes).map(|()| bytes).map_err(lost)
    }
}

/// A message shows its own end.
fn read_reply(source: impl Read, method: &str) -> Result<Value> {
    let mut limited = source.take(MAX_REPLY_BYTES);
    let mut input = TBinaryInputProtocol::new(&mut limited, true);
    let reply = input.read_message_begin().and_then(|head| Ok((head, Value::read(&mut input)?)));
    match reply {
        Ok((head, Value::Struct(mut fields))) if head.message_type == TMessageType::Reply => {
            fields.remove(&0).ok_or_else(|| Error::internal(format!("{method} gave no result")))
        }
        Ok((_, fault)) => Err(Error::internal(format!("{method} failed: {}", fault.text_at(&[1])))),
        Err(_) if limited.limit() == 0 => Err(too_large()),
        Err(thrift::Error::Transport(cause)) => Err(lost(cause)),
        Err(cause) => Err(lost(format!("{cause:?}"))),
    }
}

fn too_large() -> Error {
    Error::new(Kind::LimitExceeded, "one batch of rows is over 256 MiB")
        .hint("give each column a plain name and a type, so that Hive writes the result itself")
}

pub fn frame(payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes(), payload].concat()
}

pub fn lost(cause: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("the connection was lost ({cause})"))
}
