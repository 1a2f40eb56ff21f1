//! An embedded `kv` or `index` lives in one home, so schedulers on other homes must leave it alone.

use howdah_common::{Error, Result};
use howdah_sinks::{SinkState, SinkTarget, Sinks};

use super::handle::Results;

impl Results {
    /// Whether this is an embedded sink whose versions some other home may hold.
    pub(super) fn may_be_elsewhere(&self, target: &SinkTarget, state: &SinkState) -> bool {
        self.database.is_shared()
            && Sinks::is_kept_in_a_home(target)
            && *state == SinkState::default()
    }

    /// Refuses to use the embedded sink `name` while a scheduler on another home has the database.
    pub async fn require_one_home(&self, name: &str) -> Result<()> {
        if self.has_other_homes().await? {
            return Err(refusal(name, "several schedulers share this database"));
        }
        Ok(())
    }

    pub(super) async fn has_other_homes(&self) -> Result<bool> {
        Ok(self.database.is_shared() && self.lease.has_other_homes(&self.database).await?)
    }
}

pub(super) fn kept_elsewhere(name: &str) -> Error {
    refusal(name, "its versions are not in this scheduler's home")
}

fn refusal(name: &str, cause: &str) -> Error {
    Error::invalid(format!("`{name}` is embedded, so it lives in one home, and {cause}"))
        .hint("give the sink a `connection` to Redis or OpenSearch, or run schedulers on one home")
}
