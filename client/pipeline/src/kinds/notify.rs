//! The `notify` step.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Field, KeyProblem, KindFacts, List, Literal, StepKind, Task, Usage, is_template,
    limits::MAX_ALERTS,
};

const MAX_MESSAGE_BYTES: usize = 256 << 10;

/// Sends a message by e-mail, to a webhook, or both.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("x-first" = ["email", "webhook", "subject", "text"]))]
pub struct Notify {
    /// Recipients, one address each.
    pub email: List<String>,
    /// The name of a connection in `howdah.toml` that holds the URL.
    pub webhook: Option<String>,
    /// The default names the run and the step.
    pub subject: Option<Literal>,
    /// Plain text.
    pub text: Option<Literal>,
}

impl StepKind for Notify {
    fn about() -> KindFacts {
        KindFacts { summary: "Send a message", leaves_result: false, data_key: None }
    }

    fn task(&self) -> Task<'_> {
        Task::Notify
    }

    fn fields(&mut self) -> Vec<Field<'_>> {
        let mut fields = Field::list("email", Usage::Message, &mut self.email);
        for (key, words) in [("subject", &mut self.subject), ("text", &mut self.text)] {
            fields
                .extend(words.as_mut().map(|words| Field::new(key, Usage::Message, &mut words.0)));
        }
        fields
    }

    fn problems(&self) -> Vec<KeyProblem> {
        let mut problems = Vec::new();
        if self.email.is_empty() && self.webhook.is_none() {
            let problem = KeyProblem::new("", "the message goes nowhere");
            problems.push(problem.hint("give `email` or `webhook`"));
        }
        if self.subject.is_none() && self.text.is_none() {
            let problem = KeyProblem::new("", "the message says nothing");
            problems.push(problem.hint("give `subject` or `text`"));
        }
        if self.webhook.as_deref().is_some_and(|name| is_template(name) || name.contains("://")) {
            let problem = KeyProblem::new("webhook", "`webhook` is the name of a connection");
            problems.push(problem.hint("put the URL under [connections.NAME] in howdah.toml"));
        }
        if self.email.len() > MAX_ALERTS {
            let message = format!("a message has up to {MAX_ALERTS} recipients");
            problems.push(KeyProblem::over_limit("email", message).hint("use a mailing list"));
        }
        let bytes: usize = self.subject.iter().chain(&self.text).map(|words| words.len()).sum();
        if bytes > MAX_MESSAGE_BYTES {
            let message = format!("the message is over {} KiB", MAX_MESSAGE_BYTES >> 10);
            problems.push(KeyProblem::over_limit("text", message).hint("send a file's path"));
        }
        problems
    }
}
