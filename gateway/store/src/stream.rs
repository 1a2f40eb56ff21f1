//! A file's content, a piece at a time.

use bytes::Bytes;
use futures::{StreamExt, stream, stream::BoxStream};
use howdah_common::Result;

pub type ByteStream = BoxStream<'static, Result<Bytes>>;

/// Content that is already in memory.
pub fn byte_stream(bytes: impl Into<Bytes>) -> ByteStream {
    stream::iter([Ok(bytes.into())]).boxed()
}
