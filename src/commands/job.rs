//! `howdah job`.

use std::{process::ExitCode, time::Duration};

use clap::Subcommand;
use howdah_client::{Client, JobQuery};
use howdah_common::{JobState, JobStatus, Result};
use jiff::Timestamp;

use super::submit::{JobLog, follow, report};
use crate::{
    context::CommandContext,
    output::{self, local_time, plain, print_error, print_json, print_table, time_between},
    progress::describe_job,
};

#[derive(Subcommand)]
pub enum JobCommand {
    /// Run a Hadoop Streaming job, with Hadoop's own flags
    Streaming(Box<super::streaming::StreamingCommand>),
    /// Run a Java program on the cluster, as `hadoop jar` does
    Jar(Box<super::jar::JarCommand>),
    /// Run a Spark application, with spark-submit's own flags
    Spark(Box<super::spark::SparkCommand>),
    /// List jobs, newest first
    List {
        /// waiting, running, succeeded, failed or cancelled
        #[arg(long)]
        state: Option<JobState>,
        /// How many to show, up to 1000
        #[arg(short = 'n', long, default_value_t = 20)]
        limit: u16,
        #[arg(long)]
        json: bool,
    },
    /// Show a job's state, progress and counters
    Status(JobTarget),
    /// Print a job's log
    Logs {
        id: String,
        /// Keep printing until the job ends
        #[arg(short, long)]
        follow: bool,
    },
    /// Wait for a job to end; the exit status says whether it succeeded
    Wait(JobTarget),
    /// Kill a job, and wait until it is known to be dead
    Kill(JobTarget),
}

#[derive(clap::Args)]
pub struct JobTarget {
    id: String,
    #[arg(long)]
    json: bool,
}

impl JobCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        match self {
            Self::Streaming(command) => return command.run(context).await,
            Self::Jar(command) => return command.run(context).await,
            Self::Spark(command) => return command.run(context).await,
            Self::List { state, limit, json } => {
                let query = JobQuery { state, before_id: None, limit: Some(limit) };
                let jobs = context.gateway().await?.jobs(query).await?;
                if json {
                    print_json(&jobs)?;
                } else {
                    print_table(
                        ["ID", "STATE", "ENGINE", "OWNER", "SUBMITTED", "TOOK", "NAME"],
                        jobs.into_iter().map(row),
                    );
                }
            }
            Self::Status(JobTarget { id, json }) => {
                let job = context.gateway().await?.job(&id).await?;
                if json { print_json(&job)? } else { show(&job) }
            }
            Self::Logs { id, follow } => print_log(&context.gateway().await?, &id, follow).await?,
            Self::Wait(JobTarget { id, json }) => {
                let gateway = context.gateway().await?;
                // A gateway that is not there at all is an error, not an outage to wait out.
                gateway.job(&id).await?;
                return report(&follow(&gateway, &id, JobLog::Hidden).await?, json);
            }
            Self::Kill(JobTarget { id, json }) => {
                let gateway = context.gateway().await?;
                gateway.kill(&id).await?;
                let job = follow(&gateway, &id, JobLog::Hidden).await?;
                if json {
                    print_json(&job)?;
                } else if job.state == JobState::Cancelled {
                    errln!("{id} is cancelled.");
                } else {
                    errln!("{id} had already {}.", job.state);
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn took(job: &JobStatus) -> String {
    let end = job.finished_at.unwrap_or_else(Timestamp::now);
    job.started_at.map(|start| time_between(start, end)).unwrap_or_default()
}

fn row(job: JobStatus) -> [String; 7] {
    let took = took(&job);
    let submitted = local_time(job.submitted_at);
    [job.id, job.state.to_string(), job.engine, job.owner, submitted, took, job.name]
}

fn show(job: &JobStatus) {
    let field = |label: &str, value: &str| {
        if !value.is_empty() {
            outln!("{label:<12}{}", plain(value));
        }
    };
    field("Job", &format!("{} ({})", job.id, job.name));
    field("State", &job.state.to_string());
    field("Engine", &job.engine);
    field("Owner", &job.owner);
    field("Submitted", &local_time(job.submitted_at));
    field("Took", &took(job));
    field("Progress", &describe_job(&job.progress));
    for application in &job.progress.applications {
        let link = application.tracking_url.as_deref().unwrap_or_default();
        field("Application", &format!("{} {} {link}", application.id, application.state));
    }
    field("Output", job.result.data.as_ref().map_or("", |data| data.path.as_str()));
    field("Rows", &job.result.rows.map(|rows| rows.to_string()).unwrap_or_default());
    for (name, value) in &job.result.outputs {
        field("Handed on", &format!("{name}={value}"));
    }
    for (group, counters) in &job.progress.counters {
        outln!("{}", plain(group));
        for (name, value) in counters {
            outln!("  {} = {value}", plain(name));
        }
    }
    if let Some(error) = &job.error {
        print_error(error);
    }
}

async fn print_log(gateway: &Client, id: &str, follow: bool) -> Result<()> {
    let wait = Duration::from_secs(if follow { 30 } else { 0 });
    let mut offset = 0;
    loop {
        let chunk = gateway.read_log(id, offset, wait).await?;
        output::write(&chunk.bytes);
        if chunk.finished || (chunk.bytes.is_empty() && !follow) {
            return Ok(());
        }
        offset = chunk.next_offset as i64;
    }
}
