//! Policies in settings: Azure's `retry` block through serde, and whole files.

mod block;
#[cfg(feature = "json")]
mod document;
mod error;
#[cfg(feature = "json")]
mod lambda;
mod profile;
mod setting;
mod unknown;
mod value;
mod write;

#[cfg(feature = "json")]
pub use error::ConfigError;
