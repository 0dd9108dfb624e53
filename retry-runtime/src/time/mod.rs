//! Time: a call's clock, the limits on its attempts, and the wait between them.

#![allow(missing_docs, clippy::must_use_candidate, reason = "only `__private` exports these")]

pub(crate) mod clock;
pub(crate) mod limits;
pub(crate) mod platform;
pub(crate) mod stopwatch;
pub(crate) mod wait;
