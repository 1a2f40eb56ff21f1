//! Storing a pipeline, or a new version of one.

use std::collections::{BTreeSet, HashSet};

use howdah_common::{Caller, Result};
use howdah_pipeline::{DryRunStep, KeyProblem, Params, Pipeline, Problems};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    access::{DatabaseAccess, commit},
    check::check_upstreams,
};
use crate::{
    Bundle, Scheduler, SchedulerSetup, SlotQuery, Time, coming_slots,
    db::{self, AuditEntry, Connection, Transaction, WriteOutcome, links::Link},
    engine::record_slots,
    plans::{
        ApplyPlan, CurrentPipeline, SlotCounts, VersionChange, check_base, dropped_values,
        plan_apply, plan_id, saved_meanwhile,
    },
    results::Results,
    run::Run,
    stored_pipeline::StoredPipeline,
    tasks::find_source,
    versions::PipelineVersion,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ApplyRequest {
    pub bundle: Bundle,
    /// Values for every run of this version, over the file's defaults.
    #[serde(default)]
    pub params: Params,
    /// Pauses it. Otherwise a new pipeline is active, and an old one stays as it is.
    #[serde(default)]
    pub paused: bool,
    /// The version that was edited, or 0 for a new pipeline. Any other current one is a conflict.
    pub base_version: Option<i64>,
    #[serde(default)]
    pub dry_run: bool,
    /// That of a dry run. The request is refused unless its plan is still the same.
    pub plan_id: Option<String>,
    /// The pipelines that are applied along with it, which it may wait for or follow.
    #[serde(default)]
    pub alongside: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Applied {
    #[serde(flatten)]
    pub pipeline: StoredPipeline,
    pub change: VersionChange,
    pub next_slots: Vec<String>,
    /// How many slots that the old schedule had missed will still run.
    pub caught_up: u64,
    /// How many of them are recorded as skipped.
    pub skipped: u64,
    /// The values that were given with an earlier `apply`, and that its runs no longer get.
    pub notes: Vec<String>,
    pub plan_id: String,
}

impl Scheduler {
    /// A run would refuse these too, but only when its slot comes.
    async fn check_homes(&self, pipeline: &Pipeline) -> Result<()> {
        for step in &pipeline.steps {
            let Some(publish) = step.publish() else { continue };
            for sink in publish.to.iter().filter(|sink| self.settings.sinks.is_in_home(sink)) {
                Results(self.clone()).require_one_home(sink.name()).await?;
            }
        }
        Ok(())
    }

    pub async fn apply(&self, caller: &Caller, request: ApplyRequest) -> Result<Applied> {
        request.bundle.check_size()?;
        let pipeline = request.bundle.compile()?;
        self.foresee_refusals(caller, &pipeline).await?;
        self.settings.check_storable(&pipeline, &request)?;
        self.check_homes(&pipeline).await?;
        let missing =
            check_upstreams(&self.database, caller, &pipeline, &request.alongside).await?;
        if !missing.is_empty() {
            return Err(pipeline.locate(missing).into());
        }
        // All that is slow is done before the lock is taken.
        let version = PipelineVersion::new(pipeline, &request.bundle, None, request.params.clone());
        let pipeline = version.pipeline.clone();
        let next_slots = coming_slots(&pipeline, &SlotQuery { after: None, count: Some(3) })?;
        if let Ok(stored) = self.find_pipeline(caller, pipeline.name()).await {
            self.version(&stored.version_id).await?;
        }
        let mut access = DatabaseAccess::new(self, request.dry_run).await?;
        let existing = access.pipeline(pipeline.name()).await?;
        check_base(caller, existing.as_ref(), request.base_version)?;
        let owner = existing.as_ref().map_or(&caller.user, |existing| &existing.owner);
        self.settings.check_connections(&pipeline, owner)?;
        let current = match existing {
            Some(stored) => Some(load_current(self, access.db(), stored).await?),
            None => None,
        };
        let grace = self.settings.scheduler.grace.millis();
        let plan =
            plan_apply(caller, current.as_ref(), version, request.paused, Time::now(), grace);
        let counts =
            current.as_ref().map(|it| SlotCounts::of(&it.version.pipeline.schedule, &plan.missed));
        let SlotCounts { caught_up, skipped } = counts.unwrap_or_default();
        let changes = (
            (&plan.stored.name, plan.stored.version, plan.stored.paused, plan.change),
            (&request.bundle.source, &plan.version.file_digests, &request.params),
        );
        let applied = Applied {
            plan_id: plan_id(&changes, request.plan_id.as_deref())?,
            pipeline: plan.stored.clone(),
            change: plan.change,
            next_slots,
            caught_up,
            skipped,
            notes: current
                .iter()
                .flat_map(|it| dropped_values(&it.version, &plan.version))
                .collect(),
        };
        if let DatabaseAccess::Change(mut transaction) = access {
            store(self, &mut transaction, caller, current, plan, &request.bundle).await?;
            commit(self, transaction).await?;
        }
        Ok(applied)
    }
}

impl SchedulerSetup {
    /// A stored pipeline runs with nobody there, so it must already have its values and its files.
    fn check_storable(&self, pipeline: &Pipeline, request: &ApplyRequest) -> Result<()> {
        pipeline.check_params(&request.params)?;
        let params = pipeline.params_with(&request.params)?;
        let starts_itself = pipeline.schedule.has_slots() || !pipeline.schedule.after.is_empty();
        let steps = if starts_itself {
            self.dry_run_uploads(pipeline, params, Time::now().whole_second())?
        } else {
            self.dry_run_ahead(pipeline, params)?
        };
        Ok(self.check_uploads(pipeline, &request.bundle, steps)?)
    }

    pub(super) fn check_uploads(
        &self,
        pipeline: &Pipeline,
        bundle: &Bundle,
        steps: Vec<DryRunStep>,
    ) -> Result<(), Problems> {
        let kept: Vec<_> = bundle.files.keys().cloned().collect();
        let mut checked = HashSet::new();
        for dry_step in steps {
            if let Some(upload) = dry_step.step.as_ref().and_then(|step| step.upload())
                && checked.insert(upload.from.clone())
            {
                let origin = bundle.origin.as_deref();
                find_source(&self.scheduler, origin, &kept, &upload.from).map_err(|error| {
                    let key = format!("steps.{}.upload.from", dry_step.position);
                    pipeline.locate(vec![KeyProblem::from_error(key, error)])
                })?;
            }
        }
        Ok(())
    }
}

async fn load_current(
    scheduler: &Scheduler,
    db: &mut Connection,
    stored: StoredPipeline,
) -> Result<CurrentPipeline> {
    let version = scheduler.versions.get(db, &stored.version_id).await?;
    let last_recorded = Run::last_slot_until(db, &stored.name, Time::now()).await?;
    Ok(CurrentPipeline { stored, version, last_recorded })
}

async fn store(
    scheduler: &Scheduler,
    transaction: &mut Transaction,
    caller: &Caller,
    current: Option<CurrentPipeline>,
    ApplyPlan { stored, change, version, missed }: ApplyPlan,
    bundle: &Bundle,
) -> Result<()> {
    let pipeline = version.pipeline.clone();
    if change == VersionChange::Unchanged {
        if current.is_some_and(|current| current.stored.paused != stored.paused) {
            stored.save(transaction).await?;
            AuditEntry::on_pipeline(caller, "pause", &stored).record(&mut **transaction).await?;
        }
        return save_links(transaction, caller, &pipeline).await;
    }
    if stored.save(transaction).await? == WriteOutcome::Refused {
        return Err(saved_meanwhile(&stored.name));
    }
    scheduler.versions.store(transaction, version.into(), bundle, &caller.user).await?;
    save_links(transaction, caller, &pipeline).await?;
    if let Some(current) = current {
        record_slots(scheduler, transaction, &stored, &current.version, &missed).await?;
    }
    let action = AuditEntry::on_pipeline(caller, "apply", &stored);
    action.detail(format!("version {}", stored.version)).record(&mut **transaction).await
}

async fn save_links(
    transaction: &mut Transaction,
    caller: &Caller,
    pipeline: &Pipeline,
) -> Result<()> {
    let upstreams: BTreeSet<_> = pipeline.upstreams().into_iter().map(|(_, name)| name).collect();
    let triggers = |upstream: &str| pipeline.schedule.after.names().any(|name| name == upstream);
    let link = |upstream| Link { upstream, triggers: triggers(upstream) };
    let links: Vec<_> = upstreams.into_iter().map(link).collect();
    db::links::replace(transaction, pipeline.name(), &links, &caller.user).await
}
