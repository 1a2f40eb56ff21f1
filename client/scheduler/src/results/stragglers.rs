//! Removes again the versions that never went live, in case their loader was still writing.
//!
//! A frozen scheduler wakes and finishes its load, and a server finishes a dead client's last
//! request. Nothing tells us when that is over, so each look comes twice as late as the one before.

use howdah_common::Result;
use howdah_sinks::Target;
use sqlx::{FromRow, Row, any::AnyRow};

use super::{
    Results,
    records::{Place, Version},
};
use crate::{
    Time,
    db::{DbResult, json_column, to_json},
};

const FIRST_WAIT_MILLIS: i64 = 2_000;
const LONGEST_WAIT_MILLIS: i64 = 7 * 24 * 3_600_000;

struct Straggler {
    place: Place,
    number: i64,
    owner: String,
    target: Target,
    waited: i64,
}

impl FromRow<'_, AnyRow> for Straggler {
    fn from_row(row: &AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            place: Place::from_row(row)?,
            number: row.try_get("number")?,
            owner: row.try_get("owner")?,
            target: json_column(row, "target")?,
            waited: row.try_get("waited")?,
        })
    }
}

impl Results {
    pub(super) async fn expect_straggler(&self, version: &Version, owner: &str) -> Result<()> {
        let sql = "INSERT INTO result_stragglers (name, part, number, owner, target, waited, due_at) \
                   VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING";
        let query = version.place.query(sql).bind(version.number).bind(owner);
        let query = query.bind(to_json(&version.details.target)?).bind(FIRST_WAIT_MILLIS);
        let query = query.bind(Time::now() + FIRST_WAIT_MILLIS);
        query.execute(self.database.writer()).await.db().map(drop)
    }

    pub(super) async fn remove_stragglers(&self, name: &str) -> Result<()> {
        let sql = "SELECT * FROM result_stragglers WHERE due_at <= $1 AND name = $2";
        let due = sqlx::query_as(sql).bind(Time::now()).bind(name);
        for Straggler { place, number, owner, target, waited } in
            due.fetch_all(self.database.pool()).await.db()?
        {
            let removed = async { self.sink(&target, &owner)?.discard(number as u64).await };
            // Almost always there is nothing to remove, so a failure is not worth a warning.
            if let Err(error) = removed.await {
                tracing::debug!("cannot look for version {number} of {place}: {error}");
            }
            let wait = waited * 2;
            let query = if wait > LONGEST_WAIT_MILLIS {
                let sql =
                    "DELETE FROM result_stragglers WHERE name = $1 AND part = $2 AND number = $3";
                place.query(sql).bind(number)
            } else {
                let sql = "UPDATE result_stragglers SET waited = $4, due_at = $5 \
                           WHERE name = $1 AND part = $2 AND number = $3";
                place.query(sql).bind(number).bind(wait).bind(Time::now() + wait)
            };
            query.execute(self.database.writer()).await.db()?;
        }
        Ok(())
    }
}
