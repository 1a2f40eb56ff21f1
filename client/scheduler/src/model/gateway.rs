//! A gateway whose jobs make a value of all that they are given and all that they read.

use std::{cell::RefCell, collections::HashMap};

use howdah_common::{FileSource, JobState, JobStatus, Work};

use crate::{Time, digest, tasks::TaskContext};

pub(super) const HOUR: i64 = 3_600_000;

#[derive(Default)]
pub(super) struct Warehouse {
    /// How often late data has come, by pipeline and slot.
    pub sources: HashMap<(String, Time), u32>,
    /// What the last step of a slot's run last wrote.
    pub published: HashMap<(String, Time), String>,
    /// By run, and step or item.
    pub written: HashMap<(String, String), String>,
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

pub(crate) fn run_job(context: &TaskContext, work: &Work) -> JobStatus {
    let run = &context.run;
    let words = match work {
        Work::Sql(job) => job.script.split('\'').nth(1).unwrap().to_owned(),
        Work::Shell(job) => {
            let FileSource::Inline(file) = &job.files[0].source else { unreachable!() };
            let item = job.env.get("HOWDAH_ITEM").map(|item| format!(" item={item}"));
            let words = &job.env["WORDS"];
            let rate = &job.env["HOWDAH_PARAM_RATE"];
            format!(
                "{words} rate={rate} file={}{}",
                str::from_utf8(file).unwrap(),
                item.unwrap_or_default()
            )
        }
        _ => unreachable!(),
    };
    WAREHOUSE.with_borrow_mut(|warehouse| {
        let read = |word: &str| {
            let (kind, what) = word.split_once('=').unwrap_or((word, ""));
            match (kind, what.split_once('/')) {
                ("source", _) => warehouse.source(&run.pipeline, run.slot),
                ("run", Some((pipeline, hours))) => {
                    warehouse.published(pipeline, run.slot + hours.parse::<i64>().unwrap() * HOUR)
                }
                ("step", Some((step, "succeeded"))) => {
                    format!("step={:?}", warehouse.written(&run.id, step))
                }
                ("step", _) => "step=skipped".into(),
                _ => word.into(),
            }
        };
        let value = value_of(words.split(' ').map(read).collect());
        let name = &context.id.step;
        if name == super::pipelines::OUT {
            warehouse.published.insert((run.pipeline.clone(), run.slot), value.clone());
        }
        // Of a step with items, others read the first.
        for name in [name.as_str(), name.trim_end_matches("[1]")] {
            warehouse.written.insert((run.id.clone(), name.into()), value.clone());
        }
    });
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
        result: Default::default(),
        error: None,
        version: 0,
    }
}
