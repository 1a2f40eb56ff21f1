//! The one list of the kinds of job.

use std::{
    any::Any,
    ops::{Deref, DerefMut},
};

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use super::{
    import::ImportJob, jar::JarJob, kind::JobKind, shell::ShellJob, spark::SparkJob, sql::SqlJob,
    streaming::StreamingJob,
};
use crate::{Error, Result};

macro_rules! job_kinds {
    ($($variant:ident($kind:ty),)+) => {
        /// A job of any kind. It has the methods of [`JobKind`].
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, IntoStaticStr)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        #[non_exhaustive]
        pub enum Work {
            $($variant($kind),)+
        }

        impl Work {
            /// The exhaustive match that other crates cannot write: `T` must take every kind.
            /// Hidden, since each new kind adds a bound.
            #[doc(hidden)]
            pub fn convert<T>(self) -> T
            where
                $(T: From<$kind>,)+
            {
                match self {
                    $(Self::$variant(job) => job.into(),)+
                }
            }
        }

        impl Deref for Work {
            type Target = dyn JobKind;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$variant(job) => job,)+
                }
            }
        }

        impl DerefMut for Work {
            fn deref_mut(&mut self) -> &mut Self::Target {
                match self {
                    $(Self::$variant(job) => job,)+
                }
            }
        }
    };
}

job_kinds! {
    Streaming(StreamingJob),
    Jar(JarJob),
    Sql(SqlJob),
    Shell(ShellJob),
    Import(ImportJob),
    Spark(SparkJob),
}

impl Work {
    /// Its name in JSON and in a job's status, such as `streaming`.
    pub fn kind(&self) -> &'static str {
        self.into()
    }

    pub fn is<K: JobKind>(&self) -> bool {
        self.as_any().is::<K>()
    }

    /// For an engine, which is only given the kinds that it takes.
    pub fn downcast<K: JobKind>(&self) -> Result<&K> {
        self.as_any().downcast_ref().ok_or_else(|| {
            Error::internal(format!("an engine was given a {} job, not its own kind", self.kind()))
        })
    }

    fn as_any(&self) -> &dyn Any {
        &**self
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_job_is_stored_under_the_name_of_its_kind_and_is_of_no_other() {
        let stored = json!({"shell": {"script": "true", "env": {}, "files": []}});
        let work: Work = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(json!(work), stored);
        assert_eq!(work.kind(), "shell");
        assert_eq!(work.downcast::<ShellJob>().unwrap().script, "true");
        assert!(work.is::<ShellJob>() && !work.is::<SqlJob>());
        assert!(work.downcast::<SqlJob>().unwrap_err().message.contains("a shell job"));
    }
}
