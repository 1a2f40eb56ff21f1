//! Starting a run, and cancelling it.

use std::{collections::BTreeMap, sync::Arc};

use howdah_common::{Caller, Error, Kind, Result, Role, StorePath};
use howdah_pipeline::Params;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Bundle, Scheduler, Time,
    db::{Action, Cause, Run, StoredPipeline, Transaction},
    digest,
    versions::Version,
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
        let version = Version::new(request.bundle.compile()?, &request.bundle, None, Params::new());
        let version = Arc::new(version);
        let mut run = self.requested_run(caller, &version, &caller.user, &request.options).await?;
        self.check_sources(&run.owner, &request.sources, &request.source_marks)?;
        let stored = StoredPipeline::load(self.database.pool(), &run.pipeline).await?;
        run.lane = run.id.clone();
        run.details.withhold_results =
            stored.is_some_and(|stored| stored.owner == run.owner) && !request.publish;
        run.details.sources = request.sources;
        run.details.source_marks = request.source_marks;

        let mut transaction = self.database.begin().await?;
        if let Some(first) = insert_once(&mut transaction, &run, &request.options).await? {
            return Ok(first);
        }
        version.insert(&mut transaction, &request.bundle, &caller.user).await?;
        self.versions.keep(version);
        Action::on_run(caller, "run", &run).record(&mut *transaction).await?;
        self.finish(transaction).await.map(|()| run)
    }

    pub async fn trigger(
        &self,
        caller: &Caller,
        stored: &StoredPipeline,
        options: RunOptions,
    ) -> Result<Run> {
        let version = self.version(&stored.version_id).await?;
        let mut run = self.requested_run(caller, &version, &stored.owner, &options).await?;
        let mut transaction = self.database.begin().await?;
        let stored = StoredPipeline::lock(&mut transaction, &stored.name)
            .await?
            .filter(|now| now.created_at == stored.created_at)
            .ok_or_else(|| StoredPipeline::missing(&stored.name))?;
        // After an edit of the schedule, a slot's period is not always that of its calendar.
        let recorded = Run::first_slot_from(&mut *transaction, &stored.name, run.slot).await?;
        let known = [recorded, stored.next_slot.zip(stored.period_start)].into_iter().flatten();
        if let Some((_, period_start)) = known.into_iter().find(|(slot, _)| *slot == run.slot) {
            run.period_start = period_start;
        }
        if options.at.is_some()
            && let Some(first) = self.just_requested(&mut transaction, &run).await?
        {
            return Ok(first);
        }
        if let Some(first) = insert_once(&mut transaction, &run, &options).await? {
            return Ok(first);
        }
        Action::on_run(caller, "trigger", &run).record(&mut *transaction).await?;
        self.finish(transaction).await.map(|()| run)
    }

    /// The run under way that the same person asked for a moment ago, in the same words.
    async fn just_requested(
        &self,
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
        Ok((self.is_daemon() || first.is_held(&mut **transaction).await?).then_some(first))
    }

    async fn requested_run(
        &self,
        caller: &Caller,
        version: &Arc<Version>,
        owner: &str,
        options: &RunOptions,
    ) -> Result<Run> {
        let pipeline = &version.pipeline;
        version.require_loaded()?;
        self.foresee_refusals(caller, pipeline).await?;
        pipeline.check_params(&options.params)?;
        options.until.as_deref().map(|step| pipeline.find(step)).transpose()?;
        let calendar = self.calendar(&mut *self.connection().await?, version).await?;
        let slot = options.at.as_deref().map(|at| calendar.slot_named(at)).transpose()?;
        let slot = slot.unwrap_or_else(|| Time::now().whole_second());
        self.settings.rehearse_uploads(pipeline, version.params_with(&options.params)?, slot)?;
        let mut run = self.new_run(version, owner, slot, Cause::Manual)?;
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
        &self,
        owner: &str,
        sources: &BTreeMap<String, StorePath>,
        marks: &BTreeMap<String, String>,
    ) -> Result<()> {
        // They are read with each list of runs.
        let of_sources = sources.iter().map(|(step, path)| step.len() + path.as_str().len());
        let of_marks = marks.iter().map(|(step, mark)| step.len() + mark.len());
        if of_sources.chain(of_marks).sum::<usize>() > MAX_SOURCES_BYTES {
            let message = format!(
                "`sources` and `source_marks` come to over {} MiB",
                MAX_SOURCES_BYTES >> 20
            );
            return Err(Error::new(Kind::LimitExceeded, message)
                .hint("upload a folder in one step, in place of an item for each file"));
        }
        let uploads = self.settings.scheduler.upload_folder(owner)?;
        match sources.values().find(|source| source.parent().as_ref() != Some(&uploads)) {
            Some(source) => {
                Err(Error::invalid(format!("the source {source} is not a folder in {uploads}")))
            }
            None => Ok(()),
        }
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
        let run = self
            .cancel_within(&mut transaction, &run.id, format!("cancelled by {}", caller.user))
            .await?;
        Action::on_run(caller, "cancel", &run).record(&mut *transaction).await?;
        self.finish(transaction).await.map(|()| run)
    }
}

/// Inserts `run`, unless its request key has a run already, which it then gives.
async fn insert_once(
    transaction: &mut Transaction,
    run: &Run,
    options: &RunOptions,
) -> Result<Option<Run>> {
    if run.insert(&mut **transaction).await? {
        return Ok(None);
    }
    let first =
        Run::of_request(&mut **transaction, run.request_key.as_deref().unwrap_or("")).await?;
    let first = first.ok_or_else(|| Error::internal("the run's id is taken"))?;
    if !is_same_request(&first, run) || options.at.is_some() && first.slot != run.slot {
        let message = format!("that request key started run {}, with other values", first.id);
        return Err(Error::new(Kind::Conflict, message).hint("give each request a key of its own"));
    }
    Ok(Some(first))
}

fn is_same_request(first: &Run, second: &Run) -> bool {
    let (a, b) = (&first.details, &second.details);
    (&a.requested_by, &a.params, &a.until, &a.forced_by)
        == (&b.requested_by, &b.params, &b.until, &b.forced_by)
}
