//! Versions of pipelines. A version never changes, so each is compiled once.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex, PoisonError},
};

use howdah_common::{Error, Result, Role};
use howdah_pipeline::{Action, Params, Pipeline, Scope};
use lru::LruCache;
use sqlx::{AnyConnection, Row};

use crate::{
    Bundle, Content, Time,
    bundle::{file_key, into_text},
    db::{Db, DbResult, Run, Transaction, is_outage, json_column, new_id, to_json},
    digest::of_bytes,
    fairness::{Chores, off_runtime},
    stand_in,
};

/// Bounds the cache, by [`Version::weight`].
const CACHED_BYTES: usize = 64 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Version {
    pub id: String,
    pub number: Option<i64>,
    pub pipeline: Arc<Pipeline>,
    pub origin: Option<String>,
    /// Values given with `apply`, over the file's defaults.
    pub params: Params,
    /// By path.
    pub file_digests: BTreeMap<String, String>,
    /// Why it no longer compiles. Its `pipeline` is then a [`stand_in`].
    pub problem: Option<Error>,
    /// Those of the token that stored it. A file that is only run goes by its run's.
    pub roles: Option<BTreeSet<Role>>,
}

impl Version {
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

    pub async fn insert(
        &self,
        transaction: &mut Transaction,
        bundle: &Bundle,
        author: &str,
    ) -> Result<()> {
        let sql = "INSERT INTO versions (id, pipeline, number, author, created_at, source, origin, \
                   params, roles) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
        let query = sqlx::query(sql).bind(&self.id).bind(self.pipeline.name()).bind(self.number);
        let query = query.bind(author).bind(Time::now()).bind(&bundle.source).bind(&self.origin);
        let query =
            query.bind(to_json(&self.params)?).bind(self.roles.as_ref().map(to_json).transpose()?);
        query.execute(&mut **transaction).await.db()?;
        for (path, content) in &bundle.files {
            let sql = "INSERT INTO version_files (version_id, path, content, digest) \
                       VALUES ($1, $2, $3, $4)";
            let query = sqlx::query(sql).bind(&self.id).bind(path).bind(&content.0);
            let query = query.bind(self.file_digests.get(path).cloned());
            query.execute(&mut **transaction).await.db()?;
        }
        Ok(())
    }

    pub async fn bundle(&self, db: impl Db<'_>) -> Result<Bundle> {
        let sql = "SELECT path, content FROM version_files WHERE version_id = $1";
        let files: Vec<(String, Vec<u8>)> =
            sqlx::query_as(sql).bind(&self.id).fetch_all(db).await.db()?;
        let files = files.into_iter().map(|(path, content)| (path, Content(content))).collect();
        Ok(Bundle { source: self.pipeline.source.clone(), origin: self.origin.clone(), files })
    }

    /// Roughly the memory that it takes.
    fn weight(&self) -> usize {
        let query = |step: &howdah_pipeline::Step| match &step.action {
            Action::Sql(sql) => sql.query.as_ref().map_or(0, String::len),
            _ => 0,
        };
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
    let sql = "SELECT content FROM version_files WHERE version_id = $1 AND path = $2";
    let content = sqlx::query_scalar(sql).bind(version_id).bind(file_key(path)).fetch_optional(db);
    content
        .await
        .db()?
        .ok_or_else(|| Error::not_found(format!("the pipeline has no file `{path}`")))
}

async fn file_digests(db: &mut AnyConnection, id: &str) -> Result<BTreeMap<String, String>> {
    let query = sqlx::query_as("SELECT path, digest FROM version_files WHERE version_id = $1");
    let files: Vec<(String, Option<String>)> = query.bind(id).fetch_all(&mut *db).await.db()?;
    let mut digests = BTreeMap::new();
    for (path, stored) in files {
        let digest = match stored {
            Some(digest) => digest,
            None => of_bytes(&read_file(&mut *db, id, &path).await?),
        };
        digests.insert(path, digest);
    }
    Ok(digests)
}

#[derive(Default)]
pub(crate) struct Versions {
    cache: Mutex<Cache>,
    /// By id: those that are being loaded for the main loop.
    pub loading: Chores,
}

struct Cache {
    /// Each with its weight.
    versions: LruCache<String, (Arc<Version>, usize)>,
    weight: usize,
}

impl Default for Cache {
    fn default() -> Self {
        Self { versions: LruCache::unbounded(), weight: 0 }
    }
}

impl Versions {
    pub fn cached(&self, id: &str) -> Option<Arc<Version>> {
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        cache.versions.get(id).map(|(version, _)| version.clone())
    }

    pub fn keep(&self, version: Arc<Version>) {
        // A huge one must not push out all the others.
        let weight = version.weight().min(CACHED_BYTES / 4);
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        cache.weight += weight;
        let replaced = cache.versions.put(version.id.clone(), (version, weight));
        cache.weight -= replaced.map_or(0, |(_, weight)| weight);
        while cache.weight > CACHED_BYTES
            && let Some((_, (_, weight))) = cache.versions.pop_lru()
        {
            cache.weight -= weight;
        }
    }

    pub async fn get(&self, db: &mut AnyConnection, id: &str) -> Result<Arc<Version>> {
        if let Some(version) = self.cached(id) {
            return Ok(version);
        }
        let query = sqlx::query("SELECT * FROM versions WHERE id = $1").bind(id);
        let row = query.fetch_one(&mut *db).await.db()?;
        let source: String = row.try_get("source").db()?;
        let mut queries = HashMap::new();
        // Many spellings can name one file.
        let keys: BTreeSet<_> = off_runtime(|| Pipeline::sql_files(&source))
            .iter()
            .map(|path| file_key(path))
            .collect();
        for path in keys {
            match read_file(&mut *db, id, &path).await.and_then(into_text) {
                Err(outage) if is_outage(&outage) => return Err(outage),
                text => queries.insert(path, text),
            };
        }
        let read = |path: &str| {
            queries.get(&file_key(path)).cloned().unwrap_or_else(|| Err(Error::not_found(path)))
        };
        let name: String = row.try_get("pipeline").db()?;
        let number = row.try_get("number").db()?;
        let (pipeline, problem) = match off_runtime(|| Pipeline::load(&source, read)) {
            Ok(pipeline) => (pipeline, None),
            Err(problems) => {
                let problem = stand_in::problem(&name, number, &problems);
                tracing::error!(pipeline = name, %problem, "a stored version cannot run");
                (
                    off_runtime(|| stand_in::pipeline(&name, &source, [stand_in::STEP]))?,
                    Some(problem),
                )
            }
        };
        let version = Arc::new(Version {
            id: id.into(),
            number,
            problem,
            pipeline: pipeline.into(),
            file_digests: file_digests(db, id).await?,
            origin: row.try_get("origin").db()?,
            params: json_column(&row, "params").db()?,
            roles: row
                .try_get::<Option<String>, _>("roles")
                .db()?
                .as_deref()
                .map(serde_json::from_str)
                .transpose()?,
        });
        self.keep(version.clone());
        Ok(version)
    }
}

/// Deletes a version that belongs to no stored pipeline and no run.
pub(crate) async fn delete_if_unused(transaction: &mut Transaction, id: &str) -> Result<()> {
    let sql = "DELETE FROM versions WHERE id = $1 AND number IS NULL \
               AND NOT EXISTS (SELECT 1 FROM runs WHERE version_id = $1)";
    if sqlx::query(sql).bind(id).execute(&mut **transaction).await.db()?.rows_affected() == 1 {
        let query = sqlx::query("DELETE FROM version_files WHERE version_id = $1").bind(id);
        query.execute(&mut **transaction).await.db()?;
    }
    Ok(())
}
