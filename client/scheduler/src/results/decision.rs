//! The decision to show a version, which a publish and a rollback both make.

use howdah_common::Result;

use crate::{
    Time,
    db::{
        Connection, Transaction,
        result_partitions::{self, PartitionKey, PartitionRecord},
        result_versions::{self, ResultVersionRecord, VersionState},
    },
};

/// Records that `version` is live, and leaves the switch pending. The sink may have seen higher
/// fences than the database, if that was restored from a backup.
pub(super) async fn make_live(
    transaction: &mut Transaction,
    locked: &PartitionRecord,
    version: &mut ResultVersionRecord,
    sink_fence: u64,
) -> Result<()> {
    version.live_at = Some(Time::now());
    version.rolled_back = false;
    result_versions::advance(&mut **transaction, version, VersionState::Kept).await?;
    let fence = locked.fence.max(sink_fence.cast_signed()) + 1;
    result_partitions::begin_switch(transaction, locked, version.number, fence).await
}

/// The slot that readers have, if it is later than `own`. One that is still to come may be a slip
/// of the hand, and would stop every run until then, so the latest before it stands in.
pub(super) async fn later_slot(
    db: &mut Connection,
    key: &PartitionKey,
    own: Time,
) -> Result<Option<Time>> {
    let Some(shown) = result_versions::live(&mut *db, key).await? else { return Ok(None) };
    let now = Time::now();
    let standing = if shown.slot <= now {
        Some(shown.slot)
    } else {
        let kept = result_versions::kept(db, key).await?;
        let shown_before = kept.iter().filter(|version| version.has_stood());
        shown_before.map(|version| version.slot).filter(|slot| *slot <= now).max()
    };
    Ok(standing.filter(|slot| *slot > own))
}
