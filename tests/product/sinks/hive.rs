//! The `hive` sink, read by SQL: in the embedded catalog, and in Hive.

use futures::TryStreamExt;
use howdah_common::{JobSpec, JobState, SqlJob, Work};
use howdah_export::JsonRows;

use super::rig::{Place, RUNTIME, Site, Subject, hadoop_settings};
use crate::harness::{Sandbox, required};

pub enum Hive {
    Embedded,
    Real,
}

const THEIRS: &str = "table/part=b/.theirs";

impl Subject for Hive {
    fn settings(&self, _: &Sandbox) -> String {
        match self {
            Self::Embedded => String::new(),
            Self::Real => {
                format!("{}[hive]\nurl = '{}'", hadoop_settings(), required("HOWDAH_TEST_HIVE_URL"))
            }
        }
    }

    fn entry(&self, site: &Site) -> String {
        format!("{{hive: {{name: {0}, table: {0}, partition: {{part: b}}}}}}", site.name)
    }

    fn prepare(&self, site: &Site, columns: &str) {
        let table = &site.name;
        let folder = site.path("table");
        let script = format!(
            "DROP TABLE IF EXISTS {table};\nCREATE EXTERNAL TABLE {table} ({columns}) \
             PARTITIONED BY (part STRING) STORED AS PARQUET LOCATION '{folder}'"
        );
        sql(site, script);
    }

    fn read(&self, site: &Site) -> Vec<String> {
        let rows = sql(site, format!("SELECT * FROM {} WHERE part = 'b'", site.name));
        rows.iter().map(|row| row.replace(r#","part":"b""#, "")).collect()
    }

    fn copies(&self, site: &Site) -> usize {
        site.versions_in(&site.path("table/_howdah/*"))
    }

    fn wreck(&self, site: &Site) {
        sql(site, format!("ALTER TABLE {} DROP PARTITION (part = 'b')", site.name));
    }

    /// A partition that is there already is repointed, and its files are left.
    fn plant(&self, site: &Site, place: Place) -> bool {
        if place == Place::Beside {
            site.put(&site.path(THEIRS), "theirs");
            sql(site, format!("ALTER TABLE {} ADD PARTITION (part = 'b')", site.name));
        }
        place == Place::Beside
    }

    fn uproot(&self, site: &Site, _: Place) -> bool {
        site.take(&site.path(THEIRS), "theirs")
    }
}

/// The last statement's rows, as JSON.
fn sql(site: &Site, script: String) -> Vec<String> {
    let gateway = site.gateway();
    let key = uuid::Uuid::new_v4().to_string();
    let job = JobSpec::new("read", Work::Sql(SqlJob { script, ..Default::default() }));
    RUNTIME.block_on(async {
        let job = gateway.submit(&key, &job, None).await.unwrap();
        let job = gateway.wait_until_finished(&job.id).await.unwrap();
        assert_eq!(job.state, JobState::Succeeded, "{:?}", job.error);
        let Some(data) = job.result.data else { return Vec::new() };
        let mut batches = gateway.read_rows(&data).await.unwrap().batches;
        let mut rows = Vec::new();
        while let Some(batch) = batches.try_next().await.unwrap() {
            let mut json = JsonRows::new(&batch).unwrap();
            rows.extend((0..batch.num_rows()).map(|row| json.text(row)));
        }
        rows
    })
}
