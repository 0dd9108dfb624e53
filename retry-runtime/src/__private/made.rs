//! Makes the error of an attempt that has none of its own.

use crate::{CircuitOpen, TimedOut};

#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be made for an attempt that takes too long",
    label = "add `on_timeout = || your_error`, or return an error that converts from `retry_runtime::TimedOut`",
    note = "`io::Error`, `anyhow::Error` and boxed errors convert; nothing can make a `reqwest::Error`, so return `retry_runtime::HttpError` in its place"
)]
pub trait FromTimedOut {
    fn from_timed_out(error: TimedOut) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<TimedOut>> FromTimedOut for E {
    fn from_timed_out(error: TimedOut) -> Self {
        error.into()
    }
}

#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be made for an attempt that the breaker refuses",
    label = "add `on_open = || your_error`, or return an error that converts from `retry_runtime::CircuitOpen`",
    note = "`io::Error`, `anyhow::Error` and boxed errors convert; nothing can make a `reqwest::Error`, so return `retry_runtime::HttpError` in its place"
)]
pub trait FromCircuitOpen {
    fn from_circuit_open() -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<CircuitOpen>> FromCircuitOpen for E {
    fn from_circuit_open() -> Self {
        CircuitOpen.into()
    }
}
