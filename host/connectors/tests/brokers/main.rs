//! The connectors against their servers. Run these through `scripts/with-brokers`.

mod azure;
mod conformance;
mod crashes;
mod destinations;
mod examples;
mod memory;
mod rabbitmq;
mod rabbitmq_policies;
mod sqs;
mod starting;
