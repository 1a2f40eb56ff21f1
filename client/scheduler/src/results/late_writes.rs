//! Removes again the versions that never went live, in case their loader was still writing.
//!
//! A frozen scheduler wakes and finishes its load, and a server finishes a dead client's last
//! request. Nothing tells us when that is over, so each look comes twice as late as the one before.

use howdah_common::Result;

use super::handle::Results;
use crate::{
    Time,
    db::{
        result_stragglers::{self, DiscardedVersion},
        result_versions::ResultVersionRecord,
    },
};

const FIRST_WAIT_MILLIS: i64 = 2_000;
const LONGEST_WAIT_MILLIS: i64 = 7 * 24 * 3_600_000;

impl Results {
    pub(super) async fn expect_late_writes(
        &self,
        version: &ResultVersionRecord,
        owner: &str,
    ) -> Result<()> {
        let discarded = DiscardedVersion {
            key: version.key.clone(),
            number: version.number,
            owner: owner.into(),
            target: version.details.target.clone(),
            wait_millis: FIRST_WAIT_MILLIS,
        };
        result_stragglers::insert(self.database.writer(), &discarded, Time::now()).await
    }

    pub(super) async fn remove_late_writes(&self, name: &str) -> Result<()> {
        for discarded in result_stragglers::due(self.database.pool(), name, Time::now()).await? {
            let DiscardedVersion { key, number, owner, target, wait_millis } = &discarded;
            let removed = async { self.sink(target, owner)?.discard(number.cast_unsigned()).await };
            // Almost always there is nothing to remove, so a failure is not worth a warning.
            if let Err(error) = removed.await {
                tracing::debug!("cannot look for version {number} of {key}: {error}");
            }
            let wait = wait_millis * 2;
            let writer = self.database.writer();
            if wait > LONGEST_WAIT_MILLIS {
                result_stragglers::delete(writer, &discarded).await?;
            } else {
                result_stragglers::postpone(writer, &discarded, wait, Time::now()).await?;
            }
        }
        Ok(())
    }
}
