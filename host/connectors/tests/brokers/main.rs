//! The connectors against their servers. Run these through `scripts/with-brokers`.

mod azure;
mod conformance;
mod destinations;
mod examples;
mod memory;
mod rabbitmq;
mod sqs;
mod starting;
