//! The contract of the work that the scheduler does itself.

use async_trait::async_trait;
use howdah_common::Result;

use super::TaskContext;
use crate::Outcome;

/// Does one step, and knows nothing of the steps around it.
///
/// A task is called again for the same attempt after a takeover, and after it returns
/// [`howdah_common::Kind::Unavailable`]. So it acts through its context, or in ways that are safe
/// to repeat.
#[async_trait]
pub(crate) trait OwnTask: Sync {
    async fn run(&self, context: &TaskContext) -> Result<Outcome>;
}
