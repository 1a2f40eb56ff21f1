//! One module for each command, or family of commands.

mod apply;
pub mod check;
pub mod daemon;
pub mod doctor;
pub mod fs;
pub mod init;
pub mod jar;
pub mod job;
pub mod mend;
pub mod pipeline;
pub mod result;
pub mod run;
pub mod sql;
pub mod status;
pub mod streaming;
pub mod submit;
pub mod token;
pub mod worker;
