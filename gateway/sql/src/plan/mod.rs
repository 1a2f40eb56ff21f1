//! Turns queries into DataFusion's plans, resolving names and types by Hive's rules.
//!
//! DataFusion's own SQL is never used, so a query can reach only the tables that it is handed.
//! Invariant: names are resolved first. Planning asks no catalog, and reads no file.
//! Invariant: every column of a plan has a name of its own, which the user never sees.

mod expression;
mod grouping;
mod names;
mod planner;
mod query;
mod relation;
mod resolved;
mod select;
mod source;
mod window;
mod window_passes;

pub use names::{names_in_query, names_in_view};
pub use planner::Options;
pub use query::{PlannedQuery, plan, plan_view};
pub use relation::Relation;
pub use resolved::{LateColumns, Readable, ResolvedNames, ResolvedView, TablePart};
