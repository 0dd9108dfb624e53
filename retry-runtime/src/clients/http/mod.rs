//! What HTTP says about retrying, and the error type for reqwest.
//!
//! Both versions of reqwest stand on hyper 1, so they share `StatusCode` and `HeaderMap`.

mod advice;
pub(crate) mod headers;
mod hint;
mod quota;
pub(crate) mod status;

#[cfg(all(any(feature = "reqwest-0-12", feature = "reqwest-0-13"), not(target_arch = "wasm32")))]
pub(crate) mod download;
#[cfg(any(feature = "reqwest-0-12", feature = "reqwest-0-13"))]
pub(crate) mod error;
#[cfg(any(feature = "reqwest-0-12", feature = "reqwest-0-13"))]
pub(crate) mod response;
#[cfg(any(
    feature = "reqwest-0-12",
    feature = "reqwest-0-13",
    feature = "sqlx-0-9",
    feature = "tonic-0-14",
    feature = "ureq-3"
))]
pub(crate) mod transport;
