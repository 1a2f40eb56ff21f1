//! What `/metrics` reports.

use howdah_common::{Error, Result};
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

type LabelledCounters = Family<Vec<(&'static str, String)>, Counter>;

pub struct GatewayMetrics {
    registry: Registry,
    pub thrift_calls: LabelledCounters,
    pub http_requests: LabelledCounters,
    pub jobs_finished: LabelledCounters,
    pub jobs_unfinished: Gauge,
    pub trash_bytes: Gauge,
}

impl GatewayMetrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("howdah_gateway");
        let mut counters = |name, help| {
            let family = LabelledCounters::default();
            registry.register(name, help, family.clone());
            family
        };
        let thrift_calls = counters("thrift_calls", "Thrift calls, by outcome");
        let http_requests = counters("http_requests", "HTTP requests, by status");
        let jobs_finished = counters("jobs_finished", "Jobs that ended, by engine and state");
        let jobs_unfinished = Gauge::default();
        registry.register("jobs_unfinished", "Jobs that wait or run", jobs_unfinished.clone());
        let trash_bytes = Gauge::default();
        registry.register("trash_bytes", "What users' trash holds", trash_bytes.clone());
        Self { registry, thrift_calls, http_requests, jobs_finished, jobs_unfinished, trash_bytes }
    }

    pub fn to_text(&self) -> Result<String> {
        let mut text = String::new();
        encode(&mut text, &self.registry).map_err(Error::internal)?;
        Ok(text)
    }
}
