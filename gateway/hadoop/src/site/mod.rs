//! The cluster's own configuration, read as Hadoop reads it.

mod addresses;
mod properties;
pub mod xml;

pub use self::{
    addresses::NameService,
    properties::{HadoopSite, first_variable},
};
