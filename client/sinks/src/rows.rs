//! The rows being published, streamed from the gateway.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use arrow::datatypes::SchemaRef;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use howdah_client::Client;
use howdah_common::{Column, Dataset, Error, Kind, Result, StorePath, export::FileEncoding};
use howdah_export::{JsonRows, in_slices};
use tokio::task::spawn_blocking;

use crate::{
    chunk::{RowChunk, quote},
    columns::{column_positions, text_columns},
    fail_points::FailPoint,
    records::{RecordPart, Records},
};

const CHUNKS_AHEAD: usize = 3;
const LONGEST_EXAMPLE: usize = 60;

/// An immutable result. It can be read any number of times.
pub struct ResultRows {
    gateway: Client,
    data: Dataset,
    columns: Vec<Column>,
    /// As Hive prints it. It is empty if there are no rows.
    first_row: Vec<Option<String>>,
    read: Arc<AtomicU64>,
}

/// One pass over a result.
pub(crate) struct ChunkStream {
    pub schema: SchemaRef,
    pub chunks: BoxStream<'static, Result<RowChunk>>,
}

impl ResultRows {
    /// Fetches the columns and the first row, in one call.
    pub async fn open(gateway: &Client, data: &Dataset) -> Result<Self> {
        let page = gateway.fetch_rows(data, 0, 1).await?;
        Ok(Self {
            gateway: gateway.clone(),
            data: data.clone(),
            columns: page.columns,
            first_row: page.rows.concat(),
            read: Arc::default(),
        })
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// How far the latest reading has got.
    pub fn progress(&self) -> u64 {
        self.read.load(Relaxed)
    }

    /// The first few rows of `data`, as JSON cut to a length that people can read.
    pub async fn sample(gateway: &Client, data: &Dataset, limit: usize) -> Result<Vec<String>> {
        let mut batches = gateway.read_rows(data).await?.batches;
        let mut sample = Vec::new();
        while sample.len() < limit
            && let Some(batch) = batches.try_next().await?
        {
            let mut rows = JsonRows::new(&batch)?;
            let wanted = batch.num_rows().min(limit - sample.len());
            sample.extend((0..wanted).map(|row| quote(&rows.text(row))));
        }
        Ok(sample)
    }

    /// The first row's key, if it is easy to type.
    pub fn example_key(&self, key: &[String]) -> Option<String> {
        let values = self.first_values(column_positions(&self.columns, key).ok()?);
        Some(values.join(":")).filter(|key| is_easy_to_type(key))
    }

    /// A word that a search of the `text` columns finds in the first row, if it is easy to type.
    pub fn example_word(&self, text: &[String]) -> Option<String> {
        let values = self.first_values(text_columns(&self.columns, text).ok()?);
        let word = values.iter().flat_map(|value| value.split_whitespace()).next()?;
        is_easy_to_type(word).then(|| word.into())
    }

    fn first_values(&self, columns: Vec<usize>) -> Vec<&str> {
        columns.into_iter().filter_map(|at| self.first_row.get(at)?.as_deref()).collect()
    }

    pub(crate) fn data(&self) -> &Dataset {
        &self.data
    }

    pub(crate) fn key(&self, names: &[String]) -> Result<RecordPart> {
        column_positions(&self.columns, names).map(RecordPart::Key)
    }

    /// Has the gateway write the rows to `path`, and returns their number.
    pub(crate) async fn export(&self, encoding: &FileEncoding, path: &StorePath) -> Result<u64> {
        let on_progress = |rows| self.read.store(rows, Relaxed);
        let count = self.gateway.export(&self.data, encoding, path, on_progress).await?;
        on_progress(count);
        FailPoint::Loading.reach().await;
        Ok(count)
    }

    pub(crate) async fn stream(&self) -> Result<ChunkStream> {
        let rows = self.gateway.read_rows(&self.data).await?;
        let read = self.read.clone();
        let mut count = 0;
        let chunks = in_slices(rows.batches).map_ok(move |batch| {
            let first_row = count + 1;
            count += batch.num_rows() as u64;
            read.store(count, Relaxed);
            RowChunk { first_row, batch }
        });
        let end = stream::once(FailPoint::Loading.reach()).flat_map(|()| stream::empty());
        Ok(ChunkStream { schema: rows.schema, chunks: chunks.chain(end).boxed() })
    }

    /// Encodes a few chunks ahead on other threads, while the caller sends the earlier ones.
    pub(crate) async fn encoded<T: Send + 'static>(
        &self,
        encode: impl Fn(&RowChunk) -> Result<T> + Send + Sync + 'static,
    ) -> Result<BoxStream<'static, Result<T>>> {
        let encode = Arc::new(encode);
        let encoding = self.stream().await?.chunks.map_ok(move |chunk| {
            let encode = encode.clone();
            async move { spawn_blocking(move || encode(&chunk)).await? }
        });
        Ok(encoding.try_buffered(CHUNKS_AHEAD).boxed())
    }

    pub(crate) async fn records(
        &self,
        parts: Vec<RecordPart>,
    ) -> Result<BoxStream<'static, Result<Records>>> {
        self.encoded(move |chunk| Records::encode(chunk, &parts)).await
    }

    /// Reads the rows again to name two that share one of the `suspects` as their key. Sinks notice
    /// a repeat for free, so no set of all the keys is ever kept.
    pub(crate) async fn find_duplicate(
        &self,
        key: &RecordPart,
        suspects: Vec<String>,
    ) -> Result<Option<Error>> {
        let mut first_seen: HashMap<_, _> = suspects.into_iter().map(|key| (key, None)).collect();
        let mut chunks = self.records(vec![key.clone(), RecordPart::Json]).await?;
        while let Some(records) = chunks.try_next().await? {
            for (row, (key, json)) in (records.first_row..).zip(records.pairs()) {
                let Some(seen) = first_seen.get_mut(key) else { continue };
                if let Some((earlier, earlier_json)) = seen.replace((row, quote(json))) {
                    let message = format!(
                        "rows {earlier} and {row} have the same key, `{}`",
                        quote(key).escape_debug()
                    );
                    let error = Error::new(Kind::JobFailed, message)
                        .details(format!(
                            "row {earlier}: {earlier_json}\nrow {row}: {}",
                            quote(json)
                        ))
                        .hint("group the rows by their key in SQL, or add a column to the key");
                    return Ok(Some(error));
                }
            }
        }
        Ok(None)
    }
}

fn is_easy_to_type(text: &str) -> bool {
    text.len() <= LONGEST_EXAMPLE
        && text.contains(char::is_alphanumeric)
        && !text.starts_with('-')
        && !text.contains(char::is_control)
}
