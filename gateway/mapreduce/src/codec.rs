//! The compression formats of input and output files.

use std::io::{self, BufRead, Read, Write};

use howdah_common::{
    Result, StorePath,
    signatures::{ContentKind, Packing},
};
use serde::{Deserialize, Serialize};

use crate::needs_java::needs_java;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileCodec {
    Deflate,
    Gzip,
    Bzip2,
    Zstd,
}

pub enum CompressingWriter<W: Write> {
    Plain(W),
    Deflate(flate2::write::ZlibEncoder<W>),
    Gzip(flate2::write::GzEncoder<W>),
    Bzip2(bzip2::write::BzEncoder<W>),
    Zstd(zstd::Encoder<'static, W>),
}

impl FileCodec {
    pub fn of_class(simple_name: &str) -> Option<Self> {
        match simple_name {
            "DefaultCodec" | "DeflateCodec" => Some(Self::Deflate),
            "GzipCodec" => Some(Self::Gzip),
            "BZip2Codec" => Some(Self::Bzip2),
            "ZStandardCodec" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Hadoop goes by the suffix alone.
    pub fn of_file(path: &StorePath) -> Result<Option<Self>> {
        let Some(content) = ContentKind::of_name(path.name()) else { return Ok(None) };
        match content {
            ContentKind::Packed(Packing::Deflate) => Ok(Some(Self::Deflate)),
            ContentKind::Packed(Packing::Gzip) => Ok(Some(Self::Gzip)),
            ContentKind::Packed(Packing::Bzip2) => Ok(Some(Self::Bzip2)),
            ContentKind::Packed(Packing::Zstd) => Ok(Some(Self::Zstd)),
            ContentKind::Packed(Packing::Xz | Packing::Zip) | ContentKind::ClusterCodec(_) => {
                Err(needs_java(format!("the compression of `{path}`")))
            }
            ContentKind::Rows(_) | ContentKind::Foreign(_) => Ok(None),
        }
    }

    pub fn suffix(self) -> &'static str {
        match self {
            Self::Deflate => ".deflate",
            Self::Gzip => ".gz",
            Self::Bzip2 => ".bz2",
            Self::Zstd => ".zst",
        }
    }

    /// Reads on through files that were joined end to end, where the format allows those.
    pub fn decoder<'a>(self, compressed: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Deflate => Box::new(flate2::bufread::ZlibDecoder::new(compressed)),
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(compressed)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(compressed)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(compressed)?),
        })
    }
}

impl<W: Write> CompressingWriter<W> {
    pub fn new(codec: Option<FileCodec>, out: W) -> io::Result<Self> {
        let level = flate2::Compression::default();
        Ok(match codec {
            None => Self::Plain(out),
            Some(FileCodec::Deflate) => Self::Deflate(flate2::write::ZlibEncoder::new(out, level)),
            Some(FileCodec::Gzip) => Self::Gzip(flate2::write::GzEncoder::new(out, level)),
            Some(FileCodec::Bzip2) => {
                Self::Bzip2(bzip2::write::BzEncoder::new(out, bzip2::Compression::best()))
            }
            Some(FileCodec::Zstd) => Self::Zstd(zstd::Encoder::new(out, 0)?),
        })
    }

    pub fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Plain(out) => out.write_all(bytes),
            Self::Deflate(out) => out.write_all(bytes),
            Self::Gzip(out) => out.write_all(bytes),
            Self::Bzip2(out) => out.write_all(bytes),
            Self::Zstd(out) => out.write_all(bytes),
        }
    }

    pub fn finish(self) -> io::Result<W> {
        match self {
            Self::Plain(out) => Ok(out),
            Self::Deflate(out) => out.finish(),
            Self::Gzip(out) => out.finish(),
            Self::Bzip2(out) => out.finish(),
            Self::Zstd(out) => out.finish(),
        }
    }
}
