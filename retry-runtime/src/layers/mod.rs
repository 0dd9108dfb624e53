//! A profile around every request of a client.

mod driver;
#[cfg(feature = "reqwest-middleware")]
pub(crate) mod middleware;
#[cfg(feature = "tower")]
pub(crate) mod tower;
