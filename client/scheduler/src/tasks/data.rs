//! Finding the data that a step names.

use std::collections::BTreeMap;

use howdah_common::{Context, Dataset, Error, Format, Result, StorePath};
use howdah_hiveql::tables_read;
use howdah_pipeline::{PREVIOUS, did_you_mean};

use super::TaskContext;
use crate::fairness::off_runtime;

impl TaskContext {
    /// An earlier step's result, or what lies at a store path.
    pub async fn dataset(&self, name: &str) -> Result<Dataset> {
        match self.resolve(name) {
            path if path.starts_with('/') => self.dataset_at(StorePath::parse(path)?).await,
            step => self.result_of(step).cloned(),
        }
    }

    /// In a first round, `previous` stands for the step's `repeat.from`.
    pub(super) fn resolve<'a>(&'a self, name: &'a str) -> &'a str {
        let from = self.step.repeat.as_ref().and_then(|repeat| repeat.from.as_deref());
        from.filter(|_| name == PREVIOUS && self.earlier.get(PREVIOUS).is_none()).unwrap_or(name)
    }

    pub(super) fn result_of(&self, step: &str) -> Result<&Dataset> {
        let record = self.earlier.get(step).ok_or_else(|| {
            Error::invalid(format!("no step named `{step}` comes before this one"))
                .hint(did_you_mean(step, self.earlier.names()))
        })?;
        record.result().ok_or_else(|| {
            let hint = match record.by_hand {
                Some(_) => format!("it was marked by hand; `--from-step {}` runs it", record.name),
                None => "SQL has a result only if it ends with a query, and a program only if it writes to `step.output`".into(),
            };
            Error::invalid(format!("step `{step}` left no result")).hint(hint)
        })
    }

    /// The earlier results that `sql` reads, by the names that it knows them by.
    pub async fn tables_for(&self, sql: &str) -> Result<BTreeMap<String, Dataset>> {
        let mut tables = BTreeMap::new();
        for name in off_runtime(|| tables_read(sql)) {
            let leaves_result = |at: usize| self.pipeline.steps[at].kind.leaves_result();
            // A step that only made a table of its own name has no result to clash with it.
            let is_result = match self.earlier.get(&name) {
                Some(step) => {
                    step.result().is_some()
                        || step.by_hand.is_some()
                            && self
                                .pipeline
                                .position_from(self.unit.position, &name)
                                .is_some_and(leaves_result)
                }
                None => self.resolve(&name) != name,
            };
            if is_result {
                let dataset = self.dataset(&name).await?;
                tables.insert(name, dataset);
            }
        }
        Ok(tables)
    }

    async fn dataset_at(&self, path: StorePath) -> Result<Dataset> {
        self.gateway.file_status(&path).await.context(|| format!("cannot read {path}"))?;
        Ok(Dataset { path, format: Format::Auto, columns: Vec::new() })
    }
}
