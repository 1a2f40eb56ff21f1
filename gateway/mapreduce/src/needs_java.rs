//! The refusal of what only Hadoop itself can run.

use howdah_common::Error;

pub fn needs_java(what: impl std::fmt::Display) -> Error {
    Error::unsupported(format!("{what} needs Java, which the embedded engine does not run"))
        .hint("use the cluster engine: set `conf_dir` under `[hadoop]` in howdah.toml")
}
