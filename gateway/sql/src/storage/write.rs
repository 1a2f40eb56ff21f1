//! Writes batches to one file in the store, which appears whole or not at all.

use arrow::array::RecordBatch;
use bytes::Bytes;
use futures::StreamExt;
use howdah_common::{Error, Result, StorePath};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{encoder::FileEncoder, files::CallerStore, size::in_slices};

pub struct FileWriter {
    /// `None` once the rows have ended.
    encoder: Option<Box<dyn FileEncoder>>,
    sender: mpsc::Sender<FilePart>,
    upload: AbortOnDropHandle<Result<()>>,
}

enum FilePart {
    Bytes(Bytes),
    /// Without it, the upload fails and leaves nothing.
    End,
}

impl FileWriter {
    pub fn create(files: &CallerStore, path: StorePath, encoder: Box<dyn FileEncoder>) -> Self {
        let (sender, mut receiver) = mpsc::channel(2);
        let abandoned = || Error::internal("the file was abandoned");
        let content = async_stream::try_stream! {
            while let FilePart::Bytes(chunk) = receiver.recv().await.ok_or_else(abandoned)? {
                yield chunk;
            }
        };
        let files = files.clone();
        let upload = tokio::spawn(async move { files.put(&path, content.boxed(), true).await });
        Self { encoder: Some(encoder), sender, upload: AbortOnDropHandle::new(upload) }
    }

    pub async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for slice in in_slices(batch.clone()) {
            let Some(encoder) = &mut self.encoder else {
                return Err(Error::internal("a file was given rows after its last"));
            };
            let bytes = encoder.encode(&slice)?;
            self.send(bytes).await?;
        }
        Ok(())
    }

    /// Does all that takes time or memory, so that `finish` only makes the file appear.
    pub async fn end_rows(&mut self) -> Result<()> {
        if let Some(encoder) = self.encoder.take() {
            self.send(encoder.finish()?).await?;
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<()> {
        self.end_rows().await?;
        // If the upload has gone, it says why.
        self.sender.send(FilePart::End).await.unwrap_or_default();
        self.upload.await?
    }

    async fn send(&mut self, bytes: Vec<u8>) -> Result<()> {
        if bytes.is_empty() || self.sender.send(FilePart::Bytes(bytes.into())).await.is_ok() {
            return Ok(());
        }
        (&mut self.upload).await??;
        Err(Error::internal("the store stopped reading the file"))
    }
}
