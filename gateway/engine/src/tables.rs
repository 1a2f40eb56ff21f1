//! How engines and the gateway read table-shaped data.

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use async_trait::async_trait;
use futures::stream::BoxStream;
use howdah_common::{Caller, Column, Dataset, Format, Result, StorePath};

/// The one reader of table-shaped data.
#[async_trait]
pub trait Tables: Send + Sync + 'static {
    /// Rows come in the order of the files' names, and in order within each file.
    async fn read(&self, caller: &Caller, data: &Dataset) -> Result<RowStream>;

    /// Writes the rows into the new `folder` as tab-separated lines, with `\N` for NULL. Writes
    /// nothing if Hadoop would find such lines in the files as they lie.
    async fn write_lines(&self, caller: &Caller, data: &Dataset, folder: &StorePath) -> Result<()>;

    /// Refuses a file or a folder in which Hadoop would take bytes for lines that are none.
    async fn check_lines(&self, caller: &Caller, path: &StorePath) -> Result<()>;

    /// The format in which Hive gets the same rows from the files as they lie, if there is one.
    async fn format_for_hive(&self, caller: &Caller, data: &Dataset) -> Result<Option<Format>>;

    /// Each row's values as Hive prints them; `None` is NULL.
    fn to_text(&self, batch: &RecordBatch) -> Result<Vec<Vec<Option<String>>>>;

    /// The columns of `schema`, in Hive's types.
    fn columns(&self, schema: &SchemaRef) -> Result<Vec<Column>>;
}

pub struct RowStream {
    pub schema: SchemaRef,
    pub batches: BoxStream<'static, Result<RecordBatch>>,
}
