//! The step of a physical plan that reads the pieces of a scan's files.

use std::{fmt, sync::Arc};

use arrow::{
    array::{RecordBatch, UInt32Array},
    compute,
};
use datafusion::{
    common::{Result, Statistics, stats::Precision, tree_node::TreeNodeRecursion},
    execution::{SendableRecordBatchStream, TaskContext},
    physical_expr::PhysicalExpr,
    physical_plan::{
        DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, StatisticsArgs,
        stream::RecordBatchStreamAdapter,
    },
};
use futures::{StreamExt, TryStreamExt, stream};

use crate::{
    error::into_datafusion,
    storage::{FileSplit, TableReader, batch, size::of_at_most},
};

#[derive(Clone)]
pub struct PartitionPiece {
    /// The row of the partition's values.
    pub partition: u32,
    pub piece: FileSplit,
}

impl PartitionPiece {
    pub fn bytes(&self) -> u64 {
        self.piece.range.end - self.piece.range.start
    }
}

#[derive(Clone)]
pub struct ScanExec {
    pub reader: Arc<TableReader>,
    pub partition_values: RecordBatch,
    /// For each output column, its partition column, or `None` for the reader's next.
    pub sources: Vec<Option<usize>>,
    pub shares: Vec<Vec<PartitionPiece>>,
    /// Enough to tell a join which of its sides is the smaller.
    pub likely_rows: usize,
    pub properties: Arc<PlanProperties>,
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StoreScan: pieces={}", self.shares.iter().map(Vec::len).sum::<usize>())
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl ScanExec {
    fn complete(&self, stored: &RecordBatch, partition: u32) -> Result<RecordBatch> {
        let mut columns = stored.columns().iter();
        let mut arrays = Vec::new();
        for source in &self.sources {
            match source {
                Some(at) => {
                    let repeats = UInt32Array::from_value(partition, stored.num_rows());
                    arrays.push(compute::take(self.partition_values.column(*at), &repeats, None)?);
                }
                None => arrays.extend(columns.next().cloned()),
            }
        }
        batch(&self.schema(), arrays, stored.num_rows()).map_err(into_datafusion)
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "StoreScan"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let statistics = Statistics::new_unknown(&self.schema())
            .with_num_rows(Precision::Inexact(self.likely_rows))
            .with_total_byte_size(Precision::Inexact(
                self.likely_rows * 8 * self.sources.len().max(1),
            ));
        Ok(Arc::new(statistics))
    }

    fn execute(&self, share: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let scan = Arc::new(self.clone());
        let batches = stream::iter(self.shares[share].clone()).flat_map(
            move |PartitionPiece { partition, piece }| {
                let scan = scan.clone();
                let stored = scan.reader.clone().read(piece).map_err(into_datafusion);
                stored.map(move |stored| scan.complete(&stored?, partition))
            },
        );
        let most_rows = task.session_config().batch_size();
        let slices =
            batches.map_ok(move |batch| stream::iter(of_at_most(most_rows, batch)).map(Ok));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), slices.try_flatten())))
    }
}
