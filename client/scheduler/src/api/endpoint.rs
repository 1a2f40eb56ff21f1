//! What declares a route: its method and path, who may call it, what it costs, and its types.

use std::marker::PhantomData;

use axum::http::Method;
use howdah_common::Role;

use crate::MAX_BUNDLE_BYTES;

const MAX_BODY_BYTES: usize = 16 << 20;

/// `Inputs` is a tuple of [`Path`](super::Path), [`Query`](super::Query) and [`Body`](super::Body),
/// which its handler takes and its callers give.
pub struct Endpoint<Inputs, Reply> {
    pub(crate) rules: RouteRules,
    types: PhantomData<fn(Inputs) -> Reply>,
}

/// All of an [`Endpoint`] but its types.
#[derive(Clone, Debug)]
pub(crate) struct RouteRules {
    pub method: Method,
    /// Below `/api/v1`.
    pub path: &'static str,
    pub summary: &'static str,
    pub access: RouteAccess,
    pub workload: Workload,
    pub max_body_bytes: usize,
}

/// The roles that a route's caller needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RouteAccess {
    Read,
    ReadAndWrite,
    Jobs,
    JobsAndWrite,
}

impl RouteAccess {
    pub(super) fn roles(self) -> &'static [Role] {
        match self {
            Self::Read => &[Role::Read],
            Self::ReadAndWrite => &[Role::Read, Role::Write],
            Self::Jobs => &[Role::Jobs],
            Self::JobsAndWrite => &[Role::Jobs, Role::Write],
        }
    }
}

/// How a route is kept from holding up other users.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workload {
    /// It waits for other services, and computes next to nothing itself.
    Light,
    /// It runs off the runtime's threads, and takes no turn. A read may wait for a run or a log,
    /// and whoever has used up their turns must still be able to stop their work.
    NoTurn,
    /// It runs off the runtime's threads, in one of its caller's few turns. The turn is taken
    /// before the body is read, which so bounds a user's memory too.
    TakesTurn,
}

impl<Inputs, Reply> Endpoint<Inputs, Reply> {
    /// `path` is below `/api/v1`, with each parameter's name in braces.
    pub const fn new(
        method: Method,
        path: &'static str,
        access: RouteAccess,
        workload: Workload,
        summary: &'static str,
    ) -> Self {
        let rules =
            RouteRules { method, path, summary, access, workload, max_body_bytes: MAX_BODY_BYTES };
        Self { rules, types: PhantomData }
    }

    /// For a body that also holds a whole bundle, in Base64.
    pub(super) const fn with_room_for_bundle(mut self) -> Self {
        self.rules.max_body_bytes += MAX_BUNDLE_BYTES / 3 * 4;
        self
    }
}
