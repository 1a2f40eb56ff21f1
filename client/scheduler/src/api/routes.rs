//! Joins endpoints to their handlers, and holds each request to its endpoint's rules.
//!
//! Invariant: a request's roles are checked, then its turn is taken, and only then is it read.

use aide::{OperationInput, OperationOutput};
use axum::{
    Router,
    extract::{DefaultBodyLimit, FromRequest, Request},
    handler::Handler,
    response::{IntoResponse, Response},
    routing::{MethodFilter, on},
};
use howdah_common::Result;
use howdah_net::HttpResult;

use super::{
    auth::ApiCall,
    endpoint::{Endpoint, Workload},
    openapi::DocumentedRoute,
};
use crate::{Scheduler, fairness::each_poll_off_runtime};

#[derive(Default)]
pub struct Routes {
    pub(super) router: Router<Scheduler>,
    pub(super) documented: Vec<DocumentedRoute>,
}

impl Routes {
    /// `Via` is inferred: it tells axum whether the inputs take the request's body.
    pub fn add<Inputs, Reply, Via>(
        &mut self,
        endpoint: Endpoint<Inputs, Reply>,
        handler: impl EndpointHandler<Inputs, Reply>,
    ) where
        Inputs: FromRequest<(), Via> + OperationInput + Send + 'static,
        Reply: IntoResponse + OperationOutput + 'static,
        Via: 'static,
    {
        let rules = endpoint.rules;
        let access = rules.access;
        let workload = rules.workload;
        let serve = move |call: ApiCall, request: Request| async move {
            call.require(access.roles())?;
            let _turn = match workload {
                Workload::Light => return answer(handler, call, request).await,
                Workload::NoTurn => None,
                Workload::TakesTurn => {
                    Some(call.scheduler.request_turns.take(&call.caller.user).await)
                }
            };
            each_poll_off_runtime(answer(handler, call, request)).await
        };
        let serve = serve.layer(DefaultBodyLimit::max(rules.max_body_bytes));
        let method = MethodFilter::try_from(rules.method.clone()).expect("a standard method");
        self.router = std::mem::take(&mut self.router).route(rules.path, on(method, serve));
        self.documented.push(DocumentedRoute::new::<Inputs, Reply>(rules));
    }
}

async fn answer<Inputs: FromRequest<(), Via>, Reply: IntoResponse, Via>(
    handler: impl EndpointHandler<Inputs, Reply>,
    call: ApiCall,
    request: Request,
) -> HttpResult<Response> {
    let inputs = match Inputs::from_request(request, &()).await {
        Ok(inputs) => inputs,
        Err(refusal) => return Ok(refusal.into_response()),
    };
    Ok(handler.handle(call, inputs).await?.into_response())
}

/// An async function that takes an [`ApiCall`] and then an endpoint's inputs, and gives its reply.
pub trait EndpointHandler<Inputs, Reply>: Clone + Send + Sync + 'static {
    fn handle(self, call: ApiCall, inputs: Inputs) -> impl Future<Output = Result<Reply>> + Send;
}

macro_rules! handler_of {
    ($($input:ident: $Input:ident),*) => {
        impl<F, Work, Reply, $($Input),*> EndpointHandler<($($Input,)*), Reply> for F
        where
            F: FnOnce(ApiCall, $($Input),*) -> Work + Clone + Send + Sync + 'static,
            Work: Future<Output = Result<Reply>> + Send,
        {
            fn handle(
                self,
                call: ApiCall,
                ($($input,)*): ($($Input,)*),
            ) -> impl Future<Output = Result<Reply>> + Send {
                self(call, $($input),*)
            }
        }
    };
}

handler_of!();
handler_of!(only: A);
handler_of!(first: A, second: B);
