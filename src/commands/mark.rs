//! `mark`: skips a step or calls it succeeded, by hand.

use std::process::ExitCode;

use clap::{Args, ValueEnum};
use howdah_common::Result;
use howdah_scheduler::{MarkRequest, State};

use crate::{
    context::CommandContext,
    follow::FollowOptions,
    output::print_json,
    preview::{self, PreviewOptions},
    signals::Interrupts,
};

#[derive(Args)]
pub struct MarkCommand {
    /// A run's id, NAME@SLOT, or a pipeline's name for its latest run
    run: String,
    step: String,
    state: MarkedState,
    /// Why, for the record
    #[arg(long, default_value = "", hide_default_value = true)]
    note: String,
    #[command(flatten)]
    preview: PreviewOptions,
    #[command(flatten)]
    follow: FollowOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum MarkedState {
    Skipped,
    Succeeded,
}

impl MarkCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        self.follow.check(context).await?;
        let scheduler = context.scheduler().await?;
        let state = match self.state {
            MarkedState::Skipped => State::Skipped,
            MarkedState::Succeeded => State::Succeeded,
        };
        let interrupts = Interrupts::catch()?;
        let dry_run = self.preview.dry_run;
        let plan_id = self.preview.plan_id.clone();
        let request = MarkRequest { state, note: self.note, dry_run, plan_id };
        let marked = scheduler.mark(&self.run, &self.step, &request).await?;
        if dry_run && self.follow.json {
            print_json(&marked)?;
            return Ok(ExitCode::SUCCESS);
        }
        if dry_run {
            marked.steps.iter().for_each(|step| outln!("{step}"));
        }
        preview::print_steps(&marked.planned_steps, &marked.notes);
        self.preview.print_id(&marked.plan_id);
        if dry_run {
            return Ok(ExitCode::SUCCESS);
        }
        self.follow.run(&scheduler, &[marked.run], interrupts).await
    }
}
