//! Mutated streams of calls, through framing and decoding.

use std::sync::Arc;

use async_trait::async_trait;
use howdah_common::{Error, JobSpec, Result};
use howdah_fuzz::Fuzz;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::{
    ThriftCall, ThriftReply, ThriftService,
    channel::encode_call,
    convert::tests::every_job,
    framing::{Inbox, Transport},
    idl::{Credentials, SubmitRequest},
    methods::SUBMIT_JOB,
    server::converse,
};

/// Fields, lists, maps and lengths, in the binary protocol and then the compact one.
#[rustfmt::skip]
const DICTIONARY: &[&str] = &[
    "\x0c\0\x01…\0", "\x0f\0\x01", "\x0f\0\0\0\x01", "\x0d\0\x01\x0b\x0b", "\x02\0\x09\x01",
    "\0\x01\x7f\x7f", "\x7f\x7f\x7f\x7f", "\0",
    "\x1c…\0", "\x19", "\x1b", "\x11", "\x71", "\x1d", "\x18\x01a", "\u{7ff}", "\u{10ffff}",
];

struct Decoder;

#[async_trait]
impl ThriftService for Decoder {
    async fn answer(&self, call: &ThriftCall) -> Result<Option<ThriftReply>> {
        call.credentials()?;
        let decode = async |submit: SubmitRequest| {
            Err(Error::not_found(JobSpec::try_from(submit.job)?.name))
        };
        call.handle(SUBMIT_JOB, decode).await
    }
}

/// Each kind of job in each transport, twice in a row.
fn samples() -> Vec<Vec<u8>> {
    let credentials = Credentials::new("t".into(), None, None, None);
    let mut samples = Vec::new();
    for job in every_job() {
        let request = SubmitRequest::new("key".into(), job.into(), None);
        for (compact, framed) in [(false, false), (false, true), (true, false), (true, true)] {
            let transport = Transport { compact, framed };
            samples.push(
                encode_call(transport, "submitJob", &credentials, &request).unwrap().repeat(2),
            );
        }
    }
    samples
}

async fn messages(mut stream: impl AsyncRead + Unpin) -> Vec<Vec<u8>> {
    let mut inbox = Inbox::default();
    let mut found = Vec::new();
    while let Ok(message) = inbox.receive(&mut stream).await {
        found.push(message.bytes);
    }
    found
}

#[test]
fn streams() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    Fuzz::new(samples(), DICTIONARY).bytes(|bytes| {
        runtime.block_on(async {
            let whole = messages(bytes).await;
            let cut =
                bytes.iter().map(|byte| usize::from(*byte)).sum::<usize>() % (bytes.len() + 1);
            let (first, second) = bytes.split_at(cut);
            assert!(whole == messages(first.chain(second)).await, "a cut at {cut} changed them");

            let mut replies = Vec::new();
            converse(tokio::io::join(bytes, &mut replies), Inbox::default(), Arc::new(Decoder))
                .await;
            // A refusal of the rest may follow, and a message with no sound header ends all.
            let replies = messages(&replies[..]).await.len();
            assert!((whole.len().min(1)..=whole.len() + 1).contains(&replies), "{replies} replies");
        });
    });
}
