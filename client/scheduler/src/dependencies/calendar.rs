//! Loads a pipeline's calendar, through all the pipelines that it follows.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use howdah_common::Result;

use crate::{
    db::{self, Connection},
    plans::Calendar,
    stored_pipeline::StoredPipeline,
    version_cache::VersionCache,
    versions::PipelineVersion,
};

pub(crate) async fn load_calendar(
    versions: &VersionCache,
    db: &mut Connection,
    version: &Arc<PipelineVersion>,
) -> Result<Calendar> {
    // `None` for a pipeline that is reached again in a cycle.
    let mut known = HashMap::from([(version.pipeline.name().to_owned(), None)]);
    // Not by recursion, since pipelines can follow each other to any depth.
    let mut followers = Vec::new();
    let mut visit = Visit::of(db, version.clone()).await?;
    loop {
        if let Some(next) = visit.unvisited.pop() {
            if let Entry::Vacant(unknown) = known.entry(next.name) {
                unknown.insert(None);
                let version = versions.get(db, &next.version_id).await?;
                followers.push(std::mem::replace(&mut visit, Visit::of(db, version).await?));
            }
            continue;
        }
        let calendar = visit.calendar(&known);
        let Some(follower) = followers.pop() else { return Ok(calendar) };
        known.insert(calendar.version.pipeline.name().into(), Some(calendar));
        visit = follower;
    }
}

/// A stored pipeline that others depend on.
pub(super) struct Upstream {
    pub stored: StoredPipeline,
    pub calendar: Calendar,
}

impl Upstream {
    /// `None` if there is no such stored pipeline.
    pub async fn load(
        versions: &VersionCache,
        db: &mut Connection,
        name: &str,
    ) -> Result<Option<Self>> {
        let Some(stored) = StoredPipeline::load(&mut *db, name).await? else { return Ok(None) };
        let version = versions.get(db, &stored.version_id).await?;
        Ok(Some(Self { stored, calendar: load_calendar(versions, db, &version).await? }))
    }
}

/// A pipeline on the way up from a follower.
struct Visit {
    version: Arc<PipelineVersion>,
    /// Those that it follows and that are there.
    upstreams: Vec<String>,
    /// The first comes last.
    unvisited: Vec<StoredPipeline>,
}

impl Visit {
    async fn of(db: &mut Connection, version: Arc<PipelineVersion>) -> Result<Self> {
        let pipeline = &version.pipeline;
        let mut unvisited = Vec::new();
        for name in pipeline.schedule.after.names() {
            if let Some(upstream) = StoredPipeline::load(&mut *db, name).await?
                && (version.number.is_none()
                    || db::links::is_meant(&mut *db, name, pipeline.name()).await?)
            {
                unvisited.push(upstream);
            }
        }
        let upstreams = unvisited.iter().map(|upstream| upstream.name.clone()).collect();
        unvisited.reverse();
        Ok(Self { version, upstreams, unvisited })
    }

    fn calendar(&self, known: &HashMap<String, Option<Calendar>>) -> Calendar {
        let upstreams = self.upstreams.iter().filter_map(|name| known.get(name)?.as_ref());
        Calendar::new(self.version.clone(), upstreams.collect())
    }
}
