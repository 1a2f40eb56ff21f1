//! What every channel takes.

use std::time::Duration;

use serde_json::{Value, json};

use crate::ids::new_id;

/// For one try.
pub(crate) const SEND_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(crate) struct OutgoingMessage {
    /// The same at each try, so that a receiver can drop a repeat.
    pub id: String,
    /// Plain text that anyone may have written, as is `text`.
    pub subject: String,
    pub text: String,
    /// It is shown as a link, so it must come from the settings.
    pub link: Option<String>,
    /// The body for a `json` webhook.
    pub as_json: Value,
}

impl OutgoingMessage {
    pub fn plain(subject: &str, text: &str) -> Self {
        let id = new_id();
        let as_json = json!({ "id": id, "subject": subject, "text": text });
        Self { id, subject: subject.into(), text: text.into(), link: None, as_json }
    }
}
