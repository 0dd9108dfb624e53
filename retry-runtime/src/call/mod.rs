//! One call, from its first attempt to its result. Start with `state`, which holds the call type.

#![allow(
    missing_docs,
    clippy::missing_errors_doc,
    clippy::must_use_candidate,
    clippy::return_self_not_must_use,
    reason = "only `__private` exports the items without docs"
)]

pub(crate) mod attempt;
pub(crate) mod backoff;
pub(crate) mod context;
pub(crate) mod event;
pub(crate) mod failure;
mod given;
pub(crate) mod hedge;
mod idempotency;
pub(crate) mod nest;
pub(crate) mod panic;
pub(crate) mod parts;
pub(crate) mod plan;
mod queued;
pub(crate) mod retries;
mod stages;
pub(crate) mod state;
pub(crate) mod tally;
pub(crate) mod verdict;
