//! Writes files. Each write is a task of its own, so that it cleans up even if its caller is gone.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use hdfs_native::{HdfsError, file::FileWriter};
use howdah_common::{Error, Kind, Result, StorePath};
use howdah_store::{ByteStream, WriteOptions};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    drafts::{self, DraftLedger},
    errors,
    session::HdfsSession,
    window::UploadWindow,
};

/// The library's pause between two requests to close a file.
const LIBRARY_PAUSE: Duration = Duration::from_millis(500);
const FIRST_PAUSE: Duration = Duration::from_millis(4);

pub struct HdfsWrite {
    pub session: HdfsSession,
    pub path: StorePath,
    pub content: ByteStream,
}

impl HdfsWrite {
    /// Fills a hidden draft, and renames it into place. Missing folders get `folder_mode`.
    pub async fn replace(
        self,
        drafts: DraftLedger,
        options: WriteOptions,
        folder_mode: u16,
    ) -> Result<()> {
        let abandoned = CancellationToken::new();
        let _guard = abandoned.clone().drop_guard();
        let replace = async move {
            let folder = self.path.parent().ok_or_else(|| errors::is_a_folder(&self.path))?;
            let draft = drafts.begin(&self.session.user, &folder).await?;
            let written =
                self.draft_and_rename(folder, &draft.name, options, folder_mode, abandoned).await;
            // After an outage the draft may be there, even if the call that makes it has failed.
            if !written.as_ref().is_err_and(|error| error.kind == Kind::Unavailable) {
                draft.forget().await;
            }
            written
        };
        tokio::spawn(replace).await?
    }

    async fn draft_and_rename(
        mut self,
        folder: StorePath,
        name: &str,
        options: WriteOptions,
        folder_mode: u16,
        abandoned: CancellationToken,
    ) -> Result<()> {
        let session = self.session.clone();
        let path = self.path.clone();
        let client = &session.client;
        let overwrite = options.overwrite;
        let (old, draft) = tokio::join!(
            session.call(&path, || client.get_file_info(path.as_str())),
            create_draft(&session, &path, folder.clone(), name, options),
        );
        let (draft, mut writer) = draft?;
        let written = async {
            match old {
                Ok(old) if old.isdir => return Err(errors::is_a_folder(&path)),
                Ok(_) if !overwrite => return Err(errors::exists(&path)),
                Err(error) if error.kind != Kind::NotFound => return Err(error),
                _ => self.fill(&mut writer, &draft, 0, &abandoned).await?,
            }
            if abandoned.is_cancelled() {
                return Err(cancelled());
            }
            if draft.parent().as_ref() != Some(&folder) {
                let make = || client.mkdirs(folder.as_str(), folder_mode.into(), true);
                session.call(&path, make).await?;
            }
            session.call(&path, || client.rename(draft.as_str(), path.as_str(), overwrite)).await
        };
        let written = written.await;
        if written.as_ref().is_err_and(|error| error.kind != Kind::Unavailable) {
            drafts::delete(&session, &draft).await?;
        }
        written
    }

    pub async fn append(mut self) -> Result<()> {
        let abandoned = CancellationToken::new();
        let _guard = abandoned.clone().drop_guard();
        let append = async move {
            let session = self.session.clone();
            let path = self.path.clone();
            let old = session.call(&path, || session.client.get_file_info(path.as_str())).await?;
            if old.isdir {
                return Err(errors::is_a_folder(&path));
            }
            let mut writer = session.call(&path, || session.client.append(path.as_str())).await?;
            self.fill(&mut writer, &path, old.length, &abandoned).await
        };
        tokio::spawn(append).await?
    }

    /// Closes the file even when the content fails: that frees its lease and its DataNode.
    async fn fill(
        &mut self,
        writer: &mut FileWriter,
        file: &StorePath,
        old_length: usize,
        abandoned: &CancellationToken,
    ) -> Result<()> {
        let mut length = old_length;
        let window = UploadWindow::new();
        let copied = loop {
            let Some(next) = abandoned.run_until_cancelled(self.content.next()).await else {
                break Err(cancelled());
            };
            let mut chunk = match next {
                Some(Ok(chunk)) => chunk,
                Some(Err(error)) => break Err(error),
                None => break Ok(()),
            };
            while !chunk.is_empty() {
                let write = writer.write_bytes(window.admit(&mut chunk).await);
                length += self.session.transfer(&self.path, write).await?;
            }
        };
        let session = &self.session;
        let closed = if length == old_length {
            session.transfer(&self.path, writer.close()).await
        } else {
            session.transfer(&self.path, close_promptly(session, writer, file, length)).await
        };
        copied.and(closed)
    }
}

/// The draft lies in the nearest folder that exists, so that a failed write leaves no new ones.
async fn create_draft(
    session: &HdfsSession,
    path: &StorePath,
    mut folder: StorePath,
    name: &str,
    options: WriteOptions,
) -> Result<(StorePath, FileWriter)> {
    let create = hdfs_native::WriteOptions {
        block_size: options.block_size,
        replication: options.replication.map(Into::into),
        permission: options.permission.unwrap_or(0o644).into(),
        overwrite: false,
        create_parent: false,
    };
    loop {
        let draft = folder.join(name)?;
        let writer = session.call(path, || session.client.create(draft.as_str(), &create)).await;
        match (writer, folder.parent()) {
            (Err(error), Some(above)) if error.kind == Kind::NotFound => folder = above,
            (writer, _) => return Ok((draft, writer?)),
        }
    }
}

/// The NameNode closes a file only once a DataNode has reported its last block, which often comes
/// a millisecond after the first request to close, and the library then sleeps for half a second.
/// This asks again sooner. The first request carries the block's length, so it is left alone until
/// the NameNode shows that length.
async fn close_promptly(
    session: &HdfsSession,
    writer: &mut FileWriter,
    file: &StorePath,
    length: usize,
) -> Result<(), HdfsError> {
    let mut pause = FIRST_PAUSE;
    let length_is_recorded = async {
        loop {
            sleep(pause).await;
            let asked = Instant::now();
            let status = session.client.get_file_info(file.as_str()).await;
            pause = (pause + asked.elapsed() * 2).min(LIBRARY_PAUSE);
            if status.is_ok_and(|status| status.length == length) {
                // The request's own answer waits for the edit log, and may still be on its way.
                break sleep(asked.elapsed()).await;
            }
        }
    };
    {
        let first_request = pin!(writer.close());
        tokio::select! {
            biased;
            closed = first_request => return closed,
            () = length_is_recorded => {}
        }
    }
    let closed = loop {
        if pause >= LIBRARY_PAUSE {
            break writer.close().await;
        }
        match timeout(pause, writer.close()).await {
            Ok(closed) => break closed,
            Err(_) => pause *= 2,
        }
    };
    match closed {
        // An earlier request closed it, and was not waited for.
        Err(error) if errors::is_closed_already(&error) => Ok(()),
        closed => closed,
    }
}

fn cancelled() -> Error {
    Error::new(Kind::Cancelled, "the write was abandoned")
}
