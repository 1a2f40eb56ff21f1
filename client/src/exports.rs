//! Having the gateway write a dataset as one file of the store.

use howdah_common::{
    Dataset, Error, Kind, Result, StorePath,
    export::{ExportEvent, ExportRequest, FileEncoding},
};

use crate::{Client, http_error, transfer::url_path};

impl Client {
    /// Writes `data` to `target`, which must not exist, and returns its number of rows.
    /// `on_progress` is told the rows so far, a few times a second.
    ///
    /// The gateway reads a text file back. If readers would get other rows, it deletes the file and
    /// the call fails.
    pub async fn export(
        &self,
        data: &Dataset,
        encoding: &FileEncoding,
        target: &StorePath,
        mut on_progress: impl FnMut(u64),
    ) -> Result<u64> {
        let body = ExportRequest { data: data.clone(), encoding: encoding.clone() };
        let route = format!("/exports/{}", url_path(target));
        let request = self.request(reqwest::Method::PUT, &route).await?;
        let mut response = match self.send(request.json(&body)).await {
            // A missing path is told in the answer's lines, so this is the route that is missing.
            Err(error) if error.kind == Kind::NotFound => {
                return Err(error.hint("upgrade the gateway, which is older than this client"));
            }
            sent => sent?,
        };
        let mut unread = Vec::new();
        while let Some(piece) = response.chunk().await.map_err(http_error)? {
            unread.extend_from_slice(&piece);
            while let Some(end) = unread.iter().position(|&byte| byte == b'\n') {
                let line: Vec<u8> = unread.drain(..=end).collect();
                match serde_json::from_slice(&line)? {
                    ExportEvent::Progress { rows } => on_progress(rows),
                    ExportEvent::Done { rows } => return Ok(rows),
                    ExportEvent::Failed(error) => return Err(error),
                }
            }
        }
        Err(Error::unavailable(format!("the export to {target} broke off")))
    }
}
