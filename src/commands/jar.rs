//! `howdah job jar`.

use std::{collections::BTreeMap, process::ExitCode};

use clap::Args;
use futures::future::try_join_all;
use howdah_common::{JarJob, Result, Work};

use super::submit::{SubmitOptions, job_file};
use crate::context::CommandContext;

#[derive(Args)]
pub struct JarCommand {
    #[command(flatten)]
    options: SubmitOptions,
    /// The main class, if the jar's manifest names none
    #[arg(long = "class", value_name = "NAME")]
    main_class: Option<String>,
    /// A Hadoop property
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = name_and_value)]
    properties: Vec<(String, String)>,
    /// The YARN queue
    #[arg(long)]
    queue: Option<String>,
    /// Files for the tasks' working folders
    #[arg(long, value_name = "FILE,…", value_delimiter = ',')]
    files: Vec<String>,
    /// Archives to unpack there
    #[arg(long, value_name = "FILE,…", value_delimiter = ',')]
    archives: Vec<String>,
    /// More jars for the classpath
    #[arg(long, value_name = "JAR,…", value_delimiter = ',')]
    libjars: Vec<String>,
    /// A local file, or an hdfs:// URI
    jar: String,
    /// The program's own arguments, as `hadoop jar` takes them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<String>,
}

pub fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("write it as NAME=VALUE")
}

impl JarCommand {
    pub async fn run(self, context: &CommandContext) -> Result<ExitCode> {
        let send = async |files: &[String]| {
            try_join_all(files.iter().map(|file| job_file(context, file))).await
        };
        let queue = self.queue.map(|queue| ("mapreduce.job.queuename".to_owned(), queue));
        let job = JarJob {
            jar: job_file(context, &self.jar).await?,
            main_class: self.main_class,
            args: self.args,
            properties: self.properties.into_iter().chain(queue).collect(),
            env: BTreeMap::new(),
            files: send(&self.files).await?,
            archives: send(&self.archives).await?,
            libjars: send(&self.libjars).await?,
            result: None,
        };
        self.options.run(context, &job.jar.name.clone(), Work::Jar(job)).await
    }
}
