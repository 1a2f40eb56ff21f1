//! Storing a pipeline, or a new version of one.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use howdah_common::{Caller, Error, Kind, Result};
use howdah_pipeline::{Flaw, Params, Pipeline, Problems, Rehearsed, did_you_mean, param_text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use super::Access;
use crate::{
    Bundle, Scheduler, SlotQuery, Time,
    authority::would_widen,
    coming_slots,
    db::{Action, DbResult, PipelineDetails, Run, StoredPipeline, Transaction},
    plans::{SlotCounts, plan_id, plan_reschedule},
    results::Results,
    slots::{Pending, Stretch},
    tasks::find_source,
    versions::Version,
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
    pub change: Change,
    pub next_slots: Vec<String>,
    /// How many slots that the old schedule had missed will still run.
    pub caught_up: u64,
    /// How many of them are recorded as skipped.
    pub skipped: u64,
    /// The values that were given with an earlier `apply`, and that its runs no longer get.
    pub notes: Vec<String>,
    pub plan_id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Change {
    Created,
    Updated,
    Unchanged,
}

impl Scheduler {
    /// A run would refuse these too, but only when its slot comes.
    async fn check_homes(&self, pipeline: &Pipeline) -> Result<()> {
        for step in &pipeline.steps {
            let howdah_pipeline::Action::Publish(publish) = &step.action else { continue };
            for sink in publish.to.iter().filter(|sink| self.settings.sinks.is_in_home(sink)) {
                Results(self.clone()).require_one_home(sink.name()).await?;
            }
        }
        Ok(())
    }

    /// A name that is mistyped would leave the pipeline waiting for ever.
    pub(super) async fn check_upstreams(
        &self,
        caller: &Caller,
        pipeline: &Pipeline,
        alongside: &[String],
    ) -> Result<Vec<Flaw>> {
        let pool = self.database.pool();
        let mut flaws = Vec::new();
        for (key, name) in pipeline.upstreams() {
            let is_coming = name == pipeline.name() || alongside.iter().any(|other| other == name);
            match StoredPipeline::load(pool, name).await? {
                Some(upstream) => {
                    flaws.extend(pipeline.zone_flaw(name, &upstream.details.timezone))
                }
                None if is_coming => {}
                None => {
                    let own = sqlx::query_scalar("SELECT name FROM pipelines WHERE owner = $1");
                    let own: Vec<String> = own.bind(&caller.user).fetch_all(pool).await.db()?;
                    let nearest =
                        did_you_mean(name, own.iter().chain(alongside).map(String::as_str));
                    let flaw = Flaw::new(key, format!("there is no stored pipeline `{name}`"));
                    flaws.push(
                        flaw.hint(format!("apply it first, or in the same command; {nearest}")),
                    );
                }
            }
        }
        Ok(flaws)
    }

    pub async fn apply(&self, caller: &Caller, request: ApplyRequest) -> Result<Applied> {
        request.bundle.check_size()?;
        let pipeline = request.bundle.compile()?;
        self.foresee_refusals(caller, &pipeline).await?;
        self.check_storable(&pipeline, &request)?;
        self.check_homes(&pipeline).await?;
        let missing = self.check_upstreams(caller, &pipeline, &request.alongside).await?;
        if !missing.is_empty() {
            return Err(pipeline.locate(missing).into());
        }
        // All that is slow is done before the lock is taken.
        let version = Version::new(pipeline, &request.bundle, None, request.params.clone());
        let pipeline = version.pipeline.clone();
        let next_slots = coming_slots(&pipeline, &SlotQuery { after: None, count: Some(3) })?;
        if let Ok(stored) = self.find_pipeline(caller, pipeline.name()).await {
            self.version(&stored.version_id).await?;
        }
        let mut access = self.access(request.dry_run).await?;
        let existing = access.pipeline(pipeline.name()).await?;
        check_base(caller, existing.as_ref(), request.base_version)?;
        let owner = existing.as_ref().map_or(&caller.user, |existing| &existing.owner);
        self.settings.check_connections(&pipeline, owner)?;
        let current = match existing {
            Some(stored) => Some(self.current(access.db(), stored, &version).await?),
            None => None,
        };
        let grace = self.settings.scheduler.grace.millis();
        let plan = plan_apply(caller, current.as_ref(), version, &request, Time::now(), grace);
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
        if let Access::Change(mut transaction) = access {
            self.store(&mut transaction, caller, current, plan, &request.bundle).await?;
            self.finish(transaction).await?;
        }
        Ok(applied)
    }

    async fn current(
        &self,
        db: &mut AnyConnection,
        stored: StoredPipeline,
        new: &Version,
    ) -> Result<Current> {
        let version = self.versions.get(db, &stored.version_id).await?;

        Ok(Current {
            is_same: version.has_content_of(new),
            last_recorded: Run::last_slot_until(db, &stored.name, Time::now()).await?,
            stored,
            version,
        })
    }

    async fn store(
        &self,
        transaction: &mut Transaction,
        caller: &Caller,
        current: Option<Current>,
        ApplyPlan { stored, change, version, missed }: ApplyPlan,
        bundle: &Bundle,
    ) -> Result<()> {
        if change == Change::Unchanged {
            if current.is_some_and(|current| current.stored.paused != stored.paused) {
                stored.save(transaction).await?;
                Action::on_pipeline(caller, "pause", &stored).record(&mut **transaction).await?;
            }
            return save_links(transaction, caller, &version.pipeline).await;
        }
        if !stored.save(transaction).await? {
            return Err(conflict(&stored.name));
        }
        version.insert(transaction, bundle, &caller.user).await?;
        save_links(transaction, caller, &version.pipeline).await?;
        self.versions.keep(version.into());
        if let Some(current) = current {
            self.record_slots(transaction, &stored, &current.version, &missed).await?;
        }
        let action = Action::on_pipeline(caller, "apply", &stored);
        action.detail(format!("version {}", stored.version)).record(&mut **transaction).await
    }

    /// A stored pipeline runs with nobody there, so it must already have its values and its files.
    fn check_storable(&self, pipeline: &Pipeline, request: &ApplyRequest) -> Result<()> {
        pipeline.check_params(&request.params)?;
        let params = pipeline.params_with(&request.params)?;
        let starts_itself = pipeline.schedule.has_slots() || !pipeline.schedule.after.is_empty();
        let rehearsed = match starts_itself {
            true => self.settings.rehearse_uploads(pipeline, params, Time::now().whole_second())?,
            false => self.settings.rehearse_ahead(pipeline, params)?,
        };
        Ok(self.check_uploads(pipeline, &request.bundle, rehearsed)?)
    }

    pub(super) fn check_uploads(
        &self,
        pipeline: &Pipeline,
        bundle: &Bundle,
        rehearsed: Vec<Rehearsed>,
    ) -> Result<(), Problems> {
        let kept: Vec<_> = bundle.files.keys().cloned().collect();
        let mut checked = HashSet::new();
        for rehearsed in rehearsed {
            if let Some(howdah_pipeline::Action::Upload(upload)) =
                rehearsed.step.map(|step| step.action)
                && checked.insert(upload.from.clone())
            {
                let origin = bundle.origin.as_deref();
                find_source(&self.settings.scheduler, origin, &kept, &upload.from).map_err(
                    |error| {
                        let key = format!("steps.{}.upload.from", rehearsed.position);
                        pipeline.locate(vec![Flaw::from_error(key, error)])
                    },
                )?;
            }
        }
        Ok(())
    }
}

/// The pipeline as it is stored before an `apply`.
struct Current {
    stored: StoredPipeline,
    version: Arc<Version>,
    /// The request holds nothing new.
    is_same: bool,
    /// The latest slot up to now that has its run.
    last_recorded: Option<Time>,
}

struct ApplyPlan {
    stored: StoredPipeline,
    change: Change,
    /// Not stored if nothing has changed.
    version: Version,
    /// The old schedule's slots that were due and had no run.
    missed: Vec<Stretch>,
}

fn plan_apply(
    caller: &Caller,
    current: Option<&Current>,
    mut version: Version,
    request: &ApplyRequest,
    now: Time,
    grace: i64,
) -> ApplyPlan {
    let number = current.map_or(0, |current| current.stored.version) + 1;
    version.number = Some(number);
    version.roles = Some(caller.roles.clone());
    let pipeline = &*version.pipeline;
    let mut stored = StoredPipeline {
        name: pipeline.name().into(),
        owner: current.map_or(&caller.user, |current| &current.stored.owner).clone(),
        version_id: version.id.clone(),
        version: number,
        paused: request.paused || current.is_some_and(|current| current.stored.paused),
        next_slot: None,
        delay_ms: pipeline.schedule.delay.millis(),
        period_start: None,
        created_at: current.map_or(now, |current| current.stored.created_at),
        updated_at: now,
        details: details(pipeline),
    };
    let mut missed = Vec::new();
    let change = match current {
        None => {
            stored.set_pending(Pending::first_after(&pipeline.schedule, now));
            Change::Created
        }
        Some(current)
            if current.is_same
                && !would_widen(current.version.roles.as_ref(), caller, &stored.owner) =>
        {
            stored = StoredPipeline { paused: stored.paused, ..current.stored.clone() };
            Change::Unchanged
        }
        Some(Current { stored: old, version, last_recorded, .. }) => {
            let versions = (&*version.pipeline, pipeline);
            let plan = plan_reschedule(versions, old.pending(), *last_recorded, now, grace);
            stored.set_pending(plan.next);
            missed = plan.missed;
            Change::Updated
        }
    };
    ApplyPlan { stored, change, version, missed }
}

fn dropped_values(old: &Version, new: &Version) -> Vec<String> {
    let dropped = old.params.iter().filter(|(name, _)| !new.params.contains_key(*name));
    let describe = |(name, value)| {
        format!(
            "Its runs no longer get `-p {name}={}`, which the last version had.",
            param_text(value)
        )
    };
    dropped.map(describe).collect()
}

fn check_base(caller: &Caller, existing: Option<&StoredPipeline>, base: Option<i64>) -> Result<()> {
    match existing {
        Some(stored) if !caller.owns(&stored.owner) => {
            let message = format!("pipeline `{}` is another user's", stored.name);
            Err(Error::new(Kind::PermissionDenied, message).hint("give yours another name"))
        }
        Some(stored) if base.is_some_and(|base| base != stored.version) => {
            Err(conflict(&stored.name))
        }
        None if base.is_some_and(|base| base != 0) => Err(Error::new(
            Kind::Conflict,
            "the pipeline was deleted or renamed while you edited it",
        )
        .hint("save it as a new pipeline")),
        _ => Ok(()),
    }
}

fn conflict(name: &str) -> Error {
    Error::new(Kind::Conflict, format!("someone else has saved pipeline `{name}` meanwhile"))
        .hint("look at its current version, and make your change to that")
}

fn details(pipeline: &Pipeline) -> PipelineDetails {
    let keys = pipeline.file.schedule.clone().unwrap_or_default();
    PipelineDetails {
        description: pipeline.file.description.clone(),
        timezone: pipeline.schedule.zone.iana_name().unwrap_or("UTC").into(),
        cron: keys.cron,
        every: keys.every,
        after: keys.after.names().cloned().collect(),
        after_any: !keys.after.any.is_empty(),
    }
}

/// An upstream that is applied along with it will be the caller's.
async fn save_links(
    transaction: &mut Transaction,
    caller: &Caller,
    pipeline: &Pipeline,
) -> Result<()> {
    let clear = sqlx::query("DELETE FROM links WHERE pipeline = $1").bind(pipeline.name());
    clear.execute(&mut **transaction).await.db()?;
    let upstreams: BTreeSet<_> = pipeline.upstreams().into_iter().map(|(_, name)| name).collect();
    for upstream in upstreams {
        let triggers = pipeline.schedule.after.names().any(|name| name == upstream);
        let sql = "INSERT INTO links (upstream, pipeline, triggers, upstream_owner) VALUES \
                   ($1, $2, $3, COALESCE((SELECT owner FROM pipelines WHERE name = $1), $4))";
        let insert = sqlx::query(sql).bind(upstream).bind(pipeline.name());
        insert
            .bind(i64::from(triggers))
            .bind(&caller.user)
            .execute(&mut **transaction)
            .await
            .db()?;
    }
    Ok(())
}
