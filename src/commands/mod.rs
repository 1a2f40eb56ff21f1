//! One module for each command, or family of commands.

mod apply;
mod backfill;
pub mod cancel;
pub mod check;
pub mod daemon;
pub mod doctor;
mod doctor_hive;
pub mod fs;
pub mod init;
pub mod jar;
pub mod job;
pub mod logs;
pub mod mark;
pub mod pipeline;
pub mod redo;
pub mod render;
pub mod result;
pub mod run;
mod spark;
pub mod sql;
pub mod status;
pub mod streaming;
pub mod submit;
pub mod token;
mod trigger;
pub mod worker;
