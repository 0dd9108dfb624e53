//! Makes doctests of the Rust snippets in the connectors' READMEs and their pages of the manual.

#[doc = include_str!("../../docs/azure.md")]
mod azure {}
#[doc = include_str!("../../docs/brokers.md")]
mod brokers {}

#[doc = include_str!("../retry-aws/README.md")]
mod aws_readme {}
#[doc = include_str!("../retry-azure/README.md")]
mod azure_readme {}
#[doc = include_str!("../retry-rabbitmq/README.md")]
mod rabbitmq_readme {}
