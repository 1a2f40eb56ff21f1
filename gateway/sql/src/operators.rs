//! Tells which operator is asking for memory. DataFusion gives a pool nothing but a name.

use datafusion::execution::memory_pool::MemoryConsumer;

/// Those that get memory even from a full pool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Sort,
    /// Merges what one core's sort has spilled.
    SpillMerge,
    /// Merges the sorted rows of all cores.
    FinalMerge,
    Window,
}

impl Operator {
    pub const ALL: [Self; 4] = [Self::Sort, Self::SpillMerge, Self::FinalMerge, Self::Window];

    pub fn of(consumer: &MemoryConsumer) -> Option<Self> {
        let name = consumer.name().split('[').next()?;
        Self::ALL.into_iter().find(|operator| operator.name() == name)
    }

    /// Named as DataFusion names its own.
    pub fn consumer(self, partition: usize) -> MemoryConsumer {
        MemoryConsumer::new(format!("{}[{partition}]", self.name()))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Sort => "ExternalSorter",
            Self::SpillMerge => "ExternalSorterMerge",
            Self::FinalMerge => "SortPreservingMergeExec",
            Self::Window => "Window",
        }
    }
}
