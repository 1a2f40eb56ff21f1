//! Deleting and overwriting by way of the gateway's gate, and the trash.
//!
//! Each call refuses to hit a home, a warehouse, a table's files, a kept version or Howdah's own
//! folders. What it deletes or replaces goes to the caller's trash.

use howdah_common::{Removal, Result, StorePath, TrashUsage};
use howdah_thrift::{idl, methods::*};

use crate::{client::Client, files::between};

impl Client {
    pub async fn safe_delete(&self, path: &StorePath, recursive: bool) -> Result<Removal> {
        let request = idl::SafeDeleteRequest::new(path.to_string(), recursive, false);
        self.call(SAFE_DELETE, request).await?.try_into()
    }

    /// Checked as [`Self::safe_delete`] is, but for good.
    pub async fn purge(&self, path: &StorePath, recursive: bool) -> Result<Removal> {
        let request = idl::SafeDeleteRequest::new(path.to_string(), recursive, true);
        self.call(SAFE_DELETE, request).await?.try_into()
    }

    /// As [`Self::rename`].
    pub async fn safe_rename(
        &self,
        source: &StorePath,
        target: &StorePath,
        overwrite: bool,
    ) -> Result<()> {
        self.call(SAFE_RENAME, between(source, target, overwrite)).await?;
        Ok(())
    }

    /// As [`Self::copy`].
    pub async fn safe_copy(
        &self,
        source: &StorePath,
        target: &StorePath,
        overwrite: bool,
    ) -> Result<()> {
        self.call(SAFE_COPY, between(source, target, overwrite)).await?;
        Ok(())
    }

    /// Moves a file or a folder over whatever is at `target`, and makes missing parents.
    pub async fn safe_replace(&self, draft: &StorePath, target: &StorePath) -> Result<()> {
        self.call(SAFE_REPLACE, between(draft, target, true)).await?;
        Ok(())
    }

    /// Deletes what has expired in the caller's trash, or with `immediate` all that it holds.
    pub async fn expunge(&self, immediate: bool) -> Result<()> {
        self.call(EXPUNGE_TRASH, idl::ExpungeRequest::new(immediate)).await?;
        Ok(())
    }

    pub async fn trash_usage(&self) -> Result<TrashUsage> {
        self.call(GET_TRASH_USAGE, idl::Empty {}).await?.try_into()
    }
}
