//! The way in to all that is done with results. Each other file here adds its own methods.

use std::ops::Deref;

use howdah_common::Result;
use howdah_sinks::{Sink, SinkTarget};

use crate::Scheduler;

#[derive(Clone)]
pub(crate) struct Results(pub Scheduler);

impl Deref for Results {
    type Target = Scheduler;

    fn deref(&self) -> &Scheduler {
        &self.0
    }
}

impl Results {
    /// With `owner`'s rights.
    pub(super) fn sink(&self, target: &SinkTarget, owner: &str) -> Result<Box<dyn Sink>> {
        self.settings.sinks.open(target, owner, &self.gateway_for(owner))
    }
}
