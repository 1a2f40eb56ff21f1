//! Templates and expressions, on MiniJinja.

mod chains;
mod context;
mod environment;
mod file_tests;
mod fill;
mod found;
mod meaning;
mod scope;
mod trial;

pub(crate) use chains::{Syntax, check_chains};
pub use file_tests::{FileQuestion, FileTest};
pub(crate) use fill::{expression, names_in, names_in_expression};
pub use found::{Answers, Found};
pub(crate) use meaning::{HANDED_ON, as_number, as_yes_or_no, reread};
pub use scope::{Counters, Scope, StepFacts};
