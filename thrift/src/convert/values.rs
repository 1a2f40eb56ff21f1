//! Numbers, times, lists and options.

use howdah_common::{Error, Result};
use jiff::Timestamp;

/// Thrift has only signed integers. `field` names the value in the error.
pub fn unsigned<T: TryFrom<i64>>(value: impl Into<i64>, field: &str) -> Result<T> {
    let value = value.into();
    T::try_from(value).map_err(|_| Error::invalid(format!("`{field}` cannot be {value}")))
}

pub fn from_millis(millis: i64) -> Result<Timestamp> {
    Timestamp::from_millisecond(millis)
        .map_err(|_| Error::invalid(format!("{millis} ms since 1970 is not a time")))
}

pub fn all<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

pub fn try_all<A: TryInto<B, Error = Error>, B>(
    items: impl Into<Option<Vec<A>>>,
) -> Result<Vec<B>> {
    items.into().unwrap_or_default().into_iter().map(TryInto::try_into).collect()
}

pub fn try_some<A: TryInto<B, Error = Error>, B>(item: Option<A>) -> Result<Option<B>> {
    item.map(TryInto::try_into).transpose()
}
