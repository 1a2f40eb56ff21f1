//! A full-text index that is written once and then only read. Tantivy stays inside this crate.
//!
//! Chinese and Japanese have no spaces, so each of their characters is a word, and a search for
//! several of them is a search for that phrase.

mod error;

use std::{fs, path::Path};

use howdah_common::{Error, Result};
use tantivy::{
    Index, IndexReader, IndexWriter, ReloadPolicy, Searcher, TantivyDocument, Term,
    collector::TopDocs,
    query::{BooleanQuery, PhraseQuery, Query, TermQuery},
    schema::{
        Field, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions, Value,
    },
    termdict::TermMerger,
    tokenizer::{LowerCaser, RegexTokenizer, TextAnalyzer},
};

use crate::error::failed;

const WORD: &str =
    r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\p{L}\p{N}\p{M}--\p{Han}\p{Hiragana}\p{Katakana}]+";
const ANALYZER: &str = "words";
const WRITER_MEMORY: usize = 96 << 20;
/// Tantivy queues this many documents, whatever their size.
const QUEUED_DOCUMENTS: usize = 10_000;
const MAX_QUEUED_BYTES: usize = 32 << 20;

// Fields are numbered in the order that `schema` adds them.
const ID: Field = Field::from_field_id(0);
const TEXT: Field = Field::from_field_id(1);
const ROW: Field = Field::from_field_id(2);

fn schema() -> Schema {
    let words = TextFieldIndexing::default()
        .set_tokenizer(ANALYZER)
        .set_index_option(IndexRecordOption::WithFreqsAndPositions);
    let mut schema = Schema::builder();
    schema.add_text_field("id", STRING);
    schema.add_text_field("text", TextOptions::default().set_indexing_options(words));
    schema.add_text_field("row", STORED);
    schema.build()
}

fn analyzer() -> Result<TextAnalyzer> {
    Ok(TextAnalyzer::builder(RegexTokenizer::new(WORD).map_err(failed)?).filter(LowerCaser).build())
}

pub struct SearchIndexWriter {
    index: IndexWriter,
    queued: Queued,
}

/// What was added since the queue was last empty, or one queue's length ago.
#[derive(Default)]
struct Queued {
    documents: usize,
    row_bytes: usize,
}

impl SearchIndexWriter {
    pub fn create(folder: &Path) -> Result<Self> {
        fs::create_dir(folder)?;
        Self::new(Index::create_in_dir(folder, schema()).map_err(failed)?)
    }

    fn new(index: Index) -> Result<Self> {
        index.tokenizers().register(ANALYZER, analyzer()?);
        let index = index.writer_with_num_threads(1, WRITER_MEMORY).map_err(failed)?;
        Ok(Self { index, queued: Queued::default() })
    }

    /// `row` is what a search for any of `texts` returns.
    pub fn add<'a>(
        &mut self,
        id: &str,
        row: &str,
        texts: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        let mut document = TantivyDocument::new();
        document.add_text(ID, id);
        document.add_text(ROW, row);
        texts.for_each(|text| document.add_text(TEXT, text));
        if let Err(error) = self.index.add_document(document) {
            // That says only that the writing thread has died. Ending it gives the cause.
            return Err(failed(self.index.prepare_commit().err().unwrap_or(error)));
        }
        self.queued.documents += 1;
        self.queued.row_bytes += row.len();
        // A commit waits for the queue to empty.
        let is_full = self.queued.row_bytes > MAX_QUEUED_BYTES;
        if is_full {
            self.index.commit().map_err(failed)?;
        }
        if is_full || self.queued.documents == QUEUED_DOCUMENTS {
            self.queued = Queued::default();
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.index.commit().map_err(failed)?;
        self.index.wait_merging_threads().map_err(failed)
    }
}

pub struct SearchIndex(Searcher);

impl SearchIndex {
    pub fn open(folder: &Path) -> Result<Self> {
        let index = Index::open_in_dir(folder).map_err(failed)?;
        let reader: IndexReader = index
            .reader_builder()
            .reload_policy(ReloadPolicy::Manual)
            .try_into()
            .map_err(failed)?;
        Ok(Self(reader.searcher()))
    }

    pub fn get(&self, id: &str) -> Result<Option<String>> {
        let query = TermQuery::new(Term::from_field_text(ID, id), IndexRecordOption::Basic);
        Ok(self.rows(&query, 1)?.pop())
    }

    /// The rows that hold every phrase, best first.
    pub fn search(&self, phrases: &[String], limit: usize) -> Result<Vec<String>> {
        let mut analyzer = analyzer()?;
        let mut required: Vec<Box<dyn Query>> = Vec::new();
        for phrase in phrases {
            let mut terms = Vec::new();
            let mut words = analyzer.token_stream(phrase);
            words.process(&mut |word| terms.push(Term::from_field_text(TEXT, &word.text)));
            if terms.len() > 1 {
                required.push(Box::new(PhraseQuery::new(terms)));
            } else if let Some(term) = terms.pop() {
                required.push(Box::new(TermQuery::new(term, IndexRecordOption::WithFreqs)));
            }
        }
        self.rows(&BooleanQuery::intersection(required), limit)
    }

    /// An id that more than one row has. The ids are walked in order, so memory stays small.
    pub fn repeated_id(&self) -> Result<Option<String>> {
        let segments = self.0.segment_readers().iter().map(|segment| segment.inverted_index(ID));
        let segments = segments.collect::<Result<Vec<_>, _>>().map_err(failed)?;
        let streams = segments.iter().map(|ids| ids.terms().stream());
        let mut ids = TermMerger::new(streams.collect::<Result<_, _>>()?);
        while ids.advance() {
            let rows = ids.current_segment_ords_and_term_infos().map(|(_, info)| info.doc_freq);
            if rows.sum::<u32>() > 1 {
                return Ok(Some(String::from_utf8_lossy(ids.key()).into_owned()));
            }
        }
        Ok(None)
    }

    fn rows(&self, query: &dyn Query, limit: usize) -> Result<Vec<String>> {
        let best = TopDocs::with_limit(limit.max(1)).order_by_score();
        let hits = self.0.search(query, &best).map_err(failed)?.into_iter().map(|(_, address)| {
            let document: TantivyDocument = self.0.doc(address).map_err(failed)?;
            let row = document.get_first(ROW).and_then(|row| row.as_str());
            row.map(String::from).ok_or_else(|| Error::internal("an indexed document has no row"))
        });
        hits.collect()
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{self, BufWriter, Write},
        sync::Arc,
    };

    use tantivy::directory::{
        AntiCallToken, Directory, FileHandle, RamDirectory, TerminatingWrite, WatchCallback,
        WatchHandle, WritePtr,
        error::{DeleteError, OpenReadError, OpenWriteError},
    };

    use super::*;

    /// A disk with no room for files of one suffix.
    #[derive(Clone, Debug)]
    struct FullDisk {
        files: RamDirectory,
        suffix: &'static str,
    }

    struct FullFile;

    impl Write for FullFile {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(io::Error::from_raw_os_error(28))
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    impl TerminatingWrite for FullFile {
        fn terminate_ref(&mut self, _: AntiCallToken) -> io::Result<()> {
            Ok(())
        }
    }

    impl Directory for FullDisk {
        fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
            if path.extension().is_some_and(|suffix| suffix == self.suffix) {
                return Ok(BufWriter::new(Box::new(FullFile)));
            }
            self.files.open_write(path)
        }

        fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
            self.files.get_file_handle(path)
        }

        fn delete(&self, path: &Path) -> Result<(), DeleteError> {
            self.files.delete(path)
        }

        fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
            self.files.exists(path)
        }

        fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
            self.files.atomic_read(path)
        }

        fn atomic_write(&self, path: &Path, data: &[u8]) -> io::Result<()> {
            self.files.atomic_write(path, data)
        }

        fn sync_directory(&self) -> io::Result<()> {
            self.files.sync_directory()
        }

        fn watch(&self, callback: WatchCallback) -> tantivy::Result<WatchHandle> {
            self.files.watch(callback)
        }
    }

    #[test]
    fn a_full_disk_is_named_as_one() {
        // Tantivy keeps the cause of a failure in `idx`, and only its text in `store`.
        for suffix in ["idx", "store"] {
            let disk = FullDisk { files: RamDirectory::create(), suffix };
            let index = Index::create(disk, schema(), Default::default()).unwrap();
            let mut writer = SearchIndexWriter::new(index).unwrap();
            let written =
                writer.add("1", "{}", ["word"].into_iter()).and_then(|()| writer.finish());
            assert_eq!(written.unwrap_err().kind, howdah_common::Kind::NoSpace, "{suffix}");
        }
    }

    #[test]
    fn a_phrase_does_not_run_from_one_column_into_the_next() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = SearchIndexWriter::create(&folder.path().join("index")).unwrap();
        writer.add("1", "apart", ["东北", "京都"].into_iter()).unwrap();
        writer.add("2", "together", ["我爱北京ÉTÉ"].into_iter()).unwrap();
        writer.finish().unwrap();
        let reader = SearchIndex::open(&folder.path().join("index")).unwrap();
        assert_eq!(reader.search(&["北京".into()], 9).unwrap(), ["together"]);
        assert_eq!(reader.search(&["été".into(), "爱".into()], 9).unwrap(), ["together"]);
        assert_eq!(reader.search(&["?!".into()], 9).unwrap(), [""; 0]);
        assert_eq!(reader.repeated_id().unwrap(), None);
    }

    #[test]
    fn large_rows_are_written_before_more_are_taken() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = SearchIndexWriter::create(&folder.path().join("index")).unwrap();
        let row = "x".repeat(MAX_QUEUED_BYTES / 2 + 1);
        for id in ["a", "b"] {
            writer.add(id, &row, std::iter::empty()).unwrap();
        }
        assert!(
            SearchIndex::open(&folder.path().join("index")).unwrap().get("b").unwrap().is_some()
        );
    }

    #[test]
    fn an_id_repeated_in_another_segment_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = SearchIndexWriter::create(&folder.path().join("index")).unwrap();
        for id in ["a", "b", "a"] {
            writer.add(id, "{}", std::iter::empty()).unwrap();
            writer.index.commit().unwrap();
        }
        writer.finish().unwrap();
        let reader = SearchIndex::open(&folder.path().join("index")).unwrap();
        assert_eq!(reader.repeated_id().unwrap().as_deref(), Some("a"));
    }
}
