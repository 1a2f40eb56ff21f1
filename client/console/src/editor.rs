//! The routes that only the pipeline editor needs.

use axum::{Json, http::Method};
use howdah_common::{Error, Kind, Result};
use howdah_pipeline::MAX_SOURCE_BYTES;
use howdah_scheduler::{
    Bundle,
    api::{ApiCall, Endpoint, JsonBody, RouteAccess, Routes, Workload},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::rewrite::rewrite;

#[derive(Deserialize, JsonSchema)]
struct YamlRequest {
    /// The keys of a pipeline file.
    file: Map<String, Value>,
    /// An earlier text of it. Parts that have not changed keep their comments and layout.
    #[serde(default)]
    source: String,
}

#[derive(Serialize, JsonSchema)]
struct Yaml {
    source: String,
}

const EXAMPLE: Endpoint<(), Json<Bundle>> = Endpoint::new(
    Method::GET,
    "/example",
    RouteAccess::Read,
    Workload::NoTurn,
    "The example pipeline",
);

const WRITE_YAML: Endpoint<(JsonBody<YamlRequest>,), Json<Yaml>> = Endpoint::new(
    Method::POST,
    "/yaml",
    RouteAccess::Jobs,
    Workload::TakesTurn,
    "Write a pipeline's keys as YAML",
);

pub(crate) fn add(routes: &mut Routes, example: Bundle) {
    routes.add(EXAMPLE, move |_: ApiCall| async move { Ok(Json(example)) });
    routes.add(WRITE_YAML, write_yaml);
}

async fn write_yaml(_: ApiCall, JsonBody(request): JsonBody<YamlRequest>) -> Result<Json<Yaml>> {
    if request.source.len() > MAX_SOURCE_BYTES
        || serde_json::to_vec(&request.file)?.len() > 2 * MAX_SOURCE_BYTES
    {
        return Err(Error::new(Kind::LimitExceeded, "the file is larger than 1 MiB")
            .hint("move long queries to files: `sql: { file: NAME }`"));
    }
    Ok(Json(Yaml { source: rewrite(&request.source, request.file)? }))
}
