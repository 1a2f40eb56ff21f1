//! The applications that shell jobs start themselves, with `hadoop`, `spark-submit` and the like.
//!
//! Invariant: a script never gets the gateway's Kerberos ticket, only its owner's own tokens.
//! Invariant: a script that has shown no sign of an application does not wait for YARN.

mod follow;
mod for_scripts;
mod tokens;

pub use for_scripts::YarnForScripts;
