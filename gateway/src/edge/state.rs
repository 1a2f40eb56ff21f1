//! What both edges serve.

use std::sync::Arc;

use crate::{
    assemble::GatewayParts, jobs::Jobs, metrics::GatewayMetrics, registry::Registry,
    settings::Auth, tokens::Tokens,
};

pub struct EdgeState {
    pub parts: Arc<GatewayParts>,
    pub registry: Registry,
    pub jobs: Arc<Jobs>,
    pub tokens: Tokens,
    pub metrics: Arc<GatewayMetrics>,
    pub auth: Auth,
    pub http_port: u16,
}
