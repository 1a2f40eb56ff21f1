//! Storing, pausing and deleting pipelines.

use std::collections::BTreeMap;

use howdah_common::{Caller, Error, Kind, Result, Role};
use howdah_pipeline::{Flaw, Params, Pipeline, Problems, Rehearsed, time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MAX_RUNS;
use crate::{
    Bundle, Scheduler, SlotQuery, Time, coming_slots,
    db::{Action, DbResult, PipelineDetails, StoredPipeline, Transaction},
    results::Results,
    slots::dropped_as_missed,
    tasks::find_source,
    versions::{Version, delete_if_unused},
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
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Applied {
    #[serde(flatten)]
    pub pipeline: StoredPipeline,
    pub change: Change,
    pub next_slots: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Change {
    Created,
    Updated,
    Unchanged,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ResumeRequest {
    pub dry_run: bool,
}

/// What a resumed pipeline does about the slots that fell while it was paused.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Resumed {
    #[serde(flatten)]
    pub pipeline: StoredPipeline,
    /// The slots that will run; up to 10,000.
    pub catch_up: Vec<String>,
    /// How many the `missed` policy drops.
    pub skipped: usize,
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

    pub async fn apply(&self, caller: &Caller, request: ApplyRequest) -> Result<Applied> {
        request.bundle.check_size()?;
        let pipeline = request.bundle.compile()?;
        self.check_rights(caller, &pipeline).await?;
        self.check_storable(&pipeline, &request)?;
        self.check_homes(&pipeline).await?;
        let mut transaction = self.database.begin().await?;
        let existing = StoredPipeline::lock(&mut transaction, pipeline.name()).await?;
        check_base(caller, existing.as_ref(), request.base_version)?;
        let now = Time::now();
        let mut stored = existing.clone().unwrap_or_else(|| StoredPipeline {
            name: pipeline.name().into(),
            owner: caller.user.clone(),
            version_id: String::new(),
            version: 0,
            paused: false,
            next_slot: None,
            created_at: now,
            updated_at: now,
            details: PipelineDetails::default(),
        });
        self.settings.check_connections(&pipeline, &stored.owner)?;
        stored.paused |= request.paused;
        let (mut change, mut keeps_its_slots) = (Change::Created, false);
        if existing.is_some() {
            let old = self.versions.get(&mut transaction, &stored.version_id).await?;
            let bundle = Bundle { source: pipeline.source.clone(), ..request.bundle.clone() };
            let is_same =
                old.params == request.params && old.bundle(&mut *transaction).await? == bundle;
            change = if is_same { Change::Unchanged } else { Change::Updated };
            keeps_its_slots = timing(&old.pipeline) == timing(&pipeline);
        }
        if !keeps_its_slots {
            stored.next_slot = pipeline.schedule.next_after(now.timestamp()).map(Into::into);
        }
        let next_slots = coming_slots(&pipeline, &SlotQuery { after: None, count: Some(3) })?;
        if change != Change::Unchanged {
            let version =
                Version::new(pipeline, &request.bundle, Some(stored.version + 1), request.params);
            (stored.version_id, stored.version) = (version.id.clone(), stored.version + 1);
            (stored.updated_at, stored.details) = (now, details(&version.pipeline));
            if !stored.save(&mut transaction).await? {
                return Err(conflict(&stored.name));
            }
            version.insert(&mut transaction, &request.bundle, &caller.user).await?;
            save_links(&mut transaction, &version.pipeline).await?;
            let action = Action::on_pipeline(caller, "apply", &stored);
            action
                .detail(format!("version {}", stored.version))
                .record_unless(request.dry_run, &mut *transaction)
                .await?;
        } else if existing.is_some_and(|existing| existing.paused != stored.paused) {
            stored.save(&mut transaction).await?;
            Action::on_pipeline(caller, "pause", &stored)
                .record_unless(request.dry_run, &mut *transaction)
                .await?;
        }
        self.finish(transaction, request.dry_run).await?;
        Ok(Applied { pipeline: stored, change, next_slots })
    }

    /// A stored pipeline runs with nobody there, so it must already have its values and its files.
    fn check_storable(&self, pipeline: &Pipeline, request: &ApplyRequest) -> Result<()> {
        let params = pipeline.params_with(&request.params)?;
        let starts_itself = pipeline
            .file
            .schedule
            .as_ref()
            .is_some_and(|keys| keys.cron.is_some() || !keys.after.is_empty());
        let rehearsed = match starts_itself {
            true => self.settings.rehearse(pipeline, params, Time::now().whole_second())?,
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
        for rehearsed in rehearsed {
            if let Some(howdah_pipeline::Action::Upload(upload)) =
                rehearsed.step.map(|step| step.action)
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

    pub async fn pause(&self, caller: &Caller, name: &str) -> Result<StoredPipeline> {
        let mut transaction = self.database.begin().await?;
        let stored = set_paused(&mut transaction, caller, name, true, false).await?;
        self.finish(transaction, false).await.map(|()| stored)
    }

    pub async fn resume(
        &self,
        caller: &Caller,
        name: &str,
        request: ResumeRequest,
    ) -> Result<Resumed> {
        let mut transaction = self.database.begin().await?;
        let stored = set_paused(&mut transaction, caller, name, false, request.dry_run).await?;
        let version = self.versions.get(&mut transaction, &stored.version_id).await?;
        let now = Time::now();
        self.finish(transaction, request.dry_run).await?;

        let (schedule, grace) =
            (&version.pipeline.schedule, self.settings.scheduler.grace.millis());
        let mut resumed = Resumed { pipeline: stored, catch_up: Vec::new(), skipped: 0 };
        let mut next = resumed.pipeline.next_slot;
        while let Some(slot) =
            next.filter(|slot| *slot <= now && resumed.catch_up.len() + resumed.skipped < MAX_RUNS)
        {
            next = schedule.next_after(slot.timestamp()).map(Into::into);
            match dropped_as_missed(schedule, slot, next, now, grace) {
                Some(_) => resumed.skipped += 1,
                None => resumed.catch_up.push(time::format(slot.timestamp(), &schedule.zone)),
            }
        }
        Ok(resumed)
    }

    /// Its active runs are cancelled. All stay in the history, as if they had been runs of a file.
    pub async fn delete_pipeline(&self, caller: &Caller, name: &str) -> Result<()> {
        let mut transaction = self.database.begin().await?;
        let stored = lock_own(&mut transaction, caller, name).await?;
        let sql = "SELECT id FROM runs WHERE state IN ('running', 'waiting') AND pipeline = $1 \
                   AND is_stored = 1";
        let active: Vec<String> =
            sqlx::query_scalar(sql).bind(name).fetch_all(&mut *transaction).await.db()?;
        for id in &active {
            let reason = format!("its pipeline was deleted by {}", caller.user);
            self.cancel_within(&mut transaction, id, reason).await?;
        }
        let versions = sqlx::query_scalar(
            "SELECT id FROM versions WHERE pipeline = $1 AND number IS NOT NULL",
        );
        let versions: Vec<String> = versions.bind(name).fetch_all(&mut *transaction).await.db()?;
        for sql in [
            "UPDATE runs SET is_stored = 0, sole_slot = NULL, deadline_at = NULL, lane = id, \
             revision = revision + 1 WHERE pipeline = $1 AND is_stored = 1",
            "UPDATE versions SET number = NULL WHERE pipeline = $1",
            "DELETE FROM links WHERE pipeline = $1",
            "DELETE FROM pipelines WHERE name = $1",
        ] {
            sqlx::query(sql).bind(name).execute(&mut *transaction).await.db()?;
        }
        for version in versions {
            delete_if_unused(&mut transaction, &version).await?;
        }
        Action::on_pipeline(caller, "delete", &stored).record(&mut *transaction).await?;
        self.finish(transaction, false).await
    }
}

async fn lock_own(
    transaction: &mut Transaction,
    caller: &Caller,
    name: &str,
) -> Result<StoredPipeline> {
    caller.require(Role::Jobs)?;
    let stored = StoredPipeline::lock(transaction, name).await?;
    stored.filter(|stored| caller.owns(&stored.owner)).ok_or_else(|| StoredPipeline::missing(name))
}

async fn set_paused(
    transaction: &mut Transaction,
    caller: &Caller,
    name: &str,
    paused: bool,
    dry_run: bool,
) -> Result<StoredPipeline> {
    let mut stored = lock_own(transaction, caller, name).await?;
    if stored.paused != paused {
        stored.paused = paused;
        stored.save(transaction).await?;
        let action = if paused { "pause" } else { "resume" };
        Action::on_pipeline(caller, action, &stored)
            .record_unless(dry_run, &mut **transaction)
            .await?;
    }
    Ok(stored)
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

/// What decides when slots fall. When it changes, the schedule starts from now.
fn timing(pipeline: &Pipeline) -> [Option<String>; 4] {
    let keys = pipeline.file.schedule.clone().unwrap_or_default();
    [keys.cron, keys.timezone, keys.start, keys.end]
}

fn details(pipeline: &Pipeline) -> PipelineDetails {
    let keys = pipeline.file.schedule.clone().unwrap_or_default();
    PipelineDetails {
        description: pipeline.file.description.clone(),
        timezone: pipeline.schedule.zone.iana_name().unwrap_or("UTC").into(),
        cron: keys.cron,
        after: keys.after.0,
    }
}

async fn save_links(transaction: &mut Transaction, pipeline: &Pipeline) -> Result<()> {
    let mut links = BTreeMap::new();
    for step in &pipeline.steps {
        if let howdah_pipeline::Action::Wait(wait) = &step.action {
            links.extend(wait.pipeline.iter().map(|upstream| (upstream, 0_i64)));
        }
    }
    links.extend(
        pipeline
            .file
            .schedule
            .iter()
            .flat_map(|keys| keys.after.iter())
            .map(|upstream| (upstream, 1)),
    );
    let clear = sqlx::query("DELETE FROM links WHERE pipeline = $1").bind(pipeline.name());
    clear.execute(&mut **transaction).await.db()?;
    for (upstream, triggers) in links {
        let insert =
            sqlx::query("INSERT INTO links (upstream, pipeline, triggers) VALUES ($1, $2, $3)");
        insert
            .bind(upstream)
            .bind(pipeline.name())
            .bind(triggers)
            .execute(&mut **transaction)
            .await
            .db()?;
    }
    Ok(())
}
