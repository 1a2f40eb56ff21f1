//! `fs rm`, `rmdir` and `expunge`.

use clap::Args;
use howdah_common::{Error, FileStatus, Kind, Removal, Result, TrashUsage};

use super::session::Session;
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
    pub async fn run(self, session: &Session) {
        let mut used_trash = false;
        for operand in self.paths.chunks(1) {
            let found = match self.force {
                true => session.note(session.glob(&operand[0]).await).unwrap_or_default(),
                false => session.matches(operand).await,
            };
            for entry in found {
                let path = plain(entry.path.as_str());
                match session.note(self.remove(session, &entry).await) {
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
            && let Ok(usage) = session.gateway.trash_usage().await
            && usage.is_crowding()
        {
            errln!("warning: no room was freed: {usage}; {}", TrashUsage::REMEDY);
        }
    }

    async fn remove(&self, session: &Session, entry: &FileStatus) -> Result<Removal> {
        let path = &entry.path;
        if entry.is_folder() && !self.recursive {
            Err(Error::new(Kind::IsADirectory, format!("`{path}` is a folder"))
                .hint("-r deletes it with all below it"))
        } else if self.skip_trash {
            session.gateway.purge(path, self.recursive).await
        } else {
            session.gateway.safe_delete(path, self.recursive).await
        }
    }
}

pub async fn rmdir(session: &Session, operands: &[String]) {
    for entry in session.matches(operands).await {
        session.note(match entry.is_folder() {
            true => session.gateway.safe_delete(&entry.path, false).await,
            false => Err(Error::new(Kind::NotADirectory, format!("`{}` is a file", entry.path))
                .hint("`howdah fs rm` deletes it")),
        });
    }
}

#[derive(Args)]
pub struct Expunge {
    /// Delete all that it holds, for good (also -immediate)
    #[arg(long)]
    immediate: bool,
}

impl Expunge {
    pub async fn run(self, session: &Session) -> Result<()> {
        session.gateway.expunge(self.immediate).await?;
        let usage = session.gateway.trash_usage().await?;
        errln!("Now {usage}.");
        if usage.bytes > 0 {
            errln!("That has not expired yet; {}.", TrashUsage::REMEDY);
        }
        Ok(())
    }
}
