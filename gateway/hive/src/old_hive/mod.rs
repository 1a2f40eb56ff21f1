//! Parquet for Hive before 4.0, which reads fewer of its types, and counts days in its own ways.

mod clock;
mod footers;
mod inexact;
mod int96;
mod leaves;

pub use clock::{OldClock, require_unshifted};
pub use footers::{has_old_dates, is_misread};
pub use inexact::has_first_second;
pub use int96::Int96Copy;
