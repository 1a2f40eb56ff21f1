//! The `hive` sink: one partition of a catalog table, embedded or in Hive. Versions rest in
//! `_howdah` inside the table's folder, written by the engine in the table's own format, and the
//! switch sets the partition's location.
//!
//! The catalog has no compare-and-swap, so the fence is the gateway's: a switch is a job whose
//! request key is its mark, and a later switcher first kills every earlier mark's key.

mod columns;
mod read_back;
mod shape;
mod sink;

pub(crate) use sink::DRIVER;
