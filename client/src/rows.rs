//! Reading table-shaped data. The gateway parses it; the client only decodes Arrow.

use arrow::{array::RecordBatch, buffer::Buffer, datatypes::SchemaRef, ipc::reader::StreamDecoder};
use futures::{StreamExt, stream::BoxStream};
use howdah_common::{Column, Dataset, Error, Result};
use howdah_thrift::{idl, methods::FETCH_ROWS};
use http_body_util::BodyExt;

use crate::{client::Client, http::http_error};

pub struct Rows {
    pub schema: SchemaRef,
    /// Ends only after the last row: a broken transfer is an error.
    pub batches: BoxStream<'static, Result<RecordBatch>>,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct RowPage {
    pub columns: Vec<Column>,
    /// Values as Hive prints them; `None` is NULL.
    pub rows: Vec<Vec<Option<String>>>,
    pub has_more: bool,
}

impl Client {
    /// A few rows as text, for previews and small results.
    pub async fn fetch_rows(&self, data: &Dataset, offset: u64, limit: u32) -> Result<RowPage> {
        let limit = i32::try_from(limit).unwrap_or(i32::MAX);
        let request = idl::FetchRowsRequest::new(data.clone().into(), offset.cast_signed(), limit);
        let page = self.call(FETCH_ROWS, request).await?;
        Ok(RowPage {
            columns: page.columns.into_iter().map(TryInto::try_into).collect::<Result<_>>()?,
            rows: page
                .rows
                .into_iter()
                .map(|row| row.into_iter().map(|cell| cell.text).collect())
                .collect(),
            has_more: page.has_more,
        })
    }

    /// Streams all of `data` as Arrow batches.
    pub async fn read_rows(&self, data: &Dataset) -> Result<Rows> {
        let request =
            self.request(reqwest::Method::POST, "/rows").await?.json(data).header("te", "trailers");
        let body = self.send(request).await?.into();
        let mut reader =
            BatchReader { body, decoder: StreamDecoder::new(), unread: Buffer::default() };
        // The gateway always sends a batch, if only an empty one.
        let first =
            reader.next().await?.ok_or_else(|| Error::internal("the gateway sent no schema"))?;
        let schema = first.schema();
        let batches = async_stream::try_stream! {
            let mut next = Some(first);
            while let Some(batch) = next {
                if batch.num_rows() > 0 {
                    yield batch;
                }
                next = reader.next().await?;
            }
        };
        Ok(Rows { schema, batches: batches.boxed() })
    }
}

struct BatchReader {
    body: reqwest::Body,
    decoder: StreamDecoder,
    unread: Buffer,
}

impl BatchReader {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.decoder.decode(&mut self.unread).map_err(Error::internal)? {
                return Ok(Some(batch));
            }
            let Some(frame) = self.body.frame().await else {
                return self.decoder.finish().map(|()| None).map_err(Error::internal);
            };
            match frame.map_err(http_error)?.into_data() {
                Ok(bytes) => self.unread = bytes.into(),
                Err(trailers) => return Err(late_error(trailers.trailers_ref())),
            }
        }
    }
}

/// A fault that the gateway met after it had begun to answer.
fn late_error(trailers: Option<&reqwest::header::HeaderMap>) -> Error {
    let decode = || {
        let encoded = trailers?.get("howdah-error")?.as_bytes();
        serde_json::from_slice(&percent_encoding::percent_decode(encoded).collect::<Vec<_>>()).ok()
    };
    decode().unwrap_or_else(|| Error::internal("the rows broke off"))
}
