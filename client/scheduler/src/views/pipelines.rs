//! Stored pipelines and their versions, as people see them.

use std::collections::HashMap;

use howdah_common::{Caller, Error, Result};
use howdah_pipeline::{Params, Pipeline, time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Page, PageQuery, PipelineQuery, RunSummary, SlotQuery, page_size};
use crate::{
    Bundle, Scheduler, Time, VersionSummary,
    db::{self},
    slots::due_until,
    stored_pipeline::StoredPipeline,
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PipelineSummary {
    #[serde(flatten)]
    pub pipeline: StoredPipeline,
    /// Newest first.
    pub recent_runs: Vec<RunSummary>,
    /// Set if it is failing: the run of its latest slot to have failed or wholly succeeded has
    /// failed. A redo of that run may be under way.
    pub failed_run: Option<RunSummary>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PipelineView {
    #[serde(flatten)]
    pub pipeline: StoredPipeline,
    /// The YAML of its current version.
    pub source: String,
    pub origin: Option<String>,
    /// The paths of the files kept with it.
    pub files: Vec<String>,
    /// The values that its runs get.
    pub params: Params,
    /// The parameters that are local paths.
    pub path_params: Vec<String>,
    pub steps: Vec<StepOutline>,
    /// Its owner's other pipelines that wait for it or follow it.
    pub dependents: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StepOutline {
    pub name: String,
    pub kind: String,
    /// Named and implied.
    pub needs: Vec<String>,
    /// The step's keys, with templates as written.
    pub keys: serde_json::Value,
}

pub fn outline(pipeline: &Pipeline) -> Vec<StepOutline> {
    let steps = &pipeline.as_written().steps;
    let outline = |step: &howdah_pipeline::Step| StepOutline {
        name: step.name.clone(),
        kind: step.kind.name().into(),
        needs: step.after.iter().map(|before| steps[*before].name.clone()).collect(),
        keys: step.to_json(),
    };
    steps.iter().map(outline).collect()
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct VersionView {
    pub number: Option<i64>,
    pub bundle: Bundle,
    /// The values given with `apply`.
    pub params: Params,
}

/// The coming slots, in RFC 3339 with the zone's offset.
pub fn coming_slots(pipeline: &Pipeline, query: &SlotQuery) -> Result<Vec<String>> {
    let schedule = &pipeline.schedule;
    let after =
        query.after.as_deref().map(|after| time::parse(after, &schedule.zone)).transpose()?;
    let slots =
        schedule.slots_after(after.unwrap_or_else(|| due_until(schedule, Time::now()).timestamp()));
    let slots = slots.take(query.count.unwrap_or(5).min(1000) as usize);
    Ok(slots.map(|slot| time::format(slot, &schedule.zone)).collect())
}

impl Scheduler {
    /// Another user's pipeline is as good as missing.
    pub async fn find_pipeline(&self, caller: &Caller, name: &str) -> Result<StoredPipeline> {
        let stored = StoredPipeline::load(self.database.pool(), name).await?;
        stored
            .filter(|stored| caller.owns(&stored.owner))
            .ok_or_else(|| StoredPipeline::missing(name))
    }

    pub async fn list_pipelines(
        &self,
        caller: &Caller,
        query: PipelineQuery,
    ) -> Result<Page<PipelineSummary>> {
        let limit = page_size(query.limit);
        let runs_each = query.runs.unwrap_or(1).min(30);
        let listed = db::lists::pipelines(&self.database, caller, query, limit).await?;
        let mut failed = HashMap::new();
        for pipeline in &listed {
            if let Some(id) = &pipeline.failed_run {
                let run = RunSummary::of(&db::lists::run(&self.database, id).await?);
                failed.insert(run.pipeline.clone(), run);
            }
        }
        let names: Vec<_> = listed.iter().map(|it| it.stored.name.as_str()).collect();
        let mut recent: HashMap<_, Vec<_>> = HashMap::new();
        for run in db::lists::recent_runs(&self.database, &names, runs_each).await? {
            recent.entry(run.run.pipeline.clone()).or_default().push(RunSummary::of(&run));
        }
        let summaries = listed.into_iter().map(|listed| PipelineSummary {
            recent_runs: recent.remove(&listed.stored.name).unwrap_or_default(),
            failed_run: failed.remove(&listed.stored.name),
            pipeline: listed.stored,
        });
        Ok(Page::of(summaries.collect(), limit, |last| last.pipeline.name.clone()))
    }

    pub async fn view_pipeline(&self, stored: StoredPipeline) -> Result<PipelineView> {
        let version = self.version(&stored.version_id).await?;
        let dependents = db::links::dependents(self.database.pool(), &stored).await?;
        Ok(PipelineView {
            dependents,
            pipeline: stored,
            source: version.pipeline.source.clone(),
            origin: version.origin.clone(),
            files: version.file_paths(),
            params: version.params_with(&Params::new())?,
            path_params: version.pipeline.path_params(),
            steps: outline(&version.pipeline),
        })
    }

    /// Newest first.
    pub async fn list_versions(
        &self,
        stored: &StoredPipeline,
        query: PageQuery,
    ) -> Result<Page<VersionSummary>> {
        let before = query.cursor.map(|cursor| cursor.parse::<i64>()).transpose();
        let before = before.map_err(|_| Error::invalid("that is not a cursor of this list"))?;
        let limit = page_size(query.limit);
        let versions =
            db::versions::list(self.database.pool(), &stored.name, before, limit + 1).await?;
        Ok(Page::of(versions, limit, |last: &VersionSummary| last.number.to_string()))
    }

    pub async fn view_numbered_version(
        &self,
        stored: &StoredPipeline,
        number: i64,
    ) -> Result<VersionView> {
        let id = db::versions::id_of(self.database.pool(), &stored.name, number).await?;
        let missing =
            || Error::not_found(format!("pipeline `{}` has no version {number}", stored.name));
        self.view_version(&id.ok_or_else(missing)?).await
    }

    pub async fn view_version(&self, id: &str) -> Result<VersionView> {
        let version = self.version(id).await?;
        let bundle = Bundle {
            source: version.pipeline.source.clone(),
            origin: version.origin.clone(),
            files: db::versions::files(self.database.pool(), id).await?,
        };
        Ok(VersionView { number: version.number, bundle, params: version.params.clone() })
    }
}
