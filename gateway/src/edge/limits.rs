//! Bounds on the numbers that Thrift calls give.

use std::time::Duration;

use howdah_common::Result;
use howdah_thrift::unsigned;

/// `value`, or `default`, and no more than `most`.
pub fn bounded(value: Option<i32>, field: &str, default: u32, most: u32) -> Result<u32> {
    Ok(value.map_or(Ok(default), |value| unsigned(value, field))?.min(most))
}

pub fn poll_time(millis: Option<i32>, field: &str, default: u32) -> Result<Duration> {
    Ok(Duration::from_millis(bounded(millis, field, default, 60_000)?.into()))
}
