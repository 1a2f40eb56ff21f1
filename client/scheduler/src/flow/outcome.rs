//! What an attempt that succeeded leaves behind. It is stored as JSON, so fields are only added.

use std::collections::BTreeMap;

use howdah_common::{Dataset, StorePath};
use howdah_pipeline::Counters;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{CheckFinding, Copied, DataIdentity};

/// What an attempt that succeeded leaves behind.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Outcome {
    pub result: Option<Dataset>,
    pub rows: Option<u64>,
    /// What its program wrote to `$HOWDAH_OUTPUTS`, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<String, String>,
    /// Hadoop's, by group and then by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: Counters,
    /// A few words for a list of steps.
    pub summary: Option<String>,
    /// Anything more, in a shape of the step's kind.
    #[schemars(with = "Value")]
    pub details: OutcomeDetails,
    /// Commands that show what the step made.
    pub next_commands: Vec<String>,
    /// The copy that the step's `output` got.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<DataIdentity>,
    /// What an `fs` step's copies and moves brought where, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<Copied>,
    /// Which of a `publish` step's results readers did not get, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passed_over: Option<String>,
    /// Whether a round met its `until`.
    pub converged: bool,
}

impl Outcome {
    /// Whether a `publish` left any of its results in this state.
    pub(crate) fn has_result_that_is(&self, state: PublishState) -> bool {
        let OutcomeDetails::Publish { results } = &self.details else { return false };
        results.iter().any(|result| result.state == state)
    }

    /// The files that a `verify` passed.
    pub(crate) fn verified_data(&self) -> Option<DataIdentity> {
        let OutcomeDetails::Verify { data, .. } = &self.details else { return None };
        Some(DataIdentity {
            path: data.path.clone(),
            digest: data.digest.clone().unwrap_or_default(),
        })
    }
}

/// The JSON has no tag, so each kind must have a key that those before it lack.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(untagged)]
pub enum OutcomeDetails {
    #[default]
    None,
    Publish {
        results: Vec<PublishedResult>,
    },
    Verify {
        data: VerifiedData,
        checks: Vec<CheckFinding>,
    },
    /// What a later Howdah wrote, which is passed on as it is.
    Unknown(Value),
}

/// What a `publish` did with one of its results.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PublishedResult {
    pub name: String,
    /// Such as `kv` or `file`.
    pub kind: String,
    pub partition: Option<String>,
    pub state: PublishState,
    pub version: Option<i64>,
    pub location: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PublishState {
    Live,
    /// Kept but not live, since a person holds the result.
    Held,
    /// Not kept, since a later slot has been published.
    Outdated,
    /// One of a later Howdah, which must not hide the states of the results beside it.
    #[serde(other)]
    Unknown,
}

/// The files that were checked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VerifiedData {
    path: StorePath,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
    /// What version 0.1.0 recorded in place of a digest.
    #[serde(flatten)]
    measures: Map<String, Value>,
}

impl From<DataIdentity> for VerifiedData {
    fn from(DataIdentity { path, digest }: DataIdentity) -> Self {
        Self { path, digest: Some(digest), measures: Map::new() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Also asserts that the details are written again as they were.
    fn read(details: Value) -> Outcome {
        let stored = json!({ "details": details }).to_string();
        let outcome: Outcome = serde_json::from_str(&stored).unwrap();
        assert_eq!(serde_json::to_string(&outcome.details).unwrap(), details.to_string());
        outcome
    }

    #[test]
    fn a_verify_of_any_release_names_its_files() {
        let checks = json!([{
            "name": "rows", "level": "fail", "passed": true, "expected": "at least 10",
            "actual": "36", "value": 36.0, "samples": [],
        }]);
        let first_release = json!({"path": "/a", "files": 1, "bytes": 867, "modified": null});
        for (data, digest) in [(json!({"path": "/a", "digest": "f0"}), "f0"), (first_release, "")] {
            let verified = read(json!({"data": data, "checks": checks})).verified_data().unwrap();
            assert_eq!((verified.path.as_str(), verified.digest.as_str()), ("/a", digest));
        }
    }

    #[test]
    fn a_publish_says_what_became_of_each_result() {
        let outcome = read(json!({"results": [{
            "name": "words", "kind": "kv", "partition": null, "state": "held", "version": 2,
            "location": "embedded kv",
        }]}));
        assert!(outcome.has_result_that_is(PublishState::Held));
        assert!(!outcome.has_result_that_is(PublishState::Outdated));
        assert_eq!(outcome.verified_data(), None);
    }

    #[test]
    fn other_details_are_passed_on() {
        assert!(matches!(read(Value::Null).details, OutcomeDetails::None));
        assert!(matches!(read(json!({"splits": 4})).details, OutcomeDetails::Unknown(_)));
    }
}
