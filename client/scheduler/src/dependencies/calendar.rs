//! When a pipeline's slots fall: by its own schedule, or else by those of the pipelines it follows.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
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
        self.calendar_among(db, version, &mut HashMap::new()).await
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

    /// `known` has `None` for a pipeline that is missing, or that is reached again in a cycle.
    async fn calendar_among(
        &self,
        db: &mut AnyConnection,
        version: &Arc<Version>,
        known: &mut HashMap<String, Option<Calendar>>,
    ) -> Result<Calendar> {
        let (name, schedule) = (version.pipeline.name(), &version.pipeline.schedule);
        known.insert(name.into(), None);
        let mut upstreams = Vec::new();
        for upstream in schedule.after.names() {
            if !known.contains_key(upstream) {
                let mut found = None;
                if let Some(stored) = StoredPipeline::load(&mut *db, upstream).await? {
                    let version = self.versions.get(db, &stored.version_id).await?;
                    found = Some(Box::pin(self.calendar_among(db, &version, known)).await?);
                }
                known.insert(upstream.clone(), found);
            }
            upstreams.extend(known.get(upstream).cloned().flatten().map(|it| (upstream, it)));
        }
        if schedule.after.joins() {
            let slowest = upstreams.iter().map(|(_, calendar)| calendar.slowness()).max();
            upstreams.retain(|(_, calendar)| Some(calendar.slowness()) == slowest);
        }
        let leaders = upstreams.iter().map(|(name, _)| (*name).clone()).collect();
        let sources = if schedule.has_slots() {
            BTreeMap::from([(name.to_owned(), version.clone())])
        } else {
            upstreams.into_iter().flat_map(|(_, calendar)| calendar.sources).collect()
        };
        Ok(Calendar { version: version.clone(), sources, leaders })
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

    /// Both ends count.
    pub fn slots_between(&self, from: Time, to: Time) -> BTreeSet<Time> {
        let all =
            self.schedules().flat_map(|it| it.slots_between(from.timestamp(), to.timestamp()));
        all.filter(|slot| self.own().covers(*slot)).map(Time::from).collect()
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
