//! Starting a run, and cancelling it.

use std::{collections::BTreeMap, sync::Arc};

use howdah_common::{Caller, Error, Kind, Result, Role, StorePath};
use howdah_pipeline::Params;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::commit;
use crate::{
    Bundle, Scheduler, Time,
    db::{AuditEntry, Transaction, WriteOutcome},
    dependencies::load_calendar,
    digest,
    engine::cancel_run,
    new_runs::new_run,
    run::Cause,
    run::Run,
    run::{Lane, Period},
    stored_pipeline::StoredPipeline,
    versions::PipelineVersion,
};

/// For this long, a request for a slot that is just like one under way is taken for its repeat.
const REPEAT_MILLIS: i64 = 60_000;

const MAX_SOURCES_BYTES: usize = 4 << 20;

/// How one run differs from the next.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunOptions {
    /// Text takes the type of the parameter's default.
    pub params: Params,
    /// The slot, in the pipeline's zone unless it says otherwise. A bare date is that day's slot.
    /// The default is now.
    pub at: Option<String>,
    /// Runs only this step and those that it needs.
    pub until: Option<String>,
    /// Lets its results replace those of a later slot.
    pub force: bool,
    /// Any text. A request that repeats it gets the first one's run, and starts no other.
    pub request_key: Option<String>,
}

/// Runs a pipeline once, without storing it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct RunRequest {
    pub bundle: Bundle,
    #[serde(flatten)]
    pub options: RunOptions,
    /// Switches results even if the caller has stored a pipeline of this name.
    #[serde(default)]
    pub publish: bool,
    /// For each upload step, the folder under the caller's `upload_folder` that holds its files.
    #[serde(default)]
    pub sources: BTreeMap<String, StorePath>,
    /// For each upload step, any text that changes when its local files do.
    #[serde(default)]
    pub source_marks: BTreeMap<String, String>,
}

impl Scheduler {
    pub async fn start_run(&self, caller: &Caller, request: RunRequest) -> Result<Run> {
        request.bundle.check_size()?;
        let version =
            PipelineVersion::new(request.bundle.compile()?, &request.bundle, None, Params::new());
        let version = Arc::new(version);
        let mut run = requested_run(self, caller, &version, &caller.user, &request.options).await?;
        check_sources(self, &run.owner, &request.sources, &request.source_marks)?;
        let stored = StoredPipeline::load(self.database.pool(), &run.pipeline).await?;
        run.lane = Lane::Named(run.id.clone());
        run.details.withhold_results =
            stored.is_some_and(|stored| stored.owner == run.owner) && !request.publish;
        run.details.sources = request.sources;
        run.details.source_marks = request.source_marks;

        let mut transaction = self.database.begin().await?;
        if let Some(first) = insert_once(&mut transaction, &run, &request.options).await? {
            return Ok(first);
        }
        self.versions.store(&mut transaction, version, &request.bundle, &caller.user).await?;
        AuditEntry::on_run(caller, "run", &run).record(&mut *transaction).await?;
        commit(self, transaction).await?;
        Ok(run)
    }

    pub async fn trigger(
        &self,
        caller: &Caller,
        stored: &StoredPipeline,
        options: RunOptions,
    ) -> Result<Run> {
        let version = self.version(&stored.version_id).await?;
        let mut run = requested_run(self, caller, &version, &stored.owner, &options).await?;
        let mut transaction = self.database.begin().await?;
        let stored = StoredPipeline::lock(&mut transaction, &stored.name)
            .await?
            .filter(|now| now.created_at == stored.created_at)
            .ok_or_else(|| StoredPipeline::missing(&stored.name))?;
        // After an edit of the schedule, a slot's period is not always that of its calendar.
        let recorded = Run::first_slot_from(&mut *transaction, &stored.name, run.slot).await?;
        let pending = stored.next_slot.zip(stored.period_start);
        let pending = pending.map(|(slot, start)| Period { start, slot });
        if let Some(known) = recorded.into_iter().chain(pending).find(|it| it.slot == run.slot) {
            run.period_start = known.start;
        }
        if options.at.is_some()
            && let Some(first) = just_requested(self, &mut transaction, &run).await?
        {
            return Ok(first);
        }
        if let Some(first) = insert_once(&mut transaction, &run, &options).await? {
            return Ok(first);
        }
        AuditEntry::on_run(caller, "trigger", &run).record(&mut *transaction).await?;
        commit(self, transaction).await?;
        Ok(run)
    }

    pub async fn cancel(&self, caller: &Caller, run: &Run) -> Result<Run> {
        caller.require(Role::Jobs)?;
        if run.state.is_finished() {
            return Err(Error::new(
                Kind::Conflict,
                format!("run {} has already ended: {}", run.id, run.state),
            ));
        }
        let mut transaction = self.database.begin().await?;
        let reason = format!("cancelled by {}", caller.user);
        let run = cancel_run(self, &mut transaction, &run.id, &reason).await?;
        AuditEntry::on_run(caller, "cancel", &run).record(&mut *transaction).await?;
        commit(self, transaction).await?;
        Ok(run)
    }
}

/// The run under way that the same person asked for a moment ago, in the same words.
async fn just_requested(
    scheduler: &Scheduler,
    transaction: &mut Transaction,
    run: &Run,
) -> Result<Option<Run>> {
    let first = Run::of_slot(&mut **transaction, &run.pipeline, run.slot).await?;
    let Some(first) = first.filter(|first| {
        first.cause == Cause::Manual
            && !first.state.is_finished()
            && !first.details.cancelling
            && first.created_at + REPEAT_MILLIS > run.created_at
            && first.version_id == run.version_id
            && is_same_request(first, run)
    }) else {
        return Ok(None);
    };
    Ok((scheduler.is_daemon() || first.is_held(&mut **transaction).await?).then_some(first))
}

async fn requested_run(
    scheduler: &Scheduler,
    caller: &Caller,
    version: &Arc<PipelineVersion>,
    owner: &str,
    options: &RunOptions,
) -> Result<Run> {
    let pipeline = &version.pipeline;
    version.require_loaded()?;
    scheduler.foresee_refusals(caller, pipeline).await?;
    pipeline.check_params(&options.params)?;
    options.until.as_deref().map(|step| pipeline.find(step)).transpose()?;
    let calendar =
        load_calendar(&scheduler.versions, &mut *scheduler.connection().await?, version).await?;
    let slot = options.at.as_deref().map(|at| calendar.slot_named(at)).transpose()?;
    let slot = slot.unwrap_or_else(|| Time::now().whole_second());
    scheduler.settings.dry_run_uploads(pipeline, version.params_with(&options.params)?, slot)?;
    let mut run = new_run(scheduler, version, owner, slot, Cause::Manual)?;
    run.period_start = calendar.period_start(slot);
    run.is_partial = options.until.is_some();
    run.request_key =
        options.request_key.as_ref().map(|key| digest(&(&caller.user, pipeline.name(), key)));
    run.details.params.clone_from(&options.params);
    run.details.until.clone_from(&options.until);
    run.details.requested_by = Some(caller.user.clone());
    run.details.roles = Some(caller.roles.clone());
    run.details.forced_by = options.force.then(|| caller.user.clone());
    Ok(run)
}

/// These folders are moved, and in the end deleted, so they must be ones made for that.
pub(super) fn check_sources(
    scheduler: &Scheduler,
    owner: &str,
    sources: &BTreeMap<String, StorePath>,
    marks: &BTreeMap<String, String>,
) -> Result<()> {
    // They are read with each list of runs.
    let of_sources = sources.iter().map(|(step, path)| step.len() + path.as_str().len());
    let of_marks = marks.iter().map(|(step, mark)| step.len() + mark.len());
    if of_sources.chain(of_marks).sum::<usize>() > MAX_SOURCES_BYTES {
        let message =
            format!("`sources` and `source_marks` come to over {} MiB", MAX_SOURCES_BYTES >> 20);
        return Err(Error::new(Kind::LimitExceeded, message)
            .hint("upload a folder in one step, in place of an item for each file"));
    }
    let uploads = scheduler.settings.scheduler.upload_folder(owner)?;
    match sources.values().find(|source| source.parent().as_ref() != Some(&uploads)) {
        Some(source) => {
            Err(Error::invalid(format!("the source {source} is not a folder in {uploads}")))
        }
        None => Ok(()),
    }
}

/// Inserts `run`, unless its request key has a run already, which it then gives.
async fn insert_once(
    transaction: &mut Transaction,
    run: &Run,
    options: &RunOptions,
) -> Result<Option<Run>> {
    if run.insert(&mut **transaction).await? == WriteOutcome::Written {
        return Ok(None);
    }
    let id_is_taken = || Error::internal("the run's id is taken");
    let key = run.request_key.as_deref().ok_or_else(id_is_taken)?;
    let first = Run::of_request(&mut **transaction, key).await?.ok_or_else(id_is_taken)?;
    if !is_same_request(&first, run) || options.at.is_some() && first.slot != run.slot {
        let message = format!("that request key started run {}, with other values", first.id);
        return Err(Error::new(Kind::Conflict, message).hint("give each request a key of its own"));
    }
    Ok(Some(first))
}

fn is_same_request(first: &Run, second: &Run) -> bool {
    let first = &first.details;
    let second = &second.details;
    first.requested_by == second.requested_by
        && first.params == second.params
        && first.until == second.until
        && first.forced_by == second.forced_by
}
