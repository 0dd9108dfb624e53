//! Makes doctests of the Rust snippets in the connectors' pages of the manual.

#[doc = include_str!("../../docs/azure.md")]
mod azure {}
#[doc = include_str!("../../docs/brokers.md")]
mod brokers {}
