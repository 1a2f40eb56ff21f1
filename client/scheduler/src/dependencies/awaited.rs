//! Loads the runs of a pipeline that cover a stretch of time.

use howdah_common::Result;

use super::calendar::Upstream;
use crate::{
    db::{self, Connection},
    plans::{Awaited, SlotWindow},
    run::Run,
};

pub(super) async fn load_awaited(
    db: &mut Connection,
    upstream: Upstream,
    window: SlotWindow,
) -> Result<Awaited> {
    let Upstream { stored, calendar } = upstream;
    let name = &stored.name;
    let mut runs = Run::between(&mut *db, name, window.first, window.last).await?;
    let periods = db::runs::periods_around(&mut *db, name, window.first, window.last).await?;
    let mut covering = window.slots(&calendar, &runs, &periods);
    if covering.slots.is_empty()
        && let Some(latest) = window.latest_slot(&calendar, &periods)
    {
        runs.extend(Run::between(db, name, latest, latest).await?);
        covering.slots.insert(latest);
    }
    let slots = covering.slots.into_iter().map(|slot| (slot, runs.remove(&slot))).collect();
    Ok(Awaited { stored, calendar, slots, is_cut_short: covering.is_cut_short })
}
