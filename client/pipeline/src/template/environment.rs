//! MiniJinja's settings, and Howdah's own filters.

use howdah_common::{Error, Result};
use jiff::{Timestamp, tz::TimeZone};
use minijinja::{AutoEscape, Environment, ErrorKind, State, UndefinedBehavior, value::ValueKind};

use crate::{budget, limits::exceeded, time};

/// Bounds a template's work. An operation takes one, as do 64 bytes that it makes.
pub(super) const FUEL: u64 = 1_000_000;

/// Stands for an empty value until it has been judged, since empty output leaves no span.
pub(super) const EMPTY: &str = "\u{fdd0}";

pub(super) fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    // It prints every variable at once, which no limit of one value would bound.
    environment.remove_global("debug");
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(FUEL));
    environment.set_formatter(|output, state, value| match value.kind() {
        ValueKind::Bool => Ok(write!(output, "{}", value.is_true())?),
        ValueKind::String if value.len() == Some(0) => Ok(output.write_str(EMPTY)?),
        _ => minijinja::escape_formatter(output, state, value),
    });
    environment.add_filter("shift", shift);
    environment.add_filter("utc", utc);
    environment.add_filter("strftime", strftime);
    environment
}

pub(super) fn out_of_fuel() -> Error {
    exceeded(format!("the template takes over {FUEL} operations, or makes too much text"))
        .hint("shorten its loops, or leave work on data to a step")
}

type Filtered = Result<String, minijinja::Error>;

/// Times are RFC 3339 text in templates, so they compare, and a parameter can be one.
fn on_time(
    state: &State<'_, '_>,
    text: &str,
    filter: impl FnOnce(Timestamp, &TimeZone) -> Result<String>,
) -> Filtered {
    let name = state.lookup("run").and_then(|run| run.get_attr("timezone").ok());
    let zone = name.and_then(|name| TimeZone::get(name.as_str()?).ok());
    let zone = zone.filter(|_| !text.ends_with('Z')).unwrap_or(TimeZone::UTC);
    time::parse(text, &zone)
        .and_then(|instant| filter(instant, &zone))
        .map_err(|error| minijinja::Error::new(ErrorKind::InvalidOperation, error.message))
}

fn shift(state: &State<'_, '_>, text: &str, by: &str) -> Filtered {
    on_time(state, text, |instant, zone| {
        let shifted = time::shift(instant, time::parse_span(by)?, zone)?;
        Ok(if time::is_date(text) {
            zone.to_datetime(shifted).date().to_string()
        } else {
            time::format(shifted, zone)
        })
    })
}

fn utc(state: &State<'_, '_>, text: &str) -> Filtered {
    on_time(state, text, |instant, _| Ok(instant.to_string()))
}

fn strftime(state: &State<'_, '_>, text: &str, pattern: &str) -> Filtered {
    on_time(state, text, |instant, zone| {
        budget::check()?;
        jiff::fmt::strtime::format(pattern, &instant.to_zoned_datetime(zone.clone()))
            .map_err(|error| Error::invalid(error.to_string()))
    })
}
