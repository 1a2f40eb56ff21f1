//! Points at which a test holds a publish, to kill it there or let another overtake it.
//!
//! Invariant: without the `failpoints` feature, which only tests turn on, none of this is built.
//! Deliberately absent: the `fail` crate, whose pause would block one of the runtime's threads.

#[derive(Clone, Copy, Debug)]
pub enum FailPoint {
    /// A sink has taken every row, but its version is not yet whole.
    Loading,
    /// Every sink is staged, and nothing is decided.
    Loaded,
    /// Just before the one step that readers see.
    Switching,
}

impl FailPoint {
    #[inline]
    pub async fn reach(self) {
        #[cfg(feature = "failpoints")]
        stalls::stall_if_asked(self).await;
    }
}

#[cfg(feature = "failpoints")]
mod stalls {
    use std::{
        path::{Path, PathBuf},
        sync::LazyLock,
        time::Duration,
    };

    use tokio::fs;

    use super::FailPoint;

    const POLL_PACE: Duration = Duration::from_millis(10);

    static FOLDER: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| std::env::var_os("HOWDAH_TEST_STALLS").map(Into::into));

    pub(super) async fn stall_if_asked(point: FailPoint) {
        let name = match point {
            FailPoint::Loading => "loading",
            FailPoint::Loaded => "loaded",
            FailPoint::Switching => "switching",
        };
        if let Some(folder) = &*FOLDER {
            stall(folder, name).await;
        }
    }

    /// If `folder` has a file with the point's name, the first caller renames it to `stalled`, and
    /// waits until that is removed.
    async fn stall(folder: &Path, name: &str) {
        let stalled = folder.join("stalled");
        if fs::rename(folder.join(name), &stalled).await.is_ok() {
            while fs::try_exists(&stalled).await.unwrap_or(false) {
                tokio::time::sleep(POLL_PACE).await;
            }
        }
    }
}
