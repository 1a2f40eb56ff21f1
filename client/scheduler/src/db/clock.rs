//! The `clock` table, whose one row is what daemons have seen of the time.

use howdah_common::Result;

use super::{DbResult, Transaction};
use crate::plans::ClockRecord;

pub(crate) async fn lock(transaction: &mut Transaction) -> Result<ClockRecord> {
    let lock = sqlx::query_as("UPDATE clock SET seen_at = seen_at RETURNING *");
    let (seen_at, leap_from, leap_to) = lock.fetch_one(&mut **transaction).await.db()?;
    Ok(ClockRecord { seen_at, leap_from, leap_to })
}

/// For a transaction that has the [`lock`].
pub(crate) async fn save(transaction: &mut Transaction, record: ClockRecord) -> Result<()> {
    let save = sqlx::query("UPDATE clock SET seen_at = $1, leap_from = $2, leap_to = $3");
    let save = save.bind(record.seen_at).bind(record.leap_from).bind(record.leap_to);
    save.execute(&mut **transaction).await.db()?;
    Ok(())
}
