//! Table-shaped data for clients: pages of text over Thrift, and Arrow over HTTP.

use std::sync::Arc;

use arrow::{array::RecordBatch, ipc::writer::StreamWriter};
use axum::{
    Extension,
    body::{Body, Bytes},
    extract::State,
    http::{HeaderMap, HeaderValue, header},
    response::{IntoResponse, Response},
};
use futures::{Stream, StreamExt, TryStreamExt};
use howdah_common::{Caller, Dataset, Error, Result};
use howdah_engine::RowStream;
use howdah_net::HttpResult;
use howdah_thrift::{MAX_ENTRIES, idl, unsigned};
use http_body_util::StreamBody;
use hyper::body::Frame;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{limits::bounded, state::EdgeState};

const MAX_PAGE_BYTES: usize = 8 << 20;
/// What the binary protocol adds to each value.
const CELL_OVERHEAD: usize = 8;
const ERROR_TRAILER: &str = "howdah-error";

pub async fn fetch_rows(
    edge: &EdgeState,
    caller: &Caller,
    request: idl::FetchRowsRequest,
) -> Result<idl::RowPage> {
    let mut to_skip: usize = unsigned(request.offset.unwrap_or(0), "offset")?;
    let limit = bounded(request.limit, "limit", 1000, MAX_ENTRIES as u32)? as usize;
    let tables = &edge.parts.tables;
    let RowStream { schema, mut batches } = tables.read(caller, &request.data.try_into()?).await?;
    let columns = tables.columns(&schema)?.into_iter().map(Into::into).collect();
    let mut rows = Vec::new();
    let mut bytes = 0;
    while let Some(batch) = batches.try_next().await? {
        let skipped = to_skip.min(batch.num_rows());
        to_skip -= skipped;
        // One row past the limit shows that there are more.
        let wanted = (batch.num_rows() - skipped).min(limit + 1 - rows.len());
        let printer = tables.clone();
        let shown = batch.slice(skipped, wanted);
        for row in tokio::task::spawn_blocking(move || printer.to_text(&shown)).await?? {
            bytes += row
                .iter()
                .map(|text| CELL_OVERHEAD + text.as_ref().map_or(0, String::len))
                .sum::<usize>();
            if rows.len() == limit || (bytes > MAX_PAGE_BYTES && !rows.is_empty()) {
                return Ok(idl::RowPage::new(columns, rows, true));
            }
            rows.push(row.into_iter().map(|text| idl::Cell { text }).collect());
        }
    }
    Ok(idl::RowPage::new(columns, rows, false))
}

/// `POST /rows`: takes a dataset as JSON, and answers with an Arrow IPC stream. A fault on the way
/// breaks the connection; a client that sent `TE: trailers` gets it in a trailer instead.
pub async fn stream(
    State(edge): State<Arc<EdgeState>>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    body: Bytes,
) -> HttpResult<Response> {
    let data: Dataset = serde_json::from_slice(&body).map_err(|error| {
        Error::invalid(format!("the body is not a dataset: {error}"))
            .hint(r#"send JSON such as {"path": "/data/out", "format": "parquet"}"#)
            .caused_by(error)
    })?;
    let takes_trailers = headers.get(header::TE).is_some_and(|value| value == "trailers");
    let frames =
        encode(edge.parts.tables.read(&caller, &data).await?).map(move |piece| match piece {
            Ok(bytes) => Ok(Frame::data(bytes)),
            Err(error) if takes_trailers => trailer(&error),
            Err(error) => Err(error),
        });
    let headers = [
        (header::CONTENT_TYPE, "application/vnd.apache.arrow.stream"),
        (header::TRAILER, ERROR_TRAILER),
    ];
    Ok((headers, Body::new(StreamBody::new(frames))).into_response())
}

fn encode(RowStream { schema, batches }: RowStream) -> impl Stream<Item = Result<Bytes>> {
    async_stream::try_stream! {
        let mut writer = StreamWriter::try_new(Vec::new(), &schema).map_err(Error::internal)?;
        // An empty batch first, so that a reader has the schema even when there are no rows.
        writer.write(&RecordBatch::new_empty(schema)).map_err(Error::internal)?;
        for await batch in batches {
            writer.write(&batch?).map_err(Error::internal)?;
            yield std::mem::take(writer.get_mut()).into();
        }
        yield writer.into_inner().map_err(Error::internal)?.into();
    }
}

fn trailer(error: &Error) -> Result<Frame<Bytes>> {
    let encoded = utf8_percent_encode(&serde_json::to_string(error)?, NON_ALPHANUMERIC).to_string();
    let mut trailers = HeaderMap::new();
    trailers.insert(ERROR_TRAILER, HeaderValue::try_from(encoded).map_err(Error::internal)?);
    Ok(Frame::trailers(trailers))
}
