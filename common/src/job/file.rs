//! The files that are sent with a job.

use serde::{Deserialize, Serialize};

use crate::{Error, Result, StorePath};

/// A file that is put in the job's working folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobFile {
    /// Its name there: one part, with no `/`.
    pub name: String,
    pub source: FileSource,
}

impl JobFile {
    /// Hadoop and Spark put the name into a URI without escaping it.
    pub fn check_name_for_yarn(&self) -> Result<()> {
        let is_allowed = |c: char| c.is_alphanumeric() || "-_.+=@~".contains(c);
        match self.name.chars().find(|&c| !is_allowed(c)) {
            Some(c) => Err(Error::invalid(format!(
                "Hadoop cannot ship a file named `{}`, because of the {c:?}",
                self.name
            ))
            .hint("rename it, with letters, digits and `-_.+=@~`")),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileSource {
    /// For small files, such as scripts.
    Inline(#[serde(with = "as_base64")] Vec<u8>),
    Store(StorePath),
}

mod as_base64 {
    use base64::{Engine, prelude::BASE64_STANDARD};
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
