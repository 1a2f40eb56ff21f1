//! The ResourceManager's REST API: the truth about which applications exist.

use axum::http;
use bytes::Bytes;
use howdah_common::{Application, Error, Result};
use reqwest::{Method, header};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    rest::{RestCall, RestClient, RestService, members},
    site::HadoopSite,
};

pub struct ResourceManager {
    service: RestService,
    /// How many finished applications it remembers.
    capacity: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct YarnApplication {
    pub id: String,
    pub user: String,
    pub state: String,
    pub final_status: String,
    pub diagnostics: String,
    pub tracking_url: Option<String>,
    pub queue: String,
    pub application_type: String,
    pub application_tags: String,
    /// The page of its latest master's logs, which names that container.
    pub am_container_logs: Option<String>,
    pub am_host_http_address: Option<String>,
    /// In milliseconds since 1970, by the ResourceManager's clock. 0 while it runs.
    pub finished_time: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApplicationOutcome {
    Succeeded,
    Failed,
    Killed,
}

impl YarnApplication {
    /// `None` while it may still run.
    pub fn outcome(&self) -> Option<ApplicationOutcome> {
        match (&*self.state, &*self.final_status) {
            ("FINISHED", "SUCCEEDED") => Some(ApplicationOutcome::Succeeded),
            ("KILLED", _) | ("FINISHED", "KILLED") => Some(ApplicationOutcome::Killed),
            ("FINISHED" | "FAILED", _) => Some(ApplicationOutcome::Failed),
            _ => None,
        }
    }

    pub fn master_container(&self) -> Option<&str> {
        self.am_container_logs.as_deref()?.split('/').find(|part| part.starts_with("container_"))
    }

    /// How many masters YARN has started for it.
    pub fn attempts(&self) -> u32 {
        let number = self.master_container().and_then(|id| id.rsplit('_').nth(1)?.parse().ok());
        number.unwrap_or(1)
    }

    pub fn shown(&self) -> Application {
        Application {
            id: self.id.clone(),
            state: self.shown_state().into(),
            tracking_url: self.tracking_url.clone(),
        }
    }

    /// A line for the job's log.
    pub fn news(&self) -> String {
        let link = self.tracking_url.as_ref().map(|url| format!(": {url}")).unwrap_or_default();
        format!("{} is {}{link}", self.id, self.shown_state())
    }

    /// One word for people. YARN's own FINISHED would hide a failure.
    pub fn shown_state(&self) -> &str {
        match self.outcome() {
            Some(ApplicationOutcome::Succeeded) => "SUCCEEDED",
            Some(ApplicationOutcome::Failed) => "FAILED",
            Some(ApplicationOutcome::Killed) => "KILLED",
            None => &self.state,
        }
    }
}

/// A moment in a ResourceManager's life. Two of them tell whether it can have forgotten anything
/// in between, with no need for clocks that agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterMoment {
    /// Changes at each restart and failover.
    cluster_id: u64,
    finished_applications: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterInfo {
    id: u64,
    ha_state: String,
    pub hadoop_version: String,
    #[serde(default, rename = "rmStateStoreName")]
    pub state_store: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterMetrics {
    apps_completed: u64,
    apps_failed: u64,
    apps_killed: u64,
    pub active_nodes: u64,
}

impl ResourceManager {
    /// `None` when the site has no YARN.
    pub fn new(site: &HadoopSite, web: &RestClient) -> Option<Self> {
        let urls = Some(site.resource_managers()).filter(|urls| !urls.is_empty())?;
        let capacity = site.parsed("yarn.resourcemanager.max-completed-applications");
        let service = RestService::new(web, "ResourceManager", urls, is_standby);
        Some(Self { service, capacity: capacity.unwrap_or(1000) })
    }

    pub fn active_url(&self) -> &str {
        self.service.active_url()
    }

    /// For a hint.
    pub fn where_to_look(&self, app: &YarnApplication) -> String {
        let yarns = format!("{}/cluster/app/{}", self.active_url(), app.id);
        let own = app.tracking_url.as_ref().filter(|url| !url.contains("/cluster/app/"));
        let own = own.map(|url| format!("its own page is {url}, ")).unwrap_or_default();
        format!(
            "{own}YARN's page is {yarns}, and `yarn logs -applicationId {}` prints its logs",
            app.id
        )
    }

    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// Fails while the ResourceManager is still loading its applications.
    pub async fn info(&self, user: &str) -> Result<ClusterInfo> {
        self.field(user, "info", "clusterInfo").await
    }

    pub async fn metrics(&self, user: &str) -> Result<ClusterMetrics> {
        self.field(user, "metrics", "clusterMetrics").await
    }

    pub async fn now(&self, user: &str) -> Result<ClusterMoment> {
        let cluster_id = self.info(user).await?.id;
        let ClusterMetrics { apps_completed, apps_failed, apps_killed, .. } =
            self.metrics(user).await?;
        Ok(ClusterMoment {
            cluster_id,
            finished_applications: apps_completed + apps_failed + apps_killed,
        })
    }

    pub fn may_have_forgotten(&self, then: ClusterMoment, now: ClusterMoment) -> bool {
        let finished = now.finished_applications.saturating_sub(then.finished_applications);
        now.cluster_id != then.cluster_id || finished > self.capacity
    }

    pub async fn tagged(&self, user: &str, tag: &str) -> Result<Vec<YarnApplication>> {
        let apps: Value = self.field(user, &format!("apps?applicationTags={tag}"), "apps").await?;
        let apps = members(&apps["app"]).iter().map(YarnApplication::deserialize);
        let mut apps = apps.collect::<Result<Vec<_>, _>>()?;
        // What is found may be killed, so the server's filter is not taken on trust.
        apps.retain(|app| app.application_tags.split(',').any(|own| own == tag));
        Ok(apps)
    }

    pub async fn application(&self, user: &str, id: &str) -> Result<Option<YarnApplication>> {
        #[derive(Deserialize)]
        struct Answer {
            app: YarnApplication,
        }
        let call = RestCall::get(user, format!("/ws/v1/cluster/apps/{id}"));
        Ok(self.service.json::<Answer>(&call).await?.map(|answer| answer.app))
    }

    /// Only asks: the application is dead once [`Self::tagged`] says so.
    pub async fn kill(&self, user: &str, id: &str) -> Result<()> {
        let mut call = RestCall::new(user, Method::PUT, format!("/ws/v1/cluster/apps/{id}/state"));
        call.json = Some(r#"{"state":"KILLED"}"#);
        match self.service.json::<serde::de::IgnoredAny>(&call).await? {
            Some(_) => Ok(()),
            None => Err(Error::not_found("the ResourceManager answered 404 Not Found")),
        }
    }

    async fn field<T: DeserializeOwned>(&self, user: &str, path: &str, name: &str) -> Result<T> {
        let call = RestCall::get(user, format!("/ws/v1/cluster/{path}"));
        let answer: Option<Value> = self.service.json(&call).await?;
        let field = answer.and_then(|mut answer| Some(answer.get_mut(name)?.take()));
        field
            .and_then(|field| serde_json::from_value(field).ok())
            .ok_or_else(|| self.service.unavailable("something else answers there"))
    }
}

/// A standby redirects, or asks to be tried again; only its `info` is a real answer.
fn is_standby(response: &http::Response<Bytes>) -> bool {
    #[derive(Deserialize)]
    struct Answer {
        #[serde(rename = "clusterInfo")]
        info: ClusterInfo,
    }
    response.status().is_redirection()
        || response.headers().contains_key(header::REFRESH)
        || response.body().starts_with(b"This is standby RM")
        || serde_json::from_slice(response.body())
            .is_ok_and(|a: Answer| a.info.ha_state != "ACTIVE")
}
