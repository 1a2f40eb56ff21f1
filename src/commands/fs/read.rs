//! `fs cat`, `head` and `tail`.

use clap::Args;
use futures::TryStreamExt;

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
            let offset = match end {
                End::Head => 0,
                End::Tail => file.length.saturating_sub(PEEK_BYTES.into()),
            };
            let bytes = store.gateway.read_file(&file.path, offset, PEEK_BYTES).await;
            write(&store.or_report(bytes).unwrap_or_default());
        }
    }
}
