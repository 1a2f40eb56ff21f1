//! Gives each user a few turns at the requests that read, check or plan pipelines.

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::Response,
};

use super::User;
use crate::{Scheduler, fairness::each_poll_off_runtime};

/// These routes wait for other services, and compute next to nothing themselves.
const LIGHT: [&str; 5] = ["/events", "/files", "/jobs", "/me", "/results"];
/// Whoever has used up their turns must still be able to stop their work.
const STOPPING: [&str; 2] = ["/cancel", "/pause"];

/// The turn is taken before the body is read, which so bounds a user's memory too.
pub(super) async fn take_turn(
    State(scheduler): State<Scheduler>,
    User(caller): User,
    request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path();
    if LIGHT.iter().any(|start| path.starts_with(start)) {
        return next.run(request).await;
    }
    // A read may wait for a run or a log, and takes a turn of its own for what it computes.
    let needs_turn = !request.method().is_safe() && !STOPPING.iter().any(|end| path.ends_with(end));
    let _turn =
        if needs_turn { Some(scheduler.request_turns.take(&caller.user).await) } else { None };
    each_poll_off_runtime(next.run(request)).await
}
