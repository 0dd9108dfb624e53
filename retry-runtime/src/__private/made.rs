//! Makes the error of an attempt that has none of its own.

use super::probe::{Choice0, Choice1};
use crate::{CircuitOpen, TimedOut};
use std::any::Any;
use std::marker::PhantomData;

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

/// `FromTimedOut` with the wording for `until`.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` cannot be made for a poll whose retries end before `until` is true",
    label = "add `on_timeout = || your_error`, or return an error that converts from `retry_runtime::TimedOut`",
    note = "to get the last value as `Ok`, write `classify_ok = |value| is_pending(value).then_some(ErrorClass::Transient)` in place of `until`"
)]
pub trait FromPoll {
    fn from_timed_out(error: TimedOut) -> Self;
}

#[diagnostic::do_not_recommend]
impl<E: From<TimedOut>> FromPoll for E {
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

// The list of types with a class uses these two on a type that may or may not convert.

impl<E: From<TimedOut> + 'static> Choice0<'_, PhantomData<E>> {
    #[expect(clippy::unnecessary_wraps, reason = "both choices have one signature")]
    pub fn retry_timed_out(&self, error: TimedOut) -> Option<Box<dyn Any>> {
        Some(Box::new(E::from(error)))
    }
}

impl<E: ?Sized> Choice1<'_, PhantomData<E>> {
    pub fn retry_timed_out(&self, _: TimedOut) -> Option<Box<dyn Any>> {
        None
    }
}

/// An error type that is known to borrow nothing, so that a test can inject it wherever it is used.
/// `#[derive(Classify)]` adds each type without generics.
pub trait Owned: 'static {}

macro_rules! owned {
    ($($error:ty)*) => {$( impl Owned for $error {} )*};
}

impl<E: Owned> Owned for Box<E> {}
impl<E: Owned> Owned for std::sync::Arc<E> {}

owned!(() String std::io::Error u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
#[cfg(any(feature = "reqwest-0-12", feature = "reqwest-0-13"))]
owned!(crate::HttpError);
