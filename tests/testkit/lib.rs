//! What the tests and benchmarks share.

pub mod events;
pub mod example;
pub mod findings;
pub mod loopback;
pub mod memory;
pub mod metrics;
pub mod properties;
pub mod proxy;
pub mod table;
pub mod time;
