//! The store's files, passed through from the gateway so that a browser needs only one origin.

use axum::{Json, body::Body};
use futures::TryStreamExt;
use howdah_common::{Dataset, Error, Kind, Result, signatures::ContentKind};

use super::{
    auth::ApiCall,
    endpoints,
    extract::{QueryString, RawBody},
    messages::{FilePreview, FileQuery, FolderQuery, ListedFile, UploadQuery},
    replies::Attachment,
    routes::Routes,
};
use crate::{Page, logs::whole_characters, page_size};

const PREVIEW_BYTES: u32 = 64 << 10;
const PREVIEW_ROWS: u32 = 100;

pub(super) fn add(routes: &mut Routes) {
    routes.add(endpoints::LIST_FILES, list);
    routes.add(endpoints::PREVIEW_FILE, preview);
    routes.add(endpoints::DOWNLOAD_FILE, download);
    routes.add(endpoints::UPLOAD_FILE, upload);
}

async fn list(
    call: ApiCall,
    QueryString(query): QueryString<FolderQuery>,
) -> Result<Json<Page<ListedFile>>> {
    let after = query.cursor.unwrap_or_default();
    let page = call.gateway.list_page(&query.path, &after, page_size(query.limit) as u16).await?;
    let next = page.entries.last().filter(|_| page.remaining > 0);
    let next = next.map(|last| last.path.name().to_owned());
    Ok(Json(Page { items: page.entries.into_iter().map(ListedFile::from).collect(), next }))
}

async fn preview(
    call: ApiCall,
    QueryString(query): QueryString<FileQuery>,
) -> Result<Json<FilePreview>> {
    let path = query.path;
    let start = call.gateway.read_file(&path, 0, PREVIEW_BYTES + 1).await?;
    if !start.contains(&0) {
        let has_more = start.len() > PREVIEW_BYTES as usize;
        let end = if has_more { whole_characters(&start) } else { start.len() };
        let text = String::from_utf8_lossy(&start[..end]).into();
        return Ok(Json(FilePreview::Text { text, has_more }));
    }
    let format = match ContentKind::of(path.name(), &start) {
        Some(ContentKind::Rows(format)) if format.is_binary() => format,
        _ => return Ok(Json(FilePreview::Binary)),
    };
    let data = Dataset { path, format, columns: Vec::new() };
    let rows = call.gateway.fetch_rows(&data, 0, PREVIEW_ROWS).await?;
    Ok(Json(FilePreview::Rows(rows.into())))
}

async fn download(
    call: ApiCall,
    QueryString(FileQuery { path }): QueryString<FileQuery>,
) -> Result<Attachment> {
    let status = call.gateway.file_status(&path).await?;
    if status.is_folder() {
        return Err(Error::new(Kind::IsADirectory, format!("{path} is a folder"))
            .hint("`howdah fs get` downloads a whole folder"));
    }
    let content = Body::from_stream(call.gateway.download(&path).await?);
    Ok(Attachment { name: path.name().into(), length: Some(status.length), content })
}

async fn upload(
    call: ApiCall,
    QueryString(query): QueryString<UploadQuery>,
    RawBody(body): RawBody,
) -> Result<Json<ListedFile>> {
    let broken = |error: axum::Error| {
        Error::invalid(format!("the upload broke off: {error}")).caused_by(error)
    };
    let content = body.into_data_stream().map_err(broken);
    call.gateway.upload(&query.path, content, query.overwrite).await?;
    Ok(Json(call.gateway.file_status(&query.path).await?.into()))
}
