//! `/healthz` and `/metrics`.

use std::{fmt::Write, sync::atomic::Ordering, time::Duration};

use axum::{
    Json,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
};
use howdah_common::Result;
use serde_json::json;

use crate::{Scheduler, Time, db::DbResult};

const CHECK_TIMEOUT: Duration = Duration::from_secs(3);
/// The loop goes round each second, so this long without a turn means that it is stuck.
const STUCK_MILLIS: i64 = 30_000;

fn millis_since_tick(scheduler: &Scheduler) -> i64 {
    Time::now().0 - scheduler.last_tick.load(Ordering::Relaxed)
}

/// Needs no token, so it says only which part is unwell.
pub(super) async fn health(State(scheduler): State<Scheduler>) -> impl IntoResponse {
    let database =
        sqlx::query("SELECT id FROM schedulers LIMIT 1").fetch_optional(scheduler.database.pool());
    let (database, gateway) = tokio::join!(
        tokio::time::timeout(CHECK_TIMEOUT, database),
        tokio::time::timeout(CHECK_TIMEOUT, scheduler.gateway.info()),
    );
    let checks = [
        matches!(database, Ok(Ok(_))),
        matches!(gateway, Ok(Ok(_))),
        millis_since_tick(&scheduler) < STUCK_MILLIS,
    ];
    let is_well = checks.iter().all(|ok| *ok);
    let word = |ok| if ok { "ok" } else { "failing" };
    let [database, gateway, main_loop] = checks.map(word);
    let body = json!({ "status": word(is_well), "database": database, "gateway": gateway, "loop": main_loop });
    (if is_well { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, Json(body))
}

pub(super) async fn metrics(State(scheduler): State<Scheduler>) -> Result<impl IntoResponse> {
    let pool = scheduler.database.pool();
    let mut text = String::new();
    let mut gauge = |name: &str, help: &str, samples: Vec<(String, f64)>| {
        let _ = writeln!(text, "# HELP howdah_{name} {help}\n# TYPE howdah_{name} gauge");
        for (labels, value) in samples {
            let _ = writeln!(text, "howdah_{name}{labels} {value}");
        }
    };
    for (name, help, label, sql) in [
        (
            "runs",
            "Runs in the history.",
            "state",
            "SELECT state, COUNT(*) FROM runs GROUP BY state",
        ),
        (
            "pipelines",
            "Stored pipelines.",
            "state",
            "SELECT CASE paused WHEN 1 THEN 'paused' ELSE 'active' END, COUNT(*) FROM pipelines GROUP BY paused",
        ),
        (
            "pool_steps",
            "Steps that hold a place in a pool.",
            "pool",
            "SELECT pool, COUNT(*) FROM steps WHERE pool IS NOT NULL GROUP BY pool",
        ),
    ] {
        let counts: Vec<(String, i64)> = sqlx::query_as(sql).fetch_all(pool).await.db()?;
        let sample =
            |(value, count): (String, i64)| (format!("{{{label}={}}}", json!(value)), count as f64);
        gauge(name, help, counts.into_iter().map(sample).collect());
    }
    let sql = "SELECT (SELECT COUNT(*) FROM schedulers), (SELECT COUNT(*) FROM alerts), \
               (SELECT MIN(next_slot + delay) FROM pipelines WHERE paused = 0)";
    let (schedulers, alerts, next_slot): (i64, i64, Option<Time>) =
        sqlx::query_as(sql).fetch_one(pool).await.db()?;
    let lag = next_slot.map_or(0, |slot| (Time::now().0 - slot.0).max(0));
    for (name, help, value) in [
        ("schedulers", "Schedulers that hold a lease.", schedulers as f64),
        ("alerts_pending", "Alerts that are still to be delivered.", alerts as f64),
        ("slot_lag_seconds", "How overdue the oldest slot with no run is.", lag as f64 / 1000.0),
        (
            "scheduler_loop_age_seconds",
            "Time since the loop last went round.",
            millis_since_tick(&scheduler) as f64 / 1000.0,
        ),
    ] {
        gauge(name, help, vec![(String::new(), value)]);
    }
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], text))
}
