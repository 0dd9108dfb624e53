//! Makes doctests of the Rust snippets in the host's README and manual. The connectors' testkit has
//! the pages that name a connector.

#[doc = include_str!("../retry-host/README.md")]
mod readme {}
#[doc = include_str!("../docs/invoker.md")]
mod invoker {}
#[doc = include_str!("../docs/streams.md")]
mod streams {}
#[doc = include_str!("../docs/timer.md")]
mod timer {}
