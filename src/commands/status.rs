//! `status`: lists runs, or shows one.

use std::process::ExitCode;

use clap::Args;
use console::style;
use howdah_common::Result;
use howdah_pipeline::{Duration, param_text, time};
use howdah_scheduler::{Remote, RunQuery, RunSummary, RunView, State, StepView, Time};
use jiff::tz::TimeZone;

use crate::{
    advice::print_advice,
    context::CommandContext,
    output::{local_time, plain, print_json, print_table},
    progress::{elapsed, note_on},
};

#[derive(Args)]
pub struct StatusCommand {
    /// A run's id, NAME@SLOT, or a pipeline's name for its latest run [default: list runs]
    #[arg(conflicts_with_all = ["failed", "state", "since", "pipeline"])]
    run: Option<String>,
    /// List only the runs that failed
    #[arg(long, conflicts_with = "state")]
    failed: bool,
    /// List only the runs in this state
    #[arg(long)]
    state: Option<State>,
    /// List only the runs that changed since then: a time, or a length such as 24h
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// List only this pipeline's runs
    #[arg(long, value_name = "NAME")]
    pipeline: Option<String>,
    /// How many runs to list [default: 20, or 1000 with a filter or --json]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl StatusCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        let scheduler = context.scheduler().await?;
        match &self.run {
            Some(run) => {
                let run = scheduler.run(run).await?;
                if self.json { print_json(&run)? } else { print_run(&run) }
            }
            None => self.list(&scheduler).await?,
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn list(self, scheduler: &Remote) -> Result<()> {
        let since = self.since.as_deref().map(|since| match since.parse::<Duration>() {
            Ok(length) => Ok(Time::now() + -length.millis()),
            Err(_) => time::parse(since, &TimeZone::system()).map(Time::from),
        });
        let state = self.state.or(self.failed.then_some(State::Failed));
        let is_filtered = state.is_some() || since.is_some() || self.pipeline.is_some();
        let limit = self.limit.unwrap_or(if is_filtered || self.json { 1000 } else { 20 });
        let mut query = RunQuery {
            pipeline: self.pipeline,
            state,
            since: since.transpose()?,
            ..Default::default()
        };
        let mut runs = Vec::new();
        while runs.len() < limit && (runs.is_empty() || query.cursor.is_some()) {
            query.limit = (limit - runs.len()).try_into().ok();
            let page = scheduler.list_runs(&query).await?;
            query.cursor = page.next;
            if page.items.is_empty() {
                break;
            }
            runs.extend(page.items);
        }
        if self.json {
            print_json(&runs)?;
        } else if !runs.is_empty() {
            print_runs(&runs);
        } else if is_filtered {
            errln!("No run matches.");
        } else {
            errln!("No runs yet. Start one with `howdah run FILE`.");
        }
        if query.cursor.is_some() {
            errln!("Older runs are not shown; `-n` lists more.");
        }
        Ok(())
    }
}

pub fn print_runs(runs: &[RunSummary]) {
    let row = |run: &RunSummary| {
        let note = run.error.as_ref().map(|error| &error.message).or(run.reason.as_ref());
        [
            run.id.clone(),
            run.pipeline.clone(),
            run.slot_text(),
            run.verdict(),
            elapsed(run.started_at.filter(|_| !run.interrupted), run.finished_at),
            console::truncate_str(note.map_or("", String::as_str), 70, "…").into(),
        ]
    };
    print_table(["RUN", "PIPELINE", "SLOT", "STATE", "TOOK", "NOTE"], runs.iter().map(row));
}

fn print_run(view: &RunView) {
    let run = &view.run;
    let version = run.version.map(|number| format!(", version {number}")).unwrap_or_default();
    outln!("Run {} of {}{version}: {}", run.id, style(&run.pipeline).bold(), run.verdict());
    let params = view.params.iter().map(|(name, value)| format!("{name}={}", param_text(value)));
    let facts = [
        ("Slot", Some(format!("{} ({})", run.slot_text(), run.cause))),
        ("Owner", Some(run.owner.clone())),
        ("Params", Some(params.collect::<Vec<_>>().join(" ")).filter(|params| !params.is_empty())),
        ("Folder", view.folder.as_ref().map(ToString::to_string)),
        ("Note", run.reason.clone()),
    ];
    for (name, value) in facts {
        if let Some(value) = value {
            outln!("{name:<7} {}", plain(&value));
        }
    }
    outln!("");
    let row = |step: &StepView| {
        let took = elapsed(
            step.started_at.filter(|_| !run.interrupted || step.finished_at.is_some()),
            step.finished_at,
        );
        [
            step.name.clone(),
            step.kind.clone(),
            step.state.to_string(),
            step.attempts.to_string(),
            took,
            note_on(step),
        ]
    };
    print_table(["STEP", "KIND", "STATE", "ATTEMPTS", "TOOK", "NOTE"], view.steps.iter().map(row));
    let later_actions =
        view.actions.iter().filter(|action| !matches!(action.action.as_str(), "run" | "trigger"));
    for (at, action) in later_actions.enumerate() {
        let gap = if at == 0 { "\n" } else { "" };
        let when = local_time(action.taken_at.timestamp());
        outln!("{gap}{when}  {}: {} {}", action.taken_by, action.action, plain(&action.detail));
    }
    print_advice(view);
}
