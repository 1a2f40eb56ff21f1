//! Reads a staged text file as its readers will, with an ordinary parser, and compares what comes
//! out with what was meant to go in.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    io::{BufRead, BufReader, Read},
};

use bytes::Bytes;
use flate2::read::GzDecoder;
use futures::{TryStreamExt, stream::BoxStream};
use howdah_common::{Error, Kind, Result};
use howdah_pipeline::{FileCompression, FileDestination, FileFormat};
use serde::de::IgnoredAny;
use tokio_util::io::{StreamReader, SyncIoBridge};

const BUFFER_BYTES: usize = 256 << 10;

/// A count of rows, and a digest of their fields in order.
#[derive(Default)]
pub(super) struct Tally {
    pub rows: u64,
    digest: DefaultHasher,
}

impl Tally {
    pub fn add_field(&mut self, field: &[u8]) {
        field.hash(&mut self.digest);
    }

    pub fn end_row(&mut self) {
        self.rows += 1;
        self.digest.write_u64(self.rows);
    }
}

/// `meant` leaves a header out of its count, but not out of its digest.
pub(super) async fn check(
    file: &FileDestination,
    content: BoxStream<'static, Result<Bytes>>,
    meant: Tally,
) -> Result<()> {
    let reader = SyncIoBridge::new(StreamReader::new(content.map_err(std::io::Error::from)));
    let file = file.clone();
    tokio::task::spawn_blocking(move || compare(&file, reader, &meant)).await?
}

pub(super) fn compare(file: &FileDestination, content: impl Read, meant: &Tally) -> Result<()> {
    let text: Box<dyn Read + '_> = match file.compression() {
        FileCompression::Gzip => Box::new(GzDecoder::new(content)),
        FileCompression::Zstd => Box::new(zstd::Decoder::new(content)?),
        FileCompression::None | FileCompression::Snappy => Box::new(content),
    };
    let found = match file.format() {
        Some(FileFormat::Csv) => delimited(text, b',', file.has_header())?,
        Some(FileFormat::Tsv) => delimited(text, b'\t', file.has_header())?,
        Some(FileFormat::Jsonl | FileFormat::Parquet) | None => json_lines(text)?,
    };
    let fault = if found.rows != meant.rows {
        format!("{} rows were written, but readers would get {}", meant.rows, found.rows)
    } else if found.digest.finish() != meant.digest.finish() {
        "readers would get other values than were written".into()
    } else {
        return Ok(());
    };
    Err(Error::new(Kind::JobFailed, fault).hint(
        "give `null_as` a spelling such as NULL, with no separator or quote: \
         readers skip an empty line, which is what a lone NULL is by default",
    ))
}

fn delimited(text: impl Read, separator: u8, has_header: bool) -> Result<Tally> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(BUFFER_BYTES)
        .from_reader(text);
    let mut tally = Tally::default();
    let mut record = csv::ByteRecord::new();
    let mut is_header = has_header;
    while reader.read_byte_record(&mut record).map_err(unreadable)? {
        record.iter().for_each(|field| tally.add_field(field));
        if !std::mem::take(&mut is_header) {
            tally.end_row();
        }
    }
    Ok(tally)
}

fn unreadable(error: csv::Error) -> Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error.into(),
        other => Error::internal(format!("the file cannot be read back: {other:?}")),
    }
}

fn json_lines(text: impl Read) -> Result<Tally> {
    let mut tally = Tally::default();
    for line in BufReader::with_capacity(BUFFER_BYTES, text).split(b'\n') {
        let line = line?;
        serde_json::from_slice::<IgnoredAny>(&line).map_err(|error| {
            Error::new(Kind::JobFailed, format!("row {} is not JSON: {error}", tally.rows + 1))
        })?;
        tally.add_field(&line);
        tally.end_row();
    }
    Ok(tally)
}
