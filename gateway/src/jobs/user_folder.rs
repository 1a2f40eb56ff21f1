//! Each user's private folder in the store, for their jobs' scratch files and unnamed results.
//!
//! Invariant: nothing is put in, or removed from, a folder that is not its user's own.

use howdah_common::{Caller, Context, Error, FileStatus, Kind, Result, StorePath};
use howdah_store::{Store, find, require_own};

const PRIVATE: u16 = 0o700;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UserFolder {
    Usual,
    /// On HDFS anyone can take a name in `/tmp`, but not in another's home.
    Spare,
}

impl UserFolder {
    pub const ALL: [Self; 2] = [Self::Usual, Self::Spare];

    pub fn pattern(self) -> &'static str {
        match self {
            Self::Usual => "/tmp/howdah-{user}",
            Self::Spare => "/user/{user}/howdah/tmp",
        }
    }

    pub fn path(self, caller: &Caller) -> Result<StorePath> {
        StorePath::parse(&self.pattern().replace("{user}", &caller.user))
    }

    /// Makes the usual one or, if another user has taken its name, the spare.
    pub async fn make(store: &dyn Store, caller: &Caller) -> Result<(Self, FileStatus)> {
        let usual = make_usual(store, caller).await?;
        let Err(taken) = require_own(caller, &usual) else { return Ok((Self::Usual, usual)) };
        match make_spare(store, caller).await {
            Err(refusal) if refusal.kind == Kind::PermissionDenied => {
                let user = &caller.user;
                let message = format!("{}, and there is no home to use instead", taken.message);
                let hint =
                    format!("ask an admin to remove it, or to give /user/{user} to `{user}`");
                Err(Error::new(Kind::PermissionDenied, message).details(refusal.message).hint(hint))
            }
            spare => Ok((Self::Spare, spare.context(|| taken.message)?)),
        }
    }

    /// Deletes `relative` from whichever of the caller's folders holds it.
    pub async fn remove(store: &dyn Store, caller: &Caller, relative: &str) -> Result<()> {
        for which in Self::ALL {
            let found = match find(store, caller, &which.path(caller)?).await {
                Err(refusal) if refusal.kind == Kind::PermissionDenied => None,
                found => found?,
            };
            if let Some(own) = found.filter(|found| require_own(caller, found).is_ok()) {
                store.delete(caller, &own.path.join(relative)?, true).await?;
            }
        }
        Ok(())
    }
}

/// Returns it whoever owns it.
async fn make_usual(store: &dyn Store, caller: &Caller) -> Result<FileStatus> {
    let folder = UserFolder::Usual.path(caller)?;
    if let Some(found) = find(store, caller, &folder).await? {
        return Ok(found);
    }
    store.make_folders(caller, &StorePath::parse("/tmp")?, Some(0o1777)).await?;
    store.make_folders(caller, &folder, Some(PRIVATE)).await?;
    store.status(caller, &folder).await
}

async fn make_spare(store: &dyn Store, caller: &Caller) -> Result<FileStatus> {
    let make_own = async |folder: StorePath| {
        store.make_folders(caller, &folder, Some(PRIVATE)).await?;
        let found = store.status(caller, &folder).await?;
        require_own(caller, &found).map(|()| found)
    };
    // Whoever owns the home could swap what lies in it.
    make_own(StorePath::parse(&format!("/user/{}", caller.user))?).await?;
    make_own(UserFolder::Spare.path(caller)?).await
}
