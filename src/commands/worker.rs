//! `howdah worker`.

use std::{num::NonZero, process::ExitCode};

use clap::Args;
use howdah_common::Result;
use howdah_mapreduce::{MapReduceSettings, run_workers};
use tokio_util::sync::CancellationToken;

use crate::{context::CommandContext, signals::Interrupts};

#[derive(Args)]
pub struct WorkerCommand {
    /// How many tasks to run at once
    #[arg(long, value_name = "N", default_value = "1")]
    workers: NonZero<usize>,
}

impl WorkerCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        let mut interrupts = Interrupts::catch()?;
        let settings = MapReduceSettings {
            workers: Some(self.workers.get()),
            ..context.settings.mapreduce.clone()
        };
        let stop = CancellationToken::new();
        let stop_on_interrupt = async {
            interrupts.next().await;
            tracing::info!("stopping; unfinished tasks go back to the gateway");
            stop.cancel();
            Ok(())
        };
        tracing::info!(home = %context.home.path.display(), "the worker is ready");
        tokio::try_join!(
            run_workers(&context.home.path, &settings, stop.clone()),
            stop_on_interrupt
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
