//! Following runs to their end, and saying how they went.

use std::{process::ExitCode, time::Duration};

use clap::Args;
use console::style;
use howdah_common::{Error, Kind, Result};
use howdah_scheduler::{Remote, RunView, State, api::RunWaitQuery};

use crate::{
    advice::print_advice,
    context::CommandContext,
    home::Part,
    output::print_json,
    progress::{RunProgress, elapsed, symbol},
    retry::through_outage,
    signals::Interrupts,
};

const REFRESH_MILLIS: u32 = 200;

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
    pub async fn check(&self, context: &CommandContext) -> Result<()> {
        if self.detach { context.require_daemon(Part::Scheduler).await } else { Ok(()) }
    }

    /// Shows each run's progress in turn. Ctrl-C cancels them all.
    pub async fn run(
        &self,
        scheduler: &Remote,
        ids: &[String],
        interrupts: Interrupts,
    ) -> Result<ExitCode> {
        let runs = tokio::select! {
            runs = self.follow_all(scheduler, ids) => runs?,
            error = cancel_on_interrupt(scheduler, ids, interrupts) => return Err(error),
        };
        if runs.len() > 1 && !self.detach {
            print_tally(&runs);
        }
        if self.json {
            match &runs[..] {
                [only] => print_json(only)?,
                all => print_json(&all)?,
            }
        }
        let went_well = self.detach || runs.iter().all(|run| run.run.state == State::Succeeded);
        Ok(if went_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    async fn follow_all(&self, scheduler: &Remote, ids: &[String]) -> Result<Vec<RunView>> {
        let mut runs = Vec::new();
        for id in ids {
            if !self.detach {
                runs.push(follow(scheduler, id, ids.len() > 1, &runs).await?);
            } else if self.json {
                runs.push(scheduler.run(id).await?);
            } else {
                outln!("{id}");
            }
        }
        Ok(runs)
    }
}

#[derive(Args)]
pub struct WaitOptions {
    /// Follow the work to its end, as is always done when no daemon runs
    #[arg(long, conflicts_with = "detach")]
    wait: bool,
    /// Leave the work to the daemon, and fail if there is none
    #[arg(long)]
    detach: bool,
}

impl WaitOptions {
    pub async fn options(&self, context: &CommandContext, json: bool) -> Result<FollowOptions> {
        let has_daemon = context.daemon(Part::Scheduler).await?.is_some();
        let options = FollowOptions { detach: self.detach || has_daemon && !self.wait, json };
        options.check(context).await?;
        Ok(options)
    }
}

/// Ends only if a cancel fails, or at a second Ctrl-C.
async fn cancel_on_interrupt(
    scheduler: &Remote,
    ids: &[String],
    mut interrupts: Interrupts,
) -> Error {
    interrupts.next().await;
    errln!("Cancelling; press Ctrl-C again to stop waiting.");
    let cancel_all = async {
        // Last first, so that none starts in the place of one that has been cancelled.
        for id in ids.iter().rev() {
            if let Err(error) = scheduler.cancel(id).await
                && error.kind != Kind::Conflict
            {
                return error;
            }
        }
        std::future::pending().await
    };
    let gave_up = Error::new(Kind::Cancelled, "some steps may still be running")
        .hint("`howdah cancel RUN` sees the cancel through");
    tokio::select! {
        error = cancel_all => error,
        () = interrupts.next() => gave_up,
    }
}

/// The run, once it has ended or `wait_ms` is up. An outage is ridden out, and told once.
pub async fn look_at(
    scheduler: &Remote,
    id: &str,
    wait_ms: u32,
    tell: impl FnOnce(&Error),
) -> Result<RunView> {
    let wait = RunWaitQuery { wait_ms: Some(wait_ms), revision: None };
    through_outage(Duration::from_millis(500), || scheduler.wait_for_run(id, &wait), tell).await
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
        if is_given_up || scheduler.run(id).await.is_ok_and(has_failed) {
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
    let mut progress = RunProgress::new();
    let mut wait_ms = 0;
    let view = loop {
        let view =
            look_at(scheduler, id, wait_ms, |outage| progress.say(&format!("waiting: {outage}")))
                .await?;
        if wait_ms == 0 {
            let pipeline = style(&view.run.pipeline).for_stderr().bold();
            let slot =
                if one_of_many { format!(", for {}", view.run.slot_text()) } else { String::new() };
            progress.say(&format!("Run {id} of {pipeline}{slot}"));
        }
        if let Some(first) = stuck_behind(scheduler, &view, earlier).await {
            progress.clear();
            errln!("{} It goes on once run {first} has succeeded.", symbol(view.run.state));
            return Ok(view);
        }
        progress.update(&view);
        if view.run.has_ended() {
            break view;
        }
        // A long list of steps costs more to fetch, and scrolls too fast to read anyway.
        wait_ms = REFRESH_MILLIS.max(view.steps.len() as u32).min(2000);
    };
    progress.clear();
    let run = &view.run;
    let took = elapsed(run.started_at, run.finished_at);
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
    for RunView { run, .. } in runs {
        if run.state != State::Succeeded || run.passed_over {
            let slot = run.slot_text();
            errln!(
                "{} {slot} {}: see `howdah status {}`",
                symbol(run.state),
                run.verdict(),
                run.id
            );
        }
    }
}
