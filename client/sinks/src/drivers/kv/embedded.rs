//! The embedded key-value sink: each version is one redb file.

use std::{path::Path, sync::Arc};

use howdah_common::{Column, Error, Result};
use howdah_pipeline::{Destination, KvDestination};
use redb::{Builder, ReadableDatabase, ReadableTable, TableDefinition};

use super::values;
use crate::{
    driver::{SinkBackend, SinkDriver},
    embedded::{EmbeddedEngine, EmbeddedSink, LoadOutcome, RecordFeed},
    records::RecordPart,
    rows::ResultRows,
    sink::Sink,
    target::SinkTarget,
};

const ROWS: TableDefinition<&[u8], &str> = TableDefinition::new("rows");
const CACHE_BYTES: usize = 128 << 20;

pub(crate) const DRIVER: SinkDriver = SinkDriver { kind: "kv", backend: SinkBackend::Home(open) };

fn open(target: &SinkTarget, results: &Path) -> Result<Box<dyn Sink>> {
    let Destination::Kv(kv) = &target.destination else {
        return Err(target.wrong_kind());
    };
    let engine = Redb { kv: kv.clone(), columns: target.columns.clone() };
    EmbeddedSink::open(Arc::new(engine), target, results)
}

struct Redb {
    kv: KvDestination,
    columns: Vec<Column>,
}

impl EmbeddedEngine for Redb {
    fn parts(&self, rows: &ResultRows) -> Result<Vec<RecordPart>> {
        values::parts(&self.kv, rows)
    }

    fn load(&self, path: &Path, feed: &mut RecordFeed) -> Result<LoadOutcome> {
        let database = Builder::new().set_cache_size(CACHE_BYTES).create(path).map_err(failed)?;
        let transaction = database.begin_write().map_err(failed)?;
        let mut table = transaction.open_table(ROWS).map_err(failed)?;
        while let Some(records) = feed.next_records()? {
            for (key, value) in records.pairs() {
                if table.insert(key.as_bytes(), value).map_err(failed)?.is_some() {
                    return Ok(LoadOutcome::Repeats(key.into()));
                }
            }
        }
        drop(table);
        transaction.commit().map_err(failed)?;
        database.close().map_err(failed)?;
        Ok(LoadOutcome::Whole)
    }

    fn get(&self, path: &Path, key: &str) -> Result<Option<String>> {
        let database = Builder::new().open_read_only(path).map_err(failed)?;
        let table = database.begin_read().map_err(failed)?.open_table(ROWS).map_err(failed)?;
        let stored = table.get(key.as_bytes()).map_err(failed)?;
        stored
            .map(|stored| values::row(&self.kv, &self.columns, key, stored.value().into()))
            .transpose()
    }
}

fn failed(error: impl Into<redb::Error>) -> Error {
    match error.into() {
        redb::Error::Io(error) => error.into(),
        other => Error::internal(other),
    }
    .context("the embedded key-value store failed")
}
