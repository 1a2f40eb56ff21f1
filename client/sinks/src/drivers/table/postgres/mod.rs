//! The `table` sink in PostgreSQL. The view keeps its grants, and the views built on it.

mod copy;
mod errors;
mod sink;

pub(crate) use sink::DRIVER;
