//! Stored pipelines and their versions, as people see them.

use std::collections::HashMap;

use howdah_common::{Caller, Error, Result};
use howdah_pipeline::{Params, Pipeline, time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, FromRow, Row};

use super::{Filter, NEWEST_FIRST, Page, RunSummary, page_size, states, summary_columns};
use crate::{
    Bundle, Scheduler, Time,
    db::{DbResult, StoredPipeline},
    slots::due_until,
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PipelineSummary {
    #[serde(flatten)]
    pub pipeline: StoredPipeline,
    /// Newest first.
    pub recent_runs: Vec<RunSummary>,
    /// Set if it is failing: the run of its latest slot to have failed or wholly succeeded has failed.
    /// A redo of that run may be under way.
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
    let steps = &pipeline.steps;
    let outline = |step: &howdah_pipeline::Step| StepOutline {
        name: step.name.clone(),
        kind: step.action.name().into(),
        needs: step.after.iter().map(|before| steps[*before].name.clone()).collect(),
        keys: step.to_json(),
    };
    steps.iter().map(outline).collect()
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, FromRow)]
pub struct VersionSummary {
    pub number: i64,
    pub author: String,
    pub created_at: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct VersionView {
    pub number: Option<i64>,
    pub bundle: Bundle,
    /// The values given with `apply`.
    pub params: Params,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PipelineQuery {
    /// Part of the name, in any letter case.
    pub search: Option<String>,
    pub paused: Option<bool>,
    /// `failed` and `succeeded` go by its latest slot to have done either. `waiting` and `running`
    /// list those that have such a run.
    pub state: Option<crate::State>,
    /// Lists those with a coming slot, soonest first, on one page. The default is by name.
    pub upcoming: bool,
    /// How many of each one's runs to include, up to 30. The default is 1.
    pub runs: Option<u32>,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PageQuery {
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SlotQuery {
    /// A time or date, in the pipeline's zone unless it says otherwise. The default is now.
    pub after: Option<String>,
    /// Up to 1,000. The default is 5.
    pub count: Option<u32>,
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
        let (mut filter, limit) = (Filter::owned_by(caller), page_size(query.limit));
        let pattern = |text: String| {
            format!("%{}%", text.to_lowercase().replace(['%', '!'], "!!").replace('_', "!_"))
        };
        filter.maybe("LOWER(name) LIKE ? ESCAPE '!'", query.search.map(pattern));
        filter.maybe("paused = ?", query.paused.map(|paused| super::Value::Number(paused.into())));
        filter.maybe("name > ?", query.cursor);
        if let Some(state) = query.state {
            filter.and(&states::pipeline_is(state), []);
        }
        if query.upcoming {
            filter.and("paused = 0 AND next_slot IS NOT NULL", []);
        }
        let rest = match query.upcoming {
            true => format!("ORDER BY next_slot + delay LIMIT {limit}"),
            false => format!("ORDER BY name LIMIT {}", limit + 1),
        };
        let failed = states::last_word("CASE WHEN verdict = 'failed' THEN id END");
        let select = format!("SELECT pipelines.*, {failed} AS failed_run FROM pipelines");
        let rows = filter.fetch(&self.database, &select, &rest).await?;
        let mut failed = HashMap::new();
        for row in &rows {
            if let Some(id) = row.try_get::<Option<String>, _>("failed_run").db()? {
                let (_, run) = self.summarize(&id).await?;
                failed.insert(run.pipeline.clone(), run);
            }
        }
        let pipelines: Vec<_> =
            rows.iter().map(StoredPipeline::from_row).collect::<Result<_, _>>().db()?;
        let mut runs = self.recent_runs(&pipelines, query.runs.unwrap_or(1).min(30)).await?;
        let summary = |pipeline: StoredPipeline| PipelineSummary {
            recent_runs: runs.remove(&pipeline.name).unwrap_or_default(),
            failed_run: failed.remove(&pipeline.name),
            pipeline,
        };
        Ok(Page::of(pipelines.into_iter().map(summary).collect(), limit, |last| {
            last.pipeline.name.clone()
        }))
    }

    async fn recent_runs(
        &self,
        pipelines: &[StoredPipeline],
        each: u32,
    ) -> Result<HashMap<String, Vec<RunSummary>>> {
        let mut found: HashMap<_, Vec<_>> = HashMap::new();
        for pipelines in pipelines.chunks(100).filter(|_| each > 0) {
            let newest = |at| {
                format!(
                    "SELECT id FROM (SELECT id FROM runs WHERE pipeline = ${at} AND is_stored = 1 \
                     {NEWEST_FIRST} LIMIT {each}) newest"
                )
            };
            let ids = (1..=pipelines.len()).map(newest).collect::<Vec<_>>().join(" UNION ALL ");
            let sql = format!(
                "SELECT {} FROM runs WHERE id IN ({ids}) {NEWEST_FIRST}",
                summary_columns()
            );
            let query = pipelines
                .iter()
                .fold(sqlx::query(AssertSqlSafe(sql)), |query, one| query.bind(&one.name));
            for row in query.fetch_all(self.database.pool()).await.db()? {
                let run = RunSummary::from_row(&row)?;
                found.entry(run.pipeline.clone()).or_default().push(run);
            }
        }
        Ok(found)
    }

    pub async fn view_pipeline(&self, stored: StoredPipeline) -> Result<PipelineView> {
        let version = self.version(&stored.version_id).await?;
        let sql = "SELECT name FROM links JOIN pipelines ON pipelines.name = links.pipeline \
                   WHERE upstream = $1 AND name <> $1 AND owner = $2 ORDER BY name";
        let dependents = sqlx::query_scalar(sql).bind(&stored.name).bind(&stored.owner);
        let dependents = dependents.fetch_all(self.database.pool()).await.db()?;
        Ok(PipelineView {
            dependents,
            pipeline: stored,
            source: version.pipeline.source.clone(),
            origin: version.origin.clone(),
            files: version.file_paths(),
            params: version.params_with(&Params::new())?,
            path_params: version
                .pipeline
                .steps
                .iter()
                .filter_map(|step| step.leading_param())
                .collect(),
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
        let sql = "SELECT number, author, created_at FROM versions WHERE pipeline = $1 AND number < $2 \
                   ORDER BY number DESC LIMIT $3";
        let versions = sqlx::query_as(sql).bind(&stored.name).bind(before.unwrap_or(i64::MAX));
        let versions =
            versions.bind(limit as i64 + 1).fetch_all(self.database.pool()).await.db()?;
        Ok(Page::of(versions, limit, |last: &VersionSummary| last.number.to_string()))
    }

    pub async fn view_numbered_version(
        &self,
        stored: &StoredPipeline,
        number: i64,
    ) -> Result<VersionView> {
        let query =
            sqlx::query_scalar("SELECT id FROM versions WHERE pipeline = $1 AND number = $2");
        let id: Option<String> = query
            .bind(&stored.name)
            .bind(number)
            .fetch_optional(self.database.pool())
            .await
            .db()?;
        let missing =
            || Error::not_found(format!("pipeline `{}` has no version {number}", stored.name));
        self.view_version(&id.ok_or_else(missing)?).await
    }

    pub async fn view_version(&self, id: &str) -> Result<VersionView> {
        let version = self.version(id).await?;
        let bundle = version.bundle(self.database.pool()).await?;
        Ok(VersionView { number: version.number, bundle, params: version.params.clone() })
    }
}
