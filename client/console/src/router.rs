//! Puts the pages, signing in and the API together.

use axum::{Router, middleware};
use howdah_scheduler::{Bundle, Scheduler, api};

use crate::{
    assets, editor,
    sign_in::{self, Invitation},
};

/// `example` is the pipeline that an empty install offers.
pub fn router(scheduler: &Scheduler, invitation: Invitation, example: Bundle) -> Router {
    let mut routes = api::routes();
    editor::add(&mut routes, example);
    api::router(scheduler, routes)
        .layer(middleware::from_fn_with_state(scheduler.clone(), sign_in::cookie_to_token))
        .merge(sign_in::router(scheduler, invitation))
        .merge(assets::router())
        .layer(middleware::map_response(assets::protect))
}
