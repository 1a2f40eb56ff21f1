//! Live events: a run's summary each time that it changes, whichever scheduler changed it.

use std::{collections::HashMap, time::Duration};

use axum::response::sse::Event;
use futures::StreamExt;
use howdah_common::{Error, Result};

use super::{
    auth::ApiCall, endpoints, extract::QueryString, messages::EventQuery, replies::EventStream,
    routes::Routes,
};
use crate::{RunQuery, RunSummary, Time};

/// Covers writes that commit late, and other machines' clocks.
const LOOK_BACK_MILLIS: i64 = 5000;
/// A stream ends after this long, so that its reader's token is checked again.
const LIFETIME_MILLIS: i64 = 10 * 60_000;

pub(super) fn add(routes: &mut Routes) {
    routes.add(endpoints::EVENTS, events);
}

async fn events(call: ApiCall, QueryString(query): QueryString<EventQuery>) -> Result<EventStream> {
    let stream = async_stream::stream! {
        let mut changed = call.scheduler.changed.subscribe();
        let mut watch = RunWatch::new(query);
        let end = Time::now() + LIFETIME_MILLIS;
        yield Ok(Event::default().comment("connected"));
        while watch.looked_at < end && !call.scheduler.stopping.is_cancelled() {
            // A look that fails is made up for by the next.
            for run in watch.changes(&call).await.unwrap_or_default() {
                yield Event::default().event("run").json_data(run).map_err(Error::internal);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
            let _ = tokio::time::timeout(Duration::from_secs(1), changed.changed()).await;
        }
    };
    Ok(EventStream(stream.boxed()))
}

/// What one stream has sent so far.
struct RunWatch {
    pipeline: Option<String>,
    looked_at: Time,
    /// By the run's id.
    sent_revisions: HashMap<String, i64>,
}

impl RunWatch {
    fn new(query: EventQuery) -> Self {
        Self { pipeline: query.pipeline, looked_at: Time::now(), sent_revisions: HashMap::new() }
    }

    /// The runs that have changed since the last look, oldest first.
    async fn changes(&mut self, call: &ApiCall) -> Result<Vec<RunSummary>> {
        let recent = RunQuery {
            pipeline: self.pipeline.clone(),
            since: Some(self.looked_at + -LOOK_BACK_MILLIS),
            limit: Some(1000),
            ..Default::default()
        };
        let now = Time::now();
        let mut runs = call.scheduler.list_runs(&call.caller, recent).await?.items;
        let revisions = runs.iter().map(|run| (run.id.clone(), run.revision)).collect();
        runs.retain(|run| self.sent_revisions.get(&run.id) != Some(&run.revision));
        runs.reverse();
        self.sent_revisions = revisions;
        self.looked_at = now;
        Ok(runs)
    }
}
