//! What a script tells the gateway, so that its worker can be killed safely.

use howdah_common::Result;
use serde::{Deserialize, Serialize};

/// Whoever may kill the process. The methods block, briefly.
pub trait Overseer: Send + Sync {
    /// The script can go on from here in another process.
    fn reached(&self, checkpoint: Checkpoint) -> Result<()>;

    /// Comes before whatever a second run of the statement would find changed. It does not return
    /// if the work is to end.
    fn before_change(&self) -> Result<()>;
}

/// The session before a statement. The gateway keeps it in memory.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Where that statement starts, unless it is the only one.
    pub line: Option<usize>,
    /// The session as JSON, which the gateway has no need to read.
    pub state: String,
}
