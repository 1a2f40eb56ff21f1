//! Turns a job into one run of the site's `hadoop jar`.
//!
//! The job's tag and settings go into a configuration folder of its own, which stands in for the
//! site's. Unlike `-D`, that reaches programs that never parse Hadoop's generic options, and
//! leaves their arguments as they are.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use howdah_common::{
    Context, Error, FileSource, JarJob, JobFile, Kind, Result, StorePath, StreamingJob, durable,
};
use howdah_engine::{Job, supervisor::Launch};
use percent_encoding::utf8_percent_encode;
use tokio::task::spawn_blocking;

use super::{
    job::{MapReduceJob, ShippedFiles},
    tags::TAGS,
};
use crate::{
    hdfs::ESCAPED_IN_PATHS,
    site::HadoopSite,
    yarn::{cluster::YarnCluster, framework::job_tag},
};

type LaunchProperties = BTreeMap<String, String>;

/// Pairs of a pause in milliseconds and a number of tries: an hour in all.
const NAME_NODE_RETRIES: &str = "2000,60,10000,348";

pub async fn plan(cluster: &YarnCluster, job: &Job) -> Result<Launch> {
    let work = MapReduceJob::of(&job.work)?;
    check_output(job, work).await?;
    let mut args = vec!["jar".into()];
    let mut env = cluster.client.environment();
    let mut properties = defaults(cluster, job);
    // An earlier launch may have left a link there, to lead the files elsewhere.
    durable::ignore_missing(tokio::fs::remove_dir_all(job.working_folder()).await)?;
    match work {
        MapReduceJob::Streaming(work) => {
            args.push(text(cluster.client.streaming_jar().await?));
            args.extend(streaming_arguments(cluster, job, work));
        }
        MapReduceJob::Jar(work) => {
            args.extend(jar_arguments(job, work).await?);
            env.extend(work.env.clone());
            properties.extend(work.properties.clone());
            properties.insert(TAGS.into(), tags(&cluster.site, job, &work.properties));
        }
    }
    let ShippedFiles { files, archives, libjars } = work.shipped();
    ship(cluster, job, Shipment::Files, files, &mut properties).await?;
    ship(cluster, job, Shipment::Archives, archives, &mut properties).await?;
    ship(cluster, job, Shipment::Jars, libjars, &mut properties).await?;
    let conf = job.dir.join("conf");
    let site = cluster.site.clone();
    let folder = conf.clone();
    let written = spawn_blocking(move || write_conf(&site, &folder, &properties)).await?;
    written.context(|| format!("cannot write Hadoop's settings into {}", conf.display()))?;

    let mut classpath = vec![text(&conf)];
    classpath.extend(libjars.iter().map(|jar| text(&Shipment::Jars.folder(job).join(&jar.name))));
    classpath.extend(env.remove("HADOOP_CLASSPATH"));
    env.insert("HADOOP_CONF_DIR".into(), text(&conf));
    env.insert("HADOOP_CLASSPATH".into(), classpath.join(":"));
    env.extend(cluster.job_variables(job).await?);
    // Hadoop unpacks the jar that it runs, which in /tmp any other job's program could change.
    let temporary = text(&job.temporary_folder());
    if !temporary.contains(char::is_whitespace) {
        let options = env.entry("HADOOP_CLIENT_OPTS".into()).or_default();
        *options = format!("-Djava.io.tmpdir={temporary} {options}");
    }
    Ok(Launch::of(job, cluster.client.command()?, args, env))
}

/// Also shows that HDFS is there.
async fn check_output(job: &Job, work: MapReduceJob<'_>) -> Result<()> {
    match work {
        MapReduceJob::Jar(_) => {
            job.store.status(&job.caller, &StorePath::root()).await?;
            Ok(())
        }
        MapReduceJob::Streaming(_) => match job.store.status(&job.caller, &job.output).await {
            Err(error) if error.kind == Kind::NotFound => Ok(()),
            Err(error) => Err(error),
            Ok(_) => {
                let exists = format!("the output folder `{}` already exists", job.output);
                Err(Error::new(Kind::AlreadyExists, exists).hint("delete it, or choose another"))
            }
        },
    }
}

fn defaults(cluster: &YarnCluster, job: &Job) -> LaunchProperties {
    let mut properties = LaunchProperties::from([
        ("mapreduce.framework.name".into(), "yarn".into()),
        ("mapreduce.job.name".into(), job.name.replace(char::is_control, " ")),
    ]);
    // Without HA, Hadoop's tasks otherwise give up on a NameNode that is only restarting.
    let retry = "dfs.client.retry.policy.enabled";
    if cluster.hdfs.service().ha.is_none() && cluster.site.get(retry).is_none() {
        properties.insert(retry.into(), "true".into());
        properties.insert("dfs.client.retry.policy.spec".into(), NAME_NODE_RETRIES.into());
    }
    properties
}

/// The job's own tag, beside any that the user or the site gives.
fn tags(site: &HadoopSite, job: &Job, properties: &LaunchProperties) -> String {
    let others = properties.get(TAGS).cloned().or_else(|| site.get(TAGS));
    [Some(job_tag(job)), others].into_iter().flatten().collect::<Vec<_>>().join(",")
}

fn streaming_arguments(cluster: &YarnCluster, job: &Job, work: &StreamingJob) -> Vec<String> {
    let mut properties = work.properties.clone();
    properties.insert(TAGS.into(), tags(&cluster.site, job, &work.properties));
    // `-cmdenv` breaks a value at its spaces, but each property becomes a variable too.
    let (spaced, plain): (LaunchProperties, LaunchProperties) =
        work.env.clone().into_iter().partition(|(_, value)| value.contains(' '));
    properties.extend(spaced);

    let mut args = Vec::new();
    let mut add = |flag: &str, value: String| args.extend([flag.into(), value]);
    properties.iter().for_each(|(name, value)| add("-D", format!("{name}={value}")));
    plain.iter().for_each(|(name, value)| add("-cmdenv", format!("{name}={value}")));
    let root = &cluster.hdfs.service().uri;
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
    let jar = text(&folder.join(&work.jar.name));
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
                uri(&cluster.hdfs.service().uri, path.as_str())
            }
            FileSource::Inline(bytes) => {
                let mut local = file.clone();
                if shipment == Shipment::Archives {
                    local.name += archive_suffix(bytes);
                }
                job.localize(std::slice::from_ref(&local), &folder).await?;
                uri("file://", &text(&folder.join(&local.name)))
            }
        };
        uris.push(if shipment == Shipment::Jars { uri } else { format!("{uri}#{}", file.name) });
    }
    if !uris.is_empty() {
        properties.insert(shipment.property().into(), uris.join(","));
    }
    Ok(())
}

/// YARN unpacks by suffix, and an archive's name here is that of the folder it becomes.
fn archive_suffix(bytes: &[u8]) -> &'static str {
    match bytes {
        [b'P', b'K', ..] => ".zip",
        [0x1f, 0x8b, ..] => ".tgz",
        _ => ".tar",
    }
}

/// Links to each of the site's files, with a `mapred-site.xml` that adds `properties` to its own.
fn write_conf(
    site: &HadoopSite,
    conf: &Path,
    properties: &LaunchProperties,
) -> std::io::Result<()> {
    const OWN: &str = "mapred-site.xml";
    const SITES: &str = "mapred-site-of-the-site.xml";
    if conf.exists() {
        fs::remove_dir_all(conf)?;
    }
    fs::create_dir_all(conf)?;
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
        <configuration xmlns:xi=\"http://www.w3.org/2001/XInclude\">\n"
        .to_owned();
    for file in fs::read_dir(site.folder())? {
        let file = file?;
        if file.file_name() == OWN {
            symlink(file.path(), conf.join(SITES))?;
            xml += &format!("<xi:include href=\"{SITES}\"/>\n");
        } else {
            symlink(file.path(), conf.join(file.file_name()))?;
        }
    }
    for (name, value) in properties {
        let name = escape(name);
        let value = escape(value);
        xml += &format!("<property><name>{name}</name><value>{value}</value></property>\n");
    }
    fs::write(conf.join(OWN), xml + "</configuration>\n")
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\r', "&#13;")
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_never_becomes_two() {
        assert_eq!(one_glob("/logs/{a,b}/x,y"), "/logs/{a,b}/x{\\,}y");
    }

    #[test]
    fn the_jobs_settings_lie_over_the_sites_and_stay_text() {
        let folder = tempfile::tempdir().unwrap();
        let original = folder.path().join("site");
        let conf = folder.path().join("conf");
        fs::create_dir(&original).unwrap();
        fs::write(original.join("core-site.xml"), "<configuration/>").unwrap();
        let mapred = "<configuration><property name='kept' value='1'/>
            <property name='changed' value='1'/></configuration>";
        fs::write(original.join("mapred-site.xml"), mapred).unwrap();
        let value = "</value>&amp;\r\n]]>é";
        let properties = [("changed".into(), value.into())].into();

        write_conf(&HadoopSite::read(&original).unwrap(), &conf, &properties).unwrap();
        let site = HadoopSite::read(&conf).unwrap();
        assert_eq!(site.get("kept").unwrap(), "1");
        assert_eq!(site.get("changed").unwrap(), value);
        assert_eq!(fs::read_to_string(original.join("mapred-site.xml")).unwrap(), mapred);
    }
}
