//! Undoes a replacement of a folder that a crash cut off in version 0.1.0, which kept its journal
//! in the store. Until then the folder may be missing, with its files in a hidden bin beside it.
//!
//! Nothing writes such a journal now. This reads what that release may have left in a store.

use howdah_common::{Caller, Context, Error, Result, StorePath, durable::check_version};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::{IfExists, Store, find, read_bytes, require_own};

const VERSION: u64 = 1;
const MAX_JOURNAL_BYTES: u64 = 64 << 10;

#[derive(Deserialize)]
struct SwapJournal {
    version: u64,
    id: String,
}

fn journal_of(target: &StorePath) -> Result<StorePath> {
    let name = hex::encode(&Sha256::digest(target.name())[..12]);
    target.parent().unwrap_or_else(StorePath::root).join(&format!(".howdah-swap-{name}"))
}

/// Puts back the old files of a `target` that is missing, if such a journal says where they are.
pub async fn restore_swapped(store: &dyn Store, caller: &Caller, target: &StorePath) -> Result<()> {
    let file = journal_of(target)?;
    let parent = target.parent().unwrap_or_else(StorePath::root);
    let Some(found) = find(store, caller, &file).await? else { return Ok(()) };
    // Anyone who may write in the folder could have put it there.
    if require_own(caller, &found).is_err()
        && store.status(caller, &parent).await?.owner != found.owner
    {
        return Ok(());
    }
    let text = read_bytes(store, caller, &file, MAX_JOURNAL_BYTES).await?;
    let journal: SwapJournal =
        serde_json::from_slice(&text).context(|| format!("cannot read `{file}`"))?;
    check_version(&file, journal.version, VERSION)?;
    let id = Uuid::try_parse(&journal.id).map_err(Error::internal)?;
    let bin = parent.join(&format!(".howdah-old-{}", id.simple()))?;
    let old = bin.join("old")?;
    let is_its_bin = find(store, caller, &bin).await?.is_some_and(|bin| bin.owner == found.owner);
    if is_its_bin && find(store, caller, &old).await?.is_some() {
        store.commit(caller, &old, target, IfExists::Refuse).await?;
        store.delete(caller, &bin, false).await?;
        store.delete(caller, &file, false).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{LocalStore, data_files, list_all, write_bytes};

    #[tokio::test]
    async fn a_reader_finds_the_files_that_a_crash_left_in_the_bin() {
        let folder = tempfile::tempdir().unwrap();
        let store = LocalStore::open(&folder, &Default::default()).unwrap();
        let caller = Caller::admin("ann");
        let live = StorePath::parse("/live").unwrap();
        let id = Uuid::new_v4().simple();
        let journal = format!(r#"{{"version":1,"staged":"/gone","id":"{id}"}}"#);
        write_bytes(&store, &caller, &journal_of(&live).unwrap(), journal).await.unwrap();
        let hidden = format!("/.howdah-old-{id}/old/rows").parse().unwrap();
        write_bytes(&store, &caller, &hidden, "x").await.unwrap();

        let planted = data_files(&store, &Caller::admin("bob"), &live).await;
        assert_eq!(planted.unwrap_err().kind, howdah_common::Kind::NotFound);
        let files = data_files(&store, &caller, &live).await.unwrap();
        assert_eq!(files[0].path.as_str(), "/live/rows");
        assert_eq!(list_all(&store, &caller, &StorePath::root()).await.unwrap().len(), 1);
    }
}
