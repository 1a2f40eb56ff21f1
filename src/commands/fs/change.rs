//! `fs mkdir`, `touchz`, `mv` and `cp`.

use clap::Args;
use howdah_common::{Error, Kind, Result};

use super::session::{Session, already_exists};

#[derive(Args)]
pub struct Mkdir {
    /// Make missing parents too, and accept a folder that exists
    #[arg(short)]
    parents: bool,
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl Mkdir {
    pub async fn run(self, session: &Session) {
        for operand in &self.paths {
            session.note(self.make(session, operand).await);
        }
    }

    async fn make(&self, session: &Session, operand: &str) -> Result<()> {
        let path = session.path(operand)?;
        if !self.parents {
            if session.gateway.find_file(&path).await?.is_some() {
                return Err(already_exists(&path).hint("-p accepts a folder that exists"));
            }
            if let Some(parent) = path.parent()
                && session.gateway.find_file(&parent).await?.is_none()
            {
                return Err(Error::not_found(format!("there is no folder `{parent}`"))
                    .hint("-p makes missing parents"));
            }
        }
        session.gateway.make_folders(&path).await
    }
}

pub async fn touchz(session: &Session, operands: &[String]) {
    for operand in operands {
        let touch = async {
            let path = session.path(operand)?;
            match session.gateway.find_file(&path).await? {
                Some(found) if found.length > 0 => {
                    Err(Error::new(Kind::NotEmpty, format!("`{path}` is not an empty file")))
                }
                found => session.gateway.write_file(&path, Vec::new(), found.is_some()).await,
            }
        };
        session.note(touch.await);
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

pub enum Source {
    Kept,
    Removed,
}

impl Move {
    pub async fn run(self, session: &Session, fate: Source) -> Result<()> {
        let sources = session.matches(&self.sources).await;
        let (target, is_folder) = session.destination(&self.target, sources.len()).await?;
        let gateway = &session.gateway;
        if is_folder && !sources.is_empty() {
            gateway.make_folders(&target).await?;
        }
        for source in sources {
            let to = if is_folder { target.join(source.path.name())? } else { target.clone() };
            let outcome = match fate {
                Source::Kept => gateway.safe_copy(&source.path, &to, self.force).await,
                Source::Removed => gateway.safe_rename(&source.path, &to, self.force).await,
            };
            session.note(outcome.map_err(|error| match error.kind {
                Kind::AlreadyExists if !self.force => error.hint("-f replaces a file"),
                _ => error,
            }));
        }
        Ok(())
    }
}
