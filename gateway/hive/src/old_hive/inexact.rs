//! Finds the values that an old Hive may have changed, in rows that it wrote as ORC.

use arrow::{
    array::{AsArray, RecordBatch},
    datatypes::TimestampMicrosecondType,
};
use howdah_common::Result;

use super::{clock::MICROS_PER_DAY, leaves::map_columns};

/// Whether a time may be one of the last second of 1969 in UTC. With a fraction, Java's ORC writer
/// stores that as the next second, and the zone that it is then shown in may be any.
pub fn has_first_second(batch: &RecordBatch) -> Result<bool> {
    const QUARTER_HOUR: i64 = MICROS_PER_DAY / 96;
    let is_doubtful = |micros: i64| {
        (-MICROS_PER_DAY..MICROS_PER_DAY).contains(&micros)
            && (1000..1_000_000).contains(&micros.rem_euclid(QUARTER_HOUR))
    };
    let mut is_found = false;
    map_columns(batch, &mut |leaf| {
        let times = leaf.as_primitive_opt::<TimestampMicrosecondType>();
        is_found |= times.is_some_and(|times| times.iter().flatten().any(is_doubtful));
        Ok(leaf.clone())
    })?;
    Ok(is_found)
}
