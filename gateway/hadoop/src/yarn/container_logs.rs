//! The end of a container's log. Its node has it until it is aggregated, and the history server from
//! then on.

use std::time::Duration;

use howdah_engine::RetryPauses;
use serde_json::Value;
use tokio::time::timeout;

use super::cluster::YarnCluster;
use crate::rest::RestCall;

/// A log is away for a moment while it is aggregated.
const PATIENCE: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(500);

pub struct ContainerLog<'a> {
    pub user: &'a str,
    pub container: &'a str,
    /// Its node's web address, as `host:port`.
    pub node: &'a str,
    /// Such as `stderr`.
    pub file: &'a str,
    pub bytes: usize,
}

impl ContainerLog<'_> {
    pub async fn read(&self, cluster: &YarnCluster) -> Option<String> {
        let tries = async {
            let mut pauses = RetryPauses::around(PAUSE);
            loop {
                match self.try_to_read(cluster).await {
                    Some(text) => break text,
                    None => pauses.wait().await,
                }
            }
        };
        timeout(PATIENCE, tries).await.ok()
    }

    async fn try_to_read(&self, cluster: &YarnCluster) -> Option<String> {
        let Self { user, container, file, bytes, .. } = self;
        let fetch = async |base: &str, target: String| {
            let call = RestCall { timeout: Duration::from_secs(5), ..RestCall::get(user, target) };
            let response = cluster.web.send(base, &call).await.ok()?.error_for_status().ok()?;
            timeout(call.timeout, response.text()).await.ok()?.ok()
        };
        let node = cluster.site.node_url(self.node);
        let target = format!("/ws/v1/node/containers/{container}/logs/{file}?size=-{bytes}");
        if let Some(content) = fetch(&node, target).await.as_deref().and_then(in_frame) {
            return Some(content);
        }
        let history = cluster.site.history_server()?;
        let target = format!("/ws/v1/history/containerlogs/{container}/{file}?size=-{bytes}");
        if let Some(content) = fetch(&history, target).await.as_deref().and_then(in_frame) {
            return Some(content);
        }
        // Before Hadoop 3.3 that server shows logs only as a web page, by their node's own id.
        let info = fetch(&node, "/ws/v1/node/info".into()).await?;
        let info: Value = serde_json::from_str(&info).ok()?;
        let node_id = info["nodeInfo"]["id"].as_str()?;
        let log = format!("{node_id}/{container}/{container}/{user}/{file}");
        in_page(&fetch(&history, format!("/jobhistory/logs/{log}/?start=-{bytes}")).await?)
    }
}

fn in_frame(framed: &str) -> Option<String> {
    let (_, content) = framed.split_once("LogContents:\n")?;
    let content = content.rsplit_once("End of LogType:").map_or(content, |(content, _)| content);
    Some(without_noise(content))
}

fn in_page(page: &str) -> Option<String> {
    let (_, content) = page.split_once("Log Length:")?.1.split_once("<pre>")?;
    let (content, _) = content.split_once("</pre>")?;
    Some(without_noise(&htmlescape::decode_html(content).ok()?))
}

/// Hadoop's complaints about its logging.
fn without_noise(content: &str) -> String {
    let is_noise = |line: &&str| ["log4j:", "SLF4J"].iter().any(|start| line.starts_with(start));
    content.trim_end().lines().filter(|line| !is_noise(line)).collect::<Vec<_>>().join("\n")
}
