//! `cancel`: stops a run.

use std::process::ExitCode;

use clap::Args;
use howdah_common::Result;

use crate::{
    context::CommandContext,
    follow::{FollowOptions, wait_for_end},
    output::print_json,
};

#[derive(Args)]
pub struct CancelCommand {
    /// A run's id, NAME@SLOT, or a pipeline's name for its latest run
    run: String,
    #[command(flatten)]
    follow: FollowOptions,
}

impl CancelCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        self.follow.check(context).await?;
        let scheduler = context.scheduler().await?;
        let mut view = scheduler.cancel(&self.run).await?;
        if !self.follow.detach {
            view = wait_for_end(&scheduler, &view.run.id).await?;
        }
        let run = &view.run;
        if self.follow.json {
            print_json(&view)?;
        } else if run.has_ended() {
            errln!("Run {} of {} has ended: {}.", run.id, run.pipeline, run.verdict());
        } else {
            errln!("Run {} of {} is being cancelled.", run.id, run.pipeline);
        }
        Ok(ExitCode::SUCCESS)
    }
}
