//! A gateway and a scheduler that publish numbered data sets to the sink under test.

use std::{
    collections::BTreeSet,
    fs,
    sync::{Arc, LazyLock},
};

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use howdah_common::{StorePath, hive_parquet::use_older_float_order};
use parquet::arrow::ArrowWriter;
use serde_json::{Value, value::RawValue};
use tokio::runtime::Runtime;

use super::relay::Relay;
use crate::harness::{Background, Daemon, Output, Sandbox, required, wait_for};

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// A sink, as its readers and its neighbours meet it. None of this goes through `Sink`.
pub trait Subject: Sync {
    /// What it needs in `howdah.toml`.
    fn settings(&self, _sandbox: &Sandbox) -> String {
        String::new()
    }

    /// Its entry in a step's `to`, for rows with the key `id`.
    fn entry(&self, site: &Site) -> String;

    /// Makes whatever must exist before rows with these Hive columns can be published.
    fn prepare(&self, _site: &Site, _columns: &str) {}

    /// The live rows as JSON objects, from one read.
    fn read(&self, site: &Site) -> Vec<String>;

    /// Whether [`Self::read`] looks at the row with this key.
    fn reads(&self, _site: &Site, _id: i64) -> bool {
        true
    }

    /// How many versions it holds, whole or partial.
    fn copies(&self, site: &Site) -> usize;

    /// The way to its service. Other sinks depend only on the gateway.
    fn relay(&self) -> Option<&Relay> {
        None
    }

    /// Deletes what readers read, behind Howdah's back.
    fn wreck(&self, site: &Site);

    /// Makes a thing of somebody else's. Returns false if nothing can be in that place.
    fn plant(&self, site: &Site, place: Place) -> bool;

    /// Removes what was planted, and says whether it was intact.
    fn uproot(&self, site: &Site, place: Place) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// Where readers would find the result.
    InTheWay,
    /// Under a name like those of its versions.
    Beside,
}

pub struct Site {
    scheduler: Option<Daemon>,
    gateway: Option<Daemon>,
    pub sandbox: Sandbox,
    /// The result's name, which no other test uses.
    pub name: String,
    /// The rows in each data set.
    pub size: i64,
}

impl Site {
    pub fn new(settings: impl FnOnce(&Sandbox) -> String) -> Self {
        let mut sandbox = Sandbox::new();
        sandbox.write("home/howdah.toml", settings(&sandbox));
        sandbox.write("stalls/.keep", "");
        sandbox.env.push(("HOWDAH_TEST_STALLS".into(), sandbox.path("stalls").into()));
        let gateway = Some(sandbox.daemon(&["gateway"]));
        let scheduler = Some(sandbox.daemon(&["scheduler"]));
        let name = format!("r{:.12}", uuid::Uuid::new_v4().simple().to_string());
        Self { scheduler, gateway, sandbox, name, size: 10 }
    }

    pub fn gateway(&self) -> howdah_client::Client {
        self.gateway.as_ref().unwrap().client()
    }

    pub fn gateway_address(&self) -> &str {
        self.gateway.as_ref().unwrap().thrift()
    }

    /// A path in the test's own folder of the store.
    pub fn path(&self, relative: &str) -> StorePath {
        format!("/tmp/{}/{relative}", self.name).parse().unwrap()
    }

    pub fn put(&self, path: &StorePath, content: impl Into<Vec<u8>>) {
        RUNTIME.block_on(self.gateway().write_file(path, content.into(), true)).unwrap();
    }

    /// Empty if there is no such file.
    pub fn get(&self, path: &StorePath) -> Vec<u8> {
        RUNTIME.block_on(self.gateway().read_file(path, 0, 1 << 20)).unwrap_or_default()
    }

    /// Deletes a file, and says whether it held `text`.
    pub fn take(&self, path: &StorePath, text: &str) -> bool {
        self.get(path) == text.as_bytes()
            && RUNTIME.block_on(self.gateway().delete(path, false)).unwrap()
    }

    /// The versions that have files in a folder of versions. `pattern` matches that folder.
    pub fn versions_in(&self, pattern: &StorePath) -> usize {
        let found = RUNTIME.block_on(self.gateway().glob(&format!("{pattern}/v*"))).unwrap();
        count_versions(found.iter().map(|entry| entry.path.name().to_owned()))
    }

    pub fn put_batch(&self, set: impl std::fmt::Display, batch: &RecordBatch) {
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
        writer.write(batch).unwrap();
        let mut file = writer.into_inner().unwrap();
        use_older_float_order(&mut file);
        self.put(&self.path(&format!("in/{set}/rows.parquet")), file);
    }

    /// A data set with these keys, and its own number in `n`.
    pub fn put_keys(&self, set: i64, ids: impl IntoIterator<Item = Option<i64>>) {
        let ids: ArrayRef = Arc::new(Int64Array::from_iter(ids));
        let numbers: ArrayRef = Arc::new(Int64Array::from(vec![set; ids.len()]));
        let columns = [("id", ids, true), ("n", numbers, true)];
        self.put_batch(set, &RecordBatch::try_from_iter_with_nullable(columns).unwrap());
    }

    /// Each data set lacks the first key of the one before, and has a new last one.
    pub fn put_set(&self, set: i64) {
        self.put_keys(set, (set..set + self.size).map(Some));
    }

    /// Writes `p.yaml`, whose last step publishes a data set to `sinks`.
    pub fn write_pipeline(&self, earlier_steps: &str, sinks: &str, more_keys: &str) {
        let data = format!("data: '{}/{{{{ params.set }}}}'", self.path("in"));
        let earlier_steps = earlier_steps.replace("DATA", &data);
        let publish = format!("{{name: serve, publish: {{{data}, to: [{sinks}], {more_keys}}}}}");
        let steps = format!("steps: [{earlier_steps}{publish}]");
        self.sandbox.write("p.yaml", format!("name: p\nparams: {{set: x}}\n{steps}"));
    }

    /// Runs the pipeline on a data set that is there already.
    pub fn run(&self, set: impl std::fmt::Display, more: &[&str]) -> Output {
        self.sandbox.run(&[&["run", "p.yaml", "-p", &format!("set={set}")], more].concat())
    }

    #[track_caller]
    pub fn publish(&self, set: i64) {
        self.put_set(set);
        self.run(set, &[]).expect_code(0);
    }

    /// Starts to publish a data set, and returns the run's id once it has stopped at `point`.
    pub fn publish_until(&self, set: i64, point: &str) -> String {
        self.put_set(set);
        self.sandbox.write(&format!("stalls/{point}"), "");
        let id = self.run(set, &["--detach"]).expect_code(0).stdout.trim().to_owned();
        wait_for(point, || self.sandbox.path("stalls/stalled").exists().then_some(()));
        id
    }

    pub fn go_on(&self) {
        fs::remove_file(self.sandbox.path("stalls/stalled")).unwrap();
    }

    /// The run, once it has ended.
    pub fn ending(&self, run: &str) -> Value {
        wait_for("the run to end", || {
            let run = self.api(&format!("runs/{run}?wait_ms=1000"))?;
            serde_json::from_str(&run).ok().filter(|run: &Value| run["finished_at"].is_string())
        })
    }

    #[track_caller]
    pub fn expect_success(&self, run: &str) {
        let run = self.ending(run);
        assert_eq!(run["state"], "succeeded", "{run}");
    }

    /// `None` for "not found".
    pub fn api(&self, path: &str) -> Option<String> {
        let daemon = self.scheduler.as_ref().unwrap();
        let url = format!("{}/api/v1/{path}", daemon.endpoints.web.as_ref().unwrap());
        let (status, body) = http(client().get(url).bearer_auth(&daemon.token));
        assert!(matches!(status, 200 | 404), "{body}");
        (status == 200).then_some(body)
    }

    /// `howdah result COMMAND NAME …`.
    pub fn result(&self, command: &str, more: &[&str]) -> Output {
        self.sandbox.run(&[&["result", command, &self.name], more].concat())
    }

    /// Newest first.
    pub fn versions(&self) -> Vec<Value> {
        serde_json::from_str(&self.result("versions", &["--json"]).expect_code(0).stdout).unwrap()
    }

    pub fn scheduler(&self) -> &Background {
        &self.scheduler.as_ref().unwrap().process
    }

    pub fn kill_scheduler(&mut self) {
        self.scheduler = None;
    }

    pub fn start_scheduler(&mut self) {
        self.scheduler = Some(self.sandbox.daemon(&["scheduler"]));
    }

    /// Runs `meanwhile` between a `kill -9` of the gateway and its restart.
    pub fn without_gateway(&mut self, meanwhile: impl FnOnce(&Self)) {
        let address = self.gateway.take().unwrap().thrift().to_owned();
        meanwhile(self);
        self.gateway = Some(self.sandbox.daemon(&["gateway", "--thrift-listen", &address]));
    }
}

pub struct Rig<S> {
    pub site: Site,
    pub subject: S,
}

impl<S: Subject> Rig<S> {
    pub fn new(subject: S) -> Self {
        let rig = Self { site: Site::new(|sandbox| subject.settings(sandbox)), subject };
        rig.subject.prepare(&rig.site, "id BIGINT, n BIGINT");
        rig.write_pipeline("", "");
        rig
    }

    pub fn write_pipeline(&self, earlier_steps: &str, more_keys: &str) {
        self.site.write_pipeline(earlier_steps, &self.subject.entry(&self.site), more_keys);
    }

    /// The data set that a reader sees, or 0 for no rows. It fails on anything but a whole one.
    #[track_caller]
    pub fn shown(&self) -> i64 {
        let pair = |row: &String| {
            let row: Value = serde_json::from_str(row).unwrap();
            (row["id"].as_i64().unwrap(), row["n"].as_i64().unwrap())
        };
        let mut rows: Vec<_> = self.subject.read(&self.site).iter().map(pair).collect();
        rows.sort_unstable();
        let Some(&(_, set)) = rows.first() else { return 0 };
        let ids = (set..set + self.site.size).filter(|id| self.subject.reads(&self.site, *id));
        let whole = rows.iter().copied().eq(ids.map(|id| (id, set)));
        assert!(whole, "a reader saw {} rows: {:.400}", rows.len(), format!("{rows:?}"));
        set
    }

    pub fn copies(&self) -> usize {
        self.subject.copies(&self.site)
    }
}

/// Counts the numbers in names such as `v3` and `v3.partial`.
pub fn count_versions(names: impl Iterator<Item = String>) -> usize {
    let number = |name: String| name.strip_prefix('v')?.split('.').next()?.parse::<u64>().ok();
    names.filter_map(number).collect::<BTreeSet<_>>().len()
}

pub fn client() -> reqwest::Client {
    howdah_client::http_client(false).unwrap()
}

pub fn http(request: reqwest::RequestBuilder) -> (u16, String) {
    RUNTIME.block_on(async {
        let answer = request.send().await.unwrap();
        (answer.status().as_u16(), answer.text().await.unwrap())
    })
}

/// The members of a JSON object, each as it was written.
pub fn members(row: &str) -> indexmap::IndexMap<String, &RawValue> {
    serde_json::from_str(row).unwrap()
}

/// Makes `url` the connection of every sink of a kind.
pub fn connection(kind: &str, url: &str) -> String {
    format!("[sinks]\n{kind} = 'service'\n[connections.service]\nurl = '{url}'\n")
}

pub fn hadoop_settings() -> String {
    let conf = required("HOWDAH_TEST_HADOOP_CONF");
    let command = required("HOWDAH_TEST_HADOOP_COMMAND");
    format!("[hadoop]\nconf_dir = '{conf}'\ncommand = '{command}'\n")
}
