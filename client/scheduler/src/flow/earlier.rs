//! The steps that come before an attempt, directly or not, as they were when it started.

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

use howdah_pipeline::{PREVIOUS, Pipeline};

use super::{Flow, StepRecord};

pub(crate) struct Earlier {
    pipeline: Arc<Pipeline>,
    position: usize,
    /// Those of all the run's steps.
    records: Vec<Arc<StepRecord>>,
    /// Found only if asked for: most attempts read just the steps that they name.
    ancestors: OnceLock<BTreeSet<usize>>,
    /// The round before.
    pub previous: Option<StepRecord>,
}

impl Flow {
    pub fn earlier(&self, position: usize) -> Earlier {
        Earlier {
            pipeline: self.plan.pipeline.clone(),
            position,
            records: self.steps.clone(),
            ancestors: OnceLock::new(),
            previous: None,
        }
    }
}

impl Earlier {
    pub fn get(&self, name: &str) -> Option<&StepRecord> {
        self.previous.as_ref().filter(|_| name == PREVIOUS).or_else(|| {
            let at = self.pipeline.position(name)?;
            let is_direct = self.pipeline.steps[self.position].after.binary_search(&at).is_ok();
            (is_direct || self.ancestors().contains(&at)).then(|| &*self.records[at])
        })
    }

    pub fn records(&self) -> impl Iterator<Item = &StepRecord> + Send {
        self.ancestors().iter().map(|at| &*self.records[*at]).chain(&self.previous)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let steps = self.ancestors().iter().map(|at| self.records[*at].name.as_str());
        steps.chain(self.previous.as_ref().map(|_| PREVIOUS))
    }

    fn ancestors(&self) -> &BTreeSet<usize> {
        self.ancestors.get_or_init(|| {
            let mut ancestors = self.pipeline.with_ancestors(self.position);
            ancestors.remove(&self.position);
            ancestors
        })
    }
}
