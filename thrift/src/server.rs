//! A Thrift server with a task, not a thread, for each connection.

use std::{io, sync::Arc, time::Duration};

use async_trait::async_trait;
use howdah_common::{Error, Kind, Result};
use howdah_net::Listener;
use thrift::{
    ApplicationError, ApplicationErrorKind,
    protocol::{TMessageIdentifier, TMessageType, TOutputProtocol, TSerializable},
};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::Semaphore,
    time::timeout,
};

use crate::{
    envelope,
    framing::{Inbox, ThriftMessage, Transport, malformed},
    idl::Credentials,
    method::Method,
};

/// For a message that has begun to arrive, and for its reply to leave.
const TRANSFER_TIME: Duration = Duration::from_secs(60);
const LARGE_MESSAGE_BUDGET: usize = 256 << 20;

#[async_trait]
pub trait ThriftService: Send + Sync + 'static {
    /// `None` when there is no method of that name.
    async fn answer(&self, call: &ThriftCall) -> Result<Option<ThriftReply>>;
}

pub struct ThriftCall {
    header: TMessageIdentifier,
    message: ThriftMessage,
}

type Write = dyn Fn(&mut dyn TOutputProtocol) -> thrift::Result<()> + Send;

pub struct ThriftReply(Box<Write>);

impl ThriftCall {
    pub fn name(&self) -> &str {
        &self.header.name
    }

    pub fn credentials(&self) -> Result<Credentials> {
        let missing = || Error::new(Kind::Unauthenticated, "the call has no credentials");
        self.argument(envelope::CREDENTIALS)?.ok_or_else(missing)
    }

    /// Decodes this call as one of `method`, and answers it with `handler`.
    pub async fn handle<Q: TSerializable, R: TSerializable + Send + 'static, F>(
        &self,
        _method: Method<Q, R>,
        handler: impl FnOnce(Q) -> F,
    ) -> Result<Option<ThriftReply>>
    where
        F: Future<Output = Result<R>>,
    {
        let missing = || Error::invalid(format!("`{}` needs its `request` argument", self.name()));
        let request = self.argument(envelope::REQUEST)?.ok_or_else(missing)?;
        let reply = handler(request).await?;
        Ok(Some(ThriftReply(Box::new(move |out| reply.write_to_out_protocol(out)))))
    }

    fn argument<T: TSerializable>(&self, id: i16) -> Result<Option<T>> {
        let mut bytes = &self.message.bytes[..];
        let mut read = || {
            let mut input = self.message.transport.reader(&mut bytes, self.message.bytes.len())?;
            input.read_message_begin()?;
            let found = envelope::seek(&mut *input, |field| field == id)?;
            found.map(|_| T::read_from_in_protocol(&mut *input)).transpose()
        };
        read().map_err(malformed)
    }

    fn open(message: ThriftMessage) -> Result<Self> {
        let mut bytes = &message.bytes[..];
        let reader = message.transport.reader(&mut bytes, message.bytes.len());
        let header = reader.and_then(|mut input| input.read_message_begin()).map_err(malformed)?;
        Ok(Self { header, message })
    }

    fn encode(&self, answer: Result<Option<ThriftReply>>) -> Result<Vec<u8>> {
        let transport = self.message.transport;
        let reply = |write_result: envelope::Writer<'_>| {
            let header =
                TMessageIdentifier { message_type: TMessageType::Reply, ..self.header.clone() };
            transport
                .encode(|out| out.write_message_begin(&header).and_then(|()| write_result(out)))
        };
        let encoded = answer.and_then(|answer| match answer {
            Some(ThriftReply(value)) => {
                reply(&|out| envelope::write(out, &[(envelope::SUCCESS, &value)]))
            }
            None => {
                let unknown = format!("there is no method `{}`", self.name());
                exception(transport, &self.header, ApplicationErrorKind::UnknownMethod, unknown)
            }
        });
        encoded.or_else(|error| reply(&|out| envelope::write_error(out, error.clone())))
    }
}

fn exception(
    transport: Transport,
    call: &TMessageIdentifier,
    kind: ApplicationErrorKind,
    message: String,
) -> Result<Vec<u8>> {
    transport.encode(|out| {
        out.write_message_begin(&TMessageIdentifier {
            message_type: TMessageType::Exception,
            ..call.clone()
        })?;
        thrift::Error::write_application_error_to_out_protocol(
            &ApplicationError::new(kind, message),
            out,
        )
    })
}

/// Serves until the future is dropped, which closes every connection.
pub async fn serve(listener: Listener, service: Arc<dyn ThriftService>) {
    let budget = Arc::new(Semaphore::new(LARGE_MESSAGE_BUDGET));
    let converse = move |stream| converse(stream, Inbox::sharing(budget), service);
    listener.serve(converse).await;
}

pub(crate) async fn converse(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    mut inbox: Inbox,
    service: Arc<dyn ThriftService>,
) {
    while inbox.begins(&mut stream).await {
        let Ok(received) = timeout(TRANSFER_TIME, inbox.receive(&mut stream)).await else { return };
        let call = match received.and_then(ThriftCall::open) {
            Ok(call) => call,
            // Where the next message starts is unknown, so say why and hang up.
            Err(error) => {
                if let Some(transport) = inbox.transport()
                    && let Ok(refusal) = protocol_error(transport, error)
                {
                    let _ = send(&mut stream, &refusal).await;
                }
                return;
            }
        };
        let reply = call.encode(service.answer(&call).await);
        // Gives its memory back to the budget, however slowly the reply leaves.
        drop(call);
        let Ok(reply) = reply else { return };
        if send(&mut stream, &reply).await.is_err() {
            return;
        }
    }
}

fn protocol_error(transport: Transport, error: Error) -> Result<Vec<u8>> {
    let header = TMessageIdentifier::new("", TMessageType::Exception, 0);
    exception(transport, &header, ApplicationErrorKind::ProtocolError, error.message)
}

async fn send(stream: &mut (impl AsyncWrite + Unpin), reply: &[u8]) -> io::Result<()> {
    let sending = async {
        stream.write_all(reply).await?;
        stream.flush().await
    };
    timeout(TRANSFER_TIME, sending).await?
}

#[cfg(test)]
mod tests;
