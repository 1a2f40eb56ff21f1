//! What the embedded sinks share. A version is one immutable file or folder in `HOME/results`,
//! and the live one is whichever the ledger's highest mark names. So no lock is ever held, and
//! any number of processes can read while another loads.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use futures::{StreamExt, stream};
use howdah_common::{Error, Kind, Result, StorePath};
use tokio::{sync::mpsc, task::spawn_blocking};

use crate::{
    fail_points::FailPoint,
    files::{LocalFiles, VersionLedger},
    records::{RecordPart, Records},
    rows::ResultRows,
    sink::{Sink, SinkState, SwitchOutcome, VersionPointer, not_searchable, nothing_live},
    target::SinkTarget,
};

/// Writes and reads one version. Every call may block.
pub(crate) trait EmbeddedEngine: Send + Sync + 'static {
    /// The first part is the key.
    fn parts(&self, rows: &ResultRows) -> Result<Vec<RecordPart>>;

    /// Creates `path`, durably.
    fn load(&self, path: &Path, feed: &mut RecordFeed) -> Result<LoadOutcome>;

    fn get(&self, path: &Path, key: &str) -> Result<Option<String>>;

    fn search(&self, _path: &Path, _phrases: &[String], _limit: usize) -> Result<Vec<String>> {
        Err(not_searchable())
    }
}

pub(crate) enum LoadOutcome {
    Whole,
    /// More than one row has this key.
    Repeats(String),
}

enum FeedMessage {
    Records(Records),
    Failed(Error),
    /// Without it, a load that was dropped halfway would look whole.
    End,
}

/// The rows on their way to a blocking loader.
pub(crate) struct RecordFeed {
    receiver: mpsc::Receiver<FeedMessage>,
    rows: u64,
}

impl RecordFeed {
    pub fn next_records(&mut self) -> Result<Option<Records>> {
        match self.receiver.blocking_recv() {
            Some(FeedMessage::Records(records)) => {
                self.rows += records.len() as u64;
                Ok(Some(records))
            }
            Some(FeedMessage::End) => Ok(None),
            Some(FeedMessage::Failed(error)) => Err(error),
            None => Err(Error::new(Kind::Cancelled, "the load was abandoned")),
        }
    }
}

pub(crate) struct EmbeddedSink {
    engine: Arc<dyn EmbeddedEngine>,
    files: Arc<LocalFiles>,
    ledger: VersionLedger,
    kind: &'static str,
}

impl EmbeddedSink {
    pub fn open(
        engine: Arc<dyn EmbeddedEngine>,
        target: &SinkTarget,
        results: &Path,
    ) -> Result<Box<dyn Sink>> {
        let files = Arc::new(LocalFiles::new(results.into()));
        let folder = StorePath::root().join(&target.label('@'))?;
        let ledger = VersionLedger::new(files.clone(), folder, target.destination.name());
        Ok(Box::new(Self { engine, files, ledger, kind: target.destination.kind() }))
    }

    async fn live_path(&self) -> Result<PathBuf> {
        let live = self.state().await?.live.ok_or_else(|| nothing_live(&self.location()))?;
        Ok(self.files.locate(&self.ledger.version(live.version)?))
    }

    /// Reads the live version, and again if it is replaced and pruned meanwhile.
    async fn read<T: Send + 'static>(
        &self,
        read: impl Fn(&dyn EmbeddedEngine, &Path) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        loop {
            let path = self.live_path().await?;
            let engine = self.engine.clone();
            let read = read.clone();
            let tried = path.clone();
            let answer = spawn_blocking(move || read(&*engine, &tried)).await?;
            if answer.is_ok() || self.live_path().await? == path {
                return answer;
            }
        }
    }
}

#[async_trait]
impl Sink for EmbeddedSink {
    fn location(&self) -> String {
        format!("embedded {}", self.kind)
    }

    async fn state(&self) -> Result<SinkState> {
        Ok(self.ledger.read().await?.state())
    }

    async fn stage(&self, version: u64, rows: &ResultRows) -> Result<u64> {
        let parts = self.engine.parts(rows)?;
        let records = rows.records(parts.clone()).await?;
        let partial = self.ledger.begin(version).await?;
        let engine = self.engine.clone();
        let path = self.files.locate(&partial);
        let (sender, receiver) = mpsc::channel(2);
        let loader = spawn_blocking(move || {
            let mut feed = RecordFeed { receiver, rows: 0 };
            engine.load(&path, &mut feed).map(|loaded| (loaded, feed.rows))
        });
        let mut messages = records
            .map(|records| records.map_or_else(FeedMessage::Failed, FeedMessage::Records))
            .chain(stream::iter([FeedMessage::End]));
        while let Some(message) = messages.next().await {
            if sender.send(message).await.is_err() {
                break;
            }
        }
        match loader.await?? {
            (LoadOutcome::Whole, count) => {
                self.ledger.finish(version).await?;
                Ok(count)
            }
            (LoadOutcome::Repeats(key), _) => {
                let changed = || Error::internal("the data changed while it was being read");
                Err(rows.find_duplicate(&parts[0], vec![key]).await?.unwrap_or_else(changed))
            }
        }
    }

    async fn switch(&self, to: VersionPointer) -> Result<SwitchOutcome> {
        let state = self.state().await?;
        if state.is_past(to) {
            return Ok(SwitchOutcome::Overtaken);
        }
        state.require(to.version)?;
        FailPoint::Switching.reach().await;
        let Some(claim) = self.ledger.claim(to).await? else { return Ok(SwitchOutcome::Overtaken) };
        self.ledger.sweep(&claim).await?;
        Ok(SwitchOutcome::Done)
    }

    async fn discard(&self, version: u64) -> Result<()> {
        self.ledger.discard(version).await
    }

    async fn get(&self, key: &str) -> Result<Option<String>> {
        let key = key.to_owned();
        self.read(move |engine, path| engine.get(path, &key)).await
    }

    async fn search(&self, phrases: &[String], limit: usize) -> Result<Vec<String>> {
        let phrases = phrases.to_vec();
        self.read(move |engine, path| engine.search(path, &phrases, limit)).await
    }
}
