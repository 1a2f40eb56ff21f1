//! `/healthz` and `/metrics`.

use std::{collections::BTreeMap, sync::atomic::Ordering, time::Duration};

use axum::{
    Json,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};
use howdah_common::{Error, Result, Role};
use howdah_net::HttpResult;
use prometheus_client::{
    encoding::text::encode_registry,
    metrics::{
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};
use serde_json::json;
use tokio::time::timeout;

use super::auth::ApiCall;
use crate::{
    Scheduler, Time,
    db::{Census, ping},
};

const CHECK_TIMEOUT: Duration = Duration::from_secs(3);
/// The loop goes round each second, so this long without a turn means that it is stuck.
const STUCK_MILLIS: i64 = 30_000;

fn millis_since_tick(scheduler: &Scheduler) -> i64 {
    Time::now().0 - scheduler.last_tick.load(Ordering::Relaxed)
}

/// Needs no token, so it says only which part is unwell.
pub(super) async fn health(State(scheduler): State<Scheduler>) -> impl IntoResponse {
    let (database, gateway) = tokio::join!(
        timeout(CHECK_TIMEOUT, ping(&scheduler.database)),
        timeout(CHECK_TIMEOUT, scheduler.gateway.info()),
    );
    let has_database = matches!(database, Ok(Ok(())));
    let has_gateway = matches!(gateway, Ok(Ok(_)));
    let is_looping = millis_since_tick(&scheduler) < STUCK_MILLIS;
    let is_well = has_database && has_gateway && is_looping;
    let word = |ok| if ok { "ok" } else { "failing" };
    let body = json!({
        "status": word(is_well),
        "database": word(has_database),
        "gateway": word(has_gateway),
        "loop": word(is_looping),
    });
    (if is_well { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, Json(body))
}

pub(super) async fn metrics(call: ApiCall) -> HttpResult<impl IntoResponse> {
    call.caller.require(Role::Read)?;
    let census = Census::take(&call.scheduler.database).await?;
    let text = to_text(census, Time::now(), millis_since_tick(&call.scheduler))?;
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], text))
}

/// The database holds every figure, so the gauges are made afresh for each request.
fn to_text(census: Census, now: Time, loop_age_millis: i64) -> Result<String> {
    let lag_millis = census.oldest_due_slot.map_or(0, |slot| (now.0 - slot.0).max(0));
    let seconds = |millis: i64| ConstGauge::new(millis as f64 / 1000.0);
    let mut registry = Registry::with_prefix("howdah");
    registry.register("runs", "Runs in the history", gauges("state", census.runs_by_state));
    registry.register("pipelines", "Stored pipelines", gauges("state", census.pipelines_by_state));
    registry.register(
        "pool_steps",
        "Steps that hold a place in a pool",
        gauges("pool", census.steps_by_pool),
    );
    registry.register(
        "schedulers",
        "Schedulers that hold a lease",
        ConstGauge::new(census.schedulers),
    );
    registry.register(
        "alerts_pending",
        "Alerts that are still to be delivered",
        ConstGauge::new(census.pending_alerts),
    );
    registry.register(
        "slot_lag_seconds",
        "How overdue the oldest slot with no run is",
        seconds(lag_millis),
    );
    registry.register(
        "scheduler_loop_age_seconds",
        "Time since the loop last went round",
        seconds(loop_age_millis),
    );
    let mut text = String::new();
    encode_registry(&mut text, &registry).map_err(Error::internal)?;
    Ok(text)
}

type Labels = Vec<(&'static str, String)>;

fn gauges(label: &'static str, counts: BTreeMap<String, i64>) -> Family<Labels, Gauge> {
    let family = Family::<Labels, Gauge>::default();
    for (value, count) in counts {
        family.get_or_create(&vec![(label, value)]).set(count);
    }
    family
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_keep_their_names_labels_and_units() {
        let census = Census {
            runs_by_state: [("failed".into(), 2)].into(),
            pipelines_by_state: [("paused".into(), 3)].into(),
            steps_by_pool: [("a \"b\"".into(), 4)].into(),
            schedulers: 1,
            pending_alerts: 5,
            oldest_due_slot: Some(Time(1000)),
        };
        let text = to_text(census, Time(2500), 25).unwrap();
        let samples: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
        let expected = [
            r#"howdah_runs{state="failed"} 2"#,
            r#"howdah_pipelines{state="paused"} 3"#,
            r#"howdah_pool_steps{pool="a \"b\""} 4"#,
            "howdah_schedulers 1",
            "howdah_alerts_pending 5",
            "howdah_slot_lag_seconds 1.5",
            "howdah_scheduler_loop_age_seconds 0.025",
        ];
        assert_eq!(samples, expected);
        let start = "# HELP howdah_runs Runs in the history.\n# TYPE howdah_runs gauge\n";
        assert!(text.starts_with(start), "{text}");
    }
}
