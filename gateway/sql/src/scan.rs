//! Presents files in the store to DataFusion as a table.

use std::{fmt, sync::Arc};

use arrow::{
    array::{AsArray, RecordBatch, UInt32Array},
    compute,
    datatypes::SchemaRef,
};
use async_trait::async_trait;
use datafusion::{
    catalog::{Session, TableProvider},
    common::{DFSchema, Result, Statistics, stats::Precision, tree_node::TreeNodeRecursion},
    execution::{SendableRecordBatchStream, TaskContext},
    logical_expr::{Expr, TableProviderFilterPushDown, TableType, utils::conjunction},
    physical_expr::{EquivalenceProperties, PhysicalExpr},
    physical_plan::{
        DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
        execution_plan::{Boundedness, EmissionType},
        stream::RecordBatchStreamAdapter,
    },
};
use futures::{StreamExt, TryStreamExt, stream};
use howdah_common::{FileStatus, Kind, StorePath};

use crate::{
    error::into_datafusion,
    storage::{Files, Layout, Piece, Reader, batch, size::of_at_most},
    types::{Columns, Type, schema_of},
};

/// Less than this is read by one thread, which is quicker and keeps the rows in order.
const MIN_SHARE_BYTES: u64 = 4 << 20;

/// The layout's columns, and then those that come from partitions' names.
#[derive(Clone)]
pub struct Scan {
    pub files: Files,
    pub layout: Layout,
    pub partition_columns: Columns,
    pub folders: Vec<StorePath>,
    /// A row for each folder.
    pub partition_values: RecordBatch,
    /// What a plan calls the columns. Empty until the scan is in one.
    pub names_in_plan: Vec<String>,
}

impl Scan {
    pub fn unpartitioned(
        files: &Files,
        layout: Layout,
        path: StorePath,
    ) -> howdah_common::Result<Self> {
        let partition_values = batch(&schema_of(&[], Type::arrow), Vec::new(), 1)?;
        Ok(Self {
            files: files.clone(),
            layout,
            partition_columns: Vec::new(),
            folders: vec![path],
            partition_values,
            names_in_plan: Vec::new(),
        })
    }

    pub fn columns(&self) -> Columns {
        self.layout
            .columns
            .iter()
            .chain(&self.partition_columns)
            .map(|(name, ty)| (name.clone(), ty.plain()))
            .collect()
    }

    /// As the plan knows the columns, from the one at `first` on.
    fn schema_from(&self, first: usize) -> SchemaRef {
        let types = self.columns().into_iter().map(|(_, ty)| ty);
        let columns: Columns = self.names_in_plan.iter().cloned().zip(types).skip(first).collect();
        schema_of(&columns, Type::arrow)
    }

    /// To Hive, a missing folder is an empty one.
    async fn files_in(&self, folder: &StorePath) -> howdah_common::Result<Vec<FileStatus>> {
        match self.files.data_files(folder).await {
            Err(error) if error.kind == Kind::NotFound => {
                self.files.restore_if_missing(folder).await?
            }
            files => return files,
        };
        match self.files.data_files(folder).await {
            Err(error) if error.kind == Kind::NotFound => Ok(Vec::new()),
            files => files,
        }
    }

    /// The pieces of the folders whose partition values pass `filters`.
    async fn pieces(&self, state: &dyn Session, filters: &[Expr]) -> Result<Vec<(u32, Piece)>> {
        let mut wanted = vec![true; self.folders.len()];
        if let Some(filter) = conjunction(
            filters.iter().cloned().map(datafusion::logical_expr::expr_rewriter::unnormalize_col),
        ) {
            let filter = state.create_physical_expr(
                filter,
                &DFSchema::try_from(self.schema_from(self.layout.columns.len()))?,
            )?;
            let passes = filter.evaluate(&self.partition_values)?.into_array(wanted.len())?;
            wanted = passes.as_boolean().iter().map(|passes| passes == Some(true)).collect();
        }
        if let Some(folder) = self.folders.first() {
            self.files.check_above(folder).await.map_err(into_datafusion)?;
        }
        let mut found = Vec::new();
        for (partition, folder) in self.folders.iter().enumerate().filter(|(at, _)| wanted[*at]) {
            let files = self.files_in(folder).await.map_err(into_datafusion)?;
            found.extend(files.into_iter().map(|file| (partition as u32, file)));
        }
        let total: u64 = found.iter().map(|(_, file)| file.length).sum();
        let size = total.div_ceil(state.config().target_partitions() as u64).max(MIN_SHARE_BYTES);
        let pieces = found.iter().flat_map(|(partition, file)| {
            self.layout.pieces(file, size).into_iter().map(|piece| (*partition, piece))
        });
        Ok(pieces.collect())
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scan({:?})", self.folders.first())
    }
}

#[async_trait]
impl TableProvider for Scan {
    fn schema(&self) -> SchemaRef {
        self.schema_from(0)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let partition_names = &self.names_in_plan[self.layout.columns.len()..];
        let is_partition = |name: &String| partition_names.contains(name);
        let support = |filter: &&Expr| match !filter.is_volatile()
            && filter.column_refs().iter().all(|column| is_partition(&column.name))
        {
            true => TableProviderFilterPushDown::Inexact,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = TableProvider::schema(self);
        let projection =
            projection.map_or_else(|| (0..schema.fields().len()).collect(), <[usize]>::to_vec);
        let schema = Arc::new(schema.project(&projection)?);
        let pieces = self.pieces(state, filters).await?;
        let length = |piece: &Piece| piece.range.end - piece.range.start;
        let bytes: u64 = pieces.iter().map(|(_, piece)| length(piece)).sum();
        let threads = ((bytes / MIN_SHARE_BYTES) as usize)
            .min(pieces.len())
            .clamp(1, state.config().target_partitions());
        let mut shares = vec![(0, Vec::new()); threads];
        for (partition, piece) in pieces {
            if let Some((load, share)) = shares.iter_mut().min_by_key(|(load, _)| *load) {
                *load += length(&piece);
                share.push((partition, piece));
            }
        }
        let stored = self.layout.columns.len();
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(threads),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Ok(Arc::new(ScanExec {
            reader: self.layout.reader(
                &self.files,
                projection.iter().copied().filter(|at| *at < stored).collect(),
            ),
            partition_values: self.partition_values.clone(),
            sources: projection.iter().map(|at| at.checked_sub(stored)).collect(),
            shares: shares.into_iter().map(|(_, share)| share).collect(),
            likely_rows: bytes as usize / (4 * stored.max(1)),
            properties: Arc::new(properties),
        }))
    }
}

#[derive(Clone)]
struct ScanExec {
    reader: Arc<Reader>,
    partition_values: RecordBatch,
    /// For each output column, its partition column, or `None` for the reader's next.
    sources: Vec<Option<usize>>,
    shares: Vec<Vec<(u32, Piece)>>,
    /// Enough to tell a join which of its sides is the smaller.
    likely_rows: usize,
    properties: Arc<PlanProperties>,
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
        let batches =
            stream::iter(self.shares[share].clone()).flat_map(move |(partition, piece)| {
                let scan = scan.clone();
                let stored = scan.reader.clone().read(piece).map_err(into_datafusion);
                stored.map(move |stored| scan.complete(&stored?, partition))
            });
        let most_rows = task.session_config().batch_size();
        let slices =
            batches.map_ok(move |batch| stream::iter(of_at_most(most_rows, batch)).map(Ok));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), slices.try_flatten())))
    }
}
