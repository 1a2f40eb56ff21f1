//! The kinds of step. Each is a file here, and a line in the list below.

mod call;
mod fs;
mod jar;
mod mapreduce;
mod notify;
mod publish;
mod shell;
mod spark;
mod sql;
#[cfg(test)]
mod toy;
mod upload;
mod verify;
mod wait;

pub use call::Call;
pub(crate) use call::CalledFile;
pub use fs::{Chmod, FromTo, FsOperation};
pub use notify::Notify;
pub use publish::Publish;
pub use upload::Upload;
pub use verify::{Assertion, Bounds, Change, Verify, percentage};
pub use wait::{Range, Wait};

crate::step_keys::step_keys! {
    upload: upload::Upload,
    mapreduce: mapreduce::MapReduce,
    jar: jar::Jar,
    spark: spark::Spark,
    sql: sql::Sql,
    shell: shell::Shell,
    fs: crate::List<fs::FsOperation>,
    wait: wait::Wait,
    verify: verify::Verify,
    publish: publish::Publish,
    call: call::Call,
    notify: notify::Notify,
    #[cfg(test)]
    toy: toy::Toy,
}

impl StepKeys {
    /// As they are written below the key `call`.
    pub(crate) fn call_params(&self) -> Option<serde_json::Value> {
        let call = self.call.as_ref().filter(|call| !call.params.is_empty())?;
        Some(serde_json::json!({ "params": call.params }))
    }
}
