//! `logs`: prints the logs of a run's attempts, and can follow them.

use std::{collections::HashMap, process::ExitCode};

use clap::Args;
use console::style;
use howdah_common::{Error, Result};
use howdah_pipeline::did_you_mean;
use howdah_scheduler::{LogQuery, Remote, RunView, StepView};
use serde_json::json;

use crate::{
    context::CommandContext,
    follow::look_at,
    output::{self, plain, print_error},
};

#[derive(Args)]
pub struct LogsCommand {
    /// A run's id, NAME@SLOT, or a pipeline's name for its latest run
    run: String,
    /// One step, or an item or round as in 'load[2]' [default: all]
    step: Option<String>,
    /// Keep printing until the step or the run ends
    #[arg(short, long)]
    follow: bool,
    /// Only this attempt, counted from 1 [default: all]
    #[arg(long, value_name = "N", requires = "step")]
    attempt: Option<u32>,
    /// Print each piece of log as a line of JSON
    #[arg(long)]
    json: bool,
}

impl LogsCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        let scheduler = context.scheduler().await?;
        let mut run = scheduler.run(&self.run).await?;
        let mut printer = LogPrinter {
            scheduler: &scheduler,
            run_id: run.run.id.clone(),
            positions: HashMap::new(),
            under_heading: None,
        };
        loop {
            let steps = self.steps_of(&run)?;
            let layout = self.layout(&steps);
            for step in &steps {
                for number in 1..=step.attempts {
                    if self.attempt.is_none_or(|only| only == number) {
                        let attempt = StepAttempt { step: step.name.clone(), number };
                        printer.print_new(attempt, layout).await?;
                    }
                }
            }
            let has_ended =
                run.run.state.is_finished() || steps.iter().all(|step| step.state.is_finished());
            if !self.follow || has_ended {
                break;
            }
            run = look_at(&scheduler, &run.run.id, 200, |_| {}).await?;
        }
        if printer.positions.is_empty() {
            if let Some(number) = self.attempt {
                return Err(Error::not_found(format!("the step has no attempt {number}")));
            }
            errln!("Nothing has started, so there is no log.");
        }
        Ok(ExitCode::SUCCESS)
    }

    fn steps_of<'a>(&self, run: &'a RunView) -> Result<Vec<&'a StepView>> {
        let Some(name) = &self.step else { return Ok(run.steps.iter().collect()) };
        let steps: Vec<_> = run
            .steps
            .iter()
            .filter(|step| {
                step.name
                    .strip_prefix(name)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with(['[', '.']))
            })
            .collect();
        if steps.is_empty() {
            let hint = did_you_mean(name, run.steps.iter().map(|step| step.name.as_str()));
            return Err(Error::not_found(format!("the run has no step `{name}`")).hint(hint));
        }
        Ok(steps)
    }

    fn layout(&self, steps: &[&StepView]) -> LogLayout {
        let attempts: u32 = steps.iter().map(|step| step.attempts).sum();
        let is_one_log = self.attempt.is_some() || self.step.is_some() && attempts <= 1;
        if self.json {
            LogLayout::JsonLines
        } else if is_one_log {
            LogLayout::Bare
        } else {
            LogLayout::WithHeadings
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LogLayout {
    JsonLines,
    Bare,
    WithHeadings,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct StepAttempt {
    step: String,
    number: u32,
}

/// How far an attempt's log has been printed.
enum LogPosition {
    UpTo { cursor: String },
    Ended,
}

struct LogPrinter<'a> {
    scheduler: &'a Remote,
    run_id: String,
    positions: HashMap<StepAttempt, LogPosition>,
    /// The attempt that the last heading named.
    under_heading: Option<StepAttempt>,
}

impl LogPrinter<'_> {
    /// Prints what the log has gained, and at its end the attempt's error.
    async fn print_new(&mut self, attempt: StepAttempt, layout: LogLayout) -> Result<()> {
        let mut cursor = match self.positions.get(&attempt) {
            None => "0.0".to_owned(),
            Some(LogPosition::UpTo { cursor }) => cursor.clone(),
            Some(LogPosition::Ended) => return Ok(()),
        };
        let position = loop {
            let query = LogQuery {
                attempt: Some(attempt.number),
                cursor: Some(cursor),
                ..Default::default()
            };
            let page = self.scheduler.step_log(&self.run_id, &attempt.step, &query).await?;
            if !page.text.is_empty() {
                self.print_text(&attempt, &page.text, layout);
            }
            if page.finished {
                self.print_failure(&attempt).await?;
                break LogPosition::Ended;
            }
            if page.text.is_empty() {
                break LogPosition::UpTo { cursor: page.cursor };
            }
            cursor = page.cursor;
        };
        self.positions.insert(attempt, position);
        Ok(())
    }

    fn print_text(&mut self, attempt: &StepAttempt, text: &str, layout: LogLayout) {
        let StepAttempt { step, number } = attempt;
        if layout == LogLayout::JsonLines {
            outln!("{}", json!({ "step": step, "attempt": number, "text": text }));
            return;
        }
        if layout == LogLayout::WithHeadings && self.under_heading.as_ref() != Some(attempt) {
            outln!("{}", style(format!("==> {step}, attempt {number} <==")).bold());
            self.under_heading = Some(attempt.clone());
        }
        if console::Term::stdout().is_term() {
            output::write(plain(text).as_bytes());
        } else {
            output::write(text.as_bytes());
        }
    }

    async fn print_failure(&self, StepAttempt { step, number }: &StepAttempt) -> Result<()> {
        let attempts = self.scheduler.attempts(&self.run_id, step).await?;
        let attempt = attempts.into_iter().find(|attempt| attempt.number == *number);
        if let Some(error) = attempt.and_then(|attempt| attempt.error) {
            print_error(&error.without_hint().context(format!("{step}, attempt {number}")));
        }
        Ok(())
    }
}
