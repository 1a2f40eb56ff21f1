//! What a run, a step or a job is doing, in words for the terminal.

use std::{collections::HashMap, time::Duration};

use console::{StyledObject, style, truncate_str};
use howdah_common::Progress;
use howdah_scheduler::{RunView, State, StepView, Time};
use indicatif::{ProgressBar, ProgressStyle};

use crate::output::{plain, time_between};

const MOST_LIVE_STEPS: usize = 8;

/// Steps get a line as they end. What is under way shows below them, on a terminal in place.
pub struct RunProgress {
    bar: ProgressBar,
    /// What was last said of each step and application.
    said: HashMap<String, String>,
}

impl RunProgress {
    pub fn new() -> Self {
        let look = ProgressStyle::with_template("{spinner} {msg}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = ProgressBar::new_spinner().with_style(look);
        bar.enable_steady_tick(Duration::from_millis(120));
        Self { bar, said: HashMap::new() }
    }

    pub fn say(&self, line: &str) {
        self.bar.suspend(|| errln!("{line}"));
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }

    pub fn update(&mut self, view: &RunView) {
        let width = view.steps.iter().map(|step| step.name.len()).max().unwrap_or(0);
        let mut steps: Vec<_> = view.steps.iter().collect();
        steps.sort_by_key(|step| (step.finished_at.is_none(), step.finished_at));
        for step in &steps {
            self.tell_news(step, width);
        }
        let columns = usize::from(console::Term::stderr().size().1).saturating_sub(3);
        let running = steps.iter().filter(|step| step.state == State::Running);
        let live: Vec<_> = running
            .take(MOST_LIVE_STEPS)
            .map(|step| truncate_str(&step_line(step, width), columns, "…").into_owned())
            .collect();
        let first_waiting = steps.iter().find(|step| step.state == State::Waiting);
        match first_waiting.filter(|_| live.is_empty()) {
            Some(step) => self.bar.set_message(step_line(step, width)),
            None => self.bar.set_message(live.join("\n  ")),
        }
    }

    fn tell_news(&mut self, step: &StepView, width: usize) {
        for application in step.activity.iter().flat_map(|it| &it.progress.applications) {
            let url = application.tracking_url.as_deref().unwrap_or("");
            let line = || plain(&format!("  {}: {} {url}", step.name, application.id));
            self.say_once(&application.id, String::new(), line);
        }
        let is_news = match step.state {
            State::Waiting => step.error.is_some(),
            State::Running => self.bar.is_hidden(),
            State::Succeeded | State::Failed | State::Skipped | State::Cancelled => true,
        };
        if is_news {
            let news = format!("{} {} {:?}", step.state, step.attempts, step.reason);
            let line = || format!("{} {}", symbol(step.state), step_line(step, width));
            self.say_once(&step.name, news, line);
        }
    }

    fn say_once(&mut self, subject: &str, news: String, line: impl FnOnce() -> String) {
        if self.said.insert(subject.into(), news.clone()) != Some(news) {
            self.say(&line());
        }
    }
}

/// `width` is that of the longest name.
fn step_line(step: &StepView, width: usize) -> String {
    let took = elapsed(step.started_at, step.finished_at);
    let note = plain(&note_on(step)).replace('\n', " ");
    let line = format!("{:width$}  {:9}  {took:>6}  {note}", step.name, step.state.to_string());
    line.trim_end().to_owned()
}

pub fn symbol(state: State) -> StyledObject<&'static str> {
    let symbol = match state {
        State::Succeeded => style("✓").green(),
        State::Failed => style("✗").red(),
        State::Skipped | State::Cancelled => style("-").dim(),
        State::Waiting | State::Running => style("·").dim(),
    };
    symbol.for_stderr()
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
        error.map(|message| truncate_str(message, 100, "…").into()),
        (step.optional && step.state == State::Failed).then(|| "optional".into()),
        step.reason.clone(),
        step.activity.as_ref().map(|activity| describe_job(&activity.progress)),
        step.outcome.as_ref().and_then(|outcome| outcome.summary.clone()),
    ];
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
}

pub fn describe_job(progress: &Progress) -> String {
    let tasks = [("maps", progress.maps), ("reduces", progress.reduces)];
    let counts = tasks
        .into_iter()
        .filter_map(|(name, count)| count.map(|n| format!("{name} {}/{}", n.done, n.total)));
    counts.chain(progress.note.clone()).collect::<Vec<_>>().join(", ")
}
