//! Runs an attempt of a `notify` step through crashes, and checks what its webhook gets.

use howdah_common::{Error, Kind, Result};
use rand::RngExt;

use super::{
    gateway::take_message,
    webhook::Message,
    world::{Luck, World},
};
use crate::{
    Outcome,
    tasks::{self, TaskContext},
};

impl World<'_> {
    /// `resume` gives the attempt as a scheduler that takes it over would have it. Also gives the
    /// message, which the webhook has taken even if the attempt fails.
    pub async fn notify(
        &mut self,
        resume: impl Fn() -> TaskContext,
        luck: Luck,
    ) -> (Result<Outcome>, Option<Message>) {
        let mut sent: Option<Message> = None;
        let mut has_ended = false;
        loop {
            let context = resume();
            context.catch_up().await.unwrap();
            let name = &context.id.step;
            let chance = if luck == Luck::Good { 99 } else { self.random.random_range(0..100) };
            let mut task = Box::pin(tasks::run(&context));
            let delivery = tokio::select! {
                ending = &mut task => return (Ok(ending.unwrap()), sent),
                delivery = self.home.webhook.receive() => delivery,
            };
            let message = delivery.message.clone();
            assert!(!has_ended, "sent again: `{name}`, though its delivery was recorded");
            let kept = self.failures.get(&(context.run.id.clone(), name.clone()));
            let kept = kept.and_then(|failure| failure.message.as_ref());
            let earlier = sent.as_ref().or(kept.filter(|kept| kept.text == message.text));
            assert!(earlier.is_none_or(|it| *it == message), "sent under two ids: `{name}`");
            take_message(&context, &message);
            sent = Some(message);
            match chance {
                0..20 => self.transcript.push(format!("    a crash as `{name}` sends")),
                20..45 => return (Err(Error::new(Kind::JobFailed, "no answer came")), sent),
                _ => {
                    delivery.accept().await;
                    let outcome = task.await.unwrap();
                    if chance >= 65 {
                        return (Ok(outcome), sent);
                    }
                    self.transcript.push(format!("    a crash before `{name}` reports"));
                    has_ended = true;
                }
            }
        }
    }
}
