//! Rows as the bytes of a CSV, TSV, JSON Lines or Parquet file.

use std::io::{self, BufWriter, Write};

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use bytes::Bytes;
use flate2::write::GzEncoder;
use futures::{StreamExt, stream::BoxStream};
use howdah_common::{
    Error, Result,
    hive_parquet::{GREGORIAN_KEY, use_older_float_order},
};
use howdah_pipeline::{FileCompression, FileDestination, FileFormat};
use parquet::{
    arrow::ArrowWriter,
    basic::Compression,
    file::{metadata::KeyValue, properties::WriterProperties},
};
use tokio::{runtime::Handle, sync::mpsc, task::JoinHandle};
use tokio_stream::wrappers::ReceiverStream;

use super::{delimited, read_back::Tally};
use crate::{
    Rows,
    encode::{JsonRows, unwritable},
};

const PIECE_BYTES: usize = 256 << 10;
const ROW_GROUP_BYTES: usize = 64 << 20;

pub(super) type Batches<'a> = &'a mut dyn Iterator<Item = Result<RecordBatch>>;

/// The file's content, and the thread that makes it, which returns what readers should get.
pub(super) async fn write(
    file: &FileDestination,
    rows: &Rows,
) -> Result<(BoxStream<'static, Result<Bytes>>, JoinHandle<Tally>)> {
    let (schema, mut chunks) = rows.chunks().await?;
    let (sender, receiver) = mpsc::channel(4);
    let (file, runtime) = (file.clone(), Handle::current());
    let writer = tokio::task::spawn_blocking(move || {
        let mut batches =
            std::iter::from_fn(|| Some(runtime.block_on(chunks.next())?.map(|chunk| chunk.batch)));
        let mut out = BufWriter::with_capacity(PIECE_BYTES, Pipe(sender.clone()));
        let mut written = || {
            let tally = encode(&file, schema.clone(), &mut batches, &mut out)?;
            out.flush()?;
            Ok(tally)
        };
        written().unwrap_or_else(|error| {
            _ = sender.blocking_send(Err(error));
            Tally::default()
        })
    });
    Ok((ReceiverStream::new(receiver).boxed(), writer))
}

struct Pipe(mpsc::Sender<Result<Bytes>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes)));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn encode(
    file: &FileDestination,
    schema: SchemaRef,
    batches: Batches,
    mut out: impl Write,
) -> Result<Tally> {
    let format = file.format().ok_or_else(|| Error::invalid("the file has no format"))?;
    if format == FileFormat::Parquet {
        return parquet(file.compression(), schema, batches, out);
    }
    let mut text = |out: &mut dyn Write| match format {
        FileFormat::Csv => delimited::write(file, b',', &schema, batches, out),
        FileFormat::Tsv => delimited::write(file, b'\t', &schema, batches, out),
        _ => json_lines(batches, out),
    };
    match file.compression() {
        FileCompression::Gzip => {
            let mut gzip = GzEncoder::new(out, flate2::Compression::default());
            let tally = text(&mut gzip)?;
            gzip.try_finish()?;
            Ok(tally)
        }
        FileCompression::Zstd => {
            let mut zstd = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            let tally = text(&mut zstd)?;
            zstd.do_finish()?;
            Ok(tally)
        }
        FileCompression::None | FileCompression::Snappy => text(&mut out),
    }
}

fn parquet(
    compression: FileCompression,
    schema: SchemaRef,
    batches: Batches,
    mut out: impl Write,
) -> Result<Tally> {
    let properties = WriterProperties::builder().set_compression(match compression {
        FileCompression::None => Compression::UNCOMPRESSED,
        FileCompression::Gzip => Compression::GZIP(Default::default()),
        FileCompression::Zstd => Compression::ZSTD(Default::default()),
        FileCompression::Snappy => Compression::SNAPPY,
    });
    let properties = properties
        .set_key_value_metadata(Some(vec![KeyValue::new(GREGORIAN_KEY.into(), "true".to_owned())]))
        .build();
    let mut writer =
        ArrowWriter::try_new(Vec::new(), schema, Some(properties)).map_err(unwritable)?;
    let mut tally = Tally::default();
    for batch in batches {
        let batch = batch?;
        tally.rows += batch.num_rows() as u64;
        writer.write(&batch).map_err(unwritable)?;
        if writer.memory_size() > ROW_GROUP_BYTES {
            writer.flush().map_err(unwritable)?;
        }
        out.write_all(&std::mem::take(writer.inner_mut()))?;
    }
    let mut tail = writer.into_inner().map_err(unwritable)?;
    use_older_float_order(&mut tail);
    out.write_all(&tail)?;
    Ok(tally)
}

fn json_lines(batches: Batches, out: &mut dyn Write) -> Result<Tally> {
    let mut tally = Tally::default();
    for batch in batches {
        let batch = batch?;
        let (mut rows, mut lines) = (JsonRows::new(&batch)?, Vec::new());
        for row in 0..batch.num_rows() {
            let start = lines.len();
            rows.write(row, &mut lines);
            tally.add_field(&lines[start..]);
            tally.end_row();
            lines.push(b'\n');
        }
        out.write_all(&lines)?;
    }
    Ok(tally)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Int64Array, StringArray};
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    /// The file, once it has been read back.
    fn staged(mut options: Value, columns: Vec<(&str, ArrayRef)>) -> Result<Vec<u8>> {
        options["name"] = "out".into();
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let (file, mut out) = (serde_json::from_value(options).unwrap(), Vec::new());
        let meant = encode(&file, batch.schema(), &mut [Ok(batch)].into_iter(), &mut out)?;
        crate::file::read_back::compare(&file, &out[..], &meant).map(|()| out)
    }

    fn column(texts: &[Option<String>]) -> ArrayRef {
        Arc::new(StringArray::from(texts.to_vec()))
    }

    fn written(options: Value, texts: &[Option<String>]) -> Vec<u8> {
        let numbers: ArrayRef = Arc::new(Int64Array::from(vec![-1; texts.len()]));
        staged(options, vec![("t", column(texts)), ("n", numbers)]).unwrap()
    }

    #[test]
    fn what_readers_would_get_otherwise_is_refused() {
        let texts = || column(&[Some("a".into()), None, Some(String::new())]);
        let fault = |options, columns| staged(options, columns).unwrap_err().message;
        let lone_null = fault(json!({ "path": "/a.csv" }), vec![("t", texts())]);
        assert_eq!(lone_null, "3 rows were written, but readers would get 2");
        let options = json!({ "path": "/a.csv", "null_as": "n,a" });
        assert!(fault(options, vec![("t", texts()), ("u", texts())]).contains("other values"));
        let spelt = staged(json!({ "path": "/a.csv", "null_as": "NA" }), vec![("t", texts())]);
        assert_eq!(spelt.unwrap(), b"t\na\nNA\n\"\"\n");
    }

    #[test]
    fn a_formula_is_written_only_if_the_pipeline_says_so() {
        let texts = [Some("-2".into()), Some("=1+1".into())];
        for (name, place) in [("t", "`t` in row 2 is `=1+1`"), ("@t", "a column's name is `@t`")] {
            let refused = staged(json!({ "path": "/a.tsv" }), vec![(name, column(&texts))]);
            let message = refused.unwrap_err().message;
            assert!(message.starts_with(place), "{message}");
            assert!(
                message.contains("spreadsheet_safe: true")
                    && message.contains("spreadsheet_safe: false")
            );
        }
        let as_it_is = written(json!({ "path": "/a.csv", "spreadsheet_safe": false }), &texts);
        assert_eq!(as_it_is, b"t,n\n-2,-1\n=1+1,-1\n");
    }

    #[test]
    fn null_differs_from_text_that_looks_like_it() {
        let texts = [None, Some(String::new()), Some("NA".into())];
        assert_eq!(written(json!({ "path": "/a.csv" }), &texts), b"t,n\n,-1\n\"\",-1\nNA,-1\n");
        let options = json!({ "path": "/a.tsv", "null_as": "NA", "header": false });
        assert_eq!(written(options, &texts), b"NA\t-1\n\t-1\n\"NA\"\t-1\n");
    }

    #[test]
    fn in_a_safe_file_text_is_never_a_formula_and_numbers_stay_numbers() {
        let texts = ["=1+1", "\t@x", "-2", "plain"].map(|text| Some(text.into()));
        let file = written(json!({ "path": "/a.csv", "spreadsheet_safe": true }), &texts);
        let expected = "\u{feff}\"t\",\"n\"\n\"'=1+1\",-1\n\"'\t@x\",-1\n\"-2\",-1\n\"plain\",-1\n";
        assert_eq!(String::from_utf8(file).unwrap(), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]

        #[test]
        fn any_text_reads_back(texts in prop::collection::vec("[a,\"\r\n\t 北🐘]{0,6}", 1..5), gzip: bool) {
            let given: Vec<_> = texts.iter().cloned().map(Some).collect();
            let file = written(json!({ "path": if gzip { "/a.csv.gz" } else { "/a.csv.zst" } }), &given);
            let plain: Box<dyn io::Read> = match gzip {
                true => Box::new(flate2::read::GzDecoder::new(&file[..])),
                false => Box::new(zstd::Decoder::new(&file[..]).unwrap()),
            };
            let read: Vec<_> = csv::Reader::from_reader(plain).into_records().map(|row| row.unwrap()[0].to_owned()).collect();
            prop_assert_eq!(read, texts);
        }
    }
}
