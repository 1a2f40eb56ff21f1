//! `fs cat`, `head` and `tail`.

use clap::Args;
use futures::TryStreamExt;
use howdah_common::{FileStatus, Result};

use super::store_client::{StoreClient, require_file};
use crate::output::write;

const PEEK_BYTES: u32 = 1024;

#[derive(Args)]
pub struct Paths {
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<String>,
}

pub enum End {
    Head,
    Tail,
}

impl Paths {
    pub async fn cat(self, store: &StoreClient) {
        for file in store.matches(&self.paths).await {
            let print = async {
                require_file(&file)?;
                let mut content = store.gateway.download(&file.path).await?;
                while let Some(chunk) = content.try_next().await? {
                    write(&chunk);
                }
                Ok(())
            };
            store.or_report(print.await);
        }
    }

    pub async fn peek(self, store: &StoreClient, end: End) {
        for file in store.matches(&self.paths).await {
            let bytes = match end {
                End::Head => store.gateway.read_file(&file.path, 0, PEEK_BYTES).await,
                End::Tail => tail(store, &file).await,
            };
            write(&store.or_report(bytes).unwrap_or_default());
        }
    }
}

/// It reads on to the end, since a file that is open for writing is longer than its status says.
async fn tail(store: &StoreClient, file: &FileStatus) -> Result<Vec<u8>> {
    require_file(file)?;
    let offset = file.length.saturating_sub(PEEK_BYTES.into());
    let mut content = store.gateway.download_from(&file.path, offset).await?.content;
    let mut last = Vec::new();
    while let Some(chunk) = content.try_next().await? {
        last.extend_from_slice(&chunk);
        last.drain(..last.len().saturating_sub(PEEK_BYTES as usize));
    }
    Ok(last)
}
