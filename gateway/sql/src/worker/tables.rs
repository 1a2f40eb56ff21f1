//! The gateway's reader of tables, which leaves all decoding of files to workers.

use std::{sync::Arc, time::Duration};

use arrow::{array::RecordBatch, buffer::Buffer, datatypes::SchemaRef, ipc::reader::StreamDecoder};
use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use howdah_common::{Caller, Column, Dataset, Error, Format, Result, StorePath};
use howdah_engine::{RowStream, Tables};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{sync::mpsc, task::spawn_blocking, time::timeout};

use super::{
    budget::{MemoryBudget, MemoryVerdict, Seat},
    process::{Worker, Workers},
    protocol::{Order, WorkerMessage, WorkerReply},
};
use crate::{
    error::out_of_memory,
    memory::OVERHEAD_BYTES,
    settings::SqlSettings,
    tables::{declared_columns, to_text},
};

const SHARED_SEATS: usize = 32;
const FREE_BYTES: u64 = 64 << 20;
/// A client may hold one reading open while it waits for another, so this wait has an end.
const SEAT_WAIT: Duration = Duration::from_secs(20);
/// How long a reading that is no longer wanted may go on, to save its worker for the next.
const LEFT_TO_FINISH: Duration = Duration::from_millis(20);

pub struct WorkerTables {
    workers: Workers,
    /// Not that of queries: a slow client holds its worker for long, and cannot give way.
    budget: Arc<MemoryBudget>,
}

/// A worker at an order.
struct WorkerReading {
    workers: Workers,
    worker: Worker,
    seat: Seat,
}

impl WorkerTables {
    pub fn new(settings: &SqlSettings, workers: Workers) -> Self {
        let total = settings.memory.as_u64().saturating_add(OVERHEAD_BYTES);
        Self { workers, budget: MemoryBudget::new(total, FREE_BYTES, SHARED_SEATS) }
    }

    async fn start(&self, caller: &Caller, order: Order) -> Result<WorkerReading> {
        let seat =
            timeout(SEAT_WAIT, self.budget.seat(&caller.user)).await.map_err(|_| busy())??;
        let worker = self.workers.start(&order).await?;
        seat.watch(&worker);
        Ok(WorkerReading { workers: self.workers.clone(), worker, seat })
    }

    async fn ask<T: DeserializeOwned>(&self, caller: &Caller, order: Order) -> Result<T> {
        let mut reading = self.start(caller, order).await?;
        let last = reading.worker.next().await;
        Ok(serde_json::from_value(reading.finish(last).await?)?)
    }
}

impl WorkerReading {
    /// `last` is the first reply that is not rows.
    async fn finish(self, last: Option<WorkerReply>) -> Result<Value> {
        let verdict = self.seat.release();
        if let Some(WorkerReply::Message(WorkerMessage::Done(outcome))) = last {
            self.workers.rest(self.worker);
            return outcome;
        }
        let ending = self.worker.end().await;
        let error = match verdict {
            Some(MemoryVerdict::TooLarge) => out_of_memory(),
            Some(MemoryVerdict::GivesWay) => busy(),
            None => ending.cause(),
        };
        Err(error.context("cannot read the rows"))
    }

    async fn relay(mut self, frames: mpsc::Sender<Result<Bytes>>) {
        let abandoned = async {
            frames.closed().await;
            tokio::time::sleep(LEFT_TO_FINISH).await;
        };
        let relaying = async {
            loop {
                match self.worker.next().await {
                    Some(WorkerReply::Rows(frame)) => _ = frames.send(Ok(frame)).await,
                    last => return last,
                }
            }
        };
        let last = tokio::select! {
            last = relaying => last,
            () = abandoned => return,
        };
        if let Err(error) = self.finish(last).await {
            let _ = frames.send(Err(error)).await;
        }
    }
}

#[async_trait]
impl Tables for WorkerTables {
    async fn read(&self, caller: &Caller, data: &Dataset) -> Result<RowStream> {
        let order = Order::Read { caller: caller.clone(), data: data.clone() };
        let (sender, mut frames) = mpsc::channel(1);
        let relay = tokio::spawn(self.start(caller, order).await?.relay(sender));
        let batches = async_stream::try_stream! {
            let mut decoder = StreamDecoder::new();
            while let Some(frame) = frames.recv().await {
                let frame = frame?;
                let (returned, batch) = spawn_blocking(move || decode(decoder, frame)).await??;
                decoder = returned;
                yield batch;
            }
            // Rows must never just stop short.
            relay.await?;
        };
        let mut batches = batches.boxed();
        let first: Option<RecordBatch> = batches.try_next().await?;
        let schema = first.ok_or_else(|| Error::internal("a worker sent no schema"))?.schema();
        Ok(RowStream { schema, batches })
    }

    async fn write_lines(&self, caller: &Caller, data: &Dataset, folder: &StorePath) -> Result<()> {
        let data = data.clone();
        let folder = folder.clone();
        self.ask(caller, Order::WriteLines { caller: caller.clone(), data, folder }).await
    }

    async fn check_lines(&self, caller: &Caller, path: &StorePath) -> Result<()> {
        self.ask(caller, Order::CheckLines { caller: caller.clone(), path: path.clone() }).await
    }

    async fn format_for_hive(&self, caller: &Caller, data: &Dataset) -> Result<Option<Format>> {
        self.ask(caller, Order::FormatForHive { caller: caller.clone(), data: data.clone() }).await
    }

    fn to_text(&self, batch: &RecordBatch) -> Result<Vec<Vec<Option<String>>>> {
        to_text(batch)
    }

    fn columns(&self, schema: &SchemaRef) -> Result<Vec<Column>> {
        declared_columns(schema)
    }
}

fn decode(mut decoder: StreamDecoder, frame: Bytes) -> Result<(StreamDecoder, RecordBatch)> {
    let batch = decoder.decode(&mut Buffer::from(frame)).map_err(Error::internal)?;
    Ok((decoder, batch.ok_or_else(|| Error::internal("a worker sent a part of a batch"))?))
}

fn busy() -> Error {
    Error::unavailable("the gateway is reading too many tables at once").hint("try again shortly")
}
