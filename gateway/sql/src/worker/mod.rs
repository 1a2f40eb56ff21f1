//! Keeps queries and decoders out of the gateway. Each runs in a worker, which is this same binary
//! and does one thing at a time, so that whatever it does to its process harms nothing else.
//!
//! Invariant: a worker ends with its gateway.
//! Invariant: a worker changes nothing that lasts until the gateway agrees, and from then to the
//! end of that statement it is not killed for a stop or for another's sake.

mod budget;
mod child;
mod ending;
mod process;
mod protocol;
mod tables;

pub use budget::{MemoryBudget, MemoryVerdict, Seat};
pub use child::{WorkerData, serve};
pub use process::{Worker, Workers};
pub use protocol::{JobOrder, Order, WorkerMessage, WorkerReply};
pub use tables::WorkerTables;
