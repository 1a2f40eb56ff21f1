//! Turns a job into one run of the site's `hadoop jar`.
//!
//! The job's tag and settings go into a configuration folder of its own, which stands in for the
//! site's. Unlike `-D`, that reaches programs that never parse Hadoop's generic options, and
//! leaves their arguments as they are.

use std::{collections::BTreeMap, fs, os::unix::fs::symlink, path::Path};

use howdah_common::{
    Context, Error, FileSource, JarJob, JobFile, Result, StreamingJob, Work, durable,
};
use howdah_engine::{Job, supervisor::Launch};
use percent_encoding::utf8_percent_encode;

use super::{TAGS, Yarn, tag};
use crate::{hdfs::ESCAPED_IN_PATHS, site::Site};

type Properties = BTreeMap<String, String>;

/// Pairs of a pause in milliseconds and a number of tries: an hour in all.
const NAME_NODE_RETRIES: &str = "2000,60,10000,348";

pub async fn prepare(yarn: &Yarn, job: &Job) -> Result<Launch> {
    let (mut args, mut env) = (vec!["jar".into()], yarn.client.environment());
    let mut properties = defaults(yarn, job);
    // An earlier launch may have left a link there, to lead the files elsewhere.
    durable::ignore_missing(tokio::fs::remove_dir_all(job.working_folder()).await)?;
    let shipped = match &job.work {
        Work::Streaming(work) => {
            args.push(text(yarn.client.streaming_jar().await?));
            args.extend(streaming_arguments(yarn, job, work));
            [&work.files, &work.archives, &work.libjars]
        }
        Work::Jar(work) => {
            args.extend(jar_arguments(job, work).await?);
            env.extend(work.env.clone());
            properties.extend(work.properties.clone());
            properties.insert(TAGS.into(), tags(&yarn.site, job, &work.properties));
            [&work.files, &work.archives, &work.libjars]
        }
        _ => return Err(Error::internal("not a job for YARN")),
    };
    ship(yarn, job, shipped, &mut properties).await?;
    let conf = job.dir.join("conf");
    write_conf(&yarn.site, &conf, &properties)
        .context(|| format!("cannot write Hadoop's settings into {}", conf.display()))?;

    let [_, _, libjars] = shipped;
    let mut classpath = vec![text(&conf)];
    classpath.extend(libjars.iter().map(|jar| text(&job.dir.join("lib").join(&jar.name))));
    classpath.extend(env.remove("HADOOP_CLASSPATH"));
    env.extend([
        ("HADOOP_CONF_DIR".into(), text(&conf)),
        ("HADOOP_CLASSPATH".into(), classpath.join(":")),
        ("HOWDAH_JOB_ID".into(), job.id.clone()),
        ("HOWDAH_YARN_TAG".into(), tag(job)),
    ]);
    let user = job.caller.user.clone();
    if let Some(login) = yarn.web.login() {
        // Hadoop's client cannot renew a ticket that it uses for another user, so it gets a new one.
        let ticket = job.dir.join("ticket");
        login.write_ticket(&ticket).await?;
        env.insert("KRB5CCNAME".into(), format!("FILE:{}", ticket.display()));
        env.insert("HADOOP_PROXY_USER".into(), user);
    } else {
        env.insert("HADOOP_USER_NAME".into(), user);
    }
    // Hadoop unpacks the jar that it runs, which in /tmp any other job's program could change.
    let temporary = text(&job.temporary_folder());
    if !temporary.contains(char::is_whitespace) {
        let options = env.entry("HADOOP_CLIENT_OPTS".into()).or_default();
        *options = format!("-Djava.io.tmpdir={temporary} {options}");
    }
    env.insert("TMPDIR".into(), temporary);
    Ok(Launch::of(job, yarn.client.command()?, args, env))
}

fn defaults(yarn: &Yarn, job: &Job) -> Properties {
    let mut properties = Properties::from([
        ("mapreduce.framework.name".into(), "yarn".into()),
        ("mapreduce.job.name".into(), job.name.replace(char::is_control, " ")),
    ]);
    // Without HA, Hadoop's tasks otherwise give up on a NameNode that is only restarting.
    let retry = "dfs.client.retry.policy.enabled";
    if yarn.hdfs.service().ha.is_none() && yarn.site.get(retry).is_none() {
        properties.insert(retry.into(), "true".into());
        properties.insert("dfs.client.retry.policy.spec".into(), NAME_NODE_RETRIES.into());
    }
    properties
}

/// The job's own tag, beside any that the user or the site gives.
fn tags(site: &Site, job: &Job, properties: &Properties) -> String {
    let others = properties.get(TAGS).cloned().or_else(|| site.get(TAGS));
    [Some(tag(job)), others].into_iter().flatten().collect::<Vec<_>>().join(",")
}

fn streaming_arguments(yarn: &Yarn, job: &Job, work: &StreamingJob) -> Vec<String> {
    let mut properties = work.properties.clone();
    properties.insert(TAGS.into(), tags(&yarn.site, job, &work.properties));
    // `-cmdenv` breaks a value at its spaces, but each property becomes a variable too.
    let (spaced, plain): (Properties, Properties) =
        work.env.clone().into_iter().partition(|(_, value)| value.contains(' '));
    properties.extend(spaced);

    let mut args = Vec::new();
    let mut add = |flag: &str, value: String| args.extend([flag.into(), value]);
    properties.iter().for_each(|(name, value)| add("-D", format!("{name}={value}")));
    plain.iter().for_each(|(name, value)| add("-cmdenv", format!("{name}={value}")));
    let root = &yarn.hdfs.service().uri;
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
    let (mut glob, mut depth) = (String::new(), 0_u32);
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

/// Sets what `-files`, `-archives` and `-libjars` set. YARN fetches store files and folders
/// for itself.
async fn ship(
    yarn: &Yarn,
    job: &Job,
    lists: [&Vec<JobFile>; 3],
    properties: &mut Properties,
) -> Result<()> {
    let places = [
        ("tmpfiles", job.working_folder()),
        ("tmparchives", job.dir.join("archives")),
        ("tmpjars", job.dir.join("lib")),
    ];
    for (files, (property, folder)) in lists.into_iter().zip(places) {
        let is_jars = property == "tmpjars";
        let mut uris = Vec::from_iter(properties.remove(property));
        job.localize(if is_jars { files } else { &[] }, &folder).await?;
        for file in files {
            let (root, path) = match &file.source {
                FileSource::Store(path) => {
                    let found = job.store.status(&job.caller, path).await;
                    found.context(|| format!("cannot ship the job's file `{}`", file.name))?;
                    (&*yarn.hdfs.service().uri, path.to_string())
                }
                FileSource::Inline(bytes) => {
                    let mut local = file.clone();
                    if property == "tmparchives" {
                        local.name += archive_suffix(bytes);
                    }
                    job.localize(std::slice::from_ref(&local), &folder).await?;
                    ("file://", text(&folder.join(&local.name)))
                }
            };
            let link = if is_jars { String::new() } else { format!("#{}", file.name) };
            uris.push(format!("{root}{}{link}", utf8_percent_encode(&path, ESCAPED_IN_PATHS)));
        }
        if !uris.is_empty() {
            properties.insert(property.into(), uris.join(","));
        }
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
fn write_conf(site: &Site, conf: &Path, properties: &Properties) -> std::io::Result<()> {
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
        let (name, value) = (escape(name), escape(value));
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
        let (original, conf) = (folder.path().join("site"), folder.path().join("conf"));
        fs::create_dir(&original).unwrap();
        fs::write(original.join("core-site.xml"), "<configuration/>").unwrap();
        let mapred = "<configuration><property name='kept' value='1'/>
            <property name='changed' value='1'/></configuration>";
        fs::write(original.join("mapred-site.xml"), mapred).unwrap();
        let value = "</value>&amp;\r\n]]>é";
        let properties = [("changed".into(), value.into())].into();

        write_conf(&Site::read(&original).unwrap(), &conf, &properties).unwrap();
        let site = Site::read(&conf).unwrap();
        assert_eq!(site.get("kept").unwrap(), "1");
        assert_eq!(site.get("changed").unwrap(), value);
        assert_eq!(fs::read_to_string(original.join("mapred-site.xml")).unwrap(), mapred);
    }
}
