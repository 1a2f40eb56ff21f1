//! Uploads files for the tests beside it.

use howdah_common::{Column, Dataset, Error, Format, ImportJob, Result, Work};
use serde_json::{Value as Json, json};

use crate::tests::Site;

pub type Content<'a> = &'a [u8];

impl Site {
    /// `keys` are an upload's: its options, and `columns` as `name type, …`.
    pub(super) fn import_job(
        &self,
        files: &[(&str, Content)],
        mut keys: Json,
    ) -> howdah_engine::Job {
        let folder = format!("/in/{}", uuid::Uuid::new_v4());
        files.iter().for_each(|(name, content)| self.put(&format!("{folder}/{name}"), content));
        let columns = keys.as_object_mut().unwrap().remove("columns");
        let mut job = self.job("");
        job.work = Work::Import(ImportJob {
            source: folder.parse().unwrap(),
            format: Format::Auto,
            columns: columns.map_or_else(Vec::new, |text| declared(text.as_str().unwrap())),
            options: serde_json::from_value(keys).unwrap(),
            output: None,
        });
        job
    }

    /// The types, and then the rows.
    pub(super) async fn upload(
        &self,
        files: &[(&str, Content<'_>)],
        keys: Json,
    ) -> Result<Vec<String>> {
        let answer = self.answer(&self.import_job(files, keys)).await?;
        let rows = answer.rows.iter().map(|row| {
            row.iter().map(|cell| cell.as_deref().unwrap_or("∅")).collect::<Vec<_>>().join("|")
        });
        Ok([answer.types.join("|")].into_iter().chain(rows).collect())
    }

    pub(super) async fn one(
        &self,
        name: &str,
        content: impl AsRef<[u8]>,
        keys: Json,
    ) -> Result<Vec<String>> {
        self.upload(&[(name, content.as_ref())], keys).await
    }

    pub(super) async fn guess(&self, name: &str, content: impl AsRef<[u8]>) -> Vec<String> {
        let content = content.as_ref();
        let rows = self.one(name, content, json!({})).await;
        rows.unwrap_or_else(|error| panic!("{}: {error:?}", content.escape_ascii()))
    }
}

pub(super) fn declared(columns: &str) -> Vec<Column> {
    let column = |text: &str| {
        let (name, ty) = text.split_once(' ').unwrap();
        Column::new(name, ty.parse().unwrap())
    };
    columns.split(", ").map(column).collect()
}

pub(super) fn dataset(path: &str, format: Format, columns: Vec<Column>) -> Dataset {
    Dataset { path: path.parse().unwrap(), format, columns }
}

#[track_caller]
pub(super) fn assert_refused(outcome: Result<Vec<String>>, words: &[&str]) {
    let Error { message, hint, kind, .. } = outcome.expect_err(words[0]);
    let said = format!("{message} / {}", hint.unwrap_or_default());
    assert!(words.iter().all(|word| said.contains(word)), "{words:?} are not all in: {said}");
    assert_ne!(kind, howdah_common::Kind::Internal, "{said}");
}
