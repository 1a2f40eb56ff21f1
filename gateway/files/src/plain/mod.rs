//! Plain HTTP, at `/files`.

mod conditions;
mod delete;
mod digest;
mod dispatch;
mod download;
mod folder;
mod range;
mod refusals;
mod resumable;
mod upload;

pub use self::{dispatch::serve, resumable::ResumableUploads};
