//! Gives a script's tools the site's settings, its owner's identity and its job's tag.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    env,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use async_trait::async_trait;
use howdah_common::{Error, Result, Role};
use howdah_engine::{ClusterForScripts, Job};
use howdah_spark::SparkClient;
use tokio::{fs, sync::OnceCell};

use super::{follow::ScriptWatch, tokens::OwnersTokens};
use crate::{
    Cluster,
    yarn::{
        cluster::YarnCluster,
        framework::{job_tag, tags_beside},
        mapreduce,
        resource_manager::ResourceManager,
        setup::{ClientSetup, java_options, quote, text},
        spark,
    },
};

const USER: &str = "HADOOP_USER_NAME";
const PROXIED_USER: &str = "HADOOP_PROXY_USER";
const TOKENS: &str = "HADOOP_TOKEN_FILE_LOCATION";
const TOOLS: [&str; 4] = ["hadoop", "hdfs", "mapred", "yarn"];
/// Hive passes Hadoop's settings on to Tez.
const TEZ_TAGS: &str = "tez.application.tags";

pub struct YarnForScripts {
    cluster: YarnCluster,
    /// `None` when the site has only HDFS.
    manager: Option<ResourceManager>,
    spark: SparkClient,
    tokens: OwnersTokens,
    /// Whether the site's `hadoop` takes its settings only from `--config`.
    ignores_variable: OnceCell<bool>,
}

#[async_trait]
impl ClusterForScripts for YarnForScripts {
    async fn equip(&self, job: &Job, env: &mut BTreeMap<String, String>) -> Result<()> {
        let site = &self.cluster.site;
        let tags = |name: &str| (name.to_owned(), tags_beside(job, site.get(name).as_deref()));
        let setup = ClientSetup {
            folder: job.dir.join("conf"),
            overrides: [mapreduce::TAGS, TEZ_TAGS].map(tags).into(),
            kept: vec![USER, PROXIED_USER, TOKENS],
            java_option: java_options(job),
            ..ClientSetup::default()
        };
        setup.write_folder(site).await?;
        env.extend(self.cluster.client.environment());
        // Its others, such as JAVA_HOME, would change the script's other tools too.
        env.extend(self.spark.variables().into_iter().filter(|(name, _)| name.contains("SPARK")));
        setup.add_to(env);
        env.insert("HOWDAH_YARN_TAG".into(), job_tag(job));
        let options = env.entry("SPARK_SUBMIT_OPTS".into()).or_default();
        options.push_str(&format!(" -D{}={}", spark::TAGS, job_tag(job)));
        env.extend(self.identity(job).await);

        let wrappers = self.wrappers(job, &setup).await?;
        let folder_of = |command: Result<PathBuf>| Some(command.ok()?.parent()?.to_owned());
        let tools = [self.cluster.client.command(), self.spark.command()].map(folder_of);
        let usual: Vec<_> = env::split_paths(env.get("PATH").map_or("", String::as_str)).collect();
        // One that is there already keeps its place, since /usr/bin holds much else.
        let tools = tools.into_iter().flatten().filter(|folder| !usual.contains(folder));
        let folders: Vec<_> = wrappers.into_iter().chain(tools).chain(usual.clone()).collect();
        env.insert("PATH".into(), text(env::join_paths(folders).map_err(Error::internal)?));
        Ok(())
    }

    async fn watch(&self, job: &Job) -> Infallible {
        match &self.manager {
            Some(manager) => ScriptWatch::new(&self.cluster, manager, job).follow().await,
            None => std::future::pending().await,
        }
    }

    async fn settle(&self, job: &Job, succeeded_at: Option<SystemTime>) -> Result<()> {
        let Some(manager) = &self.manager else { return Ok(()) };
        ScriptWatch::new(&self.cluster, manager, job).settle(succeeded_at).await
    }
}

impl YarnForScripts {
    pub(crate) fn new(cluster: &Cluster, spark: SparkClient) -> Self {
        Self {
            manager: ResourceManager::new(&cluster.site, &cluster.web),
            cluster: YarnCluster::new(cluster),
            spark,
            tokens: OwnersTokens::new(),
            ignores_variable: OnceCell::new(),
        }
    }

    /// A script that gets none still runs, since most never touch the cluster.
    async fn identity(&self, job: &Job) -> Vec<(String, String)> {
        let user = job.caller.user.clone();
        if self.cluster.web.login().is_none() {
            return vec![(USER.into(), user)];
        }
        let file = async {
            job.caller.require(Role::Read)?;
            job.caller.require(Role::Write)?;
            let tokens = job.unless_stopped(self.tokens.of_owner(&self.cluster, job)).await??;
            job.write_secret("cluster.token", &tokens).await
        };
        match file.await {
            // The tokens alone sign in, but a client would take its home folder from this machine's account.
            Ok(file) => vec![(TOKENS.into(), file), (PROXIED_USER.into(), user)],
            Err(error) => {
                job.log(format!("the script cannot sign in to the cluster: {error}"));
                Vec::new()
            }
        }
    }

    /// A folder of commands that pass `--config`, if the site's need that.
    async fn wrappers(&self, job: &Job, setup: &ClientSetup) -> Result<Option<PathBuf>> {
        let YarnCluster { site, client, .. } = &self.cluster;
        let Ok(hadoop) = client.command() else { return Ok(None) };
        let find_out = async || setup.install(site, client).await.map(|call| !call.args.is_empty());
        match self.ignores_variable.get_or_try_init(find_out).await {
            Ok(true) => {}
            Ok(false) => return Ok(None),
            Err(error) => {
                job.log(format!(
                    "what the script starts with `hadoop` may not be followed: {error}"
                ));
                return Ok(None);
            }
        }
        let folder = job.dir.join("bin");
        fs::create_dir_all(&folder).await?;
        for tool in TOOLS {
            let real = if tool == "hadoop" { hadoop.clone() } else { hadoop.with_file_name(tool) };
            if real.exists() {
                write_wrapper(&folder.join(tool), &real, &setup.folder).await?;
            }
        }
        Ok(Some(folder))
    }
}

async fn write_wrapper(wrapper: &Path, real: &Path, settings: &Path) -> Result<()> {
    let [real, settings] = [quote(&text(real))?, quote(&text(settings))?];
    fs::write(wrapper, format!("#!/bin/sh\nexec {real} --config {settings} \"$@\"\n")).await?;
    Ok(fs::set_permissions(wrapper, PermissionsExt::from_mode(0o755)).await?)
}
