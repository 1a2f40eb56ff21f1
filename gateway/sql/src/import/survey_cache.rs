//! Keeps a process's recent surveys, so that opening unchanged files again reads none of them.
//!
//! Invariant: a survey serves only the user and roles that made it, and only the very same files.
//! Invariant: files are listed and rows are read as the caller each time, whatever is kept.

use std::{sync::LazyLock, time::Duration};

use howdah_common::{Dataset, FileStatus, Format};
use moka::{policy::EvictionPolicy, sync::Cache};
use sha2::{Digest, Sha256};

use crate::storage::{CallerStore, StoredLayout};

/// Less is surveyed about as quickly as its files are identified.
const MIN_BYTES: u64 = 256 << 10;
/// Identifying takes a call for each folder, and so many files would seldom fit anyway.
const MAX_FILES: usize = 200;
/// A survey may hold a header for each file, so it weighs its files times its columns.
const MAX_WEIGHT: u64 = 20_000;
const LIFETIME: Duration = Duration::from_secs(300);

static SURVEYS: LazyLock<Cache<SurveyKey, Findings>> = LazyLock::new(|| {
    Cache::builder()
        .eviction_policy(EvictionPolicy::lru())
        .max_capacity(MAX_WEIGHT)
        .weigher(|key: &SurveyKey, findings: &Findings| {
            let cells = key.file_count.saturating_mul(findings.layout.columns.len());
            u32::try_from(cells).unwrap_or(u32::MAX).max(1)
        })
        .time_to_live(LIFETIME)
        .build()
});

/// What a survey says of its files.
#[derive(Clone)]
pub struct Findings {
    pub format: Format,
    pub layout: StoredLayout,
    pub notes: Vec<String>,
    pub is_plain: bool,
    pub has_folder_columns: bool,
}

#[derive(PartialEq, Eq, Hash)]
pub struct SurveyKey {
    digest: [u8; 32],
    file_count: usize,
}

impl SurveyKey {
    /// `None` if the survey is not worth keeping, or the store cannot identify the files.
    ///
    /// It must be made before the survey, so that a change during that leaves it matching nothing.
    pub async fn of(files: &CallerStore, data: &Dataset, found: &[FileStatus]) -> Option<Self> {
        let bytes: u64 = found.iter().map(|file| file.length).sum();
        if bytes < MIN_BYTES || found.len() > MAX_FILES {
            return None;
        }
        let identity =
            howdah_store::identify(&*files.store, &files.caller, &data.path).await.ok()?;
        let mut digest = Sha256::new();
        digest.update(serde_json::to_vec(&(&files.caller, data, identity)).ok()?);
        // The listing is older than the identity, and has the files' rights too.
        for FileStatus { path, length, modified, id, owner, group, permission, .. } in found {
            let listed = (path, length, modified, id, owner, group, permission);
            digest.update(serde_json::to_vec(&listed).ok()?);
        }
        Some(Self { digest: digest.finalize().into(), file_count: found.len() })
    }

    pub fn find(&self) -> Option<Findings> {
        SURVEYS.get(self)
    }

    pub fn keep(self, findings: Findings) {
        SURVEYS.insert(self, findings);
    }
}
