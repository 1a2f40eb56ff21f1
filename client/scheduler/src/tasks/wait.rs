//! The `wait` task. Between looks it is only a timer.

use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use howdah_common::{Result, SqlJob, StorePath};
use howdah_pipeline::Wait;

use super::{OwnTask, TaskContext, queries::first_row, store::exists};
use crate::{Outcome, dependencies::awaited_by};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const DEFAULT_POLL: Duration = Duration::from_secs(30);
/// Other runs are a cheap look away, in the database.
const RUNS_POLL: Duration = Duration::from_secs(2);

#[async_trait]
impl OwnTask for Wait {
    async fn run(&self, context: &TaskContext) -> Result<Outcome> {
        let longest = self.poll.map_or(DEFAULT_POLL, |poll| poll.0).max(FIRST_PAUSE);
        wait_for_runs(self, context, longest).await?;
        let mut pauses = pauses_up_to(longest);
        let mut next_pause = || tokio::time::sleep(pauses.next().unwrap_or(longest));
        for (at, path) in self.path.iter().enumerate() {
            let path = StorePath::parse(path)?.join(self.flag.as_deref().unwrap_or(""))?;
            while !is_there(context, &path).await? {
                let missing = match self.path.len() {
                    1 => path.to_string(),
                    all => format!("{path} (path {} of {all})", at + 1),
                };
                wait_for(context, missing, next_pause()).await?;
            }
        }
        if let Some(query) = &self.query {
            let asked = context.job_labels();
            asked.iter().rev().skip(1).for_each(|label| context.mark_job_ended(label));
            let mut number = asked.len().max(1);
            while !has_a_row(context, query, number).await? {
                number += 1;
                wait_for(context, "the query to return a row".into(), next_pause()).await?;
            }
        }
        if !self.path.is_empty() || self.query.is_some() {
            // One of them may have been redone meanwhile.
            wait_for_runs(self, context, longest).await?;
        }
        context.set_activity(|activity| activity.waiting_for = None);
        Ok(Outcome::default())
    }
}

/// Jitter spreads out the looks of runs that started together, and never lengthens `longest`.
fn pauses_up_to(longest: Duration) -> impl Iterator<Item = Duration> {
    // Jitter adds up to as much again.
    let growing = ExponentialBuilder::new()
        .with_min_delay(FIRST_PAUSE / 2)
        .with_max_delay(longest)
        .with_factor(1.5);
    growing.with_jitter().without_max_times().build().map(move |pause| pause.min(longest))
}

async fn wait_for_runs(wait: &Wait, context: &TaskContext, longest: Duration) -> Result<()> {
    let mut ended = context.scheduler.run_ended.subscribe();
    while let Some(missing) = missing_run(wait, context).await? {
        let pause = tokio::time::timeout(RUNS_POLL.min(longest), ended.changed());
        wait_for(context, missing, async { _ = pause.await }).await?;
        // Many runs may be ending, and each look costs a few queries.
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}

async fn wait_for(
    context: &TaskContext,
    what: String,
    pause: impl Future<Output = ()>,
) -> Result<()> {
    context.note(format!("waiting for {what}")).await?;
    context.show(|activity| activity.waiting_for = Some(what)).await;
    context.stop.run_until_cancelled(pause).await;
    context.check_stop()
}

async fn is_there(context: &TaskContext, path: &StorePath) -> Result<bool> {
    if path.as_str().contains(['*', '?', '[', '{']) {
        return Ok(!context.gateway.glob(path.as_str()).await?.is_empty());
    }
    exists(context, path).await
}

async fn has_a_row(context: &TaskContext, query: &str, number: usize) -> Result<bool> {
    let label = format!("query-{number}");
    let tables = context.tables_for(query).await?;
    let output = Some(context.scratch(&label)?);
    let job = SqlJob { script: query.into(), tables, output, ..Default::default() };
    Ok(first_row(context, &label, job).await?.is_some())
}

/// The first run that has yet to succeed, in words.
pub(crate) async fn missing_run(wait: &Wait, context: &TaskContext) -> Result<Option<String>> {
    if !wait.previous && wait.pipeline.is_empty() {
        return Ok(None);
    }
    let TaskContext { scheduler, run, scope, .. } = context;
    let awaited =
        awaited_by(&scheduler.versions, &mut *scheduler.connection().await?, run, wait, scope)
            .await?;
    Ok(awaited.iter().find_map(|awaited| awaited.missing(&run.owner)))
}
