//! Sends a message to people, by webhook or by e-mail. It knows nothing of runs, and tries once.
//!
//! Invariant: `Ok` means that the service took the message. No error holds a URL or a secret.

mod formats;
mod mail;
mod message;
mod plain_text;
mod webhook;

pub(crate) use mail::{MailServer, mailbox};
pub(crate) use message::{OutgoingMessage, SEND_TIMEOUT};
pub(crate) use webhook::{RetryAfter, Webhook};
