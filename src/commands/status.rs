//! `status` and `logs`: looking at runs.

use std::{collections::HashMap, process::ExitCode};

use clap::Args;
use console::style;
use howdah_common::{Error, Result};
use howdah_pipeline::{Duration, did_you_mean, param_text, time};
use howdah_scheduler::{
    Attempt, LogPage, LogQuery, Page, Remote, RunQuery, RunSummary, RunView, State, StepView, Time,
};
use jiff::tz::TimeZone;

use crate::{
    context::Context,
    follow::{elapsed, look_at, note_on, print_advice},
    output::{self, local_time, plain, print_error, print_json, print_table},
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
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let scheduler = context.scheduler().await?;
        match &self.run {
            Some(run) => {
                let run: RunView = scheduler.get(&["runs", run], &()).await?;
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
            let page: Page<RunSummary> = scheduler.get(&["runs"], &query).await?;
            query.cursor = page.next;
            if page.items.is_empty() {
                break;
            }
            runs.extend(page.items);
        }
        if self.json {
            print_json(&runs)?;
        } else if runs.is_empty() {
            errln!(
                "{}",
                if is_filtered {
                    "No run matches."
                } else {
                    "No runs yet. Start one with `howdah run FILE`."
                }
            );
        } else {
            print_runs(&runs);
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
        value.into_iter().for_each(|value| outln!("{name:<7} {}", plain(&value)));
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
    let mendings =
        view.actions.iter().filter(|action| !matches!(action.action.as_str(), "run" | "trigger"));
    for (at, action) in mendings.enumerate() {
        let (gap, when) =
            (if at == 0 { "\n" } else { "" }, local_time(action.taken_at.timestamp()));
        outln!("{gap}{when}  {}: {} {}", action.taken_by, action.action, plain(&action.detail));
    }
    print_advice(view);
}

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

/// How far each attempt's log has been printed; `None` once it has ended.
type Cursors = HashMap<(String, u32), Option<String>>;

impl LogsCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let scheduler = context.scheduler().await?;
        let mut run: RunView = scheduler.get(&["runs", &self.run], &()).await?;
        let (mut cursors, mut heading) = (Cursors::new(), None);
        loop {
            let steps = self.steps_of(&run)?;
            let is_alone =
                self.step.is_some() && steps.iter().map(|step| step.attempts).sum::<u32>() <= 1;
            for step in &steps {
                for number in (1..=step.attempts)
                    .filter(|number| self.attempt.is_none_or(|only| only == *number))
                {
                    let heading = (!is_alone && self.attempt.is_none()).then_some(&mut heading);
                    self.print_new(
                        &scheduler,
                        &run.run.id,
                        (step.name.clone(), number),
                        &mut cursors,
                        heading,
                    )
                    .await?;
                }
            }
            let has_ended =
                run.run.state.is_finished() || steps.iter().all(|step| step.state.is_finished());
            if !self.follow || has_ended {
                break;
            }
            run = look_at(&scheduler, &run.run.id, 200, |_| {}).await?;
        }
        match self.attempt.filter(|_| cursors.is_empty()) {
            Some(number) => {
                return Err(Error::not_found(format!("the step has no attempt {number}")));
            }
            None if cursors.is_empty() => errln!("Nothing has started, so there is no log."),
            None => {}
        }
        Ok(ExitCode::SUCCESS)
    }

    fn steps_of<'a>(&self, run: &'a RunView) -> Result<Vec<&'a StepView>> {
        let Some(name) = &self.step else { return Ok(run.steps.iter().collect()) };
        let steps: Vec<_> = run
            .steps
            .iter()
            .filter(|step| step.name == *name || step.parent == self.step)
            .collect();
        if steps.is_empty() {
            let hint = did_you_mean(name, run.steps.iter().map(|step| step.name.as_str()));
            return Err(Error::not_found(format!("the run has no step `{name}`")).hint(hint));
        }
        Ok(steps)
    }

    /// `heading` is the attempt that was last printed, if headings are wanted.
    async fn print_new(
        &self,
        scheduler: &Remote,
        id: &str,
        attempt: (String, u32),
        cursors: &mut Cursors,
        mut heading: Option<&mut Option<(String, u32)>>,
    ) -> Result<()> {
        let (step, number) = (attempt.0.as_str(), attempt.1);
        let cursor = cursors.entry(attempt.clone()).or_insert_with(|| Some("0.0".into()));
        if cursor.is_none() {
            return Ok(());
        }
        while cursor.is_some() {
            let query =
                LogQuery { attempt: Some(number), cursor: cursor.clone(), ..Default::default() };
            let page: LogPage = scheduler.get(&["runs", id, "steps", step, "log"], &query).await?;
            *cursor = (!page.finished).then_some(page.cursor);
            if page.text.is_empty() && !page.finished {
                return Ok(());
            } else if page.text.is_empty() {
                break;
            } else if self.json {
                outln!(
                    "{}",
                    serde_json::json!({ "step": step, "attempt": number, "text": page.text })
                );
                continue;
            }
            if heading
                .as_mut()
                .is_some_and(|last| last.replace(attempt.clone()).as_ref() != Some(&attempt))
            {
                outln!("{}", style(format!("==> {step}, attempt {number} <==")).bold());
            }
            let is_terminal = console::Term::stdout().is_term();
            output::write(if is_terminal { plain(&page.text) } else { page.text }.as_bytes());
        }
        let attempts: Vec<Attempt> =
            scheduler.get(&["runs", id, "steps", step, "attempts"], &()).await?;
        if let Some(error) =
            attempts.into_iter().find(|one| one.number == number).and_then(|one| one.error)
        {
            print_error(&error.without_hint().context(format!("{step}, attempt {number}")));
        }
        Ok(())
    }
}
