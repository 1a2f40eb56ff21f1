//! A lock that the gateways of one home share, and that a dead one cannot keep.

use std::{
    fs::{self, File, TryLockError},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    time::Duration,
};

use howdah_common::{Context, Result};

const LONGEST_PAUSE: Duration = Duration::from_millis(25);

pub struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// Waits without holding a thread, so the wait can be dropped.
    pub(crate) async fn acquire(path: PathBuf) -> Result<Self> {
        let mut pause = Duration::from_millis(1);
        loop {
            let locking = || format!("cannot lock {}", path.display());
            let file = File::create(&path).context(locking)?;
            match file.try_lock() {
                // Its last holder may have removed the file since it was opened.
                Ok(()) if file.metadata()?.nlink() > 0 => return Ok(Self { path, _file: file }),
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => tokio::time::sleep(pause).await,
                Err(TryLockError::Error(error)) => return Err(error).context(locking),
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A file that stays is only used again.
        let _ = fs::remove_file(&self.path);
    }
}
