//! Puts local files in the store, for a run that is about to start.

use std::{collections::BTreeMap, time::Duration};

use howdah_common::{Error, Kind, Result, StorePath};
use howdah_scheduler::{
    Remote, SchedulerSetup,
    local::{self, LocalFile},
    new_id,
};
use indicatif::{HumanBytes, ProgressBar};

use crate::{
    context::{CommandContext, settings_of},
    pipeline_file::{LoadedPipeline, LocalUpload},
    retry::is_outage,
    signals::Interrupts,
};

pub struct Uploader<'a> {
    context: &'a CommandContext,
    folder: StorePath,
    pub user: String,
    /// The scheduler's own `vars` and `pools`, which may not be this home's.
    pub settings: SchedulerSetup,
}

/// By step, the store's folder that holds its files.
type SourceFolders = BTreeMap<String, StorePath>;

/// One step's files, and where they go.
struct Batch<'a> {
    step: &'a str,
    files: Vec<LocalFile>,
    folder: StorePath,
}

/// What each upload's files are like now, by step. One whose files have gone is left out.
pub fn source_marks(uploads: &[LocalUpload]) -> BTreeMap<String, String> {
    let mark = |upload: &LocalUpload| Some((upload.name.clone(), upload.source.mark().ok()?));
    uploads.iter().filter_map(mark).collect()
}

impl<'a> Uploader<'a> {
    pub async fn new(context: &'a CommandContext, scheduler: &Remote) -> Result<Self> {
        let me = scheduler.me().await?;
        let settings = settings_of(&me);
        Ok(Self { context, folder: me.upload_folder, user: me.caller.user, settings })
    }

    /// Every upload's files are found before any is sent.
    pub async fn send(
        &self,
        file: &LoadedPipeline,
        uploads: &[LocalUpload],
        interrupts: &mut Interrupts,
    ) -> Result<SourceFolders> {
        let mut sources = SourceFolders::new();
        let mut batches = Vec::new();
        for upload in uploads {
            let folder = self.folder.join(&new_id())?;
            sources.insert(upload.name.clone(), folder.clone());
            batches.push(Batch { step: &upload.name, files: file.list(upload)?, folder });
        }
        let bar = ProgressBar::new_spinner();
        let interrupted = Error::new(Kind::Cancelled, "interrupted before the run started");
        let sent = tokio::select! {
            sent = self.send_all(&batches, &bar) => sent,
            () = interrupts.next() => Err(interrupted),
        };
        bar.finish_and_clear();
        self.take_back_if_refused(&sources, sent).await?;
        Ok(sources)
    }

    async fn send_all(&self, batches: &[Batch<'_>], bar: &ProgressBar) -> Result<()> {
        for Batch { step, files, folder } in batches {
            let size = HumanBytes(files.iter().map(|file| file.length).sum());
            bar.set_message(format!("{step}: uploading {size}"));
            bar.enable_steady_tick(Duration::from_millis(120));
            let gateway = self.context.gateway_of_scheduler().await?;
            local::upload(&gateway, files, folder).await.map_err(|error| match error.kind {
                Kind::PermissionDenied if error.hint.is_none() => error
                    .context(format!("cannot upload `{step}` to {}", self.folder))
                    .hint(format!("`howdah doctor --user {}` checks that folder", self.user)),
                _ => error,
            })?;
        }
        Ok(())
    }

    /// After an outage the run may have started all the same, and the files stay.
    pub async fn take_back_if_refused<T>(
        &self,
        sources: &SourceFolders,
        answer: Result<T>,
    ) -> Result<T> {
        if answer.as_ref().is_err_and(|error| !is_outage(error)) {
            for folder in sources.values() {
                let _ = self.context.gateway_of_scheduler().await?.delete(folder, true).await;
            }
        }
        answer
    }
}
