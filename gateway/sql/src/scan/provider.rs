//! Presents files in the store to DataFusion as a table.

use std::{fmt, sync::Arc};

use arrow::{
    array::{AsArray, RecordBatch},
    datatypes::SchemaRef,
};
use async_trait::async_trait;
use datafusion::{
    catalog::{Session, TableProvider},
    common::{DFSchema, Result},
    logical_expr::{
        Expr, TableProviderFilterPushDown, TableType, expr_rewriter::unnormalize_col,
        utils::conjunction,
    },
    physical_expr::EquivalenceProperties,
    physical_plan::{
        ExecutionPlan, Partitioning, PlanProperties,
        execution_plan::{Boundedness, EmissionType},
    },
};
use howdah_common::{FileStatus, Kind, StorePath};

use super::exec::{PartitionPiece, ScanExec};
use crate::{
    error::into_datafusion,
    storage::{CallerStore, StoredLayout, batch},
    types::{ColumnList, Type, schema_of},
};

/// Less than this is read by one thread, which is quicker and keeps the rows in order.
const MIN_SHARE_BYTES: u64 = 4 << 20;

/// The layout's columns, and then those that come from partitions' names.
#[derive(Clone)]
pub struct Scan {
    pub files: CallerStore,
    pub layout: StoredLayout,
    pub partition_columns: ColumnList,
    pub folders: Vec<StorePath>,
    /// A row for each folder.
    pub partition_values: RecordBatch,
}

impl Scan {
    pub fn unpartitioned(
        files: &CallerStore,
        layout: StoredLayout,
        path: StorePath,
    ) -> howdah_common::Result<Self> {
        let partition_values = batch(&schema_of(&[], Type::arrow), Vec::new(), 1)?;
        Ok(Self {
            files: files.clone(),
            layout,
            partition_columns: Vec::new(),
            folders: vec![path],
            partition_values,
        })
    }

    pub fn columns(&self) -> ColumnList {
        self.layout
            .columns
            .iter()
            .chain(&self.partition_columns)
            .map(|(name, ty)| (name.clone(), ty.plain()))
            .collect()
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

    /// The pieces of the folders that are `wanted`, cut for so many threads.
    async fn pieces(
        &self,
        wanted: &[bool],
        threads: usize,
    ) -> howdah_common::Result<Vec<PartitionPiece>> {
        if let Some(folder) = self.folders.first() {
            self.files.check_above(folder).await?;
        }
        let mut found = Vec::new();
        for (partition, folder) in self.folders.iter().enumerate().filter(|(at, _)| wanted[*at]) {
            let files = self.files_in(folder).await?;
            found.extend(files.into_iter().map(|file| (partition as u32, file)));
        }
        let total: u64 = found.iter().map(|(_, file)| file.length).sum();
        let size = total.div_ceil(threads as u64).max(MIN_SHARE_BYTES);
        let mut pieces = Vec::new();
        for (partition, file) in found {
            for piece in self.layout.pieces(&file, size) {
                pieces.push(PartitionPiece { partition, piece });
            }
        }
        Ok(pieces)
    }
}

/// A scan, with the names that one plan gives its columns.
pub struct ScanProvider {
    pub scan: Arc<Scan>,
    pub names: Vec<String>,
}

impl ScanProvider {
    /// As the plan knows the columns, from the one at `first` on.
    fn schema_from(&self, first: usize) -> SchemaRef {
        let types = self.scan.columns().into_iter().map(|(_, ty)| ty);
        let columns: ColumnList = self.names.iter().cloned().zip(types).skip(first).collect();
        schema_of(&columns, Type::arrow)
    }

    /// For each folder, whether its partition's values pass `filters`.
    fn wanted_folders(&self, state: &dyn Session, filters: &[Expr]) -> Result<Vec<bool>> {
        let count = self.scan.folders.len();
        let Some(filter) = conjunction(filters.iter().cloned().map(unnormalize_col)) else {
            return Ok(vec![true; count]);
        };
        let schema = DFSchema::try_from(self.schema_from(self.scan.layout.columns.len()))?;
        let filter = state.create_physical_expr(filter, &schema)?;
        let passes = filter.evaluate(&self.scan.partition_values)?.into_array(count)?;
        Ok(passes.as_boolean().iter().map(|passes| passes == Some(true)).collect())
    }
}

impl fmt::Debug for ScanProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scan({:?})", self.scan.folders.first())
    }
}

#[async_trait]
impl TableProvider for ScanProvider {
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
        let partition_names = &self.names[self.scan.layout.columns.len()..];
        let support = |filter: &&Expr| {
            let columns = filter.column_refs();
            let is_on_partitions = columns.iter().all(|it| partition_names.contains(&it.name));
            if is_on_partitions && !filter.is_volatile() {
                TableProviderFilterPushDown::Inexact
            } else {
                TableProviderFilterPushDown::Unsupported
            }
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
        let scan = &self.scan;
        let wanted = self.wanted_folders(state, filters)?;
        let most_threads = state.config().target_partitions();
        let pieces = scan.pieces(&wanted, most_threads).await.map_err(into_datafusion)?;
        let bytes: u64 = pieces.iter().map(PartitionPiece::bytes).sum();
        let threads = ((bytes / MIN_SHARE_BYTES) as usize).min(pieces.len()).clamp(1, most_threads);
        let stored = scan.layout.columns.len();
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(threads),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Ok(Arc::new(ScanExec {
            reader: scan.layout.reader(
                &scan.files,
                projection.iter().copied().filter(|at| *at < stored).collect(),
            ),
            partition_values: scan.partition_values.clone(),
            sources: projection.iter().map(|at| at.checked_sub(stored)).collect(),
            shares: shared_out(pieces, threads),
            likely_rows: bytes as usize / (4 * stored.max(1)),
            properties: Arc::new(properties),
        }))
    }
}

/// Gives each piece in turn to the thread that has the fewest bytes.
fn shared_out(pieces: Vec<PartitionPiece>, threads: usize) -> Vec<Vec<PartitionPiece>> {
    let mut shares = vec![Vec::new(); threads];
    let mut loads = vec![0; threads];
    for piece in pieces {
        let lightest = (0..threads).min_by_key(|thread| loads[*thread]).unwrap_or(0);
        loads[lightest] += piece.bytes();
        shares[lightest].push(piece);
    }
    shares
}
