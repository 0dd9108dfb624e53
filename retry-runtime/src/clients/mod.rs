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
#[cfg(all(feature = "sqlx-0-9", not(target_family = "wasm")))]
mod sqlx;
#[cfg(feature = "tower")]
pub(crate) mod tower;
#[cfg(all(feature = "ureq-3", not(target_family = "wasm")))]
mod ureq;
