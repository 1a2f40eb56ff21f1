//! When a pipeline's slots fall.

use howdah_common::Error;
use jiff::{SignedDuration, Timestamp, civil, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    After, Duration, KeyProblem,
    cron::Cron,
    interval::Interval,
    problem::nearest,
    shorthand::{or_string, string_or_map},
    time,
};

/// When the pipeline runs by itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[schemars(transform = or_string, rename = "Schedule")]
#[schemars(extend("x-first" = ["cron", "timezone", "after", "delay"], "x-main" = "cron"))]
pub struct ScheduleKeys {
    /// Five Unix fields, or six or seven Quartz fields.
    pub cron: Option<String>,
    /// A fixed interval from `start`, such as `14d`, in place of `cron`.
    pub every: Option<String>,
    /// Pipelines whose success starts a run of this one. With a list, all must have succeeded.
    pub after: After,
    /// How long after its slot a run starts.
    pub delay: Option<Duration>,
    /// An IANA name, such as `Asia/Shanghai`. The default is UTC.
    pub timezone: Option<String>,
    /// No slot falls before this date or time.
    pub start: Option<String>,
    /// No slot falls after this date or time.
    pub end: Option<String>,
    pub missed: Missed,
    pub overlap: Overlap,
    /// How many runs may be under way at once. The default is 1.
    pub max_active: Option<u32>,
}

string_or_map!(ScheduleKeys, "a cron expression, or a map with `cron`", |cron| ScheduleKeys {
    cron: Some(cron),
    ..Default::default()
});

/// Which slots run when they fell while the pipeline was paused or no scheduler was up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Missed {
    #[default]
    All,
    Latest,
    Skip,
}

/// What a slot does when `max_active` runs are still under way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    #[default]
    Queue,
    Skip,
    Replace,
}

/// A checked schedule. One with neither `cron` nor `every` has no slots of its own.
#[derive(Clone, Debug)]
pub struct Schedule {
    grid: Option<Grid>,
    start: Option<Timestamp>,
    end: Option<Timestamp>,
    pub after: After,
    pub delay: Duration,
    pub zone: TimeZone,
    pub missed: Missed,
    pub overlap: Overlap,
    pub max_active: u32,
}

/// Where slots can fall, whatever the start and end dates.
#[derive(Clone, Debug)]
enum Grid {
    Cron(Box<Cron>),
    Every(Interval),
}

const SECOND: SignedDuration = SignedDuration::from_secs(1);
const HOUR: SignedDuration = SignedDuration::from_hours(1);

impl Schedule {
    pub fn new(keys: &ScheduleKeys) -> Result<Self, KeyProblem> {
        let zone = keys.timezone.as_deref().map_or(Ok(TimeZone::UTC), zone_named)?;
        let range = |key, text: &Option<String>| {
            let range = text.as_deref().map(|text| time::parse_range(text, &zone)).transpose();
            range.map_err(|error| KeyProblem::from_error(key, error))
        };
        let start = range("start", &keys.start)?.map(|(first, _)| first);
        let end = range("end", &keys.end)?.map(|(_, last)| last);
        let grid = Grid::new(keys, start, &zone)?;
        if start.zip(end).is_some_and(|(start, end)| end < start) {
            return Err(
                KeyProblem::new("end", "the schedule ends before it starts").hint("swap them")
            );
        }
        if keys.max_active == Some(0) {
            return Err(KeyProblem::new("max_active", "`max_active` must be at least 1")
                .hint("`howdah pipeline pause` stops a pipeline from running"));
        }
        if !keys.after.all.is_empty() && !keys.after.any.is_empty() {
            return Err(
                KeyProblem::new("after", "`after` has both `all` and `any`").hint("keep one")
            );
        }
        if keys.delay.is_some() && grid.is_none() && keys.after.is_empty() {
            return Err(KeyProblem::new(
                "delay",
                "the schedule starts no run that could be delayed",
            )
            .hint("add `cron`, `every` or `after`"));
        }
        Ok(Self {
            grid,
            start,
            end,
            after: keys.after.clone(),
            delay: keys.delay.unwrap_or(Duration::seconds(0)),
            zone,
            missed: keys.missed,
            overlap: keys.overlap,
            max_active: keys.max_active.unwrap_or(1),
        })
    }

    pub fn start(&self) -> Option<Timestamp> {
        self.start
    }

    pub fn has_slots(&self) -> bool {
        self.grid.is_some()
    }

    /// Whether `time` lies between the start and end dates.
    pub fn covers(&self, time: Timestamp) -> bool {
        self.start.is_none_or(|start| start <= time) && self.end.is_none_or(|end| time <= end)
    }

    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let time = self.start.and_then(just_before).map_or(time, |start| start.max(time));
        self.grid_after(time).filter(|slot| self.covers(*slot))
    }

    /// The first slot after `time`, whatever the start and end dates.
    pub fn grid_after(&self, time: Timestamp) -> Option<Timestamp> {
        match self.grid.as_ref()? {
            Grid::Cron(cron) => cron.after(whole(time).to_zoned_datetime(self.zone.clone())),
            Grid::Every(interval) => interval.after(time),
        }
    }

    pub fn slots_after(&self, time: Timestamp) -> impl Iterator<Item = Timestamp> {
        std::iter::successors(self.next_after(time), |slot| self.next_after(*slot))
    }

    /// Both ends count.
    pub fn slots_between(&self, from: Timestamp, to: Timestamp) -> impl Iterator<Item = Timestamp> {
        self.slots_after(just_before(from).unwrap_or(from)).take_while(move |slot| *slot <= to)
    }

    /// How many [`Self::slots_between`] gives, without walking them all.
    pub fn count_between(&self, from: Timestamp, to: Timestamp) -> u64 {
        self.count_up_to(u64::MAX, from, to)
    }

    /// As [`Self::count_between`], but it may stop at any count above `most`.
    pub fn count_up_to(&self, most: u64, from: Timestamp, to: Timestamp) -> u64 {
        let Some(first) = self.slots_between(from, to).next() else { return 0 };
        let to = self.end.map_or(to, |end| end.min(to));
        match &self.grid {
            Some(Grid::Every(interval)) => {
                interval.number_at(to).abs_diff(interval.number_at(first)) + 1
            }
            _ => self.count_by_hours(most, first, to),
        }
    }

    /// Each hour that a cron expression matches has as many slots, but around a clock change.
    fn count_by_hours(&self, most: u64, first: Timestamp, to: Timestamp) -> u64 {
        let mut count = 0;
        let mut in_an_hour = None;
        let mut next = Some(first);
        while let Some(slot) = next.filter(|slot| *slot <= to && count as u64 <= most) {
            let clock = self.zone.to_datetime(slot);
            // The first and last hours that there are have no hours around them.
            if slot.checked_add(HOUR * 2).and(slot.checked_sub(HOUR * 4)).is_err() {
                count += 1;
                next = self.next_after(slot);
                continue;
            }
            let start =
                slot - SECOND * (i32::from(clock.minute()) * 60 + i32::from(clock.second()));
            let end = start + HOUR - SECOND;
            let is_plain = self.zone.to_offset(start - HOUR * 3) == self.zone.to_offset(end + HOUR);
            if first <= start && end <= to && is_plain {
                count += *in_an_hour.get_or_insert_with(|| self.slots_between(start, end).count());
                next = self.next_after(end);
            } else {
                count += 1;
                next = self.next_after(slot);
            }
        }
        count as u64
    }

    /// The last slot at or before `time`, whatever the start and end dates.
    pub fn latest(&self, time: Timestamp) -> Option<Timestamp> {
        match self.grid.as_ref()? {
            Grid::Cron(cron) => {
                let next_second = whole(time).checked_add(SECOND).ok()?;
                cron.before(next_second.to_zoned_datetime(self.zone.clone()))
            }
            Grid::Every(interval) => interval.latest(time),
        }
    }

    /// The last slot at or before `time` that the end date allows.
    pub fn last_until(&self, time: Timestamp) -> Option<Timestamp> {
        self.latest(self.end.map_or(time, |end| end.min(time))).filter(|slot| self.covers(*slot))
    }

    /// Where the period that ends at `slot` starts: the slot before, or else 24 hours earlier.
    pub fn period_start(&self, slot: Timestamp) -> Timestamp {
        just_before(slot)
            .and_then(|before| self.latest(before))
            .unwrap_or_else(|| slot.checked_sub(SignedDuration::from_hours(24)).unwrap_or(slot))
    }

    /// The slot that a person means by `text`. A bare date is that day's slot.
    pub fn slot_named(&self, text: &str) -> howdah_common::Result<Timestamp> {
        let (first, last) = time::parse_range(text, &self.zone)?;
        if !self.has_slots() {
            return Ok(first);
        }
        if first == last {
            return Ok(self.slot_for_skipped_time(text, first).unwrap_or(first));
        }
        let on_the_day = |after| self.grid_after(after).filter(|slot| *slot <= last);
        let refuse = |how_many: &str, slot: Option<Timestamp>| {
            let example = time::format(slot.unwrap_or(first), &self.zone);
            Error::invalid(format!("the schedule has {how_many} on {}", text.trim()))
                .hint(format!("give the time too, as in {example}"))
        };
        match just_before(first).and_then(on_the_day) {
            None => Err(refuse("no slot", self.grid_after(last))),
            Some(slot) if slot == first || on_the_day(slot).is_none() => Ok(slot),
            Some(slot) => Err(refuse("several slots", Some(slot))),
        }
    }

    /// A time that a clock change skips is read as an hour later, and its slot falls before that.
    fn slot_for_skipped_time(&self, text: &str, read_as: Timestamp) -> Option<Timestamp> {
        let typed: civil::DateTime = text.trim().parse().ok()?;
        let is_skipped =
            text.parse::<Timestamp>().is_err() && self.zone.to_datetime(read_as) != typed;
        self.latest(read_as).filter(|slot| is_skipped && self.zone.to_datetime(*slot) > typed)
    }

    /// Orders schedules by how seldom their slots fall, and then by how late in their cycle.
    pub fn slowness(&self) -> Option<Timestamp> {
        const SLOTS_COMPARED: usize = 30;
        // A Monday, on which a year, a month and a week all start.
        let monday = civil::date(2024, 1, 1).to_zoned_datetime(self.zone.clone()).ok()?;
        let before = just_before(monday.timestamp()).filter(|_| self.has_slots())?;
        let mut slots = std::iter::successors(Some(before), |slot| self.grid_after(*slot));
        Some(slots.nth(SLOTS_COMPARED).unwrap_or(Timestamp::MAX))
    }
}

impl Grid {
    fn new(
        keys: &ScheduleKeys,
        start: Option<Timestamp>,
        zone: &TimeZone,
    ) -> Result<Option<Self>, KeyProblem> {
        match (&keys.cron, &keys.every, start) {
            (None, None, _) => Ok(None),
            (Some(cron), None, _) => {
                let cron =
                    Cron::parse(cron).map_err(|error| KeyProblem::from_error("cron", error))?;
                Ok(Some(Self::Cron(cron.into())))
            }
            (None, Some(every), Some(start)) => {
                let interval = Interval::new(every, whole(start).to_zoned_datetime(zone.clone()));
                Ok(Some(Self::Every(
                    interval.map_err(|error| KeyProblem::from_error("every", error))?,
                )))
            }
            (None, Some(_), None) => Err(KeyProblem::new("every", "`every` counts from `start`")
                .hint("add the first slot, as in `start: 2025-03-03T02:00`")),
            (Some(_), Some(_), _) => {
                Err(KeyProblem::new("every", "`cron` and `every` both give the slots")
                    .hint("keep one"))
            }
        }
    }
}

fn just_before(time: Timestamp) -> Option<Timestamp> {
    time.checked_sub(SignedDuration::from_nanos(1)).ok()
}

fn whole(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

fn zone_named(name: &str) -> Result<TimeZone, KeyProblem> {
    TimeZone::get(name).map_err(|_| {
        let known: Vec<_> = jiff::tz::db().available().map(|name| name.to_string()).collect();
        let known: Vec<_> = known.iter().map(String::as_str).collect();
        let hint = match nearest(name, &known) {
            Some(zone) => format!("did you mean `{zone}`?"),
            None => "use an IANA name, such as Asia/Shanghai or Europe/Berlin".into(),
        };
        KeyProblem::new("timezone", format!("`{name}` is not a time zone")).hint(hint)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn schedule(keys: serde_json::Value) -> Schedule {
        Schedule::new(&serde_json::from_value(keys).unwrap()).unwrap()
    }

    fn at(text: &str) -> Timestamp {
        text.parse().unwrap()
    }

    #[test]
    fn every_keeps_the_time_of_day_and_the_day_of_the_month() {
        let slots = |every: &str, start: &str| {
            let keys =
                serde_json::json!({"every": every, "start": start, "timezone": "Europe/Berlin"});
            let schedule = schedule(keys);
            let slots = schedule.slots_after(at("2020-01-01T00:00Z")).take(3);
            slots.map(|slot| time::format(slot, &schedule.zone)).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(
            slots("14d", "2024-03-18T02:00"),
            "2024-03-18T02:00:00+01:00 2024-04-01T02:00:00+02:00 2024-04-15T02:00:00+02:00"
        );
        assert_eq!(
            slots("1mo", "2024-01-31"),
            "2024-01-31T00:00:00+01:00 2024-02-29T00:00:00+01:00 2024-03-31T00:00:00+01:00"
        );
    }

    #[test]
    fn a_bare_date_is_that_days_slot() {
        let named = |cron: &str, text: &str| {
            let schedule = schedule(serde_json::json!({"cron": cron, "timezone": "Asia/Shanghai"}));
            schedule.slot_named(text).map_or_else(|error| error.message, |slot| slot.to_string())
        };
        assert_eq!(named("0 2 * * *", "2024-03-02"), "2024-03-01T18:00:00Z");
        assert_eq!(named("0 2 * * *", "2024-03-02 00:00"), "2024-03-01T16:00:00Z");
        assert_eq!(named("0 * * * *", "2024-03-02"), "2024-03-01T16:00:00Z");
        assert_eq!(
            named("0 2,9 * * *", "2024-03-02"),
            "the schedule has several slots on 2024-03-02"
        );
        assert_eq!(named("0 2 * * MON", "2024-03-02"), "the schedule has no slot on 2024-03-02");
    }

    #[test]
    fn a_time_in_a_skipped_hour_is_the_slot_at_its_end() {
        let schedule =
            schedule(serde_json::json!({"cron": "30 2 * * *", "timezone": "Europe/Berlin"}));
        assert_eq!(schedule.slot_named("2026-03-29T02:30"), Ok(at("2026-03-29T03:00+02:00")));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn counting_agrees_with_walking_across_clock_changes(
            (key, value) in prop::sample::select(vec![
                ("cron", "*/7 * * * *"), ("cron", "30 2 * * *"), ("cron", "10,40 1-3 * * SUN"),
                ("cron", "15 */20 2 * * ?"), ("every", "50m"), ("every", "2d"),
            ]),
            zone in prop::sample::select(vec!["Europe/Berlin", "Australia/Lord_Howe", "Asia/Kathmandu"]),
            base in prop::sample::select(vec!["2024-03-29T00:00Z", "2024-04-04T00:00Z", "2024-10-25T00:00Z"]),
            offset in 0..200_000_i32,
            length in 0..500_000_i32,
        ) {
            let schedule = schedule(serde_json::json!({key: value, "timezone": zone, "start": "2024-03-30T02:30"}));
            let from = at(base) + SECOND * offset;
            let to = from + SECOND * length;
            let slots: Vec<_> = schedule.slots_between(from, to).collect();
            prop_assert_eq!(schedule.count_between(from, to), slots.len() as u64);
            for pair in slots.windows(2) {
                prop_assert_eq!(schedule.period_start(pair[1]), pair[0]);
            }
        }
    }
}
