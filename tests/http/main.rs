//! `HttpError` and the reqwest classifiers, against servers on loopback.
//!
//! Each test runs on both versions of reqwest. By default that is over plain HTTP/1.1, and the
//! feature `protocols` adds HTTP/2, TLS, compression and gRPC.

#[cfg(feature = "protocols")]
mod certificates;
mod client;
#[cfg(feature = "protocols")]
mod compression;
mod download;
mod errors;
#[cfg(feature = "protocols")]
mod grpc;
#[cfg(feature = "protocols")]
mod handshakes;
#[cfg(feature = "test-util")]
mod middleware;
mod readiness;
mod retries;
mod server;
mod setup;
mod soak;
#[cfg(feature = "test-util")]
mod tower;
mod ureq;
