//! The store as one caller sees it.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use futures::TryStreamExt;
use howdah_common::{
    Caller, Error, FileStatus, Kind, Result, StorePath,
    table_logs::{LOG_FOLDERS, LoggedTable, may_lie_in_table},
};
use howdah_store::{ByteStream, Store, WriteOptions, include_flushed, list_all};

#[derive(Clone)]
pub struct CallerStore {
    pub store: Arc<dyn Store>,
    pub caller: Caller,
}

impl CallerStore {
    pub async fn find(&self, path: &StorePath) -> Result<Option<FileStatus>> {
        match self.store.status(&self.caller, path).await {
            Err(error) if error.kind == Kind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    /// A folder's entries in order of their names, without those that Hadoop hides.
    pub async fn visible(&self, folder: &StorePath) -> Result<Vec<FileStatus>> {
        Ok(without_hidden(list_all(&*self.store, &self.caller, folder).await?, folder))
    }

    /// The files that hold the rows at `path`, however deep, in order of their names.
    pub async fn data_files(&self, path: &StorePath) -> Result<Vec<FileStatus>> {
        let mut files = Vec::new();
        let mut pending = self.plain_entries(path).await?;
        pending.reverse();
        while let Some(entry) = pending.pop() {
            if entry.is_folder() {
                pending.extend(self.plain_entries(&entry.path).await?.into_iter().rev());
            } else {
                files.push(entry);
            }
        }
        include_flushed(&*self.store, &self.caller, &mut files).await?;
        Ok(files)
    }

    /// The visible ones, unless a log among them says which of them count.
    pub async fn plain_entries(&self, folder: &StorePath) -> Result<Vec<FileStatus>> {
        let entries = list_all(&*self.store, &self.caller, folder).await?;
        check_for_log(&entries, folder)?;
        Ok(without_hidden(entries, folder))
    }

    /// Refuses a partition's folder, or the like, of a table whose log lies further up.
    pub async fn check_above(&self, folder: &StorePath) -> Result<()> {
        let mut within = folder.clone();
        while let Some(parent) = within.parent().filter(|_| may_lie_in_table(within.name())) {
            for name in LOG_FOLDERS {
                // What is not there, or not the caller's to see, is no sign.
                if let Ok(page) = self.store.list(&self.caller, &parent.join(name)?, "", 1000).await
                {
                    check_for_log(&page.entries, folder)?;
                }
            }
            within = parent;
        }
        Ok(())
    }

    /// Fails if the file has been replaced since it was listed, rather than mix two versions.
    pub async fn stream(&self, file: &FileStatus, range: Range<u64>) -> Result<ByteStream> {
        let (now, content) = self.store.read(&self.caller, &file.path, range).await?;
        if now.incarnation() != file.incarnation() || now.length < file.length {
            return Err(Error::new(
                Kind::Conflict,
                "the file was replaced while it was being read",
            ));
        }
        Ok(content)
    }

    pub async fn bytes(&self, file: &FileStatus, range: Range<u64>) -> Result<Bytes> {
        let mut chunks: Vec<Bytes> = self.stream(file, range).await?.try_collect().await?;
        Ok(if chunks.len() == 1 { chunks.remove(0) } else { chunks.concat().into() })
    }

    pub async fn put(&self, path: &StorePath, content: ByteStream, overwrite: bool) -> Result<()> {
        self.store
            .write(
                &self.caller,
                path,
                content,
                WriteOptions { overwrite, ..WriteOptions::default() },
            )
            .await
    }

    pub async fn restore_if_missing(&self, folder: &StorePath) -> Result<()> {
        if self.find(folder).await?.is_some() {
            return Ok(());
        }
        howdah_store::restore_swapped(&*self.store, &self.caller, folder).await
    }

    pub async fn make_folder(&self, path: &StorePath) -> Result<()> {
        self.store.make_folders(&self.caller, path, None).await
    }
}

fn without_hidden(mut entries: Vec<FileStatus>, folder: &StorePath) -> Vec<FileStatus> {
    entries.retain(|entry| entry.path == *folder || !entry.path.is_hidden());
    entries
}

fn check_for_log(entries: &[FileStatus], place: &StorePath) -> Result<()> {
    let sign = |entry: &FileStatus| {
        LoggedTable::shown_by(&format!(
            "{}{}",
            entry.path,
            if entry.is_folder() { "/" } else { "" }
        ))
    };
    entries.iter().find_map(sign).map_or(Ok(()), |table| Err(table.refusal(place)))
}
