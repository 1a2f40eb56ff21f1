//! The web console. Its pages are the plain ES modules in `assets/`, and all that they know comes
//! from `/api/v1`. This crate serves them, and turns a browser's cookie into its token.

mod assets;
mod editor;
mod rewrite;
mod router;
mod sessions;
mod sign_in;

pub use router::router;
pub use sign_in::Invitation;
