//! Looks into the function's result, and gives closures their types.

use crate::TimedOut;

/// A `Result` under any alias. Generated code goes through this trait so that another return type
/// gives one clear error.
#[diagnostic::on_unimplemented(
    message = "a retried function must return a `Result`, not `{Self}`",
    label = "an `Err` is what triggers a retry",
    note = "return `Result<T, E>`; a function that returns a future must be an `async fn` or end in an `async` block"
)]
pub trait Outcome: Sized {
    type Value;
    type Error;
    fn view(&self) -> Result<&Self::Value, &Self::Error>;
    fn from_error(error: Self::Error) -> Self;
    /// The error alone, or else the result unchanged.
    fn take_error(self) -> Result<Self, Self::Error>;
}

#[diagnostic::do_not_recommend]
impl<T, E> Outcome for Result<T, E> {
    type Value = T;
    type Error = E;

    #[inline]
    fn view(&self) -> Result<&T, &E> {
        self.as_ref()
    }

    fn from_error(error: E) -> Self {
        Err(error)
    }

    fn take_error(self) -> Result<Self, E> {
        self.map(Ok)
    }
}

#[inline]
pub fn view<R: Outcome>(outcome: &R) -> Result<&R::Value, &R::Error> {
    outcome.view()
}

pub fn from_error<R: Outcome>(error: R::Error) -> R {
    R::from_error(error)
}

pub fn take_error<R: Outcome>(outcome: R) -> Result<R, R::Error> {
    outcome.take_error()
}

/// Never runs. An async block cannot declare its type, but a `return` ahead of the body fixes it.
pub fn typed<R>() -> R {
    unreachable!("only called under `if false`")
}

/// One attempt of a plain function.
#[inline]
pub fn run<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Calls an option's closure. The value comes first, so the closure needs no annotation.
#[inline]
pub fn apply<T, R>(value: &T, closure: impl FnOnce(&T) -> R) -> R {
    closure(value)
}

#[diagnostic::on_unimplemented(
    message = "`timeout` cannot make a `{Self}` for an attempt that takes too long",
    label = "add `on_timeout = || your_error`, or implement `From<retry_runtime::TimedOut>`"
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

pub fn timed_out<E: FromTimedOut>(error: TimedOut) -> E {
    E::from_timed_out(error)
}
