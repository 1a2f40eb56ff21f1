//! What a statement reads, and whether it was changed under the statement.
//!
//! Invariant: a query sees each table as it was before a change or after it, never in between.

use std::{
    collections::BTreeSet,
    sync::{Mutex, MutexGuard, PoisonError},
};

use howdah_common::{Error, Kind, Result, StorePath};
use howdah_store::{ChangeWatch, Gate, Lock};

/// A statement that has been overtaken this often plans while changes wait.
const TRIES_BEFORE_HOLDING: u32 = 2;

#[derive(Default)]
pub struct Reads(Mutex<Watched>);

#[derive(Default)]
struct Watched {
    watch: Option<ChangeWatch>,
    folders: BTreeSet<StorePath>,
    changes_held: Option<Lock>,
}

impl Reads {
    fn state(&self) -> MutexGuard<'_, Watched> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Call it before the statement looks up any table.
    pub async fn begin(&self, gate: &Gate, earlier_tries: u32) -> Result<()> {
        self.finish();
        let changes_held = match earlier_tries {
            0 => None,
            1..TRIES_BEFORE_HOLDING => {
                gate.settle().await?;
                None
            }
            _ => Some(gate.hold_still().await?),
        };
        *self.state() =
            Watched { watch: Some(gate.watch()?), folders: BTreeSet::new(), changes_held };
        Ok(())
    }

    pub fn note<'a>(&self, folders: impl IntoIterator<Item = &'a StorePath>) {
        self.state().folders.extend(folders.into_iter().cloned());
    }

    /// Call it once the files have been listed. From then on, one that goes fails its read.
    pub fn check_listed(&self) -> Result<()> {
        self.state().changes_held = None;
        if self.were_changed()? {
            return Err(Error::new(
                Kind::Conflict,
                "its tables kept changing while they were read",
            )
            .hint("run it again; the gateway's log names a change that cannot be undone"));
        }
        Ok(())
    }

    pub fn were_changed(&self) -> Result<bool> {
        let state = self.state();
        state.watch.as_ref().map_or(Ok(false), |watch| watch.has_seen_change(&state.folders))
    }

    /// Nothing more is read, so no change is a reason to start again.
    pub fn finish(&self) {
        *self.state() = Watched::default();
    }
}
