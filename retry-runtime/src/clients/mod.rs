//! What the crate knows of other libraries: their errors, their layers and their streams.

pub mod classify;
#[cfg(feature = "tonic-0-14")]
mod grpc;
pub(crate) mod http;
#[cfg(any(feature = "tower", feature = "reqwest-middleware"))]
mod layer;
#[cfg(feature = "reqwest-middleware")]
pub(crate) mod middleware;
#[cfg(feature = "stream")]
pub(crate) mod resuming;
#[cfg(feature = "tower")]
pub(crate) mod tower;
