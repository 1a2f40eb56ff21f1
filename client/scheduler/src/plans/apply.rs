//! What storing a pipeline, or a new version of one, changes.

use std::sync::Arc;

use howdah_common::{Caller, Error, Kind, Result};
use howdah_pipeline::{Pipeline, param_text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schedule::plan_reschedule;
use crate::{
    Time,
    authority::would_widen,
    slots::{Pending, Stretch},
    stored_pipeline::{PipelineDetails, StoredPipeline},
    versions::PipelineVersion,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schemars(rename = "Change")]
pub enum VersionChange {
    Created,
    Updated,
    Unchanged,
}

/// The pipeline as it is stored before an `apply`.
pub(crate) struct CurrentPipeline {
    pub stored: StoredPipeline,
    pub version: Arc<PipelineVersion>,
    /// The latest slot up to now that has its run.
    pub last_recorded: Option<Time>,
}

pub(crate) struct ApplyPlan {
    pub stored: StoredPipeline,
    pub change: VersionChange,
    /// Not stored if nothing has changed.
    pub version: PipelineVersion,
    /// The old schedule's slots that were due and had no run.
    pub missed: Vec<Stretch>,
}

pub(crate) fn plan_apply(
    caller: &Caller,
    current: Option<&CurrentPipeline>,
    mut version: PipelineVersion,
    pauses: bool,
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
        paused: pauses || current.is_some_and(|current| current.stored.paused),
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
            VersionChange::Created
        }
        Some(current)
            if current.version.has_content_of(&version)
                && !would_widen(current.version.roles.as_ref(), caller, &stored.owner) =>
        {
            stored = StoredPipeline { paused: stored.paused, ..current.stored.clone() };
            VersionChange::Unchanged
        }
        Some(CurrentPipeline { stored: old, version, last_recorded, .. }) => {
            let plan = plan_reschedule(
                &version.pipeline,
                pipeline,
                old.pending(),
                *last_recorded,
                now,
                grace,
            );
            stored.set_pending(plan.next);
            missed = plan.missed;
            VersionChange::Updated
        }
    };
    ApplyPlan { stored, change, version, missed }
}

pub(crate) fn dropped_values(old: &PipelineVersion, new: &PipelineVersion) -> Vec<String> {
    let dropped = old.params.iter().filter(|(name, _)| !new.params.contains_key(*name));
    let describe = |(name, value)| {
        format!(
            "Its runs no longer get `-p {name}={}`, which the last version had.",
            param_text(value)
        )
    };
    dropped.map(describe).collect()
}

pub(crate) fn check_base(
    caller: &Caller,
    existing: Option<&StoredPipeline>,
    base: Option<i64>,
) -> Result<()> {
    match existing {
        Some(stored) if !caller.owns(&stored.owner) => {
            let message = format!("pipeline `{}` is another user's", stored.name);
            Err(Error::new(Kind::PermissionDenied, message).hint("give yours another name"))
        }
        Some(stored) if base.is_some_and(|base| base != stored.version) => {
            Err(saved_meanwhile(&stored.name))
        }
        None if base.is_some_and(|base| base != 0) => Err(Error::new(
            Kind::Conflict,
            "the pipeline was deleted or renamed while you edited it",
        )
        .hint("save it as a new pipeline")),
        _ => Ok(()),
    }
}

pub(crate) fn saved_meanwhile(name: &str) -> Error {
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
