//! What the workspace's tests and examples share.

pub mod events;
pub mod example;
pub mod loopback;
pub mod metrics;
pub mod table;
pub mod time;
