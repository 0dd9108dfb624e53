//! The connectors against their servers. Run these through `scripts/with-brokers`.

mod azure;
mod conformance;
mod destinations;
mod examples;
#[path = "../../../tests/host/log.rs"]
mod log;
mod memory;
mod rabbitmq;
mod sqs;
mod starting;
