//! The embedded `kv` and `index` sinks, read over HTTP.

use std::fs;

use super::rig::{Place, Site, Subject, count_versions};

/// Covers every key that one data set has and another lacks.
const EDGE: i64 = 7;

pub enum Embedded {
    Kv,
    Index,
}

impl Subject for Embedded {
    fn entry(&self, site: &Site) -> String {
        match self {
            Self::Kv => format!("{{kv: {{name: {}, key: id}}}}", site.name),
            Self::Index => format!("{{index: {{name: {}, id: id}}}}", site.name),
        }
    }

    /// Rows are served one at a time, so they are read again if a switch came between them.
    fn read(&self, site: &Site) -> Vec<String> {
        let row = |id: i64| site.api(&format!("results/{}/row?key={id}", site.name));
        let versions = || site.api(&format!("results/{}/versions", site.name));
        let ids = || (1..site.size + EDGE).filter(|id| self.reads(site, *id));
        loop {
            let before = versions();
            let rows = ids().filter_map(row).collect();
            if versions() == before {
                return rows;
            }
        }
    }

    fn reads(&self, site: &Site, id: i64) -> bool {
        id <= EDGE || id >= site.size
    }

    fn copies(&self, site: &Site) -> usize {
        let files = fs::read_dir(site.sandbox.path(&format!("home/results/{}", site.name)));
        count_versions(files.unwrap().map(|file| file.unwrap().file_name().into_string().unwrap()))
    }

    fn wreck(&self, site: &Site) {
        let live = site.sandbox.path(&format!("home/results/{}/v2", site.name));
        if live.is_dir() { fs::remove_dir_all(live) } else { fs::remove_file(live) }.unwrap();
    }

    fn plant(&self, site: &Site, place: Place) -> bool {
        site.sandbox.write(&planted(site, place), "theirs").exists()
    }

    fn uproot(&self, site: &Site, place: Place) -> bool {
        let file = planted(site, place);
        site.sandbox.read(&file) == "theirs" && fs::remove_file(site.sandbox.path(&file)).is_ok()
    }
}

fn planted(site: &Site, place: Place) -> String {
    format!("home/results/{}{}/v1", site.name, if place == Place::Beside { "-old" } else { "" })
}
