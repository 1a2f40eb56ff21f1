//! The `publish` task: it asks the checks, loads and tries every sink, commits, and switches.

use std::time::Duration;

use async_trait::async_trait;
use howdah_common::{Error, Kind, Result, Role};
use howdah_pipeline::{Destination, Publish};
use howdah_sinks::{Rows, Target};

use super::{
    Task, TaskContext, count,
    publish_guards::{require_checks, require_own_output, require_unchanged},
    shell_word,
};
use crate::{
    Identity, Outcome, OutcomeDetails, PublishState, PublishedResult,
    db::is_outage,
    results::{Fate, Forced, Publication, Results, Source},
};

const PROGRESS_PACE: Duration = Duration::from_secs(1);

#[async_trait]
impl Task for Publish {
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
    let rows = Rows::open(&context.gateway, &data).await?;
    let identity = Identity::take(&context.gateway, &data.path).await?;
    let overruled = context.scheduler.check_override(&context.run.id, &identity).await?;
    let out_of_order = context
        .run
        .details
        .forced_by
        .clone()
        .map(|by| Forced { by, reason: "may replace a later slot".into() });
    let source = Source {
        run: (*context.run).clone(),
        step: context.id.step.clone(),
        attempt: context.id.number,
        data: identity.clone(),
        forced: overruled.clone().or(out_of_order),
    };
    let mut publication =
        results.publication(&context.gateway, source, targets(step, context, &rows).await?)?;

    if !publication.resume().await? {
        let staging = async {
            let mut relied_on = match &overruled {
                Some(Forced { by, reason }) => {
                    context.note(format!("forced by {by}: {reason}")).await?;
                    Vec::new()
                }
                None => {
                    let relied_on = require_checks(context, &step.data, &identity).await?;
                    require_own_output(context, &identity).await?;
                    relied_on
                }
            };
            relied_on.push(identity.clone());
            publication.reserve().await?;
            load(&mut publication, &rows, step.allow_empty, context).await?;
            howdah_sinks::stall("loaded").await;
            require_unchanged(context, relied_on).await?;
            while let Some(busy) = publication.try_switches().await? {
                let reader = format!("a reader of {busy} to let go of its lock");
                context.show(|activity| activity.waiting_for = Some(reader)).await;
            }
            context.set_activity(|activity| activity.waiting_for = None);
            Ok(())
        };
        let committed = match context.unless_stopped(staging).await {
            Ok(()) => async { publication.commit(context.fenced().await?).await }.await,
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

async fn targets(step: &Publish, context: &TaskContext, rows: &Rows) -> Result<Vec<Target>> {
    let shared =
        context.scheduler.database.is_shared() || context.gateway.info().await?.uses_cluster();
    let targets = step.to.iter().map(|destination| {
        Ok(Target {
            connection: context.scheduler.settings.sinks.connection_for(destination, shared)?,
            destination: destination.clone(),
            partition: step.partition_of(destination),
            columns: rows.columns().to_vec(),
        })
    });
    targets.collect()
}

async fn load(
    publication: &mut Publication,
    rows: &Rows,
    allow_empty: bool,
    context: &TaskContext,
) -> Result<()> {
    for output in publication.outputs.iter_mut().filter(|output| output.needs_loading()) {
        let name = output.target.destination.name().to_owned();
        let mut loading = std::pin::pin!(output.load(rows, allow_empty));
        loop {
            if let Ok(loaded) = tokio::time::timeout(PROGRESS_PACE, &mut loading).await {
                break loaded?;
            }
            let note = format!("loading {name}: {}", count(rows.progress(), "row"));
            context
                .show(|activity| {
                    (activity.waiting_for, activity.progress.note) = (None, Some(note))
                })
                .await;
        }
    }
    Ok(())
}

async fn outcome(context: &TaskContext, publication: &Publication, rows: &Rows) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    let (mut summary, mut details) = (Vec::new(), Vec::new());
    let mut passed_over = Vec::new();
    for output in &publication.outputs {
        let (target, location) = (&output.target, output.sink.location());
        let (name, run) = (target.destination.name(), &context.run.id);
        let (state, version, brief, line) = match &output.fate {
            Fate::Live { version, rows: published } => {
                outcome.rows = Some(*published);
                // The hint is a courtesy, and no reason to fail a publish that is done.
                let example = rows.example(&target.destination).await.unwrap_or_default();
                outcome.next_commands.push(next_command(target, example));
                let line = format!(
                    "version {version} is live, with {}, in {location}",
                    count(*published, "row")
                );
                (PublishState::Live, Some(*version), format!("{name} v{version}"), line)
            }
            Fate::Held { version, rows, by } => {
                outcome.rows = Some(*rows);
                outcome.next_commands.push(format!("howdah result release {name}"));
                let line =
                    format!("version {version} is kept but not live, as {by} holds the result");
                passed_over.push(format!("`{name}` is held by {by}"));
                (PublishState::Held, Some(*version), format!("{name} held"), line)
            }
            Fate::Outdated { by } => {
                let later = by.in_zone(&context.scope.zone);
                let line = format!(
                    "not replaced, as the later slot {later} has been published; `howdah result force {run} --reason TEXT` would"
                );
                passed_over.push(format!("`{name}` has the later slot {later}"));
                (PublishState::Outdated, None, format!("{name} left at a later slot"), line)
            }
            Fate::Undecided => {
                return Err(Error::internal(format!("nothing was decided for `{name}`")));
            }
        };
        context.note(format!("{name}: {line}")).await?;
        summary.push(brief);
        let partition = Some(&target.partition).filter(|partition| !partition.is_empty());
        details.push(PublishedResult {
            name: name.into(),
            kind: target.destination.kind().into(),
            partition: partition.cloned(),
            state,
            version,
            location,
        });
    }
    Ok(Outcome {
        summary: Some(summary.join(", ")),
        passed_over: (!passed_over.is_empty()).then(|| passed_over.join(", ")),
        details: OutcomeDetails::Publish { results: details },
        ..outcome
    })
}

fn next_command(target: &Target, example: Option<String>) -> String {
    let name = target.destination.name();
    let partition = match target.partition.as_str() {
        "" => String::new(),
        partition => format!(" --partition {partition}"),
    };
    match (&target.destination, example.as_deref().map(shell_word)) {
        (Destination::File(file), _) if target.connection == howdah_sinks::EMBEDDED => {
            format!(
                "howdah fs {} {}",
                if file.is_plain_text() { "cat" } else { "get" },
                shell_word(&file.path)
            )
        }
        (Destination::Index(_), Some(word)) => {
            format!("howdah result search {name} {word}{partition}")
        }
        (_, Some(key)) => format!("howdah result get {name} {key}{partition}"),
        (_, None) => format!("howdah result versions {name}"),
    }
}
