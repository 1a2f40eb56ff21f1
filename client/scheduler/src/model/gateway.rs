//! A gateway whose jobs make a value of all that they are given and all that they read.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
};

use howdah_common::{Dataset, FileSource, Format, JobResult, JobState, JobStatus, StorePath, Work};
use howdah_pipeline::{Found, ValueSource};
use serde_json::json;

use super::webhook::Message;
use crate::{Time, digest, flow::LookupTarget, tasks::TaskContext};

pub(super) const HOUR: i64 = 3_600_000;

#[derive(Default)]
pub(super) struct Warehouse {
    /// How often late data has come, by pipeline and slot.
    pub sources: HashMap<(String, Time), u32>,
    /// What the last step of a slot's run last wrote.
    pub published: HashMap<(String, Time), String>,
    /// By run, and step or item.
    pub written: HashMap<(String, String), String>,
    /// Whether the file that steps test is missing.
    pub lacks_flag: bool,
    /// What a step was told of that file, by run and step, unless it must ask again.
    pub flags_seen: HashMap<(String, String), bool>,
    message_ids: HashSet<String>,
}

thread_local! {
    pub(super) static WAREHOUSE: RefCell<Warehouse> = RefCell::default();
}

impl Warehouse {
    pub fn source(&self, pipeline: &str, slot: Time) -> String {
        format!("source={}", self.sources.get(&(pipeline.into(), slot)).unwrap_or(&0))
    }

    pub fn published(&self, pipeline: &str, slot: Time) -> String {
        format!("read={:?}", self.published.get(&(pipeline.into(), slot)))
    }

    pub fn written(&self, run: &str, step: &str) -> Option<&String> {
        self.written.get(&(run.into(), step.into()))
    }
}

/// The order of its ingredients does not count.
pub(super) fn value_of(mut ingredients: Vec<String>) -> String {
    ingredients.sort();
    digest(&ingredients)
}

/// The column `n` of the result that holds this value.
pub(super) fn rows_of(value: &str) -> Vec<u32> {
    let lists = [&[][..], &[1], &[1, 2], &[2, 1], &[1, 3], &[1, 2, 3]];
    lists[value.bytes().map(usize::from).sum::<usize>() % lists.len()].to_vec()
}

pub(super) fn look_up(run: &str, step: &str, target: &LookupTarget) -> Found {
    Found::Value(match target {
        LookupTarget::Rows { data, source: ValueSource::First, .. } => json!(data.path.name()),
        LookupTarget::Rows { data, .. } => json!(rows_of(data.path.name())),
        LookupTarget::File(_) => WAREHOUSE.with_borrow_mut(|warehouse| {
            let step = step.trim_end_matches(" (call)");
            warehouse.flags_seen.insert((run.into(), step.into()), !warehouse.lacks_flag);
            json!(!warehouse.lacks_flag)
        }),
    })
}

/// As a careful receiver does, it drops a message whose id it has seen.
pub(super) fn take_message(context: &TaskContext, message: &Message) {
    if WAREHOUSE.with_borrow_mut(|warehouse| warehouse.message_ids.insert(message.id.clone())) {
        write(context, &message.text);
    }
}

/// Reads what the words name, and keeps the value that it makes of them.
fn write(context: &TaskContext, words: &str) -> String {
    let run = &context.run;
    let name = &context.id.step;
    let prefix = &name[..name.rfind('.').map_or(0, |at| at + 1)];
    WAREHOUSE.with_borrow_mut(|warehouse| {
        let read = |word: &str| {
            let (kind, what) = word.split_once('=').unwrap_or((word, ""));
            match (kind, what.split_once('/')) {
                ("source", _) => warehouse.source(&run.pipeline, run.slot),
                ("run", Some((pipeline, hours))) => {
                    warehouse.published(pipeline, run.slot + hours.parse::<i64>().unwrap() * HOUR)
                }
                ("step", Some((step, "succeeded"))) => {
                    format!("step={:?}", warehouse.written(&run.id, &format!("{prefix}{step}")))
                }
                ("step", Some((_, state))) => format!("step={state}"),
                _ => word.into(),
            }
        };
        let value = value_of(words.split(' ').map(read).collect());
        if name == super::pipelines::OUT {
            warehouse.published.insert((run.pipeline.clone(), run.slot), value.clone());
        }
        warehouse.written.insert((run.id.clone(), name.into()), value.clone());
        value
    })
}

pub(crate) fn run_job(context: &TaskContext, work: &Work) -> JobStatus {
    let run = &context.run;
    let words = match work {
        Work::Sql(job) => job.script.split('\'').nth(1).unwrap().to_owned(),
        Work::Shell(job) => {
            let FileSource::Inline(file) = &job.files[0].source else { unreachable!() };
            let words = &job.env["WORDS"];
            let rate = &job.env["HOWDAH_PARAM_RATE"];
            let given = &job.env["HOWDAH_PARAM_GIVEN"];
            format!("{words} rate={rate} given={given} file={}", str::from_utf8(file).unwrap())
        }
        _ => unreachable!(),
    };
    let value = write(context, &words);
    // A result's name is all that it holds.
    let path = StorePath::parse(&format!("/results/{value}")).unwrap();
    let data = Some(Dataset { path, format: Format::Auto, columns: Vec::new() });
    JobStatus {
        id: String::new(),
        request_key: String::new(),
        name: String::new(),
        owner: run.owner.clone(),
        kind: String::new(),
        engine: String::new(),
        state: JobState::Succeeded,
        submitted_at: Time::now().timestamp(),
        started_at: None,
        finished_at: None,
        progress: Default::default(),
        result: JobResult { data, rows: None, outputs: [("v".into(), value)].into() },
        error: None,
        version: 0,
    }
}
