//! Turns a job into one run of the site's `hadoop jar`.

use std::{collections::BTreeMap, path::PathBuf};

use howdah_common::{
    Context, FileSource, JarJob, JobFile, Result, StorePath, StreamingJob, durable,
};
use howdah_engine::{Job, archive_suffix, outputs, supervisor::Launch};
use percent_encoding::utf8_percent_encode;

use super::{
    codecs,
    job::{MapReduceJob, ShippedFiles},
    tags::TAGS,
};
use crate::{
    hdfs::ESCAPED_IN_PATHS,
    site::HadoopSite,
    yarn::{
        cluster::YarnCluster,
        framework::tags_beside,
        setup::{ClientSetup, java_options, text},
    },
};

const PYTHON_PATH: &str = StreamingJob::PYTHON_PATH;

type LaunchProperties = BTreeMap<String, String>;

/// Pairs of a pause in milliseconds and a number of tries: an hour in all.
const NAME_NODE_RETRIES: &str = "2000,60,10000,348";
/// Settings by which a site or a job gives tasks their variables.
const TASK_VARIABLES: [&str; 4] =
    ["mapreduce.map.env", "mapreduce.reduce.env", "mapreduce.admin.user.env", "mapred.child.env"];

pub async fn plan(cluster: &YarnCluster, job: &Job) -> Result<Launch> {
    let work = MapReduceJob::of(&job.work)?;
    check_output(job, work).await?;
    let mut args = vec!["jar".into()];
    let mut env = cluster.client.environment();
    let mut overrides = LaunchProperties::new();
    // An earlier launch may have left a link there, to lead the files elsewhere.
    durable::ignore_missing(tokio::fs::remove_dir_all(job.working_folder()).await)?;
    match work {
        MapReduceJob::Streaming(work) => {
            codecs::check_inputs(&cluster.site, job, work).await?;
            args.push(text(cluster.client.streaming_jar().await?));
            args.extend(streaming_arguments(cluster, job, work));
        }
        MapReduceJob::Jar(work) => {
            args.extend(jar_arguments(job, work).await?);
            env.extend(work.env.clone());
            env.insert(outputs::VARIABLE.into(), outputs::file(job));
            overrides.extend(work.properties.clone());
            overrides.insert(TAGS.into(), tags(&cluster.site, job, &work.properties));
        }
    }
    let ShippedFiles { files, archives, libjars } = work.shipped();
    ship(cluster, job, Shipment::Files, files, &mut overrides).await?;
    ship(cluster, job, Shipment::Archives, archives, &mut overrides).await?;
    ship(cluster, job, Shipment::Jars, libjars, &mut overrides).await?;

    let setup = ClientSetup {
        kept: Vec::new(),
        folder: job.dir.join("conf"),
        defaults: defaults(cluster, job),
        overrides,
        variables: cluster.job_variables(job).await?,
        jars: libjars.iter().map(|jar| Shipment::Jars.folder(job).join(&jar.name)).collect(),
        java_option: java_options(job),
    };
    let start = setup.install(&cluster.site, &cluster.client).await?;
    setup.add_to(&mut env);
    Ok(Launch::of(job, cluster.client.command()?, [start.args, args].concat(), env))
}

/// Also shows that HDFS is there.
async fn check_output(job: &Job, work: MapReduceJob<'_>) -> Result<()> {
    match work {
        MapReduceJob::Jar(_) => {
            job.store.status(&job.caller, &StorePath::root()).await?;
            Ok(())
        }
        MapReduceJob::Streaming(_) => job.require_fresh_output().await,
    }
}

fn defaults(cluster: &YarnCluster, job: &Job) -> LaunchProperties {
    let mut properties = LaunchProperties::from([
        ("mapreduce.framework.name".into(), "yarn".into()),
        ("mapreduce.job.name".into(), job.name.replace(char::is_control, " ")),
    ]);
    // Without HA, Hadoop's tasks otherwise give up on a NameNode that is only restarting.
    let retry = "dfs.client.retry.policy.enabled";
    if cluster.hdfs.services().all(|hdfs| hdfs.service().ha.is_none())
        && cluster.site.get(retry).is_none()
    {
        properties.insert(retry.into(), "true".into());
        properties.insert("dfs.client.retry.policy.spec".into(), NAME_NODE_RETRIES.into());
    }
    properties
}

fn tags(site: &HadoopSite, job: &Job, properties: &LaunchProperties) -> String {
    tags_beside(job, properties.get(TAGS).cloned().or_else(|| site.get(TAGS)).as_deref())
}

fn streaming_arguments(cluster: &YarnCluster, job: &Job, work: &StreamingJob) -> Vec<String> {
    let mut properties = work.properties.clone();
    properties.insert(TAGS.into(), tags(&cluster.site, job, &work.properties));
    // `-cmdenv` breaks a value at its spaces, but each property becomes a variable too.
    let (spaced, plain): (LaunchProperties, LaunchProperties) =
        task_variables(&cluster.site, work).into_iter().partition(|(_, value)| value.contains(' '));
    properties.extend(spaced);

    let mut args = Vec::new();
    let mut add = |flag: &str, value: String| args.extend([flag.into(), value]);
    properties.iter().for_each(|(name, value)| add("-D", format!("{name}={value}")));
    plain.iter().for_each(|(name, value)| add("-cmdenv", format!("{name}={value}")));
    let root = cluster.hdfs.root_uri();
    work.inputs.iter().for_each(|input| add("-input", format!("{root}{}", one_glob(input))));
    add("-output", job.store.uri(&job.output));
    for (flag, value) in [
        ("-mapper", &work.mapper),
        ("-reducer", &work.reducer),
        ("-combiner", &work.combiner),
        ("-partitioner", &work.partitioner),
        ("-inputformat", &work.input_format),
        ("-outputformat", &work.output_format),
    ] {
        value.iter().for_each(|value| add(flag, value.clone()));
    }
    // The client leaves once it has submitted, so a long job holds no JVM and no slot here.
    args.push("-background".into());
    args
}

/// `-cmdenv` can only replace a variable, so a PYTHONPATH that properties give is left to them.
fn task_variables(site: &HadoopSite, work: &StreamingJob) -> LaunchProperties {
    let gives_python_path = |(name, value): (&String, &String)| {
        TASK_VARIABLES.iter().any(|start| name.starts_with(start))
            && (name.ends_with(PYTHON_PATH) || value.contains(PYTHON_PATH))
    };
    let is_given = site.all().iter().chain(&work.properties).any(gives_python_path);
    if is_given && !work.env.contains_key(PYTHON_PATH) {
        work.env.clone()
    } else {
        work.task_variables()
    }
}

/// Hadoop splits an input at each comma outside braces, so those are put inside some.
fn one_glob(input: &str) -> String {
    let mut glob = String::new();
    let mut depth = 0_u32;
    for c in input.chars() {
        match c {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        match c {
            ',' if depth == 0 => glob.push_str("{\\,}"),
            _ => glob.push(c),
        }
    }
    glob
}

async fn jar_arguments(job: &Job, work: &JarJob) -> Result<Vec<String>> {
    let folder = job.dir.join("jar");
    job.localize(std::slice::from_ref(&work.jar), &folder).await?;
    // The program itself runs here, and finds its files as its tasks do.
    job.localize(&work.files, &job.working_folder()).await?;
    let jar = text(folder.join(&work.jar.name));
    Ok([jar].into_iter().chain(work.main_class.clone()).chain(work.args.clone()).collect())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shipment {
    Files,
    Archives,
    Jars,
}

impl Shipment {
    /// What `-files`, `-archives` or `-libjars` sets.
    fn property(self) -> &'static str {
        match self {
            Self::Files => "tmpfiles",
            Self::Archives => "tmparchives",
            Self::Jars => "tmpjars",
        }
    }

    fn folder(self, job: &Job) -> PathBuf {
        match self {
            Self::Files => job.working_folder(),
            Self::Archives => job.dir.join("archives"),
            Self::Jars => job.dir.join("lib"),
        }
    }
}

/// Adds `files` to the shipment's property. YARN fetches store files and folders for itself.
async fn ship(
    cluster: &YarnCluster,
    job: &Job,
    shipment: Shipment,
    files: &[JobFile],
    properties: &mut LaunchProperties,
) -> Result<()> {
    let folder = shipment.folder(job);
    let mut uris = Vec::from_iter(properties.remove(shipment.property()));
    // The launcher needs the jars too.
    let needed_here = if shipment == Shipment::Jars { files } else { &[] };
    job.localize(needed_here, &folder).await?;
    let uri =
        |root: &str, path: &str| format!("{root}{}", utf8_percent_encode(path, ESCAPED_IN_PATHS));
    for file in files {
        let uri = match &file.source {
            FileSource::Store(path) => {
                let found = job.store.status(&job.caller, path).await;
                found.context(|| format!("cannot ship the job's file `{}`", file.name))?;
                uri(cluster.hdfs.root_uri(), path.as_str())
            }
            FileSource::Inline(bytes) => {
                let mut local = file.clone();
                if shipment == Shipment::Archives {
                    local.name += archive_suffix(bytes);
                }
                job.localize(std::slice::from_ref(&local), &folder).await?;
                uri("file://", &text(folder.join(&local.name)))
            }
        };
        uris.push(if shipment == Shipment::Jars { uri } else { format!("{uri}#{}", file.name) });
    }
    if !uris.is_empty() {
        properties.insert(shipment.property().into(), uris.join(","));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_never_becomes_two() {
        assert_eq!(one_glob("/logs/{a,b}/x,y"), "/logs/{a,b}/x{\\,}y");
    }

    #[test]
    fn a_python_path_that_the_site_gives_its_tasks_is_not_replaced() {
        let file = JobFile { name: "map.py".into(), source: FileSource::Inline(Vec::new()) };
        let work = StreamingJob { files: vec![file], ..StreamingJob::default() };
        let given = |site: &[_]| task_variables(&HadoopSite::of(site), &work).remove(PYTHON_PATH);
        assert_eq!(given(&[("mapreduce.map.env", "A=b")]).unwrap(), ".");
        assert_eq!(given(&[("mapreduce.map.env", "A=b,PYTHONPATH=/opt/lib")]), None);
        assert_eq!(given(&[("mapreduce.reduce.env.PYTHONPATH", "/opt/lib")]), None);
    }
}
