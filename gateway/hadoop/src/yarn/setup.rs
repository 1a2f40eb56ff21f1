//! Gives one run of Hadoop's client a configuration folder of its own, which stands in for the
//! site's. Unlike `-D`, that reaches programs that never parse Hadoop's generic options, and
//! leaves their arguments as they are.
//!
//! Invariant: the site's start-up scripts run, but cannot change the folder or the job's user.
//! Invariant: no command is handed out unless its class path was seen to lead to the folder.

use std::{
    collections::BTreeMap,
    env, fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use howdah_common::{Context, Error, Result};
use howdah_engine::{Job, outputs};
use tokio::task::spawn_blocking;

use super::client::{ClientCall, HadoopClient};
use crate::site::HadoopSite;

const SETTINGS: &str = "mapred-site.xml";
const SITES_SETTINGS: &str = "mapred-site-of-the-site.xml";
const MAIN_SCRIPT: &str = "hadoop-env.sh";

/// Hadoop 3 goes on to read `shellprofile.d`, `~/.hadoop-env` and `~/.hadooprc`. It calls a
/// profile's last hook after all of them, just before it settles the class path.
const RESTORE_NOW_AND_LAST: &str = "_howdah_hadoop_finalize
if command -v hadoop_add_profile >/dev/null; then hadoop_add_profile howdah; fi
";

#[derive(Clone, Default)]
pub struct ClientSetup {
    pub folder: PathBuf,
    /// Properties that lie over those of the site's `mapred-site.xml`.
    pub defaults: BTreeMap<String, String>,
    /// Properties that also hold against the files that Hadoop reads after that one.
    pub overrides: BTreeMap<String, String>,
    /// Never a user's own, since the client is tried with these outside any sandbox.
    pub variables: BTreeMap<String, String>,
    /// Variables that keep the value which the client was started with.
    pub kept: Vec<&'static str>,
    pub jars: Vec<PathBuf>,
    pub java_option: Option<String>,
}

impl ClientSetup {
    /// Writes the folder, and returns the start of a call that reads it.
    pub async fn install(&self, site: &HadoopSite, client: &HadoopClient) -> Result<ClientCall> {
        self.write_folder(site).await?;
        let mut call = ClientCall { args: Vec::new(), env: client.environment() };
        self.add_to(&mut call.env);
        if self.rival(client, &call).await?.is_none() {
            return Ok(call);
        }
        // A vendor's wrapper may set HADOOP_CONF_DIR whatever it was, and pass its arguments on.
        call.args = vec!["--config".into(), text(&self.folder)];
        let Some(rival) = self.rival(client, &call).await? else { return Ok(call) };
        let command = client.command()?;
        Err(Error::unsupported(format!(
            "`{} classpath` {rival}, so a job would lose its tag, its queue and its files",
            command.display()
        ))
        .hint(
            "set `[hadoop] command` to a script that obeys HADOOP_CONF_DIR, such as Hadoop's own",
        ))
    }

    pub async fn write_folder(&self, site: &HadoopSite) -> Result<()> {
        let setup = self.clone();
        let original = site.folder().to_owned();
        let written = spawn_blocking(move || setup.write(&original)).await?;
        written.context(|| format!("cannot write Hadoop's settings into {}", self.folder.display()))
    }

    /// Sets what leads the client here, and keeps what else `env` has in Hadoop's lists.
    pub fn add_to(&self, env: &mut BTreeMap<String, String>) {
        env.extend(self.fixed_variables());
        for (name, start, separator) in self.list_starts() {
            let rest = env.remove(name).map(|rest| format!("{separator}{rest}"));
            env.insert(name.into(), start + &rest.unwrap_or_default());
        }
    }

    fn fixed_variables(&self) -> BTreeMap<String, String> {
        let mut variables = self.variables.clone();
        variables.insert("HADOOP_CONF_DIR".into(), text(&self.folder));
        variables
    }

    /// For each variable that is a list: its name, how it must start, and its separator.
    fn list_starts(&self) -> Vec<(&'static str, String, char)> {
        let classpath: Vec<_> = [&self.folder].into_iter().chain(&self.jars).map(text).collect();
        let mut starts = vec![("HADOOP_CLASSPATH", classpath.join(":"), ':')];
        starts.extend(self.java_option.clone().map(|option| ("HADOOP_CLIENT_OPTS", option, ' ')));
        starts
    }

    /// What keeps Java from finding this folder's settings first, in words.
    async fn rival(&self, client: &HadoopClient, call: &ClientCall) -> Result<Option<String>> {
        let printed = client.run(call.with(&["classpath"])).await?;
        // A site's scripts may print lines of their own.
        let classpath = printed.trim().lines().last().unwrap_or_default();
        let first = env::split_paths(classpath).find(|entry| entry.join(SETTINGS).is_file());
        Ok(match first {
            Some(first) if first.canonicalize()? == self.folder.canonicalize()? => None,
            Some(first) => Some(format!("puts {} before the job's settings", first.display())),
            None => Some("leaves out the job's settings".into()),
        })
    }

    /// Links to each of the site's files, but for its scripts and its `mapred-site.xml`, which are
    /// wrapped.
    fn write(&self, original: &Path) -> io::Result<()> {
        let folder = &self.folder;
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        fs::create_dir_all(folder)?;
        fs::write(folder.join(MAIN_SCRIPT), self.script(None)?)?;
        for file in fs::read_dir(original)? {
            let path = file?.path();
            let name = path.file_name().unwrap_or_default();
            if name == SETTINGS {
                symlink(&path, folder.join(SITES_SETTINGS))?;
            } else if !is_start_up_script(&name.to_string_lossy()) {
                symlink(&path, folder.join(name))?;
            } else if path.is_file() {
                fs::write(folder.join(name), self.script(Some(&path))?)?;
            }
        }
        fs::write(folder.join(SETTINGS), self.settings())
    }

    /// Runs the site's script, and then puts back what that may have replaced.
    fn script(&self, sites: Option<&Path>) -> io::Result<String> {
        let mut script = String::new();
        for name in &self.kept {
            script += &format!("_howdah_{name}=${{{name}-}}\n");
        }
        if let Some(sites) = sites {
            script += &format!(". {}\n", quote(&text(sites))?);
        }
        script += "_howdah_hadoop_finalize() {\n";
        for (name, value) in self.fixed_variables() {
            script += &format!("  export {name}={}\n", quote(&value)?);
        }
        for name in &self.kept {
            script +=
                &format!("  [ -z \"$_howdah_{name}\" ] || export {name}=\"$_howdah_{name}\"\n");
        }
        // Hadoop 3 warns of this variable, so it is not set where it was not.
        script += "  [ -z \"${YARN_CONF_DIR-}\" ] || export YARN_CONF_DIR=\"$HADOOP_CONF_DIR\"\n";
        for (name, start, separator) in self.list_starts() {
            let start = quote(&start)?;
            script += &format!(
                "  case \"${{{name}-}}\" in *{start}*) ;; \
                 *) export {name}={start}\"${{{name}:+{separator}${name}}}\" ;; esac\n"
            );
        }
        Ok(script + "}\n" + RESTORE_NOW_AND_LAST)
    }

    fn settings(&self) -> String {
        let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
            <configuration xmlns:xi=\"http://www.w3.org/2001/XInclude\">\n"
            .to_owned();
        if self.folder.join(SITES_SETTINGS).exists() {
            xml += &format!("<xi:include href=\"{SITES_SETTINGS}\"/>\n");
        }
        for (properties, mark) in [(&self.defaults, ""), (&self.overrides, "<final>true</final>")] {
            for (name, value) in properties {
                let name = escape(name);
                let value = escape(value);
                xml += &format!(
                    "<property><name>{name}</name><value>{value}</value>{mark}</property>\n"
                );
            }
        }
        xml + "</configuration>\n"
    }
}

/// For a JVM that runs a user's program. Hadoop's scripts split options at spaces.
pub fn java_options(job: &Job) -> Option<String> {
    // Hadoop unpacks the jar that it runs, which in /tmp any other job's program could change.
    let folder =
        Some(text(job.temporary_folder())).filter(|it| !it.contains(char::is_whitespace))?;
    Some(format!("-Djava.io.tmpdir={folder} {}", outputs::java_option(job)))
}

/// `yarn` and `mapred` read a script of their own, and a site's may read the others.
fn is_start_up_script(name: &str) -> bool {
    name.ends_with("-env.sh") || name == "hadoop-user-functions.sh"
}

pub fn quote(text: &str) -> io::Result<String> {
    Ok(shlex::try_quote(text).map_err(io::Error::other)?.into())
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\r', "&#13;")
}

pub fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().into()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use tempfile::TempDir;

    use super::*;

    fn site_with(files: &[(&str, &str)]) -> TempDir {
        let site = tempfile::tempdir().unwrap();
        for (name, content) in [("core-site.xml", "<configuration/>")].iter().chain(files) {
            fs::write(site.path().join(name), content).unwrap();
        }
        site
    }

    #[test]
    fn the_jobs_settings_lie_over_the_sites_and_stay_text() {
        let mapred = "<configuration><property name='kept' value='1'/>
            <property name='changed' value='1'/></configuration>";
        let original = site_with(&[(SETTINGS, mapred)]);
        let own = tempfile::tempdir().unwrap();
        let value = "</value>&amp;\r\n]]>é";
        let setup = ClientSetup {
            folder: own.path().join("conf"),
            defaults: [("changed".into(), value.into())].into(),
            overrides: [("tag".into(), "mine".into())].into(),
            ..ClientSetup::default()
        };

        setup.write(original.path()).unwrap();
        let site = HadoopSite::read(&setup.folder).unwrap();
        assert_eq!(site.get("kept").unwrap(), "1");
        assert_eq!(site.get("changed").unwrap(), value);
        assert!(site.is_final("tag") && !site.is_final("changed"));
        assert_eq!(fs::read_to_string(original.path().join(SETTINGS)).unwrap(), mapred);
    }

    #[test]
    fn each_of_the_sites_scripts_runs_and_takes_nothing_from_the_job() {
        let sites = "export HADOOP_CONF_DIR=/etc/site YARN_CONF_DIR=/etc/site KEPT=yes
            export OWN=site HADOOP_USER_NAME=hdfs HADOOP_CLASSPATH=/site.jar
            export HADOOP_CLIENT_OPTS=\"-Xmx1g $HADOOP_CLIENT_OPTS\"
            return";
        let names = [MAIN_SCRIPT, "yarn-env.sh", "mapred-env.sh", "hadoop-user-functions.sh"];
        let original = site_with(&names.map(|name| (name, sites)));
        let own = tempfile::tempdir().unwrap();
        let setup = ClientSetup {
            folder: own.path().join("it's $(a) *"),
            variables: [("HADOOP_USER_NAME".into(), "ann".into())].into(),
            kept: vec!["OWN"],
            jars: vec!["/own.jar".into()],
            java_option: Some("-Dtmp=/t".into()),
            ..ClientSetup::default()
        };
        setup.write(original.path()).unwrap();
        let mut env = BTreeMap::from([("OWN".into(), "own".into())]);
        setup.add_to(&mut env);

        let folder = text(&setup.folder);
        let show = r#". "$HADOOP_CONF_DIR/$0"; printenv KEPT OWN HADOOP_CONF_DIR YARN_CONF_DIR \
            HADOOP_USER_NAME HADOOP_CLASSPATH HADOOP_CLIENT_OPTS"#;
        for name in names {
            let shown = Command::new("bash").args(["-euc", show, name]).envs(&env).output();
            assert_eq!(
                String::from_utf8(shown.unwrap().stdout).unwrap(),
                format!(
                    "yes\nown\n{folder}\n{folder}\nann\n{folder}:/own.jar:/site.jar\n-Xmx1g -Dtmp=/t\n"
                )
            );
        }
    }
}
