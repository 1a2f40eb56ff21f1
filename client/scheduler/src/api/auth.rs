//! Who is calling: the check of a request's token, and `/me`. Roles are each route's own matter.

use axum::{
    Json,
    extract::{FromRequestParts, Request, State},
    http::request::Parts,
    middleware::Next,
    response::Response,
};
use headers::{Authorization, HeaderMapExt, authorization::Bearer};
use howdah_client::Client;
use howdah_common::{Caller, Error, Kind, Result, Role};
use howdah_net::{HttpError, HttpResult};

use super::{identities::Purpose, messages::Me};
use crate::{Scheduler, db::ConsoleSessions};

/// What every handler is given.
#[derive(Clone)]
pub struct ApiCall {
    pub scheduler: Scheduler,
    pub caller: Caller,
    /// With the caller's own token.
    pub(super) gateway: Client,
}

impl ApiCall {
    pub(super) fn require(&self, roles: &[Role]) -> Result<()> {
        roles.iter().try_for_each(|role| self.caller.require(*role))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for ApiCall {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> HttpResult<Self> {
        Ok(parts.extensions.remove().ok_or_else(no_token)?)
    }
}

impl Scheduler {
    /// A recent answer stands in while the gateway is down, so this must permit no change.
    pub async fn identify_reader(&self, token: &str) -> Result<Caller> {
        self.identify(token, Purpose::Reading).await
    }

    async fn identify(&self, token: &str, purpose: Purpose) -> Result<Caller> {
        let answer = self.gateway.with_token(token).info().await.map(|info| info.caller);
        self.identities.settle(token, answer, purpose)
    }

    pub fn console_sessions(&self) -> ConsoleSessions<'_> {
        ConsoleSessions::new(&self.database)
    }
}

pub(super) async fn require_token(
    State(scheduler): State<Scheduler>,
    mut request: Request,
    next: Next,
) -> HttpResult<Response> {
    let bearer: Authorization<Bearer> = request.headers().typed_get().ok_or_else(no_token)?;
    let token = bearer.token().trim();
    let purpose = if request.method().is_safe() { Purpose::Reading } else { Purpose::Changing };
    let caller = scheduler.identify(token, purpose).await?;
    let gateway = scheduler.gateway.with_token(token);
    request.extensions_mut().insert(ApiCall { scheduler, caller, gateway });
    Ok(next.run(request).await)
}

fn no_token() -> Error {
    Error::new(Kind::Unauthenticated, "the request has no token")
        .hint("send `Authorization: Bearer TOKEN`")
}

pub(super) async fn me(call: ApiCall) -> Result<Json<Me>> {
    let settings = &call.scheduler.settings;
    Ok(Json(Me {
        version: env!("CARGO_PKG_VERSION").into(),
        vars: (*settings.vars).clone(),
        pools: settings.pools.clone(),
        upload_folder: settings.scheduler.upload_folder(&call.caller.user)?,
        caller: call.caller,
    }))
}
