//! Which `verify` steps guard a `publish`: those that read any of its files, by whatever name.

use howdah_client::Client;
use howdah_common::{Result, StorePath};
use howdah_pipeline::{Pipeline, Scope, Usage, Verify};
use serde::{Deserialize, Serialize};

use super::identity::DataIdentity;
use crate::{State, StepRecord};

/// A copy or a move by an `fs` step, which carries its source's checks along.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Copied {
    pub source: CopySource,
    pub to: DataIdentity,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CopySource {
    pub files: DataIdentity,
    /// What earlier steps had checked or put there, and was still as they left it.
    pub intact: Vec<DataIdentity>,
}

impl CopySource {
    pub(crate) async fn take(
        gateway: &Client,
        path: &StorePath,
        earlier: impl Iterator<Item = &StepRecord>,
        own_copies: &[Copied],
    ) -> Result<Self> {
        let files = DataIdentity::take(gateway, path).await?;
        let mut known: Vec<_> = own_copies.iter().map(|copy| copy.to.clone()).collect();
        for record in earlier {
            known.extend(verified_by(record));
            let Some(outcome) = &record.outcome else { continue };
            known.extend(
                outcome.output.iter().chain(outcome.copies.iter().map(|it| &it.to)).cloned(),
            );
        }
        let mut intact = Vec::new();
        for other in
            known.into_iter().filter(|other| other.path.overlaps(path) && other.path != *path)
        {
            if other.is_current(gateway).await? {
                intact.push(other);
            }
        }
        Ok(Self { files, intact })
    }

    pub(crate) fn had(&self, files: &DataIdentity) -> bool {
        self.files == *files || self.intact.contains(files)
    }
}

/// A run, as one of its `publish` steps sees it.
pub(crate) struct RunData<'a> {
    pub pipeline: &'a Pipeline,
    /// Both go by a step's position.
    pub scope: &'a (dyn Fn(usize) -> Scope + Sync),
    pub record: &'a (dyn Fn(usize) -> Option<&'a StepRecord> + Sync),
}

/// A `verify` step, as a `publish` sees it.
pub(crate) struct VerifyGuard<'a> {
    pub position: usize,
    pub name: &'a str,
    pub record: Option<&'a StepRecord>,
    /// What it reads, where that is known.
    pub path: Option<StorePath>,
}

/// Every `verify` of a pipeline.
pub(crate) struct VerifyGuards<'a> {
    /// Those that guard the `publish`.
    pub tied: Vec<VerifyGuard<'a>>,
    pub others: Vec<VerifyGuard<'a>>,
}

impl<'a> RunData<'a> {
    fn records(&self) -> impl Iterator<Item = &'a StepRecord> + use<'a> {
        (0..self.pipeline.steps.len()).filter_map(self.record)
    }

    /// Where the rows are that the step at `position` calls `data`.
    pub fn path_of(&self, position: usize, data: &str) -> Option<StorePath> {
        match (self.scope)(position).render(data, Usage::Data).ok()? {
            path if path.starts_with('/') => path.parse().ok(),
            step => Some(
                (self.record)(self.pipeline.position_from(position, &step)?)?
                    .result()?
                    .path
                    .clone(),
            ),
        }
    }

    /// For the `publish` at `position`, whose rows are at `published`.
    pub fn guards(&self, position: usize, published: &StorePath) -> VerifyGuards<'a> {
        let tied_by_file = self.pipeline.checks_of(position);
        let caller = self.pipeline.caller_of(position);
        // An edit may have taken an item out of a call, whose steps then stay as skipped.
        let is_left_out = |check: usize| {
            let opened = self
                .pipeline
                .frame_of(check)
                .and_then(|frame| Some((frame, (self.record)(frame.opening)?)));
            opened.is_some_and(|(frame, it)| {
                it.state() == State::Succeeded
                    && frame.item.is_some_and(|item| item >= it.call_items.len())
            })
        };
        let all = self.pipeline.steps.iter().enumerate().filter_map(|(position, step)| {
            let verify = step.verify()?;
            let record = (self.record)(position);
            // Two calls may each check and publish the same rows, and need no order for that.
            let is_apart = record.is_none() && self.pipeline.caller_of(position) != caller;
            let is_called = self.pipeline.frame_of(position).is_some();
            if is_apart
                && is_called
                && !tied_by_file.is_empty()
                && self.pipeline.guards_its_own_file(position)
                || is_left_out(position)
            {
                return None;
            }
            let mut guard = VerifyGuard { position, name: &step.name, record, path: None };
            guard.path =
                guard.verified().map(|it| it.path).or_else(|| self.path_of(position, &verify.data));
            Some(guard)
        });
        let (tied, others) = all.partition(|guard| {
            let reads_same = |path: &StorePath| self.route(path, published).is_some();
            tied_by_file.contains(&guard.position)
                || guard
                    .path
                    .as_ref()
                    .map_or_else(|| self.may_yet_read(guard, position), reads_same)
        });
        VerifyGuards { tied, others }
    }

    /// Whether a check whose data is not known may be meant for the files of the `publish`: it has
    /// yet to learn its data, or a failure or a mark has kept that from it.
    fn may_yet_read(&self, check: &VerifyGuard, publish: usize) -> bool {
        let pipeline = self.pipeline;
        let is_open = |verify: &Verify| pipeline.is_open_until_run(check.position, &verify.data);
        if !pipeline.steps[check.position].verify().is_some_and(is_open)
            || pipeline.guards_its_own_file(check.position)
        {
            return false;
        }
        let ancestors = pipeline.with_ancestors(check.position);
        let went_wrong = |it: &StepRecord| it.state() == State::Failed || it.by_hand.is_some();
        !ancestors.contains(&publish)
            && (check.record.is_none()
                || ancestors.iter().filter_map(|at| (self.record)(*at)).any(went_wrong))
    }

    /// The copies and moves that brought the rows at `checked` to `published`, the last one first.
    /// `None` if the two have no rows in common.
    pub fn route(&self, checked: &StorePath, published: &StorePath) -> Option<Vec<&'a Copied>> {
        let shares_rows = |place: &StorePath| {
            checked.overlaps(place)
                || self.copy(checked, place).or(self.copy(place, checked)).is_some()
        };
        let mut records: Vec<_> = self.records().collect();
        records.sort_by_key(|record| record.finished_at);
        let copies: Vec<_> = records
            .into_iter()
            .filter_map(|it| it.outcome.as_ref())
            .flat_map(|it| &it.copies)
            .collect();
        let mut routes = vec![(published, Vec::new())];
        for copy in copies.into_iter().rev() {
            if let Some((_, route)) = routes.iter().find(|(place, _)| copy.to.path.overlaps(place))
            {
                routes.push((&copy.source.files.path, [&route[..], &[copy]].concat()));
            }
        }
        routes.into_iter().find(|(place, _)| shares_rows(place)).map(|(_, route)| route)
    }

    /// A step's `output` as it was written, if `result` is that step's result and `place` its copy.
    pub fn copy(&self, result: &StorePath, place: &StorePath) -> Option<&'a DataIdentity> {
        // A call and its last step have one result, and each may have an `output`.
        let makers =
            self.records().filter(|it| it.result().is_some_and(|made| made.path.overlaps(result)));
        let mut copies = makers.filter_map(|maker| maker.outcome.as_ref()?.output.as_ref());
        copies.find(|copy| copy.path.overlaps(place))
    }
}

impl VerifyGuard<'_> {
    /// The files on which it passed.
    pub fn verified(&self) -> Option<DataIdentity> {
        verified_by(self.record?)
    }
}

fn verified_by(record: &StepRecord) -> Option<DataIdentity> {
    let has_passed = record.state() == State::Succeeded && record.by_hand.is_none();
    record.outcome.as_ref().filter(|_| has_passed)?.verified_data()
}
