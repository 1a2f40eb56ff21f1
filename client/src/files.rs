//! File operations over Thrift. Large files go over HTTP instead, in `transfer`.

use howdah_common::{Attributes, FileStatus, Kind, Listing, Result, StorePath, Summary};
use howdah_thrift::{idl, methods::*};

use crate::client::Client;

fn at(path: &StorePath) -> idl::PathRequest {
    idl::PathRequest::new(path.to_string())
}

pub(crate) fn between(source: &StorePath, target: &StorePath, overwrite: bool) -> idl::MoveRequest {
    idl::MoveRequest::new(source.to_string(), target.to_string(), overwrite)
}

impl Client {
    pub async fn file_status(&self, path: &StorePath) -> Result<FileStatus> {
        self.call(GET_FILE_STATUS, at(path)).await?.try_into()
    }

    /// As [`Self::file_status`], but `None` if nothing is there.
    pub async fn find_file(&self, path: &StorePath) -> Result<Option<FileStatus>> {
        match self.file_status(path).await {
            Err(error) if error.kind == Kind::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    /// The page of a folder that follows the name `start_after`. A file lists as itself.
    pub async fn list_page(
        &self,
        path: &StorePath,
        start_after: &str,
        limit: u16,
    ) -> Result<Listing> {
        let request =
            idl::ListFilesRequest::new(path.to_string(), start_after.to_owned(), i32::from(limit));
        self.call(LIST_FILES, request).await?.try_into()
    }

    /// A whole folder, in order of name.
    pub async fn list(&self, path: &StorePath) -> Result<Vec<FileStatus>> {
        let mut entries: Vec<FileStatus> = Vec::new();
        loop {
            let last = entries.last().map_or("", |entry| entry.path.name());
            let page = self.list_page(path, last, 1000).await?;
            entries.extend(page.entries);
            if page.remaining == 0 {
                return Ok(entries);
            }
        }
    }

    /// What matches a path with Hadoop's wildcards; possibly nothing.
    pub async fn glob(&self, pattern: &str) -> Result<Vec<FileStatus>> {
        let matches = self.call(GLOB_FILES, idl::PathRequest::new(pattern.into())).await?;
        Ok(Listing::try_from(matches)?.entries)
    }

    pub async fn make_folders(&self, path: &StorePath) -> Result<()> {
        self.call(MAKE_FOLDERS, at(path)).await?;
        Ok(())
    }

    /// Up to `length` bytes, and at most 8 MiB.
    pub async fn read_file(&self, path: &StorePath, offset: u64, length: u32) -> Result<Vec<u8>> {
        let length = i32::try_from(length).unwrap_or(i32::MAX);
        let request = idl::ReadFileRequest::new(path.to_string(), offset.cast_signed(), length);
        Ok(self.call(READ_FILE, request).await?.data)
    }

    /// Writes a file of under 16 MiB, whole or not at all.
    pub async fn write_file(&self, path: &StorePath, data: Vec<u8>, overwrite: bool) -> Result<()> {
        self.call(WRITE_FILE, idl::WriteFileRequest::new(path.to_string(), data, overwrite))
            .await?;
        Ok(())
    }

    pub async fn append_file(&self, path: &StorePath, data: Vec<u8>) -> Result<()> {
        self.call(APPEND_FILE, idl::AppendFileRequest::new(path.to_string(), data)).await?;
        Ok(())
    }

    /// `target` is the new name itself, and its parent must exist. `overwrite` replaces a file in
    /// one step.
    pub async fn rename(
        &self,
        source: &StorePath,
        target: &StorePath,
        overwrite: bool,
    ) -> Result<()> {
        self.call(RENAME_FILE, between(source, target, overwrite)).await?;
        Ok(())
    }

    /// Copies a file, or a folder with all below it, inside the store.
    pub async fn copy(
        &self,
        source: &StorePath,
        target: &StorePath,
        overwrite: bool,
    ) -> Result<()> {
        self.call(COPY_FILE, between(source, target, overwrite)).await?;
        Ok(())
    }

    /// Moves a folder over another. Readers find the old one, the new one or briefly none.
    pub async fn replace_folder(&self, source: &StorePath, target: &StorePath) -> Result<()> {
        self.call(REPLACE_FOLDER, between(source, target, true)).await?;
        Ok(())
    }

    /// For good and unchecked, as in Hadoop: see [`Self::safe_delete`]. Says whether there was
    /// anything to delete.
    pub async fn delete(&self, path: &StorePath, recursive: bool) -> Result<bool> {
        Ok(self
            .call(DELETE_FILE, idl::DeleteRequest::new(path.to_string(), recursive))
            .await?
            .existed)
    }

    /// A digest that changes whenever the files that readers of `path` would read do.
    pub async fn identify(&self, path: &StorePath) -> Result<String> {
        Ok(self.call(IDENTIFY_FILES, at(path)).await?.digest)
    }

    pub async fn summary(&self, path: &StorePath) -> Result<Summary> {
        Ok(self.call(GET_SUMMARY, at(path)).await?.into())
    }

    /// Gives `target` the mode, group and owner of `model`, as far as that opens it to no more users.
    pub async fn pass_on_rights(&self, model: &StorePath, target: &StorePath) -> Result<()> {
        let mut request = idl::SetAttributesRequest::of(target, Attributes::default());
        request.rights_of = Some(model.to_string());
        self.call(SET_ATTRIBUTES, request).await?;
        Ok(())
    }

    pub async fn set_attributes(&self, path: &StorePath, changes: Attributes) -> Result<()> {
        self.call(SET_ATTRIBUTES, idl::SetAttributesRequest::of(path, changes)).await?;
        Ok(())
    }
}
