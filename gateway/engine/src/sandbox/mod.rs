//! Keeps a user's program from the gateway's secrets, its processes and other jobs' folders.
//!
//! Landlock stops signals and tracing, and decides which files open. It can only grant a folder
//! with all below it, so to hide a path it must withhold the folders above: nothing new can be made
//! directly in those. Where the system allows a mount namespace, hidden paths are covered up
//! instead, and Landlock keeps the covers on.
//!
//! Deliberately absent: limits on the network, on memory and on CPU.

mod confine;
#[cfg(target_os = "linux")]
mod covers;
#[cfg(target_os = "linux")]
mod enter;
#[cfg(target_os = "linux")]
mod grants;
mod rules;
#[cfg(target_os = "linux")]
mod system_calls;

pub use confine::OwnFolders;
pub use rules::{PathAccess, Sandbox};
