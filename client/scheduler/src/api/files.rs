//! The store's files, passed through from the gateway so that a browser needs only one origin.

use axum::{
    Json,
    body::Body,
    http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures::TryStreamExt;
use howdah_common::{Dataset, Error, FileStatus, Kind, Result, StorePath, signatures::Content};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Gateway, Query, Routes, Rows};
use crate::{Page, Time, logs::whole_characters, page_size};

const PREVIEW_BYTES: u32 = 64 << 10;
const PREVIEW_ROWS: u32 = 100;

#[derive(Deserialize, JsonSchema)]
struct ListQuery {
    path: StorePath,
    /// Lists the names that follow this one.
    cursor: Option<String>,
    limit: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
struct FileQuery {
    path: StorePath,
}

#[derive(Deserialize, JsonSchema)]
struct UploadQuery {
    path: StorePath,
    #[serde(default)]
    overwrite: bool,
}

#[derive(Serialize, JsonSchema)]
struct Entry {
    path: StorePath,
    is_folder: bool,
    length: u64,
    modified: Time,
    owner: String,
    /// The mode bits.
    permission: u16,
}

impl From<FileStatus> for Entry {
    fn from(status: FileStatus) -> Self {
        let is_folder = status.is_folder();
        let FileStatus { path, length, modified, owner, permission, .. } = status;
        Self { path, is_folder, length, modified: modified.into(), owner, permission }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case", tag = "kind")]
enum Preview {
    /// Of Parquet or ORC.
    Rows(Rows),
    Text {
        text: String,
        has_more: bool,
    },
    Binary,
}

pub(super) fn add(routes: &mut Routes) {
    routes
        .get("/files", "List a folder of the store; a file lists as itself", list)
        .query::<ListQuery>()
        .reply::<Page<Entry>>();
    routes
        .get("/files/preview", "The start of a file", preview)
        .query::<FileQuery>()
        .reply::<Preview>();
    routes
        .get("/files/content", "Download a file", download)
        .query::<FileQuery>()
        .media_type("application/octet-stream");
    routes
        .put("/files/content", "Upload the request's body, whole or not at all", upload)
        .query::<UploadQuery>()
        .reply::<Entry>();
}

async fn list(
    Gateway(gateway): Gateway,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<Entry>>> {
    let after = query.cursor.unwrap_or_default();
    let page = gateway.list_page(&query.path, &after, page_size(query.limit) as u16).await?;
    let next = page.entries.last().filter(|_| page.remaining > 0);
    let next = next.map(|last| last.path.name().to_owned());
    Ok(Json(Page { items: page.entries.into_iter().map(Entry::from).collect(), next }))
}

async fn preview(
    Gateway(gateway): Gateway,
    Query(FileQuery { path }): Query<FileQuery>,
) -> Result<Json<Preview>> {
    let start = gateway.read_file(&path, 0, PREVIEW_BYTES + 1).await?;
    let format = match Content::of(path.name(), &start) {
        Some(Content::Rows(format)) if format.is_binary() && start.contains(&0) => format,
        _ if start.contains(&0) => return Ok(Json(Preview::Binary)),
        _ => {
            let has_more = start.len() > PREVIEW_BYTES as usize;
            let end = if has_more { whole_characters(&start) } else { start.len() };
            let text = String::from_utf8_lossy(&start[..end]).into();
            return Ok(Json(Preview::Text { text, has_more }));
        }
    };
    let data = Dataset { path, format, columns: Vec::new() };
    Ok(Json(Preview::Rows(gateway.fetch_rows(&data, 0, PREVIEW_ROWS).await?.into())))
}

async fn download(
    Gateway(gateway): Gateway,
    Query(FileQuery { path }): Query<FileQuery>,
) -> Result<Response> {
    let status = gateway.file_status(&path).await?;
    if status.is_folder() {
        return Err(Error::new(Kind::IsADirectory, format!("{path} is a folder"))
            .hint("`howdah fs get` downloads a whole folder"));
    }
    let content = Body::from_stream(gateway.download(&path).await?);
    Ok(([(CONTENT_LENGTH, status.length)], attachment(path.name(), content)).into_response())
}

async fn upload(
    Gateway(gateway): Gateway,
    Query(query): Query<UploadQuery>,
    body: Body,
) -> Result<Json<Entry>> {
    let broken = |error| Error::invalid(format!("the upload broke off: {error}"));
    gateway.upload(&query.path, body.into_data_stream().map_err(broken), query.overwrite).await?;
    Ok(Json(gateway.file_status(&query.path).await?.into()))
}

/// A browser saves this, and never shows it as a page of ours.
pub(super) fn attachment(name: &str, content: Body) -> Response {
    let name: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
    let name = name.replace('+', "%20").replace('*', "%2A");
    let disposition = format!("attachment; filename*=UTF-8''{name}");
    let headers = [(CONTENT_TYPE, "application/octet-stream"), (CONTENT_DISPOSITION, &disposition)];
    (headers, content).into_response()
}
