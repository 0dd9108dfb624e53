//! Time: the wait between attempts, and the limits on an attempt and on a call.

#![allow(missing_docs, clippy::must_use_candidate, reason = "only `__private` exports these")]

pub(crate) mod around;
pub(crate) mod clock;
pub(crate) mod deadline;
pub(crate) mod platform;
pub(crate) mod stopwatch;
pub(crate) mod timeout;
pub(crate) mod wait;
