//! What a writer's calendar and clock showed for the days and instants that it stored.

use arrow::array::timezone::Tz;
use chrono::{DateTime, Datelike, Days, NaiveDate, NaiveDateTime, Offset, TimeZone};
use howdah_common::{Error, Result, hive_parquet::FIRST_GREGORIAN_DAY};

pub const SECONDS_PER_DAY: i64 = 86_400;
/// In the footers of both Parquet and ORC.
pub const SPARK_VERSION_KEY: &str = "org.apache.spark.version";
/// The Julian 0000-03-01, which starts a cycle of four years.
const JULIAN_START: i64 = -719_470;
const START_OF_1900: i64 = -2_208_988_800;
/// The zone library lists changes of the clocks up to this year.
const LAST_LISTED_YEAR: i32 = 2099;

/// Java's own short names, which old clusters were often set to.
const JAVA_ZONES: &[(&str, &str)] = &[
    ("Z", "UTC"),
    ("PST", "America/Los_Angeles"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("JST", "Asia/Tokyo"),
    ("IST", "Asia/Kolkata"),
    ("ECT", "Europe/Paris"),
    ("AET", "Australia/Sydney"),
    ("BET", "America/Sao_Paulo"),
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum WriterCalendar {
    #[default]
    Gregorian,
    /// Julian before October 1582, as Hive writes by default, and Spark did before 3.0.
    Hybrid,
    /// Hive 3.1 counts in the Gregorian calendar, in files that look like those of hybrid writers.
    Either,
}

impl WriterCalendar {
    pub fn check_day(self, day: i64) -> Result<()> {
        if self != Self::Either || day >= i64::from(FIRST_GREGORIAN_DAY) {
            return Ok(());
        }
        let message = "its dates before October 1582 could be in either of two calendars, \
                       since Hive 3.1 and the writers before it name none";
        Err(Error::unsupported(message).hint("have its writer store them as STRING, or as NULL"))
    }

    /// The Gregorian day that is spelt as `day` is in this calendar.
    pub fn same_spelling(self, day: i64) -> i64 {
        if self != Self::Hybrid || day >= i64::from(FIRST_GREGORIAN_DAY) {
            return day;
        }
        // Years that start in March end with their leap day, so both count alike within one.
        let quarters = 4 * (day - JULIAN_START) + 3;
        let year = quarters.div_euclid(1461);
        let day_of_year = quarters.rem_euclid(1461) / 4;
        i32::try_from(year)
            .ok()
            .and_then(|year| NaiveDate::from_ymd_opt(year, 3, 1))
            .and_then(|march| march.checked_add_days(Days::new(day_of_year as u64)))
            .map_or(day, |date| date.to_epoch_days().into())
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct WriterClock {
    pub calendar: WriterCalendar,
    /// `None` is UTC.
    pub zone: Option<Tz>,
    /// Java's older time classes give all times before 1900 the zone's standard offset of today.
    pub is_old_java: bool,
}

impl WriterClock {
    /// Both count seconds since 1970.
    pub fn shown_at(&self, instant: i64) -> i64 {
        let local = instant.saturating_add(self.offset_at(instant));
        let day = local.div_euclid(SECONDS_PER_DAY);
        local.saturating_add((self.calendar.same_spelling(day) - day) * SECONDS_PER_DAY)
    }

    pub fn offset_at(&self, instant: i64) -> i64 {
        let Some(zone) = self.zone else { return 0 };
        let Some(moment) = DateTime::from_timestamp(instant, 0) else { return 0 };
        let offset = |moment: NaiveDateTime| {
            i64::from(zone.offset_from_utc_datetime(&moment).fix().local_minus_utc())
        };
        if self.is_old_java && instant < START_OF_1900 {
            let seasons = [1, 7].map(|month| NaiveDate::from_ymd_opt(2037, month, 1));
            return seasons.into_iter().flatten().map(|day| offset(day.into())).min().unwrap_or(0);
        }
        offset(in_listed_year(moment.naive_utc()))
    }
}

/// The same time in a year whose days fall alike, and so whose clocks change alike.
fn in_listed_year(moment: NaiveDateTime) -> NaiveDateTime {
    if moment.year() <= LAST_LISTED_YEAR {
        return moment;
    }
    let same_dates = (0..28).filter_map(|back| moment.with_year(LAST_LISTED_YEAR - back));
    same_dates.into_iter().find(|other| other.weekday() == moment.weekday()).unwrap_or(moment)
}

/// A name such as `Asia/Shanghai`, or an offset such as `GMT+08:00`.
pub fn parse_zone(name: &str) -> Result<Tz> {
    let java = JAVA_ZONES.iter().find(|(short, _)| *short == name).map(|(_, long)| *long);
    let offset = name.strip_prefix("GMT").filter(|offset| offset.starts_with(['+', '-']));
    let padded = offset
        .map(|it| if it.len() == 2 { format!("{}0{}", &it[..1], &it[1..]) } else { it.into() });
    java.or(padded.as_deref()).unwrap_or(name).parse().map_err(|_| {
        Error::invalid(format!("`{name}` is not a known time zone"))
            .hint("zones have names such as Asia/Shanghai, or are offsets such as +08:00")
    })
}
