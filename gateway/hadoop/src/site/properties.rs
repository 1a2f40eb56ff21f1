//! The site's settings, with its variables filled in.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    path::{Path, PathBuf},
    str::FromStr,
};

use howdah_common::{Error, Result, os_user};

use super::xml;

const FILES: [&str; 4] = ["core-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml"];
/// Hadoop's own limit, which also ends a variable that names itself.
const MAX_SUBSTITUTIONS: usize = 20;

#[derive(Debug, Default)]
pub struct HadoopSite {
    folder: PathBuf,
    /// As written, with variables not yet filled in.
    values: BTreeMap<String, String>,
    finals: BTreeSet<String>,
}

impl HadoopSite {
    pub fn read(folder: &Path) -> Result<Self> {
        if !folder.join(FILES[0]).is_file() {
            return Err(Error::invalid(format!(
                "there is no {} in {}",
                FILES[0],
                folder.display()
            ))
            .hint("set `[hadoop] conf_dir` to the folder that HADOOP_CONF_DIR names"));
        }
        let mut site = Self { folder: std::path::absolute(folder)?, ..Self::default() };
        for path in FILES.iter().map(|file| folder.join(file)).filter(|path| path.exists()) {
            for property in xml::read(&path)? {
                site.set(property);
            }
        }
        Ok(site)
    }

    fn set(&mut self, xml::Property { name, value, is_final }: xml::Property) {
        let name = if name == "fs.default.name" { "fs.defaultFS".into() } else { name };
        if self.finals.contains(&name) {
            return;
        }
        if is_final {
            self.finals.insert(name.clone());
        }
        self.values.insert(name, value);
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Trimmed, with its variables filled in.
    pub fn get(&self, name: &str) -> Option<String> {
        let mut value = self.values.get(name)?.clone();
        for _ in 0..MAX_SUBSTITUTIONS {
            let Some(variable) = first_variable(&value) else { break };
            let Some(filling) = self.variable(variable) else { break };
            value = value.replacen(&format!("${{{variable}}}"), &filling, 1);
        }
        Some(value.trim().into())
    }

    pub fn parsed<T: FromStr>(&self, name: &str) -> Option<T> {
        self.get(name)?.parse().ok()
    }

    /// Whether the setting is `word`, in any letter case.
    pub fn is(&self, name: &str, word: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case(word))
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        let value = self.get(name).unwrap_or_default();
        value.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect()
    }

    pub fn is_final(&self, name: &str) -> bool {
        self.finals.contains(name)
    }

    pub fn all(&self) -> BTreeMap<String, String> {
        self.values.keys().filter_map(|name| Some((name.clone(), self.get(name)?))).collect()
    }

    fn variable(&self, name: &str) -> Option<String> {
        if let Some(name) = name.strip_prefix("env.") {
            return match (name.split_once(":-"), name.split_once('-')) {
                (Some((name, default)), _) => {
                    env::var(name).ok().filter(|value| !value.is_empty()).or(Some(default.into()))
                }
                (None, Some((name, default))) => env::var(name).ok().or(Some(default.into())),
                (None, None) => env::var(name).ok(),
            };
        }
        match name {
            "user.name" => Some(os_user()),
            "user.home" => env::var("HOME").ok(),
            _ => self.values.get(name).cloned(),
        }
    }
}

/// The name in the first innermost `${name}`.
pub fn first_variable(text: &str) -> Option<&str> {
    text.split("${").skip(1).find_map(|rest| {
        let (name, _) = rest.split_once('}')?;
        (!name.is_empty() && !name.contains(['$', ' '])).then_some(name)
    })
}

#[cfg(test)]
impl HadoopSite {
    pub fn of(properties: &[(&str, &str)]) -> Self {
        let values = properties.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Self { values, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use proptest::prelude::*;

    use super::*;

    fn read(files: &[(&str, &str)]) -> Result<HadoopSite> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        HadoopSite::read(folder.path())
    }

    #[test]
    fn includes_entities_attributes_and_finals_are_read_as_hadoop_reads_them() {
        let core = "\u{feff}<?xml version='1.0'?>\r\n\
            <!DOCTYPE configuration [<!ENTITY more SYSTEM 'more.part'>]>
            <configuration xmlns:xi='http://www.w3.org/2001/XInclude'>
              <xi:include href='hosts.xml'/>
              <xi:include href='absent.xml'><xi:fallback>
                <property name='fell.back' value='yes'/>
              </xi:fallback></xi:include>
              &more;
              <property><name> fs.default.name </name>
                <value>
                  hdfs://${host}:<!-- the usual -->8020
                </value><final>true</final></property>
            </configuration>";
        let site = read(&[
            ("core-site.xml", core),
            ("hosts.xml", "<configuration><property name='host' value='nn'/></configuration>"),
            ("more.part", "<property><name>entity</name><value><![CDATA[a<b]]></value></property>"),
            (
                "hdfs-site.xml",
                "<configuration><property name='fs.defaultFS' value='no'/>
                 <property name='host' value='nn2'/>
                 <property><name>entity</name><value/></property></configuration>",
            ),
        ])
        .unwrap();
        assert_eq!(site.get("fs.defaultFS").unwrap(), "hdfs://nn2:8020");
        assert_eq!(site.get("fell.back").unwrap(), "yes");
        assert_eq!(site.get("entity").unwrap(), "a<b");
    }

    #[test]
    fn a_bad_site_is_refused_with_the_file_and_the_cause() {
        let including = |name| format!("<configuration><include href='{name}'/></configuration>");
        for (core, cause) in [
            ("<configuration>\n<property></configuration>".to_owned(), "at 2:11"),
            (including("core-site.xml"), "core-site.xml: it includes itself"),
            (including("absent.xml"), "absent.xml: No such file"),
        ] {
            let error = read(&[("core-site.xml", &core)]).unwrap_err();
            assert!(error.message.contains(cause), "{error}");
        }
        assert!(read(&[]).unwrap_err().hint.unwrap().contains("conf_dir"));
    }

    #[test]
    fn variables_nest_and_have_defaults_and_unknown_ones_stay() {
        let site = HadoopSite::of(&[
            ("id", "b"),
            ("host.b", "second"),
            ("nested", "${host.${id}}:${env.HOWDAH_NEVER_SET:-80}/${env.HOWDAH_NEVER_SET-x}"),
            ("unknown", "${id}${nothing}"),
            ("path", "${env.PATH}"),
        ]);
        assert_eq!(site.get("nested").unwrap(), "second:80/x");
        assert_eq!(site.get("unknown").unwrap(), "b${nothing}");
        assert_eq!(site.get("path").unwrap(), env::var("PATH").unwrap());
    }

    proptest! {
        #[test]
        fn variables_that_name_each_other_end(
            a in "(\\$\\{[ab]\\}|[${}é]){0,6}",
            b in "(\\$\\{[ab]\\}|x){0,6}",
        ) {
            let value = HadoopSite::of(&[("a", &a), ("b", &b)]).get("a").unwrap();
            prop_assert!(value.len() <= 24 * (MAX_SUBSTITUTIONS + 1));
        }
    }
}
