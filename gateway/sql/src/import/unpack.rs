//! Unpacks streams and zips.
//!
//! Invariant: nothing unpacks to more than a stated multiple of its size.

use std::{
    cell::Cell,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
};

use howdah_common::{Error, Kind, Result, signatures::Packing};
use liblzma::stream::{CONCATENATED, Stream as XzStream};
use zip::{ZipArchive, read::ZipFile, result::ZipError};

use crate::storage::Seekable;

/// Any file may unpack to this much, and [`MAX_EXPANSION`] times its own size on top.
const FREE_BYTES: u64 = 256 << 20;
const MAX_EXPANSION: u64 = 300;
const MAX_XZ_MEMORY: u64 = 256 << 20;
pub const BUFFER_BYTES: usize = 64 << 10;

/// The library keeps only the last of several members with one name, so they are counted here.
fn count_members(mut content: Seekable, directory_start: u64) -> Result<usize> {
    let mut count = 0;
    let mut entry = [0; 46];
    content.seek(SeekFrom::Start(directory_start))?;
    while content.read_exact(&mut entry).is_ok() && entry.starts_with(b"PK\x01\x02") {
        // Its name, extra field and comment follow.
        let lengths =
            [28, 30, 32].map(|at| i64::from(u16::from_le_bytes([entry[at], entry[at + 1]])));
        content.seek_relative(lengths.iter().sum())?;
        count += 1;
    }
    Ok(count)
}

pub fn open_zip(content: Seekable) -> Result<ZipArchive<Seekable>> {
    let limit = FREE_BYTES + MAX_EXPANSION * content.length();
    let archive = ZipArchive::new(content.clone()).map_err(corrupt_zip)?;
    if count_members(content, archive.central_directory_start())? > archive.len() {
        return Err(Error::invalid("the zip has several files of one name")
            .hint("pack them under different names"));
    }
    let mut total = 0u64;
    for index in 0..archive.len() {
        total = total.saturating_add(archive.by_index_data(index).map_err(corrupt_zip)?.size());
    }
    if total > limit { Err(too_large()) } else { Ok(archive) }
}

pub fn corrupt_zip(error: ZipError) -> Error {
    match error {
        ZipError::Io(cause) => cause.into(),
        cause => Error::invalid(format!("the zip cannot be unpacked ({cause})"))
            .hint("pack it again, with Deflate and no password")
            .caused_by(cause),
    }
}

fn too_large() -> Error {
    Error::new(
        Kind::LimitExceeded,
        format!("it unpacks to over {MAX_EXPANSION} times its size, or to more than it states"),
    )
    .hint("if it is really so large, unpack it first")
}

/// The sizes that a zip states were checked, so they must also be true.
pub fn unpack_member<T>(
    member: ZipFile<Seekable>,
    read: impl FnOnce(&mut dyn BufRead) -> Result<T>,
) -> Result<T> {
    let limit = Cell::new(member.size());
    read(&mut BufReader::with_capacity(
        BUFFER_BYTES,
        Bounded { inner: member, read: 0, limit: &limit },
    ))
}

pub fn unpack<T>(
    mut packed: impl BufRead,
    packing: Option<Packing>,
    read: impl FnOnce(&mut dyn BufRead) -> Result<T>,
) -> Result<T> {
    let Some(packing) = packing else { return read(&mut packed) };
    let limit = Cell::new(FREE_BYTES);
    let packed = Metered { inner: packed, limit: &limit };
    let inner: Box<dyn Read> = match packing {
        Packing::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
        Packing::Deflate => Box::new(flate2::bufread::ZlibDecoder::new(packed)),
        Packing::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(packed)),
        Packing::Zstd => Box::new(zstd::Decoder::with_buffer(packed)?),
        Packing::Xz => {
            let stream = XzStream::new_stream_decoder(MAX_XZ_MEMORY, CONCATENATED);
            Box::new(liblzma::bufread::XzDecoder::new_stream(
                packed,
                stream.map_err(Error::internal)?,
            ))
        }
        Packing::Zip => return Err(Error::internal("a zip is no stream")),
    };
    read(&mut BufReader::with_capacity(BUFFER_BYTES, Bounded { inner, read: 0, limit: &limit }))
}

/// Packed bytes. Each one that is read lets more be unpacked, so a bomb is refused at its start.
struct Metered<'a, R> {
    inner: R,
    limit: &'a Cell<u64>,
}

impl<R: BufRead> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl<R: BufRead> BufRead for Metered<'_, R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.inner.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.limit.update(|limit| limit + MAX_EXPANSION * count as u64);
        self.inner.consume(count);
    }
}

/// Unpacked bytes.
struct Bounded<'a, R> {
    inner: R,
    read: u64,
    limit: &'a Cell<u64>,
}

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer).map_err(|error| {
            error.downcast::<Error>().unwrap_or_else(|cause| {
                Error::invalid(format!("it cannot be unpacked ({cause})"))
                    .hint("it is damaged or cut short, so fetch it again")
                    .caused_by(cause)
            })
        })?;
        self.read += count as u64;
        if self.read > self.limit.get() { Err(too_large().into()) } else { Ok(count) }
    }
}
