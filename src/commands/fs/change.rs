//! `fs mkdir`, `touchz`, `mv` and `cp`.

use clap::Args;
use howdah_common::{Error, Kind, Result};

use super::store_client::{CopyTarget, StoreClient, already_exists};

#[derive(Args)]
pub struct Mkdir {
    /// Make missing parents too, and accept a folder that exists
    #[arg(short)]
    parents: bool,
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl Mkdir {
    pub async fn run(self, store: &StoreClient) {
        for operand in &self.paths {
            store.or_report(self.make(store, operand).await);
        }
    }

    async fn make(&self, store: &StoreClient, operand: &str) -> Result<()> {
        let path = store.path(operand)?;
        if !self.parents {
            if store.gateway.find_file(&path).await?.is_some() {
                return Err(already_exists(&path).hint("-p accepts a folder that exists"));
            }
            if let Some(parent) = path.parent()
                && store.gateway.find_file(&parent).await?.is_none()
            {
                return Err(Error::not_found(format!("there is no folder `{parent}`"))
                    .hint("-p makes missing parents"));
            }
        }
        store.gateway.make_folders(&path).await
    }
}

pub async fn touchz(store: &StoreClient, operands: &[String]) {
    for operand in operands {
        let touch = async {
            let path = store.path(operand)?;
            match store.gateway.find_file(&path).await? {
                Some(found) if found.length > 0 => {
                    Err(Error::new(Kind::NotEmpty, format!("`{path}` is not an empty file")))
                }
                found => store.gateway.write_file(&path, Vec::new(), found.is_some()).await,
            }
        };
        store.or_report(touch.await);
    }
}

#[derive(Args)]
pub struct Move {
    /// Replace files that exist
    #[arg(short)]
    force: bool,
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<String>,
    /// The new name, or a folder to go into
    target: String,
}

/// What becomes of the source: `cp` keeps it, and `mv` does not.
pub enum Original {
    Kept,
    Removed,
}

impl Move {
    pub async fn run(self, store: &StoreClient, original: Original) -> Result<()> {
        let sources = store.matches(&self.sources).await;
        let CopyTarget { path: target, is_folder } =
            store.destination(&self.target, sources.len()).await?;
        let gateway = &store.gateway;
        if is_folder && !sources.is_empty() {
            gateway.make_folders(&target).await?;
        }
        for source in sources {
            let to = if is_folder { target.join(source.path.name())? } else { target.clone() };
            let outcome = match original {
                Original::Kept => gateway.safe_copy(&source.path, &to, self.force).await,
                Original::Removed => gateway.safe_rename(&source.path, &to, self.force).await,
            };
            store.or_report(outcome.map_err(|error| match error.kind {
                Kind::AlreadyExists if !self.force => error.hint("-f replaces a file"),
                _ => error,
            }));
        }
        Ok(())
    }
}
