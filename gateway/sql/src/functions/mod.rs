//! Hive's operators and functions, with Hive's rules for their types.
//!
//! DataFusion's own are used only where they give Hive's answer for every input.
//! Invariant: every function is compared with Hive by the queries under `tests/hive`.

mod aggregates;
mod arithmetic;
mod calls;
mod casts;
mod coercion;
mod collections;
mod conditions;
mod date_pattern;
mod dates;
mod encodings;
mod formatting;
mod generators;
mod guards;
mod intermediate;
mod java_regex;
mod json;
mod library;
mod math;
mod moving;
mod patterns;
mod scalar;
mod text;
mod typed;

pub use aggregates::{Aggregation, aggregate, ranking, sum_of_distinct_text};
pub use arithmetic::number;
pub use calls::{Environment, call, call_in};
pub use coercion::{common_type, unify};
pub use collections::field;
pub use conditions::{case, comparable_as_keys};
pub use dates::add_interval;
pub use generators::generate;
pub use guards::{refusing_late_values, refusing_null_keys};
pub use intermediate::unguarded;
pub use library::{AGGREGATES, GENERATORS, RANKINGS, names};
pub use moving::moving_aggregate;
pub use typed::Typed;
