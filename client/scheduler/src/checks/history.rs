//! The findings of earlier runs.

use howdah_common::{Caller, Result, Role};

use super::{
    finding::{CheckQuery, Measurement},
    judge::Measure,
};
use crate::{
    db::{Db, checks},
    run::Run,
};

const DEFAULT_LIMIT: u32 = 1000;
const MAX_LIMIT: u32 = 10_000;

/// What a `change` check compares with: its value in the last good run.
pub(crate) async fn baseline(
    db: impl Db<'_>,
    run: &Run,
    step: &str,
    name: &str,
) -> Result<Option<Measure>> {
    let finding = checks::last_good(db, run, step, name).await?;
    Ok(finding.as_ref().and_then(Measure::of))
}

/// Latest first, with an attempt's checks in their order. Only an admin sees other users'.
pub(crate) async fn measurements(
    db: impl Db<'_>,
    caller: &Caller,
    filter: &CheckQuery,
) -> Result<Vec<Measurement>> {
    let owner = (!caller.has(Role::Admin)).then_some(caller.user.as_str());
    checks::list(db, filter, owner, filter.limit.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT)).await
}
