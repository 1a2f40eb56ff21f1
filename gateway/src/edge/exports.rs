//! `PUT /exports/PATH`: writes a dataset as one file of the store, so that no row leaves the
//! gateway. It takes the `read` and `write` roles, and the caller's own rights to both paths.
//!
//! Invariant: it replaces no file, since it can judge its own only once that is written.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    Extension,
    body::{Body, Bytes},
    extract::{Path, State},
    http::header,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, TryStreamExt};
use howdah_common::{
    Caller, Error, Result, Role, StorePath,
    export::{ExportEvent, ExportRequest},
};
use howdah_net::HttpResult;
use howdah_store::WriteOptions;
use tokio::time::timeout;

use super::state::EdgeState;
use crate::assemble::GatewayParts;

const PROGRESS_PACE: Duration = Duration::from_millis(250);

/// Answers with one [`ExportEvent`] a line. If the client hangs up, the export stops.
pub async fn export(
    State(edge): State<Arc<EdgeState>>,
    Extension(caller): Extension<Caller>,
    Path(path): Path<String>,
    body: Bytes,
) -> HttpResult<Response> {
    // Every `PUT` has been checked for `write` already.
    caller.require(Role::Read)?;
    let target = StorePath::parse(&format!("/{path}"))?;
    let request: ExportRequest = serde_json::from_slice(&body).map_err(|error| {
        Error::invalid(format!("the body is not an export: {error}"))
            .hint("send JSON with `data` and `encoding`")
    })?;
    let events = async_stream::stream! {
        let progress = Arc::new(AtomicU64::new(0));
        let mut writing = pin!(write(&edge.parts, &caller, &request, &target, progress.clone()));
        let ending = loop {
            match timeout(PROGRESS_PACE, &mut writing).await {
                Ok(Ok(rows)) => break ExportEvent::Done { rows },
                Ok(Err(error)) => break ExportEvent::Failed(error),
                Err(_) => yield ExportEvent::Progress { rows: progress.load(Relaxed) },
            }
        };
        yield ending;
    };
    let lines = events.map(|event| serde_json::to_string(&event).map(|json| json + "\n"));
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
}

async fn write(
    parts: &GatewayParts,
    caller: &Caller,
    request: &ExportRequest,
    target: &StorePath,
    progress: Arc<AtomicU64>,
) -> Result<u64> {
    let rows = parts.tables.read(caller, &request.data).await?;
    let batches = howdah_export::in_slices(rows.batches)
        .inspect_ok(move |batch| _ = progress.fetch_add(batch.num_rows() as u64, Relaxed))
        .boxed();
    let is_written = AtomicBool::new(false);
    let write = |content| async {
        parts.gate.write(caller, target, content, WriteOptions::default()).await?;
        is_written.store(true, Relaxed);
        Ok(())
    };
    let read_back = async {
        let (_, content) = parts.store.read(caller, target, 0..u64::MAX).await?;
        Ok(content)
    };
    let checked =
        howdah_export::write_and_check(&request.encoding, rows.schema, batches, write, read_back)
            .await;
    if checked.is_err() && is_written.load(Relaxed) {
        parts.store.delete(caller, target, false).await?;
    }
    checked
}
