//! Time: the wait between attempts, and the limits on an attempt and on a call.

pub(crate) mod between;
pub(crate) mod deadline;
pub(crate) mod platform;
pub(crate) mod stopwatch;
pub(crate) mod timeout;
