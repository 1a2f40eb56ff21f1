//! Reads any dataset, inside a worker.

use std::{collections::HashSet, sync::Arc};

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use howdah_common::{
    Caller, Column, Context, Dataset, Error, FileStatus, Format, Kind, Result, StorePath,
};
use howdah_engine::{RowStream, Tables};
use howdah_store::Store;

use crate::{
    formats::{
        text::{self, Delimiters},
        tsv,
    },
    import::{InputFile, OpenedDataset},
    storage::{
        CallerStore, FileWriter, StoredLayout, TableFormat, blocking, recast,
        size::{bytes_of, in_slices},
    },
    types::{Type, columns_of, schema_of, to_declared},
    value::{ColumnValues, Value, conform},
};

/// Mappers get a file each at the least, so large data is cut into several.
const ROWS_PER_FILE: usize = 4 << 20;

/// Of what is printed at once. A batch that is read here has more only if it is one row.
const MAX_PRINTED_BYTES: usize = 512 << 20;

pub struct StoreTables {
    store: Arc<dyn Store>,
}

impl StoreTables {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store }
    }

    fn files(&self, caller: &Caller) -> CallerStore {
        CallerStore { store: self.store.clone(), caller: caller.clone() }
    }
}

#[async_trait]
impl Tables for StoreTables {
    async fn read(&self, caller: &Caller, data: &Dataset) -> Result<RowStream> {
        let files = self.files(caller);
        let source = OpenedDataset::open(&files, data).await?;
        let schema = schema_of(&source.layout.columns, Type::public_arrow);
        let public = schema.clone();
        let slices = source.batches(&files).map_ok(|batch| stream::iter(in_slices(batch)).map(Ok));
        let batches = slices.try_flatten().map(move |batch: Result<_>| recast(&batch?, &public));
        Ok(RowStream { schema, batches: batches.boxed() })
    }

    async fn write_lines(&self, caller: &Caller, data: &Dataset, folder: &StorePath) -> Result<()> {
        let files = self.files(caller);
        if matches!(data.format, Format::Text | Format::Tsv)
            && has_plain_lines(&files, &data.path).await?
        {
            return Ok(());
        }
        let source = OpenedDataset::open(&files, data).await?;
        let encoder = if source.format == Format::Text { text::encoder } else { tsv::encoder };
        let start_part = |number: usize| {
            let path = folder.join(&format!("part-{number:05}"))?;
            Ok::<_, Error>(FileWriter::create(&files, path, encoder()))
        };
        let mut writer = start_part(0)?;
        let mut rows = 0;
        let mut batches = source.batches(&files);
        while let Some(batch) = batches.try_next().await? {
            writer.write(&batch).await?;
            rows += batch.num_rows();
            if rows / ROWS_PER_FILE > (rows - batch.num_rows()) / ROWS_PER_FILE {
                writer.finish().await?;
                writer = start_part(rows / ROWS_PER_FILE)?;
            }
        }
        writer.finish().await
    }

    async fn check_lines(&self, caller: &Caller, path: &StorePath) -> Result<()> {
        let files = self.files(caller);
        let mut found = files.data_files(path).await?;
        // One file stands for those of its suffix, since there may be thousands.
        let mut suffixes = HashSet::new();
        found.retain(|file| {
            file.length > 0
                && suffixes.insert(file.path.name().rsplit_once('.').map(|it| it.1.to_owned()))
        });
        let inputs = text_inputs(&files, found).await?;
        match inputs.iter().find(|input| !input.is_unpacked_by_hadoop()) {
            Some(input) => {
                let message = format!("Hadoop would not unpack {}", input.file.path);
                let hint =
                    "give the mapper an `upload` step of it, or pack it as a .gz, .bz2 or .zst";
                Err(Error::unsupported(message).hint(hint))
            }
            None => Ok(()),
        }
    }

    async fn format_for_hive(&self, caller: &Caller, data: &Dataset) -> Result<Option<Format>> {
        let files = self.files(caller);
        let source = OpenedDataset::open(&files, data).await?;
        let is_readable = source.format.facts().in_hive.is_some();
        if !is_readable || !source.is_plain || source.has_folder_columns {
            return Ok(None);
        }
        if source.format == Format::Tsv {
            // A user's own TSV file has a header.
            let is_same =
                data.format == Format::Tsv && is_read_alike_by_hive(&source, &files).await?;
            return Ok(is_same.then_some(Format::Tsv));
        }
        Ok(Some(source.format))
    }

    fn to_text(&self, batch: &RecordBatch) -> Result<Vec<Vec<Option<String>>>> {
        to_text(batch)
    }

    fn columns(&self, schema: &SchemaRef) -> Result<Vec<Column>> {
        declared_columns(schema)
    }
}

/// Whether Hadoop would give a mapper the files' own lines.
async fn has_plain_lines(files: &CallerStore, path: &StorePath) -> Result<bool> {
    let inputs = text_inputs(files, files.data_files(path).await?).await?;
    Ok(inputs.iter().all(InputFile::is_same_to_hadoop))
}

/// Refuses those that are not text. Whether a cluster's codec is there is for the engine to say.
async fn text_inputs(files: &CallerStore, found: Vec<FileStatus>) -> Result<Vec<InputFile>> {
    let files = files.clone();
    let of_file = move |file: &FileStatus| {
        let inputs = InputFile::all_in(&files, file)?;
        inputs
            .iter()
            .filter(|input| !input.has_cluster_codec())
            .try_for_each(InputFile::check_is_text)?;
        Ok::<_, Error>(inputs)
    };
    blocking(move |_| {
        let each =
            found.iter().map(|file| of_file(file).context(|| format!("cannot read {}", file.path)));
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    })
    .await
}

/// Hive makes NULL of what it cannot parse and knows no escapes, so every row is read both ways.
async fn is_read_alike_by_hive(source: &OpenedDataset, files: &CallerStore) -> Result<bool> {
    // What only the cluster can unpack, only the cluster can read.
    if text_inputs(files, source.files.clone()).await?.iter().any(InputFile::has_cluster_codec) {
        return Ok(true);
    }
    let as_hive = StoredLayout::new(
        TableFormat::delimited(Delimiters::tabs()),
        source.layout.columns.clone(),
    );
    let mut pairs =
        source.batches(files).zip(OpenedDataset::batches_as(&as_hive, &source.files, files));
    while let Some((exact, as_hive)) = pairs.next().await {
        if as_hive.ok() != Some(exact?) {
            return Ok(false);
        }
    }
    Ok(true)
}

pub fn declared_columns(schema: &SchemaRef) -> Result<Vec<Column>> {
    Ok(to_declared(&columns_of(schema.fields())?))
}

/// Each row's values as Hive prints them; `None` is NULL.
pub fn to_text(batch: &RecordBatch) -> Result<Vec<Vec<Option<String>>>> {
    if bytes_of(batch) > MAX_PRINTED_BYTES {
        let message = format!("a row would take over {} MiB to print", MAX_PRINTED_BYTES >> 20);
        return Err(Error::new(Kind::LimitExceeded, message).hint("select a part of it"));
    }
    let arrays = batch.columns().iter().map(|array| conform(array, &Type::of(array.data_type())?));
    let arrays = arrays.collect::<Result<Vec<_>>>()?;
    let columns = ColumnValues::all(&arrays)?;
    let text = |value: Value| (!value.is_null()).then(|| value.to_string());
    Ok((0..batch.num_rows())
        .map(|row| columns.iter().map(|cells| text(cells.get(row))).collect())
        .collect())
}
