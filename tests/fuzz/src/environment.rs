//! How a person, or the parent, tells a child what to try, and how the child says that it is done.

use std::{env, path::PathBuf, time::Duration};

pub const SEED: &str = "HOWDAH_FUZZ_SEED";
pub const SECONDS: &str = "HOWDAH_FUZZ_SECONDS";
pub const REPLAY: &str = "HOWDAH_FUZZ_REPLAY";
/// Set for the child alone: where it saves each input.
pub const SAVE_TO: &str = "HOWDAH_FUZZ_SAVE_TO";
/// How the child's last line starts.
pub const FINISHED: &str = "no finding in";

pub struct FuzzSettings {
    pub seed: u64,
    pub time_box: Option<Duration>,
    pub replay: Option<PathBuf>,
}

impl FuzzSettings {
    pub fn from_environment() -> Self {
        let number = |name: &str| {
            let text = env::var(name).ok()?;
            Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
        };
        Self {
            seed: number(SEED).unwrap_or(0),
            time_box: number(SECONDS).map(Duration::from_secs),
            replay: env::var_os(REPLAY).map(Into::into),
        }
    }
}
