//! What the workspace's tests and benchmarks share.

#[cfg(feature = "host")]
pub mod database;
pub mod events;
pub mod example;
#[cfg(feature = "kafka")]
pub mod kafka;
pub mod loopback;
#[cfg(doctest)]
mod manual;
pub mod memory;
pub mod metrics;
pub mod properties;
pub mod proxy;
pub mod table;
pub mod time;
