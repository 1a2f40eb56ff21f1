//! Files of any size, streamed over HTTP.

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream::BoxStream};
use howdah_common::{Error, Kind, Result, StorePath};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{
    Body, Method, RequestBuilder, Response,
    header::{ETAG, IF_NONE_MATCH, RANGE},
};

use crate::{client::Client, http::http_error};

/// Some of a file's bytes, on their way.
#[non_exhaustive]
pub struct Download {
    /// Changes whenever the file does.
    pub version: String,
    /// Ends only after the last byte: a broken transfer is an error.
    pub content: BoxStream<'static, Result<Bytes>>,
}

/// An upload that can be taken up again after a break.
pub struct ResumableUpload<'a> {
    pub path: &'a StorePath,
    /// 16 to 64 hexadecimal digits. Use the same id only for the same content.
    pub id: &'a str,
    pub length: u64,
    pub overwrite: bool,
}

impl Client {
    /// The file appears whole or not at all: if `content` fails, the old file stays.
    pub async fn upload(
        &self,
        path: &StorePath,
        content: impl Stream<Item = Result<Bytes>> + Send + 'static,
        overwrite: bool,
    ) -> Result<()> {
        let request = self.put_request(path, overwrite).await?;
        self.send(request.body(Body::wrap_stream(content))).await?;
        Ok(())
    }

    /// How many bytes of `upload` the gateway already holds.
    pub async fn uploaded_bytes(&self, upload: &ResumableUpload<'_>) -> Result<u64> {
        let request = self.request(Method::HEAD, &route(upload.path)).await?;
        let response = self.send(request.query(&[("upload", upload.id)])).await?;
        header(&response, "upload-offset")?.parse().map_err(Error::internal)
    }

    /// Sends `rest`, which starts at [`Client::uploaded_bytes`]. The file appears once it is whole.
    pub async fn continue_upload(
        &self,
        upload: &ResumableUpload<'_>,
        offset: u64,
        rest: impl Stream<Item = Result<Bytes>> + Send + 'static,
    ) -> Result<()> {
        let request = self.put_request(upload.path, upload.overwrite).await?;
        let request = request
            .query(&[("upload", upload.id)])
            .query(&[("offset", offset), ("length", upload.length)]);
        match self.send(request.body(Body::wrap_stream(rest))).await?.status() {
            reqwest::StatusCode::ACCEPTED => {
                Err(Error::new(Kind::Conflict, "the content ended before its stated length"))
            }
            _ => Ok(()),
        }
    }

    pub async fn download(&self, path: &StorePath) -> Result<BoxStream<'static, Result<Bytes>>> {
        Ok(self.download_from(path, 0).await?.content)
    }

    /// The bytes from `offset` on, which must be 0 or lie inside the file. To resume a download,
    /// check that the version is still the same.
    pub async fn download_from(&self, path: &StorePath, offset: u64) -> Result<Download> {
        let mut request = self.request(Method::GET, &route(path)).await?;
        if offset > 0 {
            request = request.header(RANGE, format!("bytes={offset}-"));
        }
        let response = self.send(request).await?;
        Ok(Download {
            version: header(&response, ETAG.as_str()).unwrap_or_default().to_owned(),
            content: response.bytes_stream().map_err(http_error).boxed(),
        })
    }

    /// What [`Download::version`] would be now.
    pub async fn file_version(&self, path: &StorePath) -> Result<String> {
        let response = self.send(self.request(Method::HEAD, &route(path)).await?).await?;
        Ok(header(&response, ETAG.as_str())?.to_owned())
    }

    async fn put_request(&self, path: &StorePath, overwrite: bool) -> Result<RequestBuilder> {
        let request = self.request(Method::PUT, &route(path)).await?;
        Ok(if overwrite { request } else { request.header(IF_NONE_MATCH, "*") })
    }
}

fn route(path: &StorePath) -> String {
    format!("/files/{}", url_path(path))
}

/// The path as a part of a URL, without its first slash.
pub(crate) fn url_path(path: &StorePath) -> String {
    let parts: Vec<_> =
        path.parts().map(|name| utf8_percent_encode(name, NON_ALPHANUMERIC).to_string()).collect();
    parts.join("/")
}

fn header<'a>(response: &'a Response, name: &str) -> Result<&'a str> {
    let value = response.headers().get(name).and_then(|value| value.to_str().ok());
    value.ok_or_else(|| Error::internal(format!("the gateway's answer has no `{name}` header")))
}
