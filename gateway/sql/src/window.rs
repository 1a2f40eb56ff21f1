//! Windows that need all the rows of a partition, within the query's memory.
//!
//! DataFusion's own holds every row of every partition, and counts none of them. This one holds one
//! partition at a time, and fails if that does not fit.

use std::{fmt, ops::Range, sync::Arc};

use arrow::{
    array::{ArrayRef, RecordBatch},
    compute,
    datatypes::DataType,
};
use datafusion::{
    common::{
        Result,
        tree_node::{Transformed, TreeNode, TreeNodeRecursion},
    },
    execution::{SendableRecordBatchStream, TaskContext},
    physical_expr::PhysicalExpr,
    physical_plan::{
        DisplayAs, DisplayFormatType, ExecutionPlan, InputOrderMode, PlanProperties,
        stream::RecordBatchStreamAdapter,
        windows::{BoundedWindowAggExec, WindowAggExec},
    },
};

use crate::{
    memory::Pace,
    operators::Operator,
    storage::size::{bytes_of, of_at_most},
};

/// For a plan that has been optimized.
pub fn with_counted_windows(
    plan: Arc<dyn ExecutionPlan>,
    pace: Pace,
) -> Result<Arc<dyn ExecutionPlan>> {
    let counted = plan.transform_up(|step| {
        let window = match step.downcast_ref::<BoundedWindowAggExec>() {
            Some(moving) if pace == Pace::Sparing && keeps_text(moving) => {
                let functions = moving.window_expr().to_vec();
                let input = moving.input().clone();
                Some(WindowAggExec::try_new(functions, input, true)?)
            }
            _ => step.downcast_ref::<WindowAggExec>().cloned(),
        };
        Ok(match window {
            Some(window) => Transformed::yes(Arc::new(CountedWindow(window)) as _),
            None => Transformed::no(step),
        })
    });
    counted.map(|counted| counted.data)
}

/// A moving window lets go of the rows that it has passed, but not of their text's buffers. It then
/// holds more than one whole partition would.
fn keeps_text(window: &BoundedWindowAggExec) -> bool {
    let schema = window.schema();
    window.input_order_mode == InputOrderMode::Sorted
        && !window.window_expr()[0].partition_by().is_empty()
        && schema.flattened_fields().iter().any(|field| *field.data_type() == DataType::Utf8View)
}

#[derive(Clone, Debug)]
struct CountedWindow(WindowAggExec);

impl CountedWindow {
    /// The rows come sorted by their partitions.
    fn partitions(&self, rows: &RecordBatch) -> Result<Vec<Range<usize>>> {
        let key = |key: &Arc<dyn PhysicalExpr>| key.evaluate(rows)?.into_array(rows.num_rows());
        let keys = self.0.window_expr()[0].partition_by().iter().map(key);
        match &keys.collect::<Result<Vec<_>>>()?[..] {
            [] => Ok(Vec::from_iter(Some(0..rows.num_rows()))),
            keys => Ok(compute::partition(keys)?.ranges()),
        }
    }

    /// Where the last partition of `batch` starts. `None` if it goes on from the `held` rows.
    fn last_start(&self, held: &[RecordBatch], batch: &RecordBatch) -> Result<Option<usize>> {
        let start = self.partitions(batch)?.last().map_or(0, |rows| rows.start);
        let Some(before) = held.last().filter(|_| start == 0) else { return Ok(Some(start)) };
        let seam = [before.slice(before.num_rows() - 1, 1), batch.slice(0, 1)];
        let seam = compute::concat_batches(batch.schema_ref(), &seam)?;
        Ok((self.partitions(&seam)?.len() > 1).then_some(0))
    }

    /// The rows of whole partitions with their results, in batches of `batch_rows`.
    fn evaluate(&self, held: Vec<RecordBatch>, batch_rows: usize) -> Result<Vec<RecordBatch>> {
        let rows = compute::concat_batches(&self.0.input().schema(), &held)?;
        drop(held);
        if rows.num_rows() == 0 {
            return Ok(Vec::new());
        }
        let partitions = self.partitions(&rows)?;
        let mut columns = rows.columns().to_vec();
        for function in self.0.window_expr() {
            let results =
                partitions.iter().map(|it| function.evaluate(&rows.slice(it.start, it.len())));
            let results: Vec<ArrayRef> = results.collect::<Result<_>>()?;
            columns.push(compute::concat(&Vec::from_iter(results.iter().map(AsRef::as_ref)))?);
        }
        let all = RecordBatch::try_new(self.schema(), columns)?;
        Ok(of_at_most(batch_rows, all).collect())
    }
}

impl DisplayAs for CountedWindow {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt_as(format, f)
    }
}

impl ExecutionPlan for CountedWindow {
    fn name(&self) -> &str {
        "CountedWindow"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.0.children()
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        self.0.maintains_input_order()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.0.apply_expressions(visit)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let functions = self.0.window_expr().to_vec();
        Ok(Arc::new(Self(WindowAggExec::try_new(functions, children.remove(0), true)?)))
    }

    fn execute(&self, share: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let memory = Operator::Window.consumer(share).register(task.memory_pool());
        let batch_rows = task.session_config().batch_size();
        let window = self.clone();
        let input = self.0.input().execute(share, task)?;
        let batches = async_stream::try_stream! {
            let mut held = Vec::new();
            for await batch in input {
                let mut batch: RecordBatch = batch?;
                if batch.num_rows() == 0 {
                    continue;
                }
                if let Some(start) = window.last_start(&held, &batch)? {
                    held.push(batch.slice(0, start));
                    for done in window.evaluate(std::mem::take(&mut held), batch_rows)? {
                        yield done;
                    }
                    memory.free();
                    batch = batch.slice(start, batch.num_rows() - start);
                }
                memory.try_grow(bytes_of(&batch))?;
                held.push(batch);
            }
            for done in window.evaluate(held, batch_rows)? {
                yield done;
            }
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}
