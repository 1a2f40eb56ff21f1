//! Reads a staged text file as its readers will, with an ordinary parser, and compares what comes
//! out with what was meant to go in.

use std::io::{BufRead, BufReader, Read};

use flate2::read::GzDecoder;
use howdah_common::{
    Error, Kind, Result,
    export::{FileCompression, FileEncoding, FileFormat},
};
use serde::de::IgnoredAny;

use crate::checksum::RowChecksum;

const BUFFER_BYTES: usize = 256 << 10;

pub(crate) fn compare(
    encoding: &FileEncoding,
    content: impl Read,
    meant: &RowChecksum,
) -> Result<()> {
    let text: Box<dyn Read + '_> = match encoding.compression {
        FileCompression::Gzip => Box::new(GzDecoder::new(content)),
        FileCompression::Zstd => Box::new(zstd::Decoder::new(content)?),
        FileCompression::None | FileCompression::Snappy => Box::new(content),
    };
    let found = match encoding.format {
        FileFormat::Csv => delimited(text, b',', encoding.header)?,
        FileFormat::Tsv => delimited(text, b'\t', encoding.header)?,
        FileFormat::Jsonl => json_lines(text)?,
        FileFormat::Parquet => return Err(Error::internal("only text is read back")),
    };
    let fault = if found.rows != meant.rows {
        format!("{} rows were written, but readers would get {}", meant.rows, found.rows)
    } else if found.digest() != meant.digest() {
        "readers would get other values than were written".into()
    } else {
        return Ok(());
    };
    Err(Error::new(Kind::JobFailed, fault).hint(
        "give `null_as` a spelling such as NULL, with no separator or quote: \
         readers skip an empty line, which is what a lone NULL is by default",
    ))
}

fn delimited(text: impl Read, separator: u8, has_header: bool) -> Result<RowChecksum> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(BUFFER_BYTES)
        .from_reader(text);
    let mut checksum = RowChecksum::default();
    let mut record = csv::ByteRecord::new();
    let mut is_header = has_header;
    while reader.read_byte_record(&mut record).map_err(unreadable)? {
        record.iter().for_each(|field| checksum.add_field(field));
        if !std::mem::take(&mut is_header) {
            checksum.end_row();
        }
    }
    Ok(checksum)
}

fn unreadable(error: csv::Error) -> Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error.into(),
        other => Error::internal(format!("the file cannot be read back: {other:?}")),
    }
}

fn json_lines(text: impl Read) -> Result<RowChecksum> {
    let mut checksum = RowChecksum::default();
    for line in BufReader::with_capacity(BUFFER_BYTES, text).split(b'\n') {
        let line = line?;
        serde_json::from_slice::<IgnoredAny>(&line).map_err(|error| {
            Error::new(Kind::JobFailed, format!("row {} is not JSON: {error}", checksum.rows + 1))
        })?;
        checksum.add_field(&line);
        checksum.end_row();
    }
    Ok(checksum)
}
