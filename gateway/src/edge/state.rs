//! What both edges serve.

use std::sync::Arc;

use crate::{
    assemble::Parts, jobs::Jobs, metrics::Metrics, registry::Registry, settings::Auth,
    tokens::Tokens,
};

pub struct EdgeState {
    pub parts: Arc<Parts>,
    pub registry: Registry,
    pub jobs: Arc<Jobs>,
    pub tokens: Tokens,
    pub metrics: Arc<Metrics>,
    pub auth: Auth,
    pub http_port: u16,
}
