//! What a step's result was made from, as it is stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Reason;

/// Every value is a digest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fingerprint {
    pub(super) written: String,
    pub(super) rendered: String,
    /// By the path that the step gives.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) files: BTreeMap<String, String>,
    /// By the name that a template would give.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) values: BTreeMap<String, String>,
    /// The attempts that it came after.
    pub(super) inputs: String,
}

impl Fingerprint {
    /// A change to the step itself, whatever has become of those before it.
    pub(super) fn own_change(&self, now: &Self) -> Option<Reason> {
        if self.written != now.written {
            return Some(Reason::Edited);
        }
        let value = first_difference(&self.values, &now.values).map(Reason::ValueChanged);
        value.or_else(|| first_difference(&self.files, &now.files).map(Reason::FileChanged))
    }

    pub(super) fn change(&self, now: &Self) -> Option<Reason> {
        self.own_change(now)
            .or_else(|| (self.inputs != now.inputs).then_some(Reason::InputsChanged))
            .or_else(|| (self.rendered != now.rendered).then_some(Reason::RendersOtherwise))
    }
}

fn first_difference(
    then: &BTreeMap<String, String>,
    now: &BTreeMap<String, String>,
) -> Option<String> {
    then.keys().chain(now.keys()).find(|key| then.get(*key) != now.get(*key)).cloned()
}
