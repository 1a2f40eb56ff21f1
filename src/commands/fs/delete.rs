//! `fs rm`, `rmdir` and `expunge`.

use clap::Args;
use howdah_common::{Error, FileStatus, Kind, Removal, Result, TrashUsage};

use super::store_client::StoreClient;
use crate::output::plain;

#[derive(Args)]
pub struct Rm {
    /// Delete folders, with all below them
    #[arg(short, short_alias = 'R')]
    recursive: bool,
    /// A path that matches nothing is no error
    #[arg(short)]
    force: bool,
    /// Delete for good (also -skipTrash)
    #[arg(long = "skipTrash")]
    skip_trash: bool,
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl Rm {
    pub async fn run(self, store: &StoreClient) {
        let mut used_trash = false;
        for operand in &self.paths {
            let found = if self.force {
                store.or_report(store.glob(operand).await).unwrap_or_default()
            } else {
                store.matches(std::slice::from_ref(operand)).await
            };
            for entry in found {
                let path = plain(entry.path.as_str());
                match store.or_report(self.remove(store, &entry).await) {
                    Some(Removal::Trashed(place)) => {
                        used_trash = true;
                        errln!("Moved {path} to the trash, at {}", plain(place.as_str()));
                    }
                    Some(Removal::ForGood) => errln!("Deleted {path}"),
                    Some(Removal::Nothing) | None => {}
                }
            }
        }
        if used_trash
            && let Ok(usage) = store.gateway.trash_usage().await
            && usage.is_crowding()
        {
            errln!("warning: no room was freed: {usage}; {}", TrashUsage::REMEDY);
        }
    }

    async fn remove(&self, store: &StoreClient, entry: &FileStatus) -> Result<Removal> {
        let path = &entry.path;
        if entry.is_folder() && !self.recursive {
            Err(Error::new(Kind::IsADirectory, format!("`{path}` is a folder"))
                .hint("-r deletes it with all below it"))
        } else if self.skip_trash {
            store.gateway.purge(path, self.recursive).await
        } else {
            store.gateway.safe_delete(path, self.recursive).await
        }
    }
}

pub async fn rmdir(store: &StoreClient, operands: &[String]) {
    for entry in store.matches(operands).await {
        let removed = if entry.is_folder() {
            store.gateway.safe_delete(&entry.path, false).await
        } else {
            Err(Error::new(Kind::NotADirectory, format!("`{}` is a file", entry.path))
                .hint("`howdah fs rm` deletes it"))
        };
        store.or_report(removed);
    }
}

#[derive(Args)]
pub struct Expunge {
    /// Delete all that it holds, for good (also -immediate)
    #[arg(long)]
    immediate: bool,
}

impl Expunge {
    pub async fn run(self, store: &StoreClient) -> Result<()> {
        store.gateway.expunge(self.immediate).await?;
        let usage = store.gateway.trash_usage().await?;
        errln!("Now {usage}.");
        if usage.bytes > 0 {
            errln!("That has not expired yet; {}.", TrashUsage::REMEDY);
        }
        Ok(())
    }
}
