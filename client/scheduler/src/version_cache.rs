//! Stores and loads versions. A version never changes, so a scheduler compiles each one once: when
//! it is sent, or else when it is first needed.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use howdah_common::{Error, Result};
use howdah_pipeline::{NamedFile, Pipeline};
use moka::{policy::EvictionPolicy, sync::Cache};

use crate::{
    Bundle, Time,
    bundle::{file_key, into_text},
    db::{self, Connection, Transaction, is_outage, versions::VersionRow},
    digest::of_bytes,
    fairness::{Chores, off_runtime},
    stand_in,
    versions::{PipelineVersion, read_file},
};

/// Bounds the cache, by [`PipelineVersion::weight`].
const CACHED_BYTES: usize = 64 << 20;

pub(crate) struct VersionCache {
    /// By id.
    compiled: Cache<String, Arc<PipelineVersion>>,
    /// By id: those that are being loaded for the main loop.
    pub loading: Chores,
}

impl Default for VersionCache {
    fn default() -> Self {
        let compiled = Cache::builder()
            .max_capacity(CACHED_BYTES as u64)
            // A huge one must not push out all the others.
            .weigher(|_, version: &Arc<PipelineVersion>| {
                version.weight().min(CACHED_BYTES / 4) as u32
            })
            // The default policy may turn a new entry away, and the main loop waits to find it.
            .eviction_policy(EvictionPolicy::lru())
            .build();
        Self { compiled, loading: Chores::default() }
    }
}

impl VersionCache {
    pub fn cached(&self, id: &str) -> Option<Arc<PipelineVersion>> {
        self.compiled.get(id)
    }

    /// Saves a new version, and keeps it as it was compiled to be checked.
    pub async fn store(
        &self,
        transaction: &mut Transaction,
        version: Arc<PipelineVersion>,
        bundle: &Bundle,
        author: &str,
    ) -> Result<()> {
        let row = VersionRow {
            id: version.id.clone(),
            pipeline: version.pipeline.name().into(),
            number: version.number,
            source: bundle.source.clone(),
            origin: version.origin.clone(),
            params: version.params.clone(),
            roles: version.roles.clone(),
        };
        db::versions::insert(transaction, &row, author, Time::now()).await?;
        db::versions::insert_files(transaction, &row.id, &bundle.files, &version.file_digests)
            .await?;
        self.compiled.insert(row.id, version);
        Ok(())
    }

    pub async fn get(&self, db: &mut Connection, id: &str) -> Result<Arc<PipelineVersion>> {
        if let Some(version) = self.cached(id) {
            return Ok(version);
        }
        let version = Arc::new(load(db, id).await?);
        self.compiled.insert(id.into(), version.clone());
        Ok(version)
    }
}

async fn load(db: &mut Connection, id: &str) -> Result<PipelineVersion> {
    let row = db::versions::load(&mut *db, id).await?;
    let queries = read_queries(db, &row).await?;
    let read = |path: &str| {
        queries.get(&file_key(path)).cloned().unwrap_or_else(|| Err(Error::not_found(path)))
    };
    let mut problem = None;
    let pipeline = match off_runtime(|| Pipeline::load(&row.source, read)) {
        Ok(pipeline) => pipeline,
        Err(problems) => {
            let problem = problem.insert(stand_in::problem(&row.pipeline, row.number, &problems));
            tracing::error!(pipeline = row.pipeline, %problem, "a stored version cannot run");
            off_runtime(|| stand_in::pipeline(&row.pipeline, &row.source, [stand_in::STEP]))?
        }
    };
    Ok(PipelineVersion {
        file_digests: file_digests(db, id).await?,
        id: row.id,
        number: row.number,
        pipeline: pipeline.into(),
        origin: row.origin,
        params: row.params,
        roles: row.roles,
        problem,
    })
}

/// The text of each script and pipeline that the version names, or why there is none, by its key.
async fn read_queries(
    db: &mut Connection,
    row: &VersionRow,
) -> Result<HashMap<String, Result<String>>> {
    let mut pending = off_runtime(|| Pipeline::named_files(&row.source, ""));
    let mut texts = HashMap::new();
    let mut called = BTreeSet::new();
    while let Some(NamedFile { path, is_called }) = pending.pop() {
        // Many spellings can name one file.
        let key = file_key(&path);
        if !texts.contains_key(&key) {
            match read_file(&mut *db, &row.id, &key).await.and_then(into_text) {
                Err(outage) if is_outage(&outage) => return Err(outage),
                text => texts.insert(key.clone(), text),
            };
        }
        if let Some(Ok(source)) =
            texts.get(&key).filter(|_| is_called && called.insert(key.clone()))
        {
            pending.extend(off_runtime(|| Pipeline::named_files(source, &key)));
        }
    }
    Ok(texts)
}

async fn file_digests(db: &mut Connection, id: &str) -> Result<BTreeMap<String, String>> {
    let mut digests = BTreeMap::new();
    for file in db::versions::file_digests(&mut *db, id).await? {
        let digest = match file.digest {
            Some(digest) => digest,
            None => of_bytes(&read_file(&mut *db, id, &file.path).await?),
        };
        digests.insert(file.path, digest);
    }
    Ok(digests)
}
