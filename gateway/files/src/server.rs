//! The routes of both protocols, and the headers that every answer gets.

use std::{path::PathBuf, sync::Arc};

use axum::{
    Extension, Router,
    extract::{Request, State},
    http::{HeaderValue, header},
    middleware::map_response,
    response::{IntoResponse, Response},
    routing::any,
};
use howdah_common::{Caller, Error};
use howdah_net::{HttpError, HttpResult};
use howdah_store::{Gate, Store};

use crate::{
    body::RequestBody,
    call::FileCall,
    plain::{self, ResumableUploads},
    prefixes::{PLAIN, WEBHDFS},
    webhdfs::{self, WebHdfsError, WebHdfsResult},
};

/// A WebHDFS client that names itself so gets no `Content-Type`. The Hadoop in Spark 4 lacks the
/// class that would parse one.
pub const UNTYPED_AGENT: &str = "howdah-spark";

#[derive(Clone)]
pub struct FileServer {
    store: Arc<dyn Store>,
    gate: Gate,
    uploads: Arc<ResumableUploads>,
}

impl FileServer {
    /// `ledger` is a local folder, in which unfinished uploads are noted.
    pub fn new(store: Arc<dyn Store>, gate: Gate, ledger: PathBuf) -> Self {
        Self { uploads: Arc::new(ResumableUploads::new(store.clone(), ledger)), store, gate }
    }

    pub fn routes(&self) -> Router {
        let mut routes = Router::new();
        for rest in ["", "/", "/{*path}"] {
            routes = routes
                .route(&format!("{PLAIN}{rest}"), any(serve_plain))
                .route(&format!("{WEBHDFS}{rest}"), any(serve_webhdfs));
        }
        routes.route_layer(map_response(with_safety_headers)).with_state(self.clone())
    }

    /// Deletes abandoned uploads, now and from time to time. Never returns.
    pub async fn sweep(self) {
        self.uploads.sweep_for_ever().await;
    }
}

/// An error in the form that clients of the route at `url_path` expect.
pub fn error_response(url_path: &str, error: Error) -> Response {
    if url_path.starts_with(WEBHDFS) {
        WebHdfsError::from(error).into_response()
    } else {
        HttpError(error).into_response()
    }
}

async fn serve_plain(
    State(server): State<FileServer>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> HttpResult<Response> {
    let (head, body) = request.into_parts();
    let content = RequestBody::new(&head.headers, body);
    let call = FileCall::new(server.store, server.gate.clone(), caller.clone(), head, PLAIN)?;
    match plain::serve(call, content, server.uploads).await {
        Ok(response) => Ok(response),
        Err(error) => Err(server.gate.trash().explain(&caller, error).await.into()),
    }
}

async fn serve_webhdfs(
    State(server): State<FileServer>,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Response {
    let agent = request.headers().get(header::USER_AGENT);
    let is_untyped = agent.is_some_and(|it| it.as_bytes().starts_with(UNTYPED_AGENT.as_bytes()));
    let mut response = answer_webhdfs(server, caller, request).await.into_response();
    if is_untyped {
        response.headers_mut().remove(header::CONTENT_TYPE);
    }
    response
}

async fn answer_webhdfs(server: FileServer, caller: Caller, request: Request) -> WebHdfsResult {
    let (head, body) = request.into_parts();
    let content = RequestBody::new(&head.headers, body);
    let call = FileCall::new(server.store, server.gate, caller, head, WEBHDFS)?;
    webhdfs::serve(call, content).await
}

async fn with_safety_headers(mut response: Response) -> Response {
    for (name, value) in [
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'"),
        // A token may be in the address, where a shared cache would not take it for one.
        (header::CACHE_CONTROL, "private, no-cache"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    use howdah_net::Listener;
    use howdah_store::{GateSettings, LocalStore, SpecialFolders};
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpStream,
    };

    use super::*;

    /// The whole answer, as text.
    async fn ask(address: &str, request: &str, header: &str, body: &str) -> String {
        let mut socket = TcpStream::connect(address).await.unwrap();
        let length = format!("Content-Length: {}", body.len());
        let first = format!("{request} HTTP/1.1");
        let lines = [&first, "Host: here", "Connection: close", &length, header, "", body];
        socket.write_all(lines.join("\r\n").as_bytes()).await.unwrap();
        let mut answer = String::new();
        socket.read_to_string(&mut answer).await.unwrap();
        answer
    }

    #[tokio::test]
    async fn each_protocol_answers_in_its_own_form_and_never_as_a_page() {
        let home = tempfile::tempdir().unwrap();
        let store =
            LocalStore::open(home.path().join("files"), &SpecialFolders::default()).unwrap();
        let store = Arc::new(store);
        let gate = Gate::open(store.clone(), home.path(), GateSettings::default()).unwrap();
        let server = FileServer::new(store, gate, home.path().join("uploads"));
        let listener = Listener::private().unwrap();
        let address = listener.address();
        tokio::spawn(listener.serve_http(server.routes().layer(Extension(Caller::admin("ann")))));

        let any = "Accept: */*";
        let resumable = "PUT /files/f?upload=0123456789abcdef&offset=0&length=10";
        for (request, header, body, status, text) in [
            ("PUT /files/f", any, "old", 201, ""),
            (resumable, any, "0123456789", 201, "upload-offset: 10"),
            ("PUT /files/f", "If-None-Match: *", "x", 412, "already_exists"),
            ("HEAD /files/f", any, "", 200, "content-length: 10"),
            ("GET /files/f", any, "", 200, "accept-ranges: bytes"),
            ("GET /files/f", "Range: bytes=2-4", "", 206, "content-range: bytes 2-4/10"),
            ("GET /files/f", "Range: bytes=10-", "", 416, "content-range: bytes */10"),
            ("GET /files/f", "If-None-Match: *", "", 304, "etag: \""),
            ("POST /files/f", any, "", 405, "allow: GET, HEAD, PUT, DELETE"),
            ("GET /files/missing", any, "", 404, "not_found"),
            ("GET /files/%ff", any, "", 400, "invalid_argument"),
            ("GET /webhdfs/v1/%ff?op=OPEN", any, "", 400, "IllegalArgumentException"),
            ("GET /webhdfs/v1/missing?op=LISTSTATUS", any, "", 404, "File does not exist"),
            ("GET /webhdfs/v1?op=LISTSTATUS", any, "", 200, "\"pathSuffix\":\"f\""),
            ("POST /webhdfs/v1/f?op=TRUNCATE&newlength=3", any, "", 200, "\"boolean\":true"),
            ("GET /webhdfs/v1/f?op=GETFILESTATUS", any, "", 200, "\"length\":3"),
            ("DELETE /webhdfs/v1/missing?op=DELETE", any, "", 200, "\"boolean\":false"),
        ] {
            let answer = ask(&address, request, header, body).await;
            assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{request}: {answer}");
            assert!(answer.contains(text), "{request}: {answer}");
            assert!(answer.contains("content-security-policy: sandbox"), "{request}: {answer}");
        }
    }
}
