//! The server, over pipes in memory.

use std::sync::Arc;

use async_trait::async_trait;
use howdah_common::{Error, Kind, Result};
use proptest::prelude::*;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream},
    sync::Semaphore,
};

use super::{ThriftCall, ThriftReply, ThriftService, converse};
use crate::{
    channel::{decode_reply, encode_call},
    framing::{Inbox, Transport},
    idl::*,
    methods::{SUBMIT_JOB, WRITE_FILE},
};

const TRANSPORTS: [Transport; 4] = [
    Transport { compact: false, framed: false },
    Transport { compact: false, framed: true },
    Transport { compact: true, framed: false },
    Transport { compact: true, framed: true },
];

/// Fails every call with what it decoded.
struct Echo;

#[async_trait]
impl ThriftService for Echo {
    async fn answer(&self, call: &ThriftCall) -> Result<Option<ThriftReply>> {
        let token = call.credentials()?.token;
        match call.name() {
            "writeFile" => {
                call.handle(WRITE_FILE, async |file| {
                    Err(Error::not_found(format!("{token} {}", file.data.len())))
                })
                .await
            }
            "submitJob" => {
                let decode = async |submit: SubmitRequest| {
                    Err(Error::not_found(howdah_common::JobSpec::try_from(submit.job)?.name))
                };
                call.handle(SUBMIT_JOB, decode).await
            }
            _ => Ok(None),
        }
    }
}

fn connect(pipe_bytes: usize, budget: usize) -> (DuplexStream, tokio::task::JoinHandle<()>) {
    let (client, server) = tokio::io::duplex(pipe_bytes);
    let inbox = Inbox::sharing(Arc::new(Semaphore::new(budget)));
    (client, tokio::spawn(converse(server, inbox, Arc::new(Echo))))
}

fn call(transport: Transport, name: &str, length: usize) -> Vec<u8> {
    let request = WriteFileRequest::new("/a".into(), vec![7; length], true);
    encode_call(transport, name, &Credentials::new("t".into(), None, None, None), &request).unwrap()
}

async fn next_error(inbox: &mut Inbox, stream: &mut DuplexStream) -> Error {
    decode_reply::<Empty>(&inbox.receive(stream).await.unwrap()).unwrap_err()
}

#[tokio::test]
async fn every_transport_survives_an_unknown_method_and_any_packet_size() {
    for (transport, pipe_bytes, length) in
        TRANSPORTS.into_iter().flat_map(|t| [(t, 1, 300), (t, 1 << 16, 3 << 20)])
    {
        let (mut client, _) = connect(pipe_bytes, 8 << 20);
        let mut inbox = Inbox::default();
        client.write_all(&call(transport, "nonsense", 1)).await.unwrap();
        assert!(next_error(&mut inbox, &mut client).await.message.contains("no method `nonsense`"));
        // Five large calls fit a budget of two only if each gives its memory back.
        for _ in 0..5 {
            client.write_all(&call(transport, "writeFile", length)).await.unwrap();
            assert_eq!(
                next_error(&mut inbox, &mut client).await,
                Error::not_found(format!("t {length}"))
            );
        }
        assert_eq!(inbox.transport(), Some(transport));
    }
}

#[tokio::test]
async fn calls_sent_together_are_answered_in_order() {
    for transport in TRANSPORTS {
        let (mut client, _) = connect(4096, 0);
        let both = [call(transport, "writeFile", 1), call(transport, "writeFile", 2)].concat();
        client.write_all(&both).await.unwrap();
        let mut inbox = Inbox::default();
        assert_eq!(next_error(&mut inbox, &mut client).await.message, "t 1");
        assert_eq!(next_error(&mut inbox, &mut client).await.message, "t 2");
    }
}

#[tokio::test]
async fn a_claimed_size_is_refused_without_waiting_for_its_bytes() {
    let header = b"\x80\x01\x00\x01\x00\x00\x00\x01m\x00\x00\x00\x00".as_slice();
    let claims = [
        b"\x7f\xff\xff\xff\x80".to_vec(),
        [header, b"\x0f\x00\x01\x0a\x7f\xff\xff\xff"].concat(),
        [header, b"\x0b\x00\x01\x7f\xff\xff\xff"].concat(),
        [header, &b"\x0c\x00\x01".repeat(100)].concat(),
    ];
    for claim in claims {
        let (mut client, server) = connect(4096, 0);
        client.write_all(&claim).await.unwrap();
        let refusal = next_error(&mut Inbox::default(), &mut client).await;
        assert_eq!(refusal.kind, Kind::Unsupported, "{refusal}");
        server.await.unwrap();
    }
}

#[tokio::test]
async fn large_messages_are_refused_once_the_budget_is_spent() {
    let (mut client, _) = connect(1 << 20, 64 << 10);
    client.write_all(&call(TRANSPORTS[1], "writeFile", 500 << 10)).await.unwrap();
    assert!(
        next_error(&mut Inbox::default(), &mut client).await.message.contains("too many large")
    );
}

#[test]
fn an_unknown_kind_of_job_is_an_error() {
    use thrift::protocol::{TBinaryInputProtocol, TSerializable};

    let member_99 = b"\x0c\x00\x63\x00\x00".as_slice();
    let read = Work::read_from_in_protocol(&mut TBinaryInputProtocol::new(member_99, true));
    assert!(format!("{:?}", read.unwrap_err()).contains("does not know"));
}

fn submit_call(transport: Transport) -> Vec<u8> {
    let request =
        SubmitRequest::new("key".into(), crate::convert::tests::every_job().remove(0).into(), None);
    encode_call(transport, "submitJob", &Credentials::new("t".into(), None, None, None), &request)
        .unwrap()
}

proptest! {
    // `PROPTEST_CASES` makes this a long fuzz run.
    #[test]
    fn damaged_messages_never_panic_or_hang(
        transport in prop::sample::select(TRANSPORTS.to_vec()),
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..4),
        cut in prop::option::weighted(0.2, any::<prop::sample::Index>()),
    ) {
        let mut bytes = submit_call(transport);
        for (at, value) in damage {
            *at.get_mut(&mut bytes) = value;
        }
        bytes.truncate(cut.map_or(usize::MAX, |at| at.index(bytes.len())));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let answered = runtime.block_on(async {
            let (mut client, server) = connect(1 << 16, 0);
            client.write_all(&bytes).await.unwrap();
            client.shutdown().await.unwrap();
            let answered = client.read_to_end(&mut Vec::new()).await.unwrap();
            server.await.map(|()| answered)
        });
        prop_assert!(answered.unwrap() < 1 << 16);
    }
}
