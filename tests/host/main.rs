//! `retry-host`: the invoker, the timer and the stream trigger.

mod classes;
mod conformance;
mod destinations;
mod intake;
#[cfg(feature = "kafka")]
mod kafka;
mod log;
mod payloads;
mod rules;
mod schedules;
mod sources;
mod stored;
mod stream;
mod telemetry;
mod timer;
