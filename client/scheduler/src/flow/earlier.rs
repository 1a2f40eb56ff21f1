//! The steps that come before an attempt, directly or not, as they were when it started.

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

use howdah_pipeline::{PREVIOUS, Scope};

use super::{Flow, RunDefinition, StepRecord, scopes::RunRecords};

pub(crate) struct Earlier {
    plan: Arc<RunDefinition>,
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
            plan: self.plan.clone(),
            position,
            records: self.steps.clone(),
            ancestors: OnceLock::new(),
            previous: None,
        }
    }
}

impl Earlier {
    /// `name` is the one that the attempt's own file gives the step.
    pub fn get(&self, name: &str) -> Option<&StepRecord> {
        let previous = self.previous.as_ref().filter(|_| name == PREVIOUS);
        previous.or_else(|| self.at(self.plan.pipeline.position_from(self.position, name)?))
    }

    pub fn at(&self, position: usize) -> Option<&StepRecord> {
        let is_direct =
            self.plan.pipeline.steps[self.position].after.binary_search(&position).is_ok();
        (is_direct || self.ancestors().contains(&position)).then(|| &*self.records[position])
    }

    /// That of any step of the run, as far as it is known.
    pub fn scope_of(&self, position: usize) -> Scope {
        RunRecords { plan: &self.plan, records: &self.records }.scope_at_best(position)
    }

    pub fn records(&self) -> impl Iterator<Item = &StepRecord> + Send {
        self.ancestors().iter().map(|at| &*self.records[*at]).chain(&self.previous)
    }

    /// Those that [`Self::get`] takes.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let pipeline = &self.plan.pipeline;
        let own = self.ancestors().iter().filter_map(|at| {
            let name = pipeline.steps[*at].own_name();
            (pipeline.position_from(self.position, name) == Some(*at)).then_some(name)
        });
        own.chain(self.previous.as_ref().map(|_| PREVIOUS))
    }

    fn ancestors(&self) -> &BTreeSet<usize> {
        self.ancestors.get_or_init(|| {
            let mut ancestors = self.plan.pipeline.with_ancestors(self.position);
            ancestors.remove(&self.position);
            ancestors
        })
    }
}
