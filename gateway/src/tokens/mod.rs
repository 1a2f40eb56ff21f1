//! Tokens, and the callers that they stand for.

mod cache;
mod issuer;
mod job;
mod standing;
#[cfg(test)]
mod tests;

pub use self::{
    issuer::{IssuedToken, TokenClaim, Tokens},
    job::JobSignIn,
};
