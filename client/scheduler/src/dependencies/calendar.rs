//! When a pipeline's slots fall: by its own schedule, or else by those of the pipelines it follows.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    sync::Arc,
};

use howdah_common::Result;
use howdah_pipeline::{Schedule, time};
use jiff::Timestamp;
use sqlx::AnyConnection;

use crate::{Scheduler, Time, db::StoredPipeline, versions::Version};

#[derive(Clone)]
pub(crate) struct Calendar {
    pub version: Arc<Version>,
    /// The pipelines whose own schedules give the slots, by name. None if only people start it.
    pub sources: BTreeMap<String, Arc<Version>>,
    /// Those that it follows and takes its slots from: of a list that must all succeed, the slowest.
    pub leaders: Vec<String>,
}

impl Scheduler {
    pub(crate) async fn calendar(
        &self,
        db: &mut AnyConnection,
        version: &Arc<Version>,
    ) -> Result<Calendar> {
        // `None` for a pipeline that is reached again in a cycle.
        let mut known = HashMap::from([(version.pipeline.name().to_owned(), None)]);
        // Not by recursion, since pipelines can follow each other to any depth.
        let mut followers = Vec::new();
        let mut visit = Visit::of(db, version.clone()).await?;
        loop {
            if let Some(next) = visit.unvisited.pop() {
                if let Entry::Vacant(unknown) = known.entry(next.name) {
                    unknown.insert(None);
                    let version = self.versions.get(db, &next.version_id).await?;
                    followers.push(std::mem::replace(&mut visit, Visit::of(db, version).await?));
                }
                continue;
            }
            let calendar = visit.calendar(&known);
            let Some(follower) = followers.pop() else { return Ok(calendar) };
            known.insert(calendar.version.pipeline.name().into(), Some(calendar));
            visit = follower;
        }
    }

    /// `None` if there is no such stored pipeline.
    pub(crate) async fn calendar_of(
        &self,
        db: &mut AnyConnection,
        name: &str,
    ) -> Result<Option<(StoredPipeline, Calendar)>> {
        let Some(stored) = StoredPipeline::load(&mut *db, name).await? else { return Ok(None) };
        let version = self.versions.get(db, &stored.version_id).await?;
        Ok(Some((stored, self.calendar(db, &version).await?)))
    }
}

/// A pipeline on the way up from a follower.
struct Visit {
    version: Arc<Version>,
    /// Those that it follows and that are there.
    upstreams: Vec<String>,
    /// The first comes last.
    unvisited: Vec<StoredPipeline>,
}

impl Visit {
    async fn of(db: &mut AnyConnection, version: Arc<Version>) -> Result<Self> {
        let pipeline = &version.pipeline;
        let mut unvisited = Vec::new();
        for name in pipeline.schedule.after.names() {
            if let Some(upstream) = StoredPipeline::load(&mut *db, name).await?
                && (version.number.is_none()
                    || upstream.is_meant_by(&mut *db, pipeline.name()).await?)
            {
                unvisited.push(upstream);
            }
        }
        let upstreams = unvisited.iter().map(|upstream| upstream.name.clone()).collect();
        unvisited.reverse();
        Ok(Self { version, upstreams, unvisited })
    }

    fn calendar(&self, known: &HashMap<String, Option<Calendar>>) -> Calendar {
        let version = &self.version;
        let (name, schedule) = (version.pipeline.name(), &version.pipeline.schedule);
        let mut upstreams: Vec<_> = self
            .upstreams
            .iter()
            .filter_map(|name| Some((name, known.get(name)?.as_ref()?)))
            .collect();
        if schedule.after.joins() {
            let slowest = upstreams.iter().map(|(_, calendar)| calendar.slowness()).max();
            upstreams.retain(|(_, calendar)| Some(calendar.slowness()) == slowest);
        }
        let leaders = upstreams.iter().map(|(name, _)| (*name).clone()).collect();
        let sources = if schedule.has_slots() {
            BTreeMap::from([(name.to_owned(), version.clone())])
        } else {
            upstreams.into_iter().flat_map(|(_, calendar)| calendar.sources.clone()).collect()
        };
        Calendar { version: version.clone(), sources, leaders }
    }
}

impl Calendar {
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
