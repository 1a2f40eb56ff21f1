//! Where one partition of a result is published. It is stored with each version.

use howdah_common::{Column, Error};
use howdah_pipeline::Destination;
use serde::{Deserialize, Serialize};

/// All that is needed to find a version again, long after its pipeline has changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SinkTarget {
    pub destination: Destination,
    /// Empty when the result has only one.
    pub partition: String,
    /// A name from `[connections]`, or [`crate::EMBEDDED`].
    pub connection: String,
    pub columns: Vec<Column>,
}

impl SinkTarget {
    /// Whether those who read one of these versions of a result would see a switch to the other.
    pub fn shares_readers_with(&self, other: &Self) -> bool {
        self.connection == other.connection
            && self.destination.keys().namespace() == other.destination.keys().namespace()
    }

    /// The result's name, followed by its partition if it has one.
    pub(crate) fn label(&self, separator: char) -> String {
        match (self.destination.name(), self.partition.as_str()) {
            (name, "") => name.into(),
            (name, partition) => format!("{name}{separator}{partition}"),
        }
    }

    /// For a driver that is opened with the keys of another kind than its own.
    pub(crate) fn wrong_kind(&self) -> Error {
        Error::internal(format!("a driver of `{}` sinks takes other keys", self.destination.kind()))
    }
}
