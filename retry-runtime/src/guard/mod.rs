//! The guards that many calls share. Each admits an attempt, and hears how it ended.

pub(crate) mod breaker;
pub(crate) mod budget;
pub(crate) mod limiter;
