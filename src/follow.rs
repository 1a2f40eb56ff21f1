//! Following runs to their end, and saying how they went.

use std::{collections::HashMap, process::ExitCode, time::Duration};

use clap::Args;
use console::style;
use howdah_common::{Error, Kind, Result};
use howdah_scheduler::{Remote, RunView, State, StepView, Time, api::RunWait};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use crate::{
    commands::submit::describe,
    context::Context,
    home::Part,
    output::{plain, print_error, print_json, time_between},
    signals::Interrupts,
};

const REFRESH_MILLIS: u32 = 200;
/// How many failures are shown in full.
const MOST_ERRORS: usize = 5;

#[derive(Args)]
pub struct FollowOptions {
    /// Print the run's id and return, leaving it to the daemon
    #[arg(long)]
    pub detach: bool,
    /// Print the run's status as JSON
    #[arg(long)]
    pub json: bool,
}

impl FollowOptions {
    pub async fn check(&self, context: &Context) -> Result<()> {
        if self.detach { context.require_daemon(Part::Scheduler).await } else { Ok(()) }
    }

    /// Shows each run's progress in turn. Ctrl-C cancels them all.
    pub async fn run(
        &self,
        scheduler: &Remote,
        ids: &[String],
        mut interrupts: Interrupts,
    ) -> Result<ExitCode> {
        let follow_all = async {
            let mut runs = Vec::new();
            for id in ids {
                match (self.detach, self.json) {
                    (false, _) => runs.push(follow(scheduler, id, ids.len() > 1, &runs).await?),
                    (true, true) => runs.push(scheduler.get(&["runs", id], &()).await?),
                    (true, false) => outln!("{id}"),
                }
            }
            Ok(runs)
        };
        let cancel_on_interrupt = async {
            interrupts.next().await;
            errln!("Cancelling; press Ctrl-C again to stop waiting.");
            let cancel_all = async {
                // Last first, so that none starts in the place of one that has been cancelled.
                for id in ids.iter().rev() {
                    match scheduler.post::<RunView>(&["runs", id, "cancel"], &json!({})).await {
                        Err(error) if error.kind != Kind::Conflict => return error,
                        _ => {}
                    }
                }
                std::future::pending().await
            };
            tokio::select! {
                error = cancel_all => error,
                () = interrupts.next() => Error::new(Kind::Cancelled, "some steps may still be running")
                    .hint("`howdah cancel RUN` sees the cancel through"),
            }
        };
        let runs: Vec<RunView> = tokio::select! {
            runs = follow_all => runs,
            error = cancel_on_interrupt => Err(error),
        }?;
        if runs.len() > 1 && !self.detach {
            print_tally(&runs);
        }
        match &runs[..] {
            [only] if self.json => print_json(only)?,
            _ if self.json => print_json(&runs)?,
            _ => {}
        }
        let went_well = self.detach || runs.iter().all(|run| run.run.state == State::Succeeded);
        Ok(if went_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

/// The run, once it has ended or `wait_ms` is up. An outage is ridden out, and told once.
pub async fn look_at(
    scheduler: &Remote,
    id: &str,
    wait_ms: u32,
    tell: impl FnOnce(&Error),
) -> Result<RunView> {
    let (query, mut tell) = (RunWait { wait_ms: Some(wait_ms), revision: None }, Some(tell));
    loop {
        match scheduler.get(&["runs", id], &query).await {
            Err(outage) if outage.kind == Kind::Unavailable => {
                tell.take().into_iter().for_each(|tell| tell(&outage));
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
            answer => return answer,
        }
    }
}

pub async fn wait_for_end(scheduler: &Remote, id: &str) -> Result<RunView> {
    loop {
        let run = look_at(scheduler, id, 30_000, |outage| errln!("waiting: {outage}")).await?;
        if run.run.has_ended() {
            return Ok(run);
        }
    }
}

/// A run that it comes after, and that will not succeed unless a person acts.
async fn stuck_behind<'a>(
    scheduler: &Remote,
    view: &'a RunView,
    earlier: &[RunView],
) -> Option<&'a String> {
    for id in &view.after_runs {
        let is_given_up = earlier.iter().any(|other| other.run.id == *id);
        let has_failed =
            |first: RunView| matches!(first.run.state, State::Failed | State::Cancelled);
        // Another user's run cannot be looked at, and is waited for.
        if is_given_up || scheduler.get(&["runs", id], &()).await.is_ok_and(has_failed) {
            return Some(id);
        }
    }
    None
}

/// `earlier` are the runs that have been followed before it.
async fn follow(
    scheduler: &Remote,
    id: &str,
    one_of_many: bool,
    earlier: &[RunView],
) -> Result<RunView> {
    let mut display = Display::new();
    let mut wait_ms = 0;
    let view = loop {
        let view =
            look_at(scheduler, id, wait_ms, |outage| display.say(&format!("waiting: {outage}")))
                .await?;
        if wait_ms == 0 {
            let pipeline = style(&view.run.pipeline).for_stderr().bold();
            let slot =
                if one_of_many { format!(", for {}", view.run.slot_text()) } else { String::new() };
            display.say(&format!("Run {id} of {pipeline}{slot}"));
        }
        if let Some(first) = stuck_behind(scheduler, &view, earlier).await {
            display.bar.finish_and_clear();
            errln!("{} It goes on once run {first} has succeeded.", symbol(view.run.state));
            return Ok(view);
        }
        display.update(&view);
        if view.run.has_ended() {
            break view;
        }
        // A long list of steps costs more to fetch, and scrolls too fast to read anyway.
        wait_ms = REFRESH_MILLIS.max(view.steps.len() as u32).min(2000);
    };
    display.bar.finish_and_clear();
    let (run, took) = (&view.run, elapsed(view.run.started_at, view.run.finished_at));
    let took = if took.is_empty() { took } else { format!(" in {took}") };
    errln!("{} Run {id} {}{took}.", symbol(run.state), run.verdict());
    if let Some(reason) = run.reason.as_ref().filter(|_| run.passed_over) {
        errln!("  {reason}");
    }
    if !one_of_many || run.state != State::Succeeded {
        print_advice(&view);
    }
    Ok(view)
}

/// A failure among many runs has long since scrolled away.
fn print_tally(runs: &[RunView]) {
    let succeeded = runs.iter().filter(|view| view.run.state == State::Succeeded).count();
    errln!("\n{succeeded} of {} runs succeeded.", runs.len());
    for view in
        runs.iter().filter(|view| view.run.state != State::Succeeded || view.run.passed_over)
    {
        let (id, verdict) = (&view.run.id, view.run.verdict());
        errln!(
            "{} {} {verdict}: see `howdah status {id}`",
            symbol(view.run.state),
            view.run.slot_text()
        );
    }
}

/// Steps get a line as they end. What is under way shows below them, on a terminal in place.
struct Display {
    bar: ProgressBar,
    /// What was last said of each step and application.
    said: HashMap<String, String>,
}

impl Display {
    fn new() -> Self {
        let look = ProgressStyle::with_template("{spinner} {msg}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = ProgressBar::new_spinner().with_style(look);
        bar.enable_steady_tick(Duration::from_millis(120));
        Self { bar, said: HashMap::new() }
    }

    fn say(&self, line: &str) {
        self.bar.suspend(|| errln!("{line}"));
    }

    fn say_once(&mut self, subject: &str, news: String, line: impl FnOnce() -> String) {
        if self.said.insert(subject.into(), news.clone()) != Some(news) {
            self.say(&line());
        }
    }

    fn update(&mut self, view: &RunView) {
        const MOST_LIVE: usize = 8;
        let width = view.steps.iter().map(|step| step.name.len()).max().unwrap_or(0);
        let line = |step: &StepView| {
            let (took, note) = (
                elapsed(step.started_at, step.finished_at),
                plain(&note_on(step)).replace('\n', " "),
            );
            format!("{:width$}  {:9}  {took:>6}  {note}", step.name, step.state.to_string())
                .trim_end()
                .to_owned()
        };
        let mut steps: Vec<_> = view.steps.iter().collect();
        steps.sort_by_key(|step| (step.finished_at.is_none(), step.finished_at));
        for step in &steps {
            let applications =
                step.activity.iter().flat_map(|activity| &activity.progress.applications);
            for application in applications {
                let link = format!(
                    "  {}: {} {}",
                    step.name,
                    application.id,
                    application.tracking_url.as_deref().unwrap_or("")
                );
                self.say_once(&application.id, String::new(), || plain(&link));
            }
            let is_news = match step.state {
                State::Waiting => step.error.is_some(),
                State::Running => self.bar.is_hidden(),
                _ => true,
            };
            if is_news {
                let news = format!("{} {} {:?}", step.state, step.attempts, step.reason);
                self.say_once(&step.name, news, || {
                    format!("{} {}", symbol(step.state), line(step))
                });
            }
        }
        let columns = usize::from(console::Term::stderr().size().1).saturating_sub(3);
        let live = steps.iter().filter(|step| step.state == State::Running).take(MOST_LIVE);
        let live: Vec<_> = live
            .map(|step| console::truncate_str(&line(step), columns, "…").into_owned())
            .collect();
        let first_waiting = steps.iter().find(|step| step.state == State::Waiting);
        match first_waiting.filter(|_| live.is_empty()) {
            Some(step) => self.bar.set_message(line(step)),
            None => self.bar.set_message(live.join("\n  ")),
        }
    }
}

fn symbol(state: State) -> console::StyledObject<&'static str> {
    match state {
        State::Succeeded => style("✓").green(),
        State::Failed => style("✗").red(),
        State::Skipped | State::Cancelled => style("-").dim(),
        State::Waiting | State::Running => style("·").dim(),
    }
    .for_stderr()
}

/// Empty for what has not started.
pub fn elapsed(start: Option<Time>, end: Option<Time>) -> String {
    let end = end.unwrap_or_else(Time::now).timestamp();
    start.map(|start| time_between(start.timestamp(), end)).unwrap_or_default()
}

/// A few words on what a step did, is doing or waits for.
pub fn note_on(step: &StepView) -> String {
    let error = step.error.as_ref().map(|error| error.message.lines().next().unwrap_or_default());
    let parts = [
        error.map(|message| console::truncate_str(message, 100, "…").into()),
        step.reason.clone(),
        step.activity.as_ref().map(|activity| describe(&activity.progress)),
        step.outcome.as_ref().and_then(|outcome| outcome.summary.clone()),
    ];
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
}

/// What went wrong or where the results are, and what to type next.
pub fn print_advice(view: &RunView) {
    let (run, id) = (&view.run, &view.run.id);
    let has_failed_part = |step: &StepView| {
        view.steps
            .iter()
            .any(|part| part.state == State::Failed && part.parent.as_ref() == Some(&step.name))
    };
    let failed =
        view.steps.iter().filter(|step| step.state == State::Failed && !has_failed_part(step));
    let failed: Vec<_> = failed.take(MOST_ERRORS).collect();
    let mut next = Vec::new();
    if run.interrupted {
        run.error.iter().for_each(print_error);
        return;
    }
    if let Some(other) = view.outdated_by.first() {
        errln!("\nIt read {}, which has been redone since.", plain(other));
        next.push((format!("howdah redo {id} --all-steps"), "read it again"));
    }
    run.error.iter().filter(|_| failed.is_empty()).for_each(print_error);
    for step in &failed {
        errln!("");
        step.error
            .iter()
            .for_each(|error| print_error(&error.clone().context(format!("step `{}`", step.name))));
        let name =
            if step.parent.is_some() { format!("'{}'", step.name) } else { step.name.clone() };
        next.push((format!("howdah logs {id} {name}"), "its whole log"));
    }
    match run.state {
        State::Failed | State::Cancelled => {
            next.push((format!("howdah redo {id}"), "run what did not succeed"));
            next.push((
                format!("howdah redo {id} --current-version"),
                "the same, with your edits to its files",
            ));
        }
        State::Succeeded => {
            let outcomes =
                || view.steps.iter().filter_map(|step| Some((&step.name, step.outcome.as_ref()?)));
            let last = outcomes()
                .filter_map(|(name, outcome)| Some((name, outcome.result.as_ref()?)))
                .next_back();
            if let Some((name, result)) = last.filter(|_| view.folder.is_some()) {
                errln!(
                    "\nThe result of `{name}` is in {}, as {}.",
                    plain(result.path.as_str()),
                    result.format
                );
            }
            next.extend(
                outcomes()
                    .flat_map(|(_, outcome)| &outcome.next_commands)
                    .take(10)
                    .map(|command| (command.clone(), "")),
            );
            next.push((format!("howdah logs {id}"), ""));
        }
        _ => {}
    }
    let width = next.iter().map(|(command, _)| command.len()).max().unwrap_or(0);
    for (at, (command, purpose)) in next.iter().enumerate() {
        let purpose = if purpose.is_empty() { String::new() } else { format!("  # {purpose}") };
        let line = format!("  {:width$}{purpose}", plain(command));
        errln!("{}{}", if at == 0 { "\nNext:\n" } else { "" }, line.trim_end());
    }
}
