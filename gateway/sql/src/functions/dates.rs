//! Functions of dates and timestamps.

use arrow::array::timezone::Tz;
use chrono::{
    DateTime, Datelike, FixedOffset, Months, NaiveDate, NaiveDateTime, NaiveTime, Offset,
    TimeDelta, TimeZone, Timelike, Weekday,
};
use howdah_common::Result;

use super::{
    date_pattern::{self, ParsedTime},
    scalar::{Arguments, Function, apply, function},
    typed::{Typed, mismatch},
};
use crate::{
    error::unsupported,
    import::clock::parse_zone,
    types::Type,
    value::{Value, time},
};

const PLAIN_PATTERN: &str = "yyyy-MM-dd HH:mm:ss";

/// The session's zone comes before the arguments of the functions that depend on it.
pub const FUNCTIONS: &[Function] = &[
    function("to_date(date) date", |row| Ok(row.date(0).into())),
    function("year(date) int", |row| Ok(row.date(0).year().into())),
    function("quarter(date) int", |row| Ok(row.date(0).quarter().into())),
    function("month(date) int", |row| Ok(row.date(0).month().into())),
    function("day|dayofmonth(date) int", |row| Ok(row.date(0).day().into())),
    function("dayofweek(date) int", |row| Ok(row.date(0).weekday().number_from_sunday().into())),
    function("weekofyear(date) int", |row| Ok(row.date(0).iso_week().week().into())),
    function("hour(text) int", |row| Ok(time_in(row)?.map(|time| time.hour()).into())),
    function("minute(text) int", |row| Ok(time_in(row)?.map(|time| time.minute()).into())),
    function("second(text) int", |row| Ok(time_in(row)?.map(|time| time.second()).into())),
    function("hour(timestamp) int", |row| Ok(row.moment(0).hour().into())),
    function("minute(timestamp) int", |row| Ok(row.moment(0).minute().into())),
    function("second(timestamp) int", |row| Ok(row.moment(0).second().into())),
    function("datediff(date, date) int", |row| Ok((row.date(0) - row.date(1)).num_days().into())),
    function("date_add(date, int!) date", |row| Ok(add_days(row.date(0), row.int(1)).into())),
    function("date_sub(date, int!) date", |row| Ok(add_days(row.date(0), -row.int(1)).into())),
    function("last_day(date) string", |row| Ok(spelt(last_day(row.date(0))))),
    function("add_months(date, int) string", |row| {
        let moved = add_months(row.moment(0), row.int(1)).map(|moment| moment.date());
        Ok(spelt(if is_last_day(row.date(0)) { moved.and_then(last_day) } else { moved }))
    }),
    function("next_day(date, text) string", |row| Ok(spelt(next_day(row.date(0), row.text(1))))),
    function("trunc(date, text) string", |row| {
        let month = match row.text(1) {
            "MM" | "MON" | "MONTH" => row.date(0).month(),
            "Q" | "QUARTER" => row.date(0).quarter() * 3 - 2,
            "YY" | "YYYY" | "YEAR" => 1,
            _ => return Ok(Value::Null),
        };
        Ok(spelt(NaiveDate::from_ymd_opt(row.date(0).year(), month, 1)))
    }),
    function("months_between(timestamp, timestamp) double", |row| {
        Ok(months_between(row.moment(0), row.moment(1)).into())
    }),
    function("from_utc_timestamp(timestamp, text) timestamp", |row| {
        Ok(zone(row.text(1))?.from_utc_datetime(&row.moment(0)).naive_local().into())
    }),
    function("to_utc_timestamp(timestamp, text) timestamp", |row| {
        Ok(placed(row.moment(0), row.text(1))?.map(|moment| moment.naive_utc()).into())
    }),
    function("date_format(text, timestamp, text) string", |row| {
        formatted(placed(row.moment(1), row.text(0))?, row.text(2))
    }),
    function("from_unixtime(text, bigint, text?) string", |row| {
        let moment = DateTime::from_timestamp(row.int(1), 0);
        let zone = zone(row.text(0))?;
        let moment = moment.map(|moment| moment.with_timezone(&zone).fixed_offset());
        formatted(moment, row.text_or(2, PLAIN_PATTERN))
    }),
    function("unix_timestamp|to_unix_timestamp(text, text, text) bigint", |row| {
        match date_pattern::parse(row.text(1), row.text(2))? {
            Some(ParsedTime { moment, offset: Some(offset) }) => {
                Ok((moment.and_utc().timestamp() - i64::from(offset.local_minus_utc())).into())
            }
            Some(ParsedTime { moment, offset: None }) => seconds(moment, row),
            None => Ok(Value::Null),
        }
    }),
    function("unix_timestamp|to_unix_timestamp(text, text) bigint", |row| {
        time::check_spelling(row.text(1))?;
        let moment = time::parse_timestamp(row.text(1))?;
        moment
            .filter(|_| time::has_seconds_and_no_zone(row.text(1)))
            .map_or(Ok(Value::Null), |moment| seconds(moment, row))
    }),
    function("unix_timestamp|to_unix_timestamp(text, timestamp, text?) bigint", |row| {
        seconds(row.moment(1), row)
    }),
];

/// `moment + INTERVAL amount unit`, or with a `sign` of -1 the difference.
pub fn add_interval(moment: Typed, sign: i32, amount: Typed, unit: &str) -> Result<Typed> {
    let is_whole = amount.ty.is_integer() || amount.constant::<i32>().is_some();
    if !is_whole || !matches!(moment.ty, Type::Date | Type::Timestamp) {
        return Err(mismatch("INTERVAL", &[moment, amount]));
    }
    let size = match unit {
        "year" => 12,
        "day" => 86_400,
        "hour" => 3600,
        "minute" => 60,
        _ => 1,
    };
    let ty = moment.ty.clone();
    let arguments = vec![moment, amount.cast(&Type::Int)?, Typed::int(sign * size)];
    Ok(match unit {
        "year" | "month" => apply("add_month_interval", arguments, ty, |row| {
            let moved = add_months(row.moment(0), row.int(1) * row.int(2));
            crate::value::cast(moved.into(), row.result)
        }),
        _ => apply("add_second_interval", arguments, Type::Timestamp, |row| {
            let span = TimeDelta::try_seconds(row.int(1) * row.int(2));
            Ok(span.and_then(|span| row.moment(0).checked_add_signed(span)).into())
        }),
    })
}

/// The time of day in text that is a timestamp, or a time alone.
fn time_in(row: &Arguments) -> Result<Option<NaiveTime>> {
    let text = row.text(0).trim_matches(|c| c <= ' ');
    if let Some(time) = time::parse_bare_time(text) {
        return Ok(Some(time));
    }
    time::check_spelling(text)?;
    Ok(time::parse_timestamp(text)?.map(|moment| moment.time()))
}

fn spelt(date: Option<NaiveDate>) -> Value<'static> {
    date.map(|date| date.to_string()).into()
}

fn add_days(date: NaiveDate, days: i64) -> Option<NaiveDate> {
    date.checked_add_signed(TimeDelta::try_days(days)?)
}

fn add_months(moment: NaiveDateTime, months: i64) -> Option<NaiveDateTime> {
    let span = Months::new(months.unsigned_abs().try_into().ok()?);
    if months < 0 { moment.checked_sub_months(span) } else { moment.checked_add_months(span) }
}

fn last_day(date: NaiveDate) -> Option<NaiveDate> {
    date.with_day(date.num_days_in_month().into())
}

fn is_last_day(date: NaiveDate) -> bool {
    last_day(date) == Some(date)
}

/// The day is named by two letters, by three, or in full.
fn next_day(date: NaiveDate, name: &str) -> Option<NaiveDate> {
    let mut days = (0..7).filter_map(|number| Weekday::try_from(number).ok());
    let by_two_letters = days.find(|day| day.to_string()[..2].eq_ignore_ascii_case(name));
    let day = by_two_letters.or(name.parse().ok())?;
    add_days(date, 7 - i64::from(date.weekday().days_since(day)))
}

/// Parts of a month count as 31sts, and the result has eight places.
fn months_between(end: NaiveDateTime, start: NaiveDateTime) -> f64 {
    let month = |moment: NaiveDateTime| f64::from(moment.year() * 12 + moment.month() as i32);
    let second = |at: NaiveDateTime| f64::from(at.day() * 86_400 + at.num_seconds_from_midnight());
    let whole = month(end) - month(start);
    if end.day() == start.day() || is_last_day(end.date()) && is_last_day(start.date()) {
        return whole;
    }
    ((whole + (second(end) - second(start)) / (31.0 * 86_400.0)) * 1e8).round() / 1e8
}

fn zone(name: &str) -> Result<Tz> {
    // Java takes a bare offset, like any other name that it does not know, for GMT.
    let zone = parse_zone(name).ok().filter(|_| !name.starts_with(['+', '-']));
    zone.ok_or_else(|| unsupported(format!("the time zone `{name}`")))
}

/// A time that the clocks repeat is the earlier one, and one that they skip has the old offset.
fn placed(moment: NaiveDateTime, name: &str) -> Result<Option<DateTime<FixedOffset>>> {
    let zone = zone(name)?;
    let offset = |moment| zone.offset_from_local_datetime(&moment).earliest();
    let offset = offset(moment).or_else(|| offset(moment.checked_sub_signed(TimeDelta::days(1))?));
    Ok(offset.and_then(|offset| moment.and_local_timezone(offset.fix()).single()))
}

fn seconds(moment: NaiveDateTime, row: &Arguments) -> Result<Value<'static>> {
    Ok(placed(moment, row.text(0))?.map(|moment| moment.timestamp()).into())
}

fn formatted(moment: Option<DateTime<FixedOffset>>, pattern: &str) -> Result<Value<'static>> {
    Ok(moment.map(|moment| date_pattern::format(moment, pattern)).transpose()?.into())
}
