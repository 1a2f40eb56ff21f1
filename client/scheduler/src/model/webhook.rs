//! A webhook on loopback, which listens only while the model runs a `notify` step.

use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

pub(super) const CONNECTION: &str = "hook";

pub(super) struct Webhook(TcpListener);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Message {
    /// Its `Idempotency-Key`.
    pub id: String,
    pub text: String,
}

/// A message whose sender waits for the answer.
pub(super) struct Delivery {
    pub message: Message,
    stream: BufReader<TcpStream>,
}

impl Webhook {
    pub async fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.0.local_addr().unwrap())
    }

    pub async fn receive(&self) -> Delivery {
        let mut stream = BufReader::new(self.0.accept().await.unwrap().0);
        let mut id = String::new();
        let mut body = Vec::new();
        loop {
            let mut line = String::new();
            stream.read_line(&mut line).await.unwrap();
            match line.trim_end().split_once(": ") {
                Some(("idempotency-key", value)) => id = value.into(),
                Some(("content-length", value)) => body.resize(value.parse().unwrap(), 0),
                _ if line.trim_end().is_empty() => break,
                _ => {}
            }
        }
        stream.read_exact(&mut body).await.unwrap();
        let body: Value = serde_json::from_slice(&body).unwrap();
        Delivery { message: Message { id, text: body["text"].as_str().unwrap().into() }, stream }
    }
}

impl Delivery {
    pub async fn accept(mut self) {
        self.stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
    }
}
