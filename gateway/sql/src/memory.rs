//! The memory that a query's operators count. The gateway watches what the process really holds.

use std::{fmt, path::PathBuf, sync::Arc};

use datafusion::{
    common::{Result, utils::get_available_parallelism},
    execution::{
        SessionState, SessionStateBuilder,
        memory_pool::{FairSpillPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation},
        runtime_env::RuntimeEnvBuilder,
    },
    prelude::SessionConfig,
};
use serde::{Deserialize, Serialize};

use crate::operators::Operator;

/// Beside `[sql] memory`, for what operators do not count: plans, and rows being read and written.
pub const OVERHEAD_BYTES: u64 = 256 << 20;

/// Each core has batches under way that nothing counts, so little memory feeds few.
const BYTES_PER_CORE: usize = 64 << 20;
/// About what it takes to merge from one spill file.
const SPILL_READER_BYTES: usize = 8 << 20;

/// With no limit, one core's merge takes the memory that the others' need.
const MAX_MERGED_SPILLS: usize = 16;
const SPARING_BATCH_ROWS: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pace {
    Quick,
    /// For a script that has run out of memory once: small batches, early spills, and joins that
    /// sort both sides, which can spill.
    Sparing,
}

/// A fair pool that always lets a sort merge. Merges cannot spill and are served as they come, so
/// one core's may have taken all there is. Each other core still gets its share, and the last merge
/// its batch or two of each core's rows. So do the sorts and windows that those merges feed.
#[derive(Debug)]
struct QueryMemory {
    pool: FairSpillPool,
    /// What spills is also counted here, and gets less: it really takes about twice what it counts.
    spilling: FairSpillPool,
    merge_share: usize,
    sort_share: usize,
    window_share: usize,
}

/// What one query may use.
#[derive(Clone, Copy)]
pub struct MemoryAllowance {
    pub bytes: usize,
    pub pace: Pace,
}

impl MemoryAllowance {
    /// DataFusion, set up to run one query within it.
    pub fn session_state(self, spill_folder: PathBuf) -> Result<SessionState> {
        let Self { bytes, pace } = self;
        let mut cores = get_available_parallelism().min((bytes / BYTES_PER_CORE).max(2));
        let mut spilling_bytes = bytes.saturating_add(OVERHEAD_BYTES as usize) / 5 * 2;
        // Scans already share out their files, and small inputs then keep their order as in Hive.
        let mut config = SessionConfig::new().with_round_robin_repartition(false);
        if pace == Pace::Sparing {
            // With one, DataFusion would never join by sorting.
            cores = cores.clamp(2, 4);
            spilling_bytes /= 2;
            config = config.with_batch_size(SPARING_BATCH_ROWS);
            config.options_mut().optimizer.prefer_hash_join = false;
        }
        let spilling_bytes = spilling_bytes.min(bytes);
        let execution = &mut config.options_mut().execution;
        execution.skip_physical_aggregate_schema_check = true;
        // Each core's sort sets this much aside at once, so many cores would otherwise take it all.
        execution.sort_spill_reservation_bytes =
            execution.sort_spill_reservation_bytes.min(spilling_bytes / cores / 8);
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(QueryMemory::new(bytes, spilling_bytes, cores)))
            .with_max_spill_merge_fan_in(
                (spilling_bytes / SPILL_READER_BYTES).clamp(2, MAX_MERGED_SPILLS),
            )
            .with_temp_file_path(spill_folder);
        Ok(SessionStateBuilder::new()
            .with_config(config.with_target_partitions(cores))
            .with_runtime_env(runtime.build_arc()?)
            .build())
    }
}

impl QueryMemory {
    fn new(bytes: usize, spilling_bytes: usize, cores: usize) -> Self {
        Self {
            pool: FairSpillPool::new(bytes),
            spilling: FairSpillPool::new(spilling_bytes),
            merge_share: (spilling_bytes / cores).max(SPILL_READER_BYTES),
            sort_share: (spilling_bytes / cores / 4).max(SPILL_READER_BYTES),
            window_share: bytes / cores,
        }
    }

    /// What it gets even of a full pool.
    fn owed_to(&self, consumer: &MemoryConsumer) -> usize {
        match Operator::of(consumer) {
            Some(Operator::FinalMerge) => usize::MAX,
            Some(Operator::SpillMerge) => self.merge_share,
            Some(Operator::Sort) => self.sort_share,
            Some(Operator::Window) => self.window_share,
            None => 0,
        }
    }

    fn pools_of(&self, consumer: &MemoryConsumer) -> impl Iterator<Item = &FairSpillPool> {
        std::iter::once(&self.pool).chain(spills(consumer).then_some(&self.spilling))
    }
}

fn spills(consumer: &MemoryConsumer) -> bool {
    consumer.can_spill() || Operator::of(consumer) == Some(Operator::SpillMerge)
}

impl fmt::Display for QueryMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pool.fmt(f)
    }
}

impl MemoryPool for QueryMemory {
    fn name(&self) -> &str {
        self.pool.name()
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.pools_of(consumer).for_each(|pool| pool.register(consumer));
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.pools_of(consumer).for_each(|pool| pool.unregister(consumer));
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.pools_of(reservation.consumer()).for_each(|pool| pool.grow(reservation, bytes));
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.pools_of(reservation.consumer()).for_each(|pool| pool.shrink(reservation, bytes));
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let consumer = reservation.consumer();
        if reservation.size() + bytes <= self.owed_to(consumer) {
            self.grow(reservation, bytes);
            return Ok(());
        }
        self.pool.try_grow(reservation, bytes)?;
        if !spills(consumer) {
            return Ok(());
        }
        self.spilling
            .try_grow(reservation, bytes)
            .inspect_err(|_| self.pool.shrink(reservation, bytes))
    }

    fn reserved(&self) -> usize {
        self.pool.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.pool.memory_limit()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_gets_its_share_of_a_full_pool_and_no_more() {
        let pool: Arc<dyn MemoryPool> =
            Arc::new(QueryMemory::new(SPILL_READER_BYTES, SPILL_READER_BYTES, 2));
        let first = Operator::SpillMerge.consumer(0).register(&pool);
        let second = Operator::SpillMerge.consumer(1).register(&pool);
        let join = MemoryConsumer::new("HashJoinInput").register(&pool);
        first.try_grow(SPILL_READER_BYTES).unwrap();
        second.try_grow(SPILL_READER_BYTES).unwrap();
        assert!(second.try_grow(1).is_err() && join.try_grow(1).is_err());
    }
}
