//! MapReduce's REST API, which a running job's master and the history server both serve.

use async_trait::async_trait;
use howdah_common::{Result, TaskCount};
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::tags::TAGS;
use crate::{
    rest::{RestCall, RestClient, RestService, members},
    site::HadoopSite,
    yarn::{
        framework::{ApplicationHistory, TaskReport},
        resource_manager::YarnApplication,
    },
};

/// How far the cluster's clock may lag behind the gateway's.
const CLOCK_SLACK_MS: i64 = 10 * 60 * 1000;

const APPLICATION_TYPE: &str = "MAPREDUCE";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JobInfo {
    id: String,
    state: String,
    queue: String,
    diagnostics: String,
    maps_total: u32,
    maps_completed: u32,
    reduces_total: u32,
    reduces_completed: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HistoryAttempt {
    pub id: String,
    state: String,
    pub diagnostics: String,
    pub assigned_container_id: String,
    pub node_http_address: String,
}

/// What a running job's master says, if it answers.
pub async fn live_report(
    web: &RestClient,
    user: &str,
    app: &YarnApplication,
) -> Option<TaskReport> {
    let base = app.tracking_url.as_deref()?;
    let fetch = |rest: &str| {
        let call = RestCall::get(user, format!("/ws/v1/mapreduce/jobs/{}{rest}", job_id(app)));
        async move { web.send(base, &call).await.ok()?.json::<Value>().await.ok() }
    };
    report(&fetch("").await?, &fetch("/counters").await?, false)
}

pub struct JobHistory(RestService);

impl JobHistory {
    /// `None` when the site has no history server.
    pub fn new(site: &HadoopSite, web: &RestClient) -> Option<Self> {
        Some(Self(RestService::new(web, "history server", vec![site.history_server()?], |_| false)))
    }

    pub fn url(&self) -> &str {
        self.0.active_url()
    }

    pub async fn ping(&self, user: &str) -> Result<()> {
        let info = self.get(user, "info").await?;
        match info.get("historyInfo") {
            Some(_) => Ok(()),
            None => Err(self.0.unavailable("something else answers there")),
        }
    }

    pub async fn report(&self, user: &str, app: &YarnApplication) -> Result<Option<TaskReport>> {
        let path = format!("mapreduce/jobs/{}", job_id(app));
        let job = self.get(user, &path).await?;
        if job.is_null() {
            return Ok(None);
        }
        let counters = self.get(user, &format!("{path}/counters")).await?;
        Ok(report(&job, &counters, true))
    }

    /// The last attempt of the task that the application's diagnostics blame.
    pub async fn failed_attempt(
        &self,
        user: &str,
        app: &YarnApplication,
    ) -> Result<Option<HistoryAttempt>> {
        let is_id = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let task = app.diagnostics.split(|c| !is_id(c)).find(|word| word.starts_with("task_"));
        let Some(task) = task else { return Ok(None) };
        let path = format!("mapreduce/jobs/{}/tasks/{task}/attempts", job_id(app));
        let attempts: Vec<HistoryAttempt> =
            items(&self.get(user, &path).await?, "/taskAttempts/taskAttempt");
        Ok(attempts.into_iter().filter(|a| a.state == "FAILED").max_by(|a, b| a.id.cmp(&b.id)))
    }

    fn as_app(&self, job: JobInfo) -> YarnApplication {
        YarnApplication {
            id: job.id.replacen("job", "application", 1),
            state: "FINISHED".into(),
            final_status: job.state,
            diagnostics: job.diagnostics,
            tracking_url: Some(format!("{}/jobhistory/job/{}", self.url(), job.id)),
            queue: job.queue,
            application_type: APPLICATION_TYPE.into(),
            ..YarnApplication::default()
        }
    }

    /// Null for what the server does not know.
    async fn get(&self, user: &str, path: &str) -> Result<Value> {
        let call = RestCall::get(user, format!("/ws/v1/history/{path}"));
        Ok(self.0.json(&call).await?.unwrap_or_default())
    }
}

#[async_trait]
impl ApplicationHistory for JobHistory {
    async fn ended(&self, user: &str, app: &YarnApplication) -> Result<Option<YarnApplication>> {
        let job = self.get(user, &format!("mapreduce/jobs/{}", job_id(app))).await?;
        Ok(items(&job, "/job").pop().map(|job| self.as_app(job)))
    }

    /// This reads each job's settings, so it is a last resort.
    async fn tagged(
        &self,
        user: &str,
        tag: &str,
        since: Timestamp,
    ) -> Result<Vec<YarnApplication>> {
        let since = since.as_millisecond() - CLOCK_SLACK_MS;
        let listed = format!("mapreduce/jobs?user={user}&startedTimeBegin={since}");
        let mut found = Vec::new();
        for job in items::<JobInfo>(&self.get(user, &listed).await?, "/jobs/job") {
            let settings = self.get(user, &format!("mapreduce/jobs/{}/conf", job.id)).await?;
            let has_tag = |property: &Value| {
                property["name"] == TAGS
                    && property["value"]
                        .as_str()
                        .is_some_and(|tags| tags.split(',').any(|t| t == tag))
            };
            if items(&settings, "/conf/property").iter().any(has_tag) {
                found.push(self.as_app(job));
            }
        }
        Ok(found)
    }
}

/// A jar's program may also start applications of other types.
pub fn is_mapreduce(app: &YarnApplication) -> bool {
    app.application_type == APPLICATION_TYPE
}

fn job_id(app: &YarnApplication) -> String {
    app.id.replacen("application", "job", 1)
}

/// The members of a list that can be read as `T`.
fn items<T: DeserializeOwned>(answer: &Value, pointer: &str) -> Vec<T> {
    let members = answer.pointer(pointer).map(members).unwrap_or_default();
    members.iter().filter_map(|member| T::deserialize(member).ok()).collect()
}

fn report(job: &Value, counters: &Value, is_final: bool) -> Option<TaskReport> {
    let job = JobInfo::deserialize(&job["job"]).ok()?;
    // A name that looks like a number arrives as one.
    let text = |name: &Value| name.as_str().map_or_else(|| name.to_string(), String::from);
    let counter =
        |counter: &Value| Some((text(&counter["name"]), counter["totalCounterValue"].as_i64()?));
    let group = |group: &Value| {
        let values = members(&group["counter"]).iter().filter_map(counter);
        (text(&group["counterGroupName"]), values.collect())
    };
    Some(TaskReport {
        maps: TaskCount { done: job.maps_completed, total: job.maps_total },
        reduces: TaskCount { done: job.reduces_completed, total: job.reduces_total },
        counters: members(&counters["jobCounters"]["counterGroup"]).iter().map(group).collect(),
        is_final,
    })
}
