//! The run of the slot before. Slots that were skipped are passed over, and no others.

use std::collections::HashMap;

use howdah_common::Result;

use super::calendar::Upstream;
use crate::{
    Time,
    db::{self, Backlog, Connection},
    plans::{Awaited, Calendar},
    run::Run,
    safeguard::Safeguard,
    version_cache::VersionCache,
};

/// How far back runs that people started between slots are searched for one that is on a slot.
const MOST_MANUAL_RUNS: i64 = 1000;

/// `None` for a pipeline's first run.
pub(super) async fn previous_of(
    versions: &VersionCache,
    db: &mut Connection,
    run: &Run,
) -> Result<Option<Awaited>> {
    // A run of a file may share its name with another user's pipeline.
    let own = Upstream::load(versions, db, &run.pipeline).await?;
    let Some(Upstream { stored, calendar }) = own.filter(|it| it.stored.owner == run.owner) else {
        return Ok(None);
    };
    let Some(earlier) = latest_slot_run(db, &calendar, run).await? else { return Ok(None) };
    let mut slot = earlier;
    if calendar.has_slots() && Safeguard::PreviousSeesHoles.holds() {
        slot = slot.max(pass_over_skipped(db, &calendar, run, earlier).await?);
    }
    let previous = Run::of_slot(db, &run.pipeline, slot).await?;
    Ok(Some(Awaited { stored, calendar, slots: vec![(slot, previous)], is_cut_short: false }))
}

/// The latest earlier slot that was not skipped and has a run. Between two slots, a run that a
/// person started is not "the slot before".
async fn latest_slot_run(
    db: &mut Connection,
    calendar: &Calendar,
    run: &Run,
) -> Result<Option<Time>> {
    for limit in [1, MOST_MANUAL_RUNS] {
        for earlier in db::runs::earlier_than(&mut *db, run, limit).await? {
            if !earlier.is_manual || !calendar.has_slots() || calendar.is_slot(earlier.slot) {
                return Ok(Some(earlier.slot));
            }
        }
    }
    Ok(None)
}

/// Goes back from period to period, but not past `earliest`. A slot that was skipped by a pipeline
/// that this one follows was skipped here too.
async fn pass_over_skipped(
    db: &mut Connection,
    calendar: &Calendar,
    run: &Run,
    earliest: Time,
) -> Result<Time> {
    let mut slot = run.period_start;
    if slot <= earliest {
        return Ok(slot);
    }
    let mut skipped = HashMap::new();
    let mut backlog = Vec::new();
    for name in calendar.sources.keys() {
        // In this order, since slots go from the backlog to the runs.
        backlog.extend(Backlog::of(&mut *db, name).await?);
        let periods = db::runs::skipped_periods(&mut *db, name, earliest, run.slot).await?;
        skipped.extend(periods.into_iter().map(|period| (period.slot, period.start)));
    }
    backlog.retain(|stretch| stretch.skip_reason.is_some());
    loop {
        let stretch = backlog.iter().find(|stretch| stretch.holds(slot));
        match stretch.map(|stretch| &stretch.period_start).or(skipped.get(&slot)) {
            Some(before) if *before < slot && slot > earliest => slot = *before,
            _ => return Ok(slot),
        }
    }
}
