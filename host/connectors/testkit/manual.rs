//! Makes doctests of the Rust snippets in the connectors' pages of the manual.

#[doc = include_str!("../../docs/aws.md")]
mod aws {}
#[doc = include_str!("../../docs/azure.md")]
mod azure {}
#[doc = include_str!("../../docs/rabbitmq.md")]
mod rabbitmq {}
