//! The `publish` task: it asks the checks, loads and tries every sink, commits, and switches.

use std::time::Duration;

use async_trait::async_trait;
use howdah_common::{Error, Kind, Result, Role};
use howdah_pipeline::{Publish, ReadAccess};
use howdah_sinks::{Deployment, EMBEDDED, FailPoint, ResultRows, SinkTarget};

use super::{
    OwnTask, TaskContext, count,
    publish_guards::{require_checks, require_own_output, require_unchanged},
    shell_word,
};
use crate::{
    DataIdentity, Outcome, OutcomeDetails, PublishState, PublishedResult,
    db::is_outage,
    results::{
        Forced, Publication, Publisher, Results, Resumption, SinkOutcome, pauses_between_trials,
    },
};

const PROGRESS_PACE: Duration = Duration::from_secs(1);

#[async_trait]
impl OwnTask for Publish {
    async fn run(&self, context: &TaskContext) -> Result<Outcome> {
        match publish(self, context).await {
            // Giving up loses nothing: what was committed is finished by whoever comes next.
            Err(outage) if is_outage(&outage) && context.stop.is_cancelled() => Err(Error::new(
                Kind::Cancelled,
                format!("the step was stopped during an outage: {outage}"),
            )
            .hint("`howdah result list` shows whether a switch is still to come")),
            ended => ended,
        }
    }
}

async fn publish(step: &Publish, context: &TaskContext) -> Result<Outcome> {
    // Sinks outside the store never meet the gateway.
    context.gateway.info().await?.caller.require(Role::Write)?;
    let results = Results(context.scheduler.clone());
    let data = context.dataset(&step.data).await?;
    let rows = ResultRows::open(&context.gateway, &data).await?;
    let identity = DataIdentity::take(&context.gateway, &data.path).await?;
    let overruled = context.scheduler.check_override(&context.run.id, &identity).await?;
    let publisher = publisher(context, &identity, overruled.clone());
    let targets = targets(step, context, &rows).await?;
    let mut publication = results.publication(&context.gateway, publisher, targets)?;

    if publication.resume().await? == Resumption::NotCommitted {
        let staging = async {
            let relied_on = require_verified(step, context, &identity, overruled).await?;
            publication.reserve().await?;
            load(&mut publication, &rows, step, context).await?;
            FailPoint::Loaded.reach().await;
            require_unchanged(context, relied_on).await?;
            wait_for_readers(&publication, context).await
        };
        let committed = match context.unless_stopped(staging).await {
            Ok(()) => commit(&mut publication, context).await,
            failed => failed,
        };
        if let Err(error) = committed {
            publication.abandon().await;
            return Err(error);
        }
    }
    publication.switch().await?;
    for error in publication.prune(step.keep).await? {
        context.note(format!("warning: {error}")).await?;
    }
    outcome(context, &publication, &rows).await
}

/// `overruled` is a person's word that its checks do not count.
fn publisher(context: &TaskContext, data: &DataIdentity, overruled: Option<Forced>) -> Publisher {
    let run = &context.run;
    let reason = "may replace a later slot";
    let out_of_order = run.details.forced_by.clone().map(|by| Forced { by, reason: reason.into() });
    Publisher {
        pipeline: run.pipeline.clone(),
        owner: run.owner.clone(),
        run_id: run.id.clone(),
        epoch: run.epoch,
        slot: run.slot,
        step: context.id.step.clone(),
        attempt: context.id.number,
        data: data.clone(),
        may_replace_later_slot: out_of_order.is_some(),
        forced: overruled.or(out_of_order),
    }
}

async fn targets(
    step: &Publish,
    context: &TaskContext,
    rows: &ResultRows,
) -> Result<Vec<SinkTarget>> {
    let is_shared =
        context.scheduler.database.is_shared() || context.gateway.info().await?.uses_cluster();
    let deployment = if is_shared { Deployment::Shared } else { Deployment::OneMachine };
    let targets = step.to.iter().map(|destination| {
        Ok(SinkTarget {
            connection: context.scheduler.settings.sinks.connection_for(destination, deployment)?,
            destination: destination.clone(),
            partition: step.partition_of(destination),
            columns: rows.columns().to_vec(),
        })
    });
    targets.collect()
}

/// Returns the files that must not change before the commit.
async fn require_verified(
    step: &Publish,
    context: &TaskContext,
    data: &DataIdentity,
    overruled: Option<Forced>,
) -> Result<Vec<DataIdentity>> {
    if let Some(Forced { by, reason }) = overruled {
        context.note(format!("forced by {by}: {reason}")).await?;
        return Ok(vec![data.clone()]);
    }
    let mut relied_on = require_checks(context, &step.data, data).await?;
    require_own_output(context, data).await?;
    relied_on.push(data.clone());
    Ok(relied_on)
}

/// Each sink reads the rows for itself. In a shared pass, a slow or failing one would hold up the
/// others, and all would need their memory at once.
async fn load(
    publication: &mut Publication,
    rows: &ResultRows,
    step: &Publish,
    context: &TaskContext,
) -> Result<()> {
    for output in &mut publication.outputs {
        let name = output.target.destination.name().to_owned();
        let mut loading = std::pin::pin!(output.load(rows, step));
        loop {
            if let Ok(loaded) = tokio::time::timeout(PROGRESS_PACE, &mut loading).await {
                break loaded?;
            }
            let note = format!("loading {name}: {}", count(rows.progress(), "row"));
            context
                .show(|activity| {
                    activity.waiting_for = None;
                    activity.progress.note = Some(note);
                })
                .await;
        }
    }
    Ok(())
}

/// Tries every switch, until no reader holds one up.
async fn wait_for_readers(publication: &Publication, context: &TaskContext) -> Result<()> {
    for pause in pauses_between_trials() {
        let Some(busy) = publication.try_switches().await? else { break };
        let reader = format!("a reader of {busy} to let go of its lock");
        context.show(|activity| activity.waiting_for = Some(reader)).await;
        tokio::time::sleep(pause).await;
    }
    context.set_activity(|activity| activity.waiting_for = None);
    Ok(())
}

async fn commit(publication: &mut Publication, context: &TaskContext) -> Result<()> {
    publication.commit(context.fenced().await?).await
}

async fn outcome(
    context: &TaskContext,
    publication: &Publication,
    rows: &ResultRows,
) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    let mut summary = Vec::new();
    let mut details = Vec::new();
    let mut passed_over = Vec::new();
    for output in &publication.outputs {
        let target = &output.target;
        let location = output.sink.location();
        let name = target.destination.name();
        let run = &context.run.id;
        let partition = Some(&target.partition).filter(|partition| !partition.is_empty());
        let result = |state, version| PublishedResult {
            name: name.into(),
            kind: target.destination.kind().into(),
            partition: partition.cloned(),
            state,
            version,
            location: location.clone(),
        };
        let line = match output.outcome()? {
            SinkOutcome::Live { version, rows: published } => {
                outcome.rows = Some(*published);
                outcome.next_commands.push(next_command(target, rows));
                summary.push(format!("{name} v{version}"));
                details.push(result(PublishState::Live, Some(*version)));
                format!(
                    "version {version} is live, with {}, in {location}",
                    count(*published, "row")
                )
            }
            SinkOutcome::Held { version, rows, by } => {
                outcome.rows = Some(*rows);
                outcome.next_commands.push(format!("howdah result release {name}"));
                passed_over.push(format!("`{name}` is held by {by}"));
                summary.push(format!("{name} held"));
                details.push(result(PublishState::Held, Some(*version)));
                format!("version {version} is kept but not live, as {by} holds the result")
            }
            SinkOutcome::Outdated { by } => {
                let later = by.in_zone(&context.scope.zone);
                passed_over.push(format!("`{name}` has the later slot {later}"));
                summary.push(format!("{name} left at a later slot"));
                details.push(result(PublishState::Outdated, None));
                format!(
                    "not replaced, as the later slot {later} has been published; \
                     `howdah result force {run} --reason TEXT` would"
                )
            }
        };
        context.note(format!("{name}: {line}")).await?;
    }
    Ok(Outcome {
        summary: Some(summary.join(", ")),
        passed_over: (!passed_over.is_empty()).then(|| passed_over.join(", ")),
        details: OutcomeDetails::Publish { results: details },
        ..outcome
    })
}

/// A command that shows what was published.
fn next_command(target: &SinkTarget, rows: &ResultRows) -> String {
    let name = target.destination.name();
    let partition = match target.partition.as_str() {
        "" => String::new(),
        partition => format!(" --partition {partition}"),
    };
    let command = match target.destination.keys().read_access() {
        ReadAccess::ByKey(columns) => rows
            .example_key(columns)
            .map(|key| format!("howdah result get {name} {}{partition}", shell_word(&key))),
        ReadAccess::BySearch(columns) => rows
            .example_word(columns)
            .map(|word| format!("howdah result search {name} {}{partition}", shell_word(&word))),
        ReadAccess::AsFile { path, is_plain_text } if target.connection == EMBEDDED => {
            let verb = if is_plain_text { "cat" } else { "get" };
            Some(format!("howdah fs {verb} {}", shell_word(path)))
        }
        ReadAccess::AsFile { .. } | ReadAccess::Elsewhere => None,
    };
    command.unwrap_or_else(|| format!("howdah result versions {name}"))
}
