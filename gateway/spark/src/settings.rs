//! The settings of one submission: the job's own, over the site's.

use std::{collections::BTreeMap, io::ErrorKind, path::Path};

use howdah_common::{Context, Result};
use howdah_engine::{Job, properties};

use crate::client::DEFAULTS;

pub(crate) const TIME_ZONE: &str = "spark.sql.session.timeZone";

pub struct JobSettings {
    pub own: BTreeMap<String, String>,
    site: BTreeMap<String, String>,
    /// The site's file, as it is.
    site_file: Vec<u8>,
}

impl JobSettings {
    pub(crate) async fn new(own: BTreeMap<String, String>, site: Option<&Path>) -> Result<Self> {
        let mut settings = Self { own, site: BTreeMap::new(), site_file: Vec::new() };
        let Some(file) = site.map(|folder| folder.join(DEFAULTS)) else { return Ok(settings) };
        let unreadable = || format!("cannot read {}", file.display());
        settings.site_file = match tokio::fs::read(&file).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read.context(unreadable)?,
        };
        settings.site = properties::parse(&settings.site_file).context(unreadable)?;
        Ok(settings)
    }

    /// As the job or else its site has it.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.own.get(name).or_else(|| self.site.get(name)).map(|value| value.trim())
    }

    pub(crate) fn has_name_with(&self, part: &str) -> bool {
        self.own.keys().chain(self.site.keys()).any(|name| name.contains(part))
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.own.insert(name.into(), value.into());
    }

    /// Sets what the job has not set, whatever its site has.
    pub fn prefer(&mut self, name: &str, value: &str) {
        self.own.entry(name.into()).or_insert_with(|| value.into());
    }

    /// Sets what neither the job nor its site has set.
    pub fn suggest(&mut self, name: &str, value: &str) {
        if self.get(name).is_none() {
            self.set(name, value);
        }
    }

    /// `TZ` for the session's zone, since Python turns times into instants in its own.
    pub fn zone_variable(&self) -> Option<(String, String)> {
        Some(("TZ".into(), posix_zone(self.get(TIME_ZONE)?)))
    }

    /// Gives `spark-submit`'s arguments. Every process can read those, so values go in a file.
    pub(crate) async fn write(self, job: &Job) -> Result<Vec<String>> {
        let mut args = Vec::new();
        let mut file = self.site_file;
        // Two, since its last line may end in a backslash.
        file.extend(b"\n\n");
        for (name, value) in self.own {
            // Spark trims what it reads from a file.
            if value.trim_matches(|c| c <= ' ' && c != '\r' && c != '\n') == value {
                file.extend(properties::line(&name, &value).bytes());
            } else {
                args.extend(["--conf".into(), format!("{name}={value}")]);
            }
        }
        args.push(format!("--properties-file={}", job.write_secret("spark.conf", &file).await?));
        Ok(args)
    }
}

/// POSIX counts an offset westwards.
fn posix_zone(java: &str) -> String {
    let offset = ["GMT", "UTC"].iter().find_map(|it| java.strip_prefix(it)).unwrap_or(java);
    match offset.split_at_checked(1) {
        Some(("+", time)) => format!("LOCAL-{time}"),
        Some(("-", time)) => format!("LOCAL+{time}"),
        _ => java.into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_offset_changes_its_sign_and_a_name_stays() {
        let zones = ["GMT+08:00", "-03:30", "UTC", "Etc/GMT+5"].map(super::posix_zone);
        assert_eq!(zones, ["LOCAL-08:00", "LOCAL+03:30", "UTC", "Etc/GMT+5"]);
    }
}
