//! Writes Parquet files to the store, and counts the rows of those that Hive wrote.

use std::{mem, ops::Range};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use howdah_common::{
    Error, FileStatus, Result, StorePath,
    hive_parquet::{GREGORIAN_KEY, use_older_float_order},
};
use howdah_engine::{Job, RowStream};
use howdah_store::{WriteOptions, data_files};
use parquet::{
    arrow::ArrowWriter,
    basic::Compression,
    errors::ParquetError,
    file::{
        FOOTER_SIZE,
        metadata::{FooterTail, KeyValue, ParquetMetaDataReader},
        properties::WriterProperties,
    },
};

/// A row group is held in memory until it is this large.
const ROW_GROUP_BYTES: usize = 32 << 20;
const FILES_AT_ONCE: usize = 16;

/// Writes the rows as the one file of `folder`.
pub async fn write(
    job: &Job,
    folder: &StorePath,
    RowStream { schema, mut batches }: RowStream,
) -> Result<()> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_key_value_metadata(Some(vec![KeyValue::new(GREGORIAN_KEY.into(), "true".to_owned())]))
        .build();
    let mut writer =
        ArrowWriter::try_new(Vec::new(), schema, Some(properties)).map_err(Error::internal)?;
    let content = async_stream::try_stream! {
        while let Some(batch) = batches.try_next().await? {
            writer.write(&batch).map_err(Error::internal)?;
            if writer.memory_size() > ROW_GROUP_BYTES {
                writer.flush().map_err(Error::internal)?;
            }
            if !writer.inner().is_empty() {
                yield Bytes::from(mem::take(writer.inner_mut()));
            }
        }
        let mut tail = writer.into_inner().map_err(Error::internal)?;
        use_older_float_order(&mut tail);
        yield Bytes::from(tail);
    };
    let options = WriteOptions { overwrite: true, ..WriteOptions::default() };
    job.store
        .write(&job.caller, &folder.join("part-00000.parquet")?, content.boxed(), options)
        .await
}

pub async fn count_rows(job: &Job, folder: &StorePath) -> Result<u64> {
    let files = data_files(&*job.store, &job.caller, folder).await?;
    let counts = stream::iter(files).map(|file| rows_of(job, file)).buffer_unordered(FILES_AT_ONCE);
    counts.try_fold(0, async |sum, rows| Ok(sum + rows)).await
}

async fn rows_of(job: &Job, file: FileStatus) -> Result<u64> {
    let unsound = |cause: ParquetError| {
        Error::internal(cause).context(format!("Hive wrote an unsound file, {}", file.path))
    };
    let end = file.length.saturating_sub(FOOTER_SIZE as u64);
    let tail =
        FooterTail::try_from(&read(job, &file, end..file.length).await?[..]).map_err(unsound)?;
    let footer = read(job, &file, end.saturating_sub(tail.metadata_length() as u64)..end).await?;
    let metadata = ParquetMetaDataReader::decode_metadata(&footer).map_err(unsound)?;
    Ok(metadata.file_metadata().num_rows().unsigned_abs())
}

async fn read(job: &Job, file: &FileStatus, range: Range<u64>) -> Result<Vec<u8>> {
    let (_, content) = job.store.read(&job.caller, &file.path, range).await?;
    Ok(content.try_collect::<Vec<_>>().await?.concat())
}
