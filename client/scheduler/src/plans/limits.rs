//! What binds every plan: its size, and being the one that was shown.

use howdah_common::{Error, Kind, Result};

use crate::safeguard::Safeguard;

/// The most runs that one action may make or change.
pub(crate) const MAX_RUNS: usize = 10_000;

/// The id of a plan that makes these changes. It is refused if someone was shown another.
pub(crate) fn plan_id(changes: &impl serde::Serialize, shown: Option<&str>) -> Result<String> {
    let id = crate::digest(changes);
    if shown.is_some_and(|shown| shown != id) && Safeguard::StalePlansAreRefused.holds() {
        let message = "nothing was done: things have changed since that plan was made, or it has \
                       been carried out";
        return Err(Error::new(Kind::Conflict, message).hint("look at a new preview"));
    }
    Ok(id)
}
