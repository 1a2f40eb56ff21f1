//! `/api/v1`: the one API, for the commands and the console alike.
//!
//! `endpoints` declares each route once. The router, the OpenAPI document and
//! [`Remote`](crate::Remote) all take it from there. Every route needs a bearer token, and a
//! failure's body is the error as JSON.

mod auth;
mod endpoint;
pub(crate) mod endpoints;
mod events;
mod extract;
mod files;
mod identities;
mod jobs;
mod messages;
mod monitoring;
mod openapi;
mod overview;
mod pipelines;
mod replies;
mod results;
mod router;
mod routes;
mod runs;
#[cfg(test)]
mod tests;

pub use auth::ApiCall;
pub use endpoint::{Endpoint, RouteAccess, Workload};
pub use extract::{JsonBody, Path, QueryString};
pub(crate) use identities::Identities;
pub use messages::{InPartition, KeyQuery, Me, ResultRow, RunWaitQuery, SearchQuery, Transfer};
pub use router::{router, routes};
pub use routes::Routes;
