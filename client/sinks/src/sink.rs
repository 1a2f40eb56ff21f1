//! What every destination can do.

use std::collections::BTreeSet;

use async_trait::async_trait;
use howdah_common::{Column, Error, Kind, Result, StorePath};
use howdah_pipeline::Destination;
use serde::{Deserialize, Serialize};

use crate::Rows;

/// The layout of what sinks keep beside the data. A higher one is refused untouched.
pub(crate) const FORMAT: u64 = 1;

/// One partition of one result, in one destination.
///
/// Invariant: readers see the whole of one version. Nothing that Howdah did not create is
/// replaced or deleted.
#[async_trait]
pub trait Sink: Send + Sync {
    /// Where readers find the result, for people. It holds no secret.
    fn location(&self) -> String;

    /// Fails if the result's place is taken by something that is not ours.
    async fn state(&self) -> Result<State>;

    /// Loads a new version where no reader looks, and returns its number of rows. After a failure
    /// or a crash, [`Sink::discard`] removes what is left.
    ///
    /// A sink whose format can change a value reads the version back as its readers will, and fails
    /// unless they would get these very rows.
    async fn stage(&self, version: u64, rows: &Rows) -> Result<u64>;

    /// The rows that a version holds now, where others could have changed them unnoticed.
    async fn count(&self, _version: u64) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Finds what would stop a switch to a staged version, and changes nothing that readers see.
    async fn try_switch(&self, version: u64) -> Result<Trial> {
        self.state().await?.require(version).map(|()| Trial::Passed)
    }

    /// Shows readers a staged version, in one step, unless the sink has seen a higher fence.
    /// Repeating it is harmless. A version that the sink has lost gives [`Kind::NotFound`].
    ///
    /// Call `stall("switching")` just before that step, so that the tests can try the fence.
    async fn switch(&self, to: Pointer) -> Result<Switch>;

    /// Removes a version, whole or partial. The live one is left alone.
    async fn discard(&self, version: u64) -> Result<()>;

    /// What it keeps in the gateway's store, where files have owners.
    async fn in_store(&self) -> Result<Option<InStore>> {
        Ok(None)
    }

    /// Gives the table that it is part of to `to`, if there is one and it is `from`'s. Says whether it did.
    async fn give_table(&self, _from: &str, _to: &str) -> Result<bool> {
        Ok(false)
    }

    /// The live row with this key, as a JSON object.
    async fn get(&self, _key: &str) -> Result<Option<String>> {
        Err(Error::unsupported("this result has no keys to look up")
            .hint(format!("read it from {}", self.location())))
    }

    /// The live rows that hold every phrase, best first, as JSON objects.
    async fn search(&self, _phrases: &[String], _limit: usize) -> Result<Vec<String>> {
        Err(not_searchable())
    }
}

/// One partition's paths in the store.
#[derive(Clone, Debug)]
pub struct InStore {
    /// The folder of its versions.
    pub versions: StorePath,
    /// The file that readers open, if it is not among them.
    pub file: Option<StorePath>,
    /// The highest folder that may have been made for it.
    pub top: StorePath,
}

/// All that is needed to find a version again, long after its pipeline has changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub destination: Destination,
    /// Empty when the result has only one.
    pub partition: String,
    /// A name from `[connections]`, or [`crate::EMBEDDED`].
    pub connection: String,
    pub columns: Vec<Column>,
}

impl Target {
    /// Whether those who read one of these versions of a result would see a switch to the other.
    pub fn shares_readers_with(&self, other: &Self) -> bool {
        self.connection == other.connection
            && match (&self.destination, &other.destination) {
                (Destination::Hive(ours), Destination::Hive(theirs)) => ours.table == theirs.table,
                (Destination::Table(ours), Destination::Table(theirs)) => {
                    ours.schema == theirs.schema
                }
                _ => true,
            }
    }

    pub fn is_in_home(&self) -> bool {
        is_in_home(&self.destination, &self.connection)
    }

    /// The result's name, followed by its partition if it has one.
    pub(crate) fn label(&self, separator: char) -> String {
        match (self.destination.name(), self.partition.as_str()) {
            (name, "") => name.into(),
            (name, partition) => format!("{name}{separator}{partition}"),
        }
    }
}

pub(crate) fn is_in_home(destination: &Destination, connection: &str) -> bool {
    connection == crate::EMBEDDED
        && matches!(destination, Destination::Kv(_) | Destination::Index(_))
}

/// A decision to show a version. Each later decision has a higher fence, a rollback included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pointer {
    pub fence: u64,
    pub version: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    pub live: Option<Pointer>,
    /// The versions that are whole, and so can be switched to.
    pub versions: BTreeSet<u64>,
}

impl State {
    pub fn fence(&self) -> u64 {
        self.live.map_or(0, |live| live.fence)
    }

    pub(crate) fn is_live(&self, version: u64) -> bool {
        self.live.is_some_and(|live| live.version == version)
    }

    /// Whether a switch still has to be made. Each sink checks the fence again as it switches.
    pub(crate) fn admits(&self, to: Pointer) -> Result<bool> {
        if self.fence() > to.fence {
            return Ok(false);
        }
        self.require(to.version).map(|()| true)
    }

    pub(crate) fn require(&self, version: u64) -> Result<()> {
        if self.versions.contains(&version) { Ok(()) } else { Err(lost(version)) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trial {
    Passed,
    /// A reader holds a lock that the switch needs. It may pass later.
    Busy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    Done,
    /// A later decision got there first, and nothing was changed.
    Overtaken,
}

pub(crate) fn lost(version: u64) -> Error {
    Error::not_found(format!("the sink no longer holds the whole of version {version}"))
        .hint("redo the run's publish step to load it again")
}

pub(crate) fn nothing_live(location: &str) -> Error {
    Error::not_found(format!("nothing is live in {location}"))
        .hint("if it was emptied, redo the last run's publish step")
}

pub(crate) fn not_ours(what: impl std::fmt::Display) -> Error {
    Error::new(Kind::AlreadyExists, format!("{what} exists, and this result did not create it"))
        .hint("Howdah replaces only what it created: move that away, or publish elsewhere")
}

pub(crate) fn not_searchable() -> Error {
    Error::unsupported("only an `index` result can be searched")
        .hint("`howdah result list` shows each result's kind")
}
