//! What the host's tests and benchmarks share.

pub mod database;
#[cfg(feature = "kafka")]
pub mod kafka;
#[cfg(doctest)]
mod manual;
