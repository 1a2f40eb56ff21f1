//! Single values, as Hive converts and prints them.

mod arrays;
mod cast;
mod datum;
pub mod decimal;
mod entries;
mod print;
pub mod time;

pub use arrays::{Builder, ColumnValues, conform};
pub use cast::{cast, parse_day, parse_double, parse_integer};
pub use datum::Value;
pub use entries::MapEntries;
pub use print::Json;
