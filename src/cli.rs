//! The command line, and which module serves each command.

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use howdah_common::Result;

use crate::{commands, context::CommandContext, global_options::GlobalOptions};

/// Batch data pipelines on one machine or on Hadoop, from the same file.
#[derive(Parser)]
#[command(name = "howdah", version, max_term_width = 100)]
#[command(after_help = "New here? Try:\n  howdah init demo\n  howdah run demo/pipeline.yaml")]
pub struct Cli {
    #[command(flatten)]
    pub global: GlobalOptions,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write out the example pipeline
    Init(commands::init::InitCommand),
    /// Run a pipeline file once, and show its progress
    Run(commands::run::RunCommand),
    /// Check pipeline files, without running anything
    Check(commands::check::CheckCommand),
    /// Show a pipeline's steps with their templates filled in
    Render(commands::render::RenderCommand),
    /// List runs, or show one
    Status(commands::status::StatusCommand),
    /// Print the logs of a run or a step
    Logs(commands::logs::LogsCommand),
    /// Cancel a run, and wait until its steps have stopped
    Cancel(commands::cancel::CancelCommand),
    /// Run again what failed, or a range of slots
    Redo(commands::redo::RedoCommand),
    /// Skip a step or call it succeeded, so that its run goes on
    Mark(commands::mark::MarkCommand),
    /// Store pipelines and run them on a schedule
    Pipeline(commands::pipeline::PipelineCommand),
    /// Read published results, list their versions and roll them back
    #[command(subcommand)]
    Result(commands::result::ResultCommand),
    /// Work with the store's files, as `hadoop fs` does
    #[command(subcommand)]
    Fs(commands::fs::FsCommand),
    /// Run and control single jobs
    #[command(subcommand)]
    Job(commands::job::JobCommand),
    /// Run Hive-style SQL, and print the last statement's rows
    Sql(Box<commands::sql::SqlCommand>),
    /// Run the gateway, the scheduler and the console in one process
    Serve(commands::daemon::ServeCommand),
    /// Run the scheduler and the console alone
    Scheduler(commands::daemon::SchedulerCommand),
    /// Run the gateway alone
    Gateway(commands::daemon::GatewayCommand),
    /// Run MapReduce tasks for the gateway on this machine and home
    Worker(commands::worker::WorkerCommand),
    /// Create, list and revoke tokens
    #[command(subcommand)]
    Token(commands::token::TokenCommand),
    /// Test each configured service, and say how to mend what is wrong
    Doctor(commands::doctor::DoctorCommand),
    /// Print a script that completes commands in your shell
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Supervise,
    #[command(hide = true)]
    SqlWorker,
}

impl Command {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        match self {
            Self::Init(command) => command.run(),
            Self::Run(command) => command.run(context).await,
            Self::Check(command) => command.run(context).await,
            Self::Render(command) => command.run(context).await,
            Self::Status(command) => command.run(context).await,
            Self::Logs(command) => command.run(context).await,
            Self::Cancel(command) => command.run(context).await,
            Self::Redo(command) => command.run(context).await,
            Self::Mark(command) => command.run(context).await,
            Self::Pipeline(command) => command.run(context).await,
            Self::Result(command) => command.run(context).await,
            Self::Serve(command) => command.run(context).await,
            Self::Scheduler(command) => command.run(context).await,
            Self::Fs(command) => command.run(context).await,
            Self::Job(command) => command.run(context).await,
            Self::Sql(command) => command.run(context).await,
            Self::Gateway(command) => command.run(context).await,
            Self::Worker(command) => command.run(context).await,
            Self::Token(command) => command.run(context).await,
            Self::Doctor(command) => command.run(context).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "howdah", &mut script);
                crate::output::write(&script);
                Ok(ExitCode::SUCCESS)
            }
            Self::Supervise | Self::SqlWorker => Ok(ExitCode::FAILURE),
        }
    }

    pub fn is_daemon(&self) -> bool {
        matches!(self, Self::Serve(_) | Self::Scheduler(_) | Self::Gateway(_) | Self::Worker(_))
    }
}
