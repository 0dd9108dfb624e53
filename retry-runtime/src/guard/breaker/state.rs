//! A breaker's public state, and the error for an attempt that it refuses.

use crate::class::{Classify, ErrorClass};
use std::{fmt, io};

/// Whether a [`CircuitBreaker`](crate::CircuitBreaker) lets attempts run. `Display` gives the name
/// that events and metrics use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CircuitState {
    /// Every attempt runs.
    Closed,
    /// No attempt runs.
    Open,
    /// The break is over. One attempt runs as a probe, and its outcome decides.
    HalfOpen,
}

impl CircuitState {
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Closed => "closed",
            Self::Open => "open",
            Self::HalfOpen => "half_open",
        }
    }
}

impl fmt::Display for CircuitState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A [`CircuitBreaker`](crate::CircuitBreaker) refused an attempt. The call fails with
/// `E::from(CircuitOpen)`, or with the error of the option `on_open`.
///
/// `io::Error`, `Box<dyn Error>`, `anyhow::Error` and `HttpError` convert from it already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CircuitOpen;

impl fmt::Display for CircuitOpen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the circuit breaker is open")
    }
}

impl std::error::Error for CircuitOpen {}

impl Classify for CircuitOpen {
    fn classify(&self) -> ErrorClass {
        ErrorClass::Transient
    }
}

impl From<CircuitOpen> for io::Error {
    fn from(error: CircuitOpen) -> Self {
        Self::other(error)
    }
}
