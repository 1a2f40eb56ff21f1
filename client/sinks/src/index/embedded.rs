//! The embedded index sink: each version is one Tantivy folder.

use std::{path::Path, sync::Arc};

use howdah_common::Result;
use howdah_pipeline::IndexDestination;
use howdah_search::{Reader, Writer};

use crate::{
    Rows, Sink, Target,
    embedded::{Embedded, Engine, Feed, Loaded},
    encode::Part,
};

pub(crate) fn open(
    index: &IndexDestination,
    target: &Target,
    results: &Path,
) -> Result<Box<dyn Sink>> {
    Embedded::open(Arc::new(Tantivy(index.clone())), target, results)
}

struct Tantivy(IndexDestination);

impl Engine for Tantivy {
    fn parts(&self, rows: &Rows) -> Result<Vec<Part>> {
        let texts = super::text_columns(&self.0, rows.columns())?.into_iter().map(Part::Text);
        Ok([rows.key(&self.0.id)?, Part::Json].into_iter().chain(texts).collect())
    }

    fn load(&self, path: &Path, feed: &mut Feed) -> Result<Loaded> {
        let mut writer = Writer::create(path)?;
        while let Some(records) = feed.next_records()? {
            super::check_ids(&records)?;
            for (row, (id, json)) in records.pairs().enumerate() {
                writer.add(id, json, records.rest(row))?;
            }
        }
        writer.finish()?;
        Ok(Reader::open(path)?.repeated_id()?.map_or(Loaded::Whole, Loaded::Repeats))
    }

    fn get(&self, path: &Path, id: &str) -> Result<Option<String>> {
        Reader::open(path)?.get(id)
    }

    fn search(&self, path: &Path, phrases: &[String], limit: usize) -> Result<Vec<String>> {
        Reader::open(path)?.search(phrases, limit)
    }
}
