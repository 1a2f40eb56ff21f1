//! The run of the slot before. Slots that were skipped are passed over, and no others.

use std::collections::HashMap;

use howdah_common::Result;
use sqlx::AnyConnection;

use super::{Awaited, Calendar};
use crate::{
    Scheduler, State, Time,
    db::{Backlog, DbResult, Run},
    safeguard::Safeguard,
};

/// How far back runs that people started between slots are searched for one that is on a slot.
const MOST_MANUAL_RUNS: i64 = 1000;

impl Scheduler {
    /// `None` for a pipeline's first run.
    pub(crate) async fn previous_of(
        &self,
        db: &mut AnyConnection,
        run: &Run,
    ) -> Result<Option<Awaited>> {
        // A run of a file may share its name with another user's pipeline.
        let stored = self.calendar_of(db, &run.pipeline).await?;
        let Some((stored, calendar)) = stored.filter(|(stored, _)| stored.owner == run.owner)
        else {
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
}

/// The latest earlier slot that was not skipped and has a run. Between two slots, a run that a
/// person started is not "the slot before".
async fn latest_slot_run(
    db: &mut AnyConnection,
    calendar: &Calendar,
    run: &Run,
) -> Result<Option<Time>> {
    let sql = "SELECT slot, sole_slot FROM runs WHERE pipeline = $1 AND slot < $2 \
               AND is_stored = 1 AND state <> 'skipped' ORDER BY slot DESC LIMIT $3";
    for limit in [1, MOST_MANUAL_RUNS] {
        let query = sqlx::query_as(sql).bind(&run.pipeline).bind(run.slot).bind(limit);
        let earlier: Vec<(Time, Option<Time>)> = query.fetch_all(&mut *db).await.db()?;
        let counts = |(slot, sole): &(Time, Option<Time>)| {
            sole.is_some() || !calendar.has_slots() || calendar.is_slot(*slot)
        };
        if let Some((slot, _)) = earlier.into_iter().find(counts) {
            return Ok(Some(slot));
        }
    }
    Ok(None)
}

/// Goes back from period to period, but not past `earliest`. A slot that was skipped by a pipeline
/// that this one follows was skipped here too.
async fn pass_over_skipped(
    db: &mut AnyConnection,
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
        let sql = "SELECT slot, period_start FROM runs \
                   WHERE pipeline = $1 AND sole_slot > $2 AND sole_slot < $3 AND state || '' = $4";
        let query = sqlx::query_as::<_, (Time, Time)>(sql).bind(name).bind(earliest).bind(run.slot);
        skipped.extend(query.bind(State::Skipped.to_string()).fetch_all(&mut *db).await.db()?);
    }
    backlog.retain(|stretch| stretch.reason.is_some());
    loop {
        let stretch = backlog.iter().find(|stretch| stretch.holds(slot));
        match stretch.map(|stretch| &stretch.period_start).or(skipped.get(&slot)) {
            Some(before) if *before < slot && slot > earliest => slot = *before,
            _ => return Ok(slot),
        }
    }
}
