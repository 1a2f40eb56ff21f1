//! The kinds of step. Each is a file here, and a line in the list below.

mod fs;
mod jar;
mod mapreduce;
mod publish;
mod shell;
mod sql;
#[cfg(test)]
mod toy;
mod upload;
mod verify;
mod wait;

pub use fs::{Chmod, FromTo, FsOperation};
pub use publish::Publish;
pub use upload::Upload;
pub use verify::{Assertion, Bounds, Change, Verify, percentage};
pub use wait::{Range, Wait};

crate::step_keys::step_keys! {
    upload: upload::Upload,
    mapreduce: mapreduce::MapReduce,
    jar: jar::Jar,
    sql: sql::Sql,
    shell: shell::Shell,
    fs: crate::List<fs::FsOperation>,
    wait: wait::Wait,
    verify: verify::Verify,
    publish: publish::Publish,
    #[cfg(test)]
    toy: toy::Toy,
}
