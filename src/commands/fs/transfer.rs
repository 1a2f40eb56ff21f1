//! What `put` and `get` share: their options, progress, and trying again after a break.

use std::{cell::Cell, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use clap::Args;
use howdah_common::{Kind, Result};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};

use super::store_client::StoreClient;

/// A smaller file is quicker sent again than kept track of.
pub const RESUMABLE_BYTES: u64 = 64 << 20;
/// The pauses between tries that get no further.
const WITHOUT_PROGRESS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(200))
    .with_max_times(4)
    .with_jitter();

#[derive(Args)]
pub struct TransferOptions {
    /// Replace files that exist
    #[arg(short)]
    pub force: bool,
    /// Finish a folder's broken transfer: skip the files that arrived
    #[arg(long)]
    pub resume: bool,
    /// How many files move at once
    #[arg(short, value_name = "COUNT", default_value_t = 16)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=256))]
    pub threads: u16,
}

/// Draws only on a terminal.
pub struct Meter {
    bar: ProgressBar,
    files: Cell<u64>,
}

impl Meter {
    pub fn new() -> Self {
        let look = "{wide_bar} {bytes}/{total_bytes}  {bytes_per_sec}  {msg}";
        let look = ProgressStyle::with_template(look).unwrap_or(ProgressStyle::default_bar());
        Self { bar: ProgressBar::new(0).with_style(look), files: 0.into() }
    }

    pub fn expect(&self, bytes: u64) {
        self.bar.inc_length(bytes);
    }

    pub fn file(&self) -> FileMeter {
        FileMeter { bar: self.bar.clone(), file: ProgressBar::hidden() }
    }

    pub fn count_file(&self) {
        self.files.update(|files| files + 1);
        self.bar.set_message(self.files());
    }

    fn files(&self) -> String {
        format!("{} file{}", self.files.get(), if self.files.get() == 1 { "" } else { "s" })
    }

    pub fn finish(self, verb: &str) {
        self.bar.finish_and_clear();
        if !self.bar.is_hidden() && self.files.get() > 0 {
            let bytes = HumanBytes(self.bar.position());
            let took = self.bar.elapsed();
            errln!("{verb} {}, {bytes}, in {took:.1?}.", self.files());
        }
    }
}

/// One file's share of the progress, which a retry sets back.
#[derive(Clone)]
pub struct FileMeter {
    bar: ProgressBar,
    file: ProgressBar,
}

impl FileMeter {
    pub fn advance(&self, bytes: usize) {
        self.bar.inc(bytes as u64);
        self.file.inc(bytes as u64);
    }

    pub fn restart_at(&self, offset: u64) {
        self.bar.dec(self.file.position());
        self.bar.inc(offset);
        self.file.set_position(offset);
    }

    /// Tries again while the gateway is away, and for as long as each try gets further.
    pub async fn persist(&self, attempt: impl AsyncFn() -> Result<()>) -> Result<()> {
        let mut furthest = 0;
        let mut pauses = WITHOUT_PROGRESS.build();
        loop {
            let error = match attempt().await {
                Err(error) if matches!(error.kind, Kind::Unavailable | Kind::Conflict) => error,
                outcome => return outcome,
            };
            if self.file.position() > furthest {
                furthest = self.file.position();
                pauses = WITHOUT_PROGRESS.build();
            }
            let Some(pause) = pauses.next() else { return Err(error) };
            tokio::time::sleep(pause).await;
        }
    }
}

/// A short, stable name for what `identity` describes.
pub fn fingerprint(identity: &str) -> String {
    hex::encode(&Sha256::digest(identity)[..12])
}

/// Notes one file's failure, but gives up on one that every other file would meet too.
pub fn stop_if_hopeless(store: &StoreClient, outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(error) if matches!(error.kind, Kind::Unavailable | Kind::NoSpace) => {
            Err(error.hint("once that is mended, the same command with --resume goes on from here"))
        }
        outcome => {
            store.or_report(outcome);
            Ok(())
        }
    }
}
