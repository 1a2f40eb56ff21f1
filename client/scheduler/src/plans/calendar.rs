//! When a pipeline's slots fall: by its own schedule, or else by those of the pipelines it follows.

use std::{collections::BTreeMap, sync::Arc};

use howdah_common::Result;
use howdah_pipeline::{Schedule, time};
use jiff::Timestamp;

use crate::{Time, versions::PipelineVersion};

#[derive(Clone)]
pub(crate) struct Calendar {
    pub version: Arc<PipelineVersion>,
    /// The pipelines whose own schedules give the slots, by name. None if only people start it.
    pub sources: BTreeMap<String, Arc<PipelineVersion>>,
    /// Those that it follows and takes its slots from: where all must succeed, the slowest.
    pub leaders: Vec<String>,
}

impl Calendar {
    /// `upstreams` are the calendars of the pipelines that it follows.
    pub fn new(version: Arc<PipelineVersion>, mut upstreams: Vec<&Self>) -> Self {
        let pipeline = &version.pipeline;
        if pipeline.schedule.after.joins() {
            let slowest = upstreams.iter().map(|upstream| upstream.slowness()).max();
            upstreams.retain(|upstream| Some(upstream.slowness()) == slowest);
        }
        let leaders = upstreams.iter().map(|it| it.version.pipeline.name().to_owned()).collect();
        let sources = if pipeline.schedule.has_slots() {
            BTreeMap::from([(pipeline.name().to_owned(), version.clone())])
        } else {
            upstreams.iter().flat_map(|upstream| upstream.sources.clone()).collect()
        };
        Self { version, sources, leaders }
    }

    pub fn own(&self) -> &Schedule {
        &self.version.pipeline.schedule
    }

    fn schedules(&self) -> impl Iterator<Item = &Schedule> {
        self.sources.values().map(|version| &version.pipeline.schedule)
    }

    fn slowness(&self) -> Option<Timestamp> {
        self.schedules().filter_map(Schedule::slowness).min()
    }

    pub fn has_slots(&self) -> bool {
        !self.sources.is_empty()
    }

    /// Whether the start and end dates allow a slot then.
    pub fn covers(&self, slot: Time) -> bool {
        let covers = |schedule: &Schedule| schedule.covers(slot.timestamp());
        covers(self.own()) && self.schedules().any(covers)
    }

    /// The first slot from `time` on that the start and end dates allow.
    pub fn first_from(&self, time: Time) -> Option<Time> {
        let from = self.own().start().map_or(time.timestamp(), |start| start.max(time.timestamp()));
        let firsts =
            self.schedules().filter_map(|it| it.slots_between(from, Timestamp::MAX).next());
        firsts.min().filter(|slot| self.own().covers(*slot)).map(Time::from)
    }

    /// The last slot at or before `time`, whatever the start and end dates.
    pub fn latest(&self, time: Time) -> Option<Time> {
        self.schedules().filter_map(|it| it.latest(time.timestamp())).max().map(Time::from)
    }

    /// The first slot after `time`, whatever the start and end dates.
    pub fn next(&self, time: Time) -> Option<Time> {
        self.schedules().filter_map(|it| it.grid_after(time.timestamp())).min().map(Time::from)
    }

    pub fn is_slot(&self, time: Time) -> bool {
        self.latest(time) == Some(time)
    }

    pub fn period_start(&self, slot: Time) -> Time {
        self.latest(slot + -1).unwrap_or_else(|| self.own().period_start(slot.timestamp()).into())
    }

    /// The slot that a person means by `text`. A bare date is that day's slot.
    pub fn slot_named(&self, text: &str) -> Result<Time> {
        let schedule = self.schedules().next().filter(|_| time::is_date(text));
        Ok(Time::from(schedule.unwrap_or(self.own()).slot_named(text)?).whole_second())
    }
}
