//! Templates and expressions, on MiniJinja.

mod chains;
mod context;
mod environment;
mod fill;
mod scope;
mod trial;

pub(crate) use chains::{Syntax, check_chains};
pub(crate) use fill::{expression, names_in, names_in_expression};
pub use scope::{Scope, StepFacts};
