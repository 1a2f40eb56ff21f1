//! Whole-product tests, which drive the real binary. They share one test program, since each
//! takes long to link.

#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod access;
mod console;
mod destroying;
mod files;
mod fs;
mod harness;
mod jobs;
mod mapreduce;
mod needs_hadoop;
mod needs_hive;
mod needs_matrix;
mod needs_mounts;
mod needs_observer;
mod needs_root;
mod needs_secure_kms;
mod needs_spark;
mod needs_transports;
mod network;
mod pipelines;
mod released;
mod sinks;
mod spark;
mod sql;
mod thrift;
mod users;
