//! `pipeline trigger`: starts a run of a stored pipeline.

use std::{process::ExitCode, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use clap::Args;
use howdah_common::Result;
use howdah_scheduler::{RunOptions, new_id};

use super::run::RunFlags;
use crate::{
    context::CommandContext, follow::WaitOptions, output::plain, retry::is_outage,
    signals::Interrupts,
};

/// The reply may have been lost, and the request's key makes it safe to ask again.
const REPEATS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_factor(5.0)
    .with_max_delay(Duration::from_secs(3))
    .with_max_times(3)
    .with_jitter();

#[derive(Args)]
pub struct TriggerCommand {
    name: String,
    #[command(flatten)]
    run: RunFlags,
    /// Any text; a repeat with the same key gets the first run, and starts no other
    #[arg(long, value_name = "KEY")]
    request_key: Option<String>,
    #[command(flatten)]
    wait: WaitOptions,
}

impl TriggerCommand {
    pub async fn run(self, context: &CommandContext, json: bool) -> Result<ExitCode> {
        let scheduler = context.scheduler().await?;
        let follow = self.wait.options(context, json).await?;
        let view = scheduler.pipeline(&self.name).await?;
        let key = self.request_key.unwrap_or_else(new_id);
        let options = RunOptions {
            params: self.run.params.with_paths(&view.path_params)?,
            at: self.run.at,
            until: self.run.until,
            force: self.run.force,
            request_key: Some(key.clone()),
        };
        let interrupts = Interrupts::catch()?;
        let send = || scheduler.trigger(&self.name, &options);
        let started = match send.retry(REPEATS).when(is_outage).await {
            Err(outage) if is_outage(&outage) => {
                return Err(outage.hint(format!(
                    "the run may have started; repeat the command with `--request-key {}`",
                    plain(&key)
                )));
            }
            answer => answer?,
        };
        follow.run(&scheduler, &[started.run.id], interrupts).await
    }
}
