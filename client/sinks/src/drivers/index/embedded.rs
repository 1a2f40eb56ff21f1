//! The embedded index sink: each version is one Tantivy folder.

use std::{path::Path, sync::Arc};

use howdah_common::Result;
use howdah_pipeline::{Destination, IndexDestination};
use howdah_search::{SearchIndex, SearchIndexWriter};

use super::documents::check_ids;
use crate::{
    columns::text_columns,
    driver::{SinkBackend, SinkDriver},
    embedded::{EmbeddedEngine, EmbeddedSink, LoadOutcome, RecordFeed},
    records::RecordPart,
    rows::ResultRows,
    sink::Sink,
    target::SinkTarget,
};

pub(crate) const DRIVER: SinkDriver =
    SinkDriver { kind: "index", backend: SinkBackend::Home(open) };

fn open(target: &SinkTarget, results: &Path) -> Result<Box<dyn Sink>> {
    let Destination::Index(index) = &target.destination else {
        return Err(target.wrong_kind());
    };
    EmbeddedSink::open(Arc::new(Tantivy(index.clone())), target, results)
}

struct Tantivy(IndexDestination);

impl EmbeddedEngine for Tantivy {
    fn parts(&self, rows: &ResultRows) -> Result<Vec<RecordPart>> {
        let texts = text_columns(rows.columns(), &self.0.text)?.into_iter().map(RecordPart::Text);
        Ok([rows.key(&self.0.id)?, RecordPart::Json].into_iter().chain(texts).collect())
    }

    fn load(&self, path: &Path, feed: &mut RecordFeed) -> Result<LoadOutcome> {
        let mut writer = SearchIndexWriter::create(path)?;
        while let Some(records) = feed.next_records()? {
            check_ids(&records)?;
            for (row, (id, json)) in records.pairs().enumerate() {
                writer.add(id, json, records.rest(row))?;
            }
        }
        writer.finish()?;
        Ok(SearchIndex::open(path)?.repeated_id()?.map_or(LoadOutcome::Whole, LoadOutcome::Repeats))
    }

    fn get(&self, path: &Path, id: &str) -> Result<Option<String>> {
        SearchIndex::open(path)?.get(id)
    }

    fn search(&self, path: &Path, phrases: &[String], limit: usize) -> Result<Vec<String>> {
        SearchIndex::open(path)?.search(phrases, limit)
    }
}
