//! One version of a pipeline, compiled.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use howdah_common::{Error, Result, Role};
use howdah_pipeline::{Params, Pipeline, Scope};

use crate::{
    Bundle,
    bundle::file_key,
    db::{self, Db},
    digest::of_bytes,
    ids::new_id,
    run::Run,
};

#[derive(Clone, Debug)]
pub(crate) struct PipelineVersion {
    pub id: String,
    pub number: Option<i64>,
    pub pipeline: Arc<Pipeline>,
    pub origin: Option<String>,
    /// Values given with `apply`, over the file's defaults.
    pub params: Params,
    /// By path.
    pub file_digests: BTreeMap<String, String>,
    /// Why it no longer compiles. Its `pipeline` is then a [`crate::stand_in`].
    pub problem: Option<Error>,
    /// Those of the token that stored it. A file that is only run goes by its run's.
    pub roles: Option<BTreeSet<Role>>,
}

impl PipelineVersion {
    pub fn new(pipeline: Pipeline, bundle: &Bundle, number: Option<i64>, params: Params) -> Self {
        let files = bundle.files.iter();
        Self {
            file_digests: files
                .map(|(path, content)| (path.clone(), of_bytes(&content.0)))
                .collect(),
            problem: None,
            roles: None,
            id: new_id(),
            number,
            pipeline: pipeline.into(),
            origin: bundle.origin.clone(),
            params,
        }
    }

    /// The parameters of a run that was given `given`. Those the version lacks are dropped.
    pub fn params_with(&self, given: &Params) -> Result<Params> {
        let known = given.iter().filter(|(name, _)| self.pipeline.file.params.contains_key(*name));
        let own = self.params.iter().filter(|_| self.problem.is_none());
        let all = own.chain(known).map(|(name, value)| (name.clone(), value.clone()));
        self.pipeline.params_with(&all.collect())
    }

    /// `vars` stand in for those of a run that has not fixed its own.
    pub fn scope_of(&self, run: &Run, vars: &Arc<Params>) -> Result<Scope> {
        let params = self.params_with(&run.details.params)?;
        let vars = run.details.vars.as_ref().unwrap_or(vars).clone();
        let mut scope = self.pipeline.scope(&run.id, run.slot.timestamp(), params, vars);
        scope.period_start = run.period_start.timestamp();
        Ok(scope)
    }

    pub fn has_content_of(&self, other: &Self) -> bool {
        self.pipeline.source == other.pipeline.source
            && self.origin == other.origin
            && self.params == other.params
            && self.file_digests == other.file_digests
    }

    /// For whatever would start work on it.
    pub fn require_loaded(&self) -> Result<()> {
        self.problem.clone().map_or(Ok(()), Err)
    }

    /// Roughly the memory that it takes.
    pub fn weight(&self) -> usize {
        let query =
            |step: &howdah_pipeline::Step| step.kind.script().map_or(0, |script| script.text.len());
        let steps: usize =
            self.pipeline.steps.iter().map(|step| size_of_val(step) + query(step)).sum();
        let params: usize = self.params.values().map(|value| value.to_string().len()).sum();
        4096 + steps + 2 * (self.pipeline.source.len() + params) + 200 * self.file_digests.len()
    }

    pub fn file_paths(&self) -> Vec<String> {
        self.file_digests.keys().cloned().collect()
    }
}

pub(crate) async fn read_file(db: impl Db<'_>, version_id: &str, path: &str) -> Result<Vec<u8>> {
    let content = db::versions::file(db, version_id, &file_key(path)).await?;
    content.ok_or_else(|| Error::not_found(format!("the pipeline has no file `{path}`")))
}
