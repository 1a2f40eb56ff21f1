//! What a script's statements share.

use std::collections::BTreeMap;

use howdah_common::SqlJob;
use howdah_engine::Job;
use howdah_hiveql::Footprint;

use super::{reads::Reads, settings::SessionSettings};
use crate::{
    catalog::{Catalog, DEFAULT_DATABASE, FullName, Table},
    memory::MemoryAllowance,
    output::files_of,
    overseer::Overseer,
    scan::Scan,
    storage::CallerStore,
};

pub struct ScriptSession<'a> {
    pub(super) job: &'a Job,
    pub(super) catalog: &'a dyn Catalog,
    pub(super) overseer: &'a dyn Overseer,
    pub(super) memory: MemoryAllowance,
    pub(super) files: CallerStore,
    pub(super) database: String,
    pub(super) settings: SessionSettings,
    /// The job's own tables, which every database has.
    pub(super) inputs: BTreeMap<String, Scan>,
    pub(super) temporary: BTreeMap<FullName, Table>,
    pub(super) reads: Reads,
    pub(super) footprint: Footprint,
}

impl<'a> ScriptSession<'a> {
    pub fn new(
        job: &'a Job,
        sql: &SqlJob,
        catalog: &'a dyn Catalog,
        overseer: &'a dyn Overseer,
        memory: MemoryAllowance,
    ) -> Self {
        Self {
            job,
            catalog,
            overseer,
            memory,
            files: files_of(job),
            database: DEFAULT_DATABASE.into(),
            settings: SessionSettings::new(sql.variables.clone()),
            inputs: BTreeMap::new(),
            temporary: BTreeMap::new(),
            reads: Reads::default(),
            footprint: Footprint::default(),
        }
    }
}
