//! Writes batches to one file in the store, which appears whole or not at all.

use std::fmt::Write;

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use bytes::Bytes;
use futures::StreamExt;
use howdah_common::{
    Error, Result, StorePath,
    hive_parquet::{GREGORIAN_KEY, use_older_float_order},
};
use parquet::{
    arrow::{ArrowWriter, arrow_writer::ArrowWriterOptions},
    basic::Compression,
    file::{metadata::KeyValue, properties::WriterProperties},
};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{FileFormat, Files, Layout, recast, size::in_slices};
use crate::{
    error::unsupported,
    formats::write_for_mapper,
    types::{Type, schema_of},
    value::{Cells, Json, Value},
};

const ROW_GROUP_BYTES: usize = 64 << 20;
/// The writer sets about 100 KB aside for each column's dictionary.
const MAX_DICTIONARIES: usize = 500;

pub struct FileWriter {
    layout: Layout,
    parquet: Option<(ArrowWriter<Vec<u8>>, SchemaRef)>,
    /// `None` ends the file. Without it, the upload fails and leaves nothing.
    sender: mpsc::Sender<Option<Bytes>>,
    upload: AbortOnDropHandle<Result<()>>,
}

impl FileWriter {
    pub async fn create(files: &Files, path: StorePath, layout: &Layout) -> Result<Self> {
        let parquet = match layout.format {
            FileFormat::Parquet => Some(parquet_writer(layout)?),
            FileFormat::Orc => return Err(unsupported("writing ORC")),
            _ => None,
        };
        let (sender, mut receiver) = mpsc::channel(2);
        let content = async_stream::try_stream! {
            while let Some(chunk) = receiver.recv().await.ok_or_else(|| Error::internal("the file was abandoned"))? {
                yield chunk;
            }
        };
        let files = files.clone();
        let upload = tokio::spawn(async move { files.put(&path, content.boxed(), true).await });
        Ok(Self { layout: layout.clone(), parquet, sender, upload: AbortOnDropHandle::new(upload) })
    }

    pub async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for slice in in_slices(batch.clone()) {
            self.write_slice(&slice).await?;
        }
        Ok(())
    }

    async fn write_slice(&mut self, batch: &RecordBatch) -> Result<()> {
        let bytes = match &mut self.parquet {
            Some((writer, schema)) => {
                writer.write(&recast(batch, schema)?).map_err(Error::internal)?;
                if writer.memory_size() > ROW_GROUP_BYTES {
                    writer.flush().map_err(Error::internal)?;
                }
                std::mem::take(writer.inner_mut())
            }
            None => self.lines(batch)?.into(),
        };
        self.send(bytes).await
    }

    /// Does all that takes time or memory, so that `finish` only makes the file appear.
    pub async fn end_rows(&mut self) -> Result<()> {
        if let Some((writer, _)) = self.parquet.take() {
            let mut tail = writer.into_inner().map_err(Error::internal)?;
            use_older_float_order(&mut tail);
            self.send(tail).await?;
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<()> {
        self.end_rows().await?;
        // If the upload has gone, it says why.
        self.sender.send(None).await.unwrap_or_default();
        self.upload.await?
    }

    async fn send(&mut self, bytes: Vec<u8>) -> Result<()> {
        if bytes.is_empty() || self.sender.send(Some(bytes.into())).await.is_ok() {
            return Ok(());
        }
        (&mut self.upload).await?.and(Err(Error::internal("the store stopped reading the file")))
    }

    fn lines(&self, batch: &RecordBatch) -> Result<String> {
        let columns = Cells::all(batch.columns())?;
        let (mut out, mut values) = (String::new(), Vec::new());
        for row in 0..batch.num_rows() {
            values.clear();
            values.extend(columns.iter().map(|cells| cells.get(row)));
            self.write_line(&values, &mut out)?;
        }
        Ok(out)
    }

    fn write_line(&self, values: &[Value], out: &mut String) -> Result<()> {
        match &self.layout.format {
            FileFormat::Delimited(delimiters) => delimiters.write_all(values.iter(), 0, out)?,
            FileFormat::Quoted(quoting) => quoting.write_row(values, out),
            FileFormat::Jsonl => {
                let names = self.layout.columns.iter().map(|(name, _)| name.as_str());
                let value = &Value::Struct(names.zip(values.iter().cloned()).collect());
                write!(out, "{}", Json { value, quote_keys: true }).unwrap_or_default();
            }
            FileFormat::Lines => out.extend(values.first().and_then(Value::borrowed_text)),
            _ => write_for_mapper(values, out),
        }
        out.push('\n');
        Ok(())
    }
}

fn parquet_writer(layout: &Layout) -> Result<(ArrowWriter<Vec<u8>>, SchemaRef)> {
    let schema = schema_of(&layout.columns, |ty: &Type| ty.storable().arrow());
    // Coercion gives lists and maps the inner names that the Parquet standard, and so Hive, expects.
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(schema.flattened_fields().len() <= MAX_DICTIONARIES)
        .set_coerce_types(true)
        .set_key_value_metadata(Some(vec![KeyValue::new(GREGORIAN_KEY.into(), "true".to_owned())]))
        .build();
    let options =
        ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    Ok((
        ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)
            .map_err(Error::internal)?,
        schema,
    ))
}
