//! Takes an attempt's result apart, and puts the function's result together.

use super::panic::Panic;
use crate::call::step::{Plan, Step};
use crate::report::site::{Place, Site};
use crate::report::text::Text;
use crate::{CircuitOpen, ErrorClass, StopReason, TimedOut, Wait};
use std::time::Duration;

pub type Classifier<E> = fn(&E) -> Option<ErrorClass>;
pub type Describer<E> = fn(&E) -> Text<'_>;

/// An attempt that did not succeed. `U` holds an `Ok` only under the option `until`, so that other
/// calls can keep a failure across an await even if their `Ok` value is not `Send`.
pub enum Failure<E, U = Never> {
    Error(E),
    /// An error that did not come from the body. It was made for an attempt that was cut short or
    /// refused.
    Made(E),
    Panic(Panic),
    Unsatisfied(U),
}

pub enum Never {}

/// An `Ok` that failed the `until` test.
pub struct Unsatisfied<R>(R);

pub trait IntoResult<R> {
    fn into_result(self) -> R;
}

impl<R> IntoResult<R> for Never {
    fn into_result(self) -> R {
        match self {}
    }
}

impl<R> IntoResult<R> for Unsatisfied<R> {
    fn into_result(self) -> R {
        self.0
    }
}

impl<E> Failure<E> {
    /// Makes a failure of a value that `until` has refused.
    #[inline]
    pub fn unless<R>(
        satisfied: bool,
        judged: Result<R, Self>,
    ) -> Result<R, Failure<E, Unsatisfied<R>>> {
        match judged {
            Ok(result) if satisfied => Ok(result),
            Ok(result) => Err(Failure::Unsatisfied(Unsatisfied(result))),
            Err(Self::Error(error)) => Err(Failure::Error(error)),
            Err(Self::Made(error)) => Err(Failure::Made(error)),
            Err(Self::Panic(panic)) => Err(Failure::Panic(panic)),
        }
    }
}

impl<E, U> Failure<E, U> {
    #[inline]
    pub fn error(&self) -> Option<&E> {
        match self {
            Self::Error(error) | Self::Made(error) => Some(error),
            Self::Panic(_) | Self::Unsatisfied(_) => None,
        }
    }

    /// Whether it is a value that `until` refused, which is routine.
    #[inline]
    pub fn is_unsatisfied(&self) -> bool {
        matches!(self, Self::Unsatisfied(_))
    }

    pub fn into_error(self) -> Result<E, Self> {
        match self {
            Self::Error(error) | Self::Made(error) => Ok(error),
            other => Err(other),
        }
    }

    /// The error, if the option `fallback` is to get it.
    pub fn for_fallback(self, reason: StopReason) -> Result<E, Self> {
        if reason == StopReason::Cancelled { Err(self) } else { self.into_error() }
    }

    /// Keeps an outcome of the body, to return if the deadline ends a later attempt.
    pub fn keep_in(self, last: &mut Option<Self>) {
        if !matches!(self, Self::Made(_)) {
            *last = Some(self);
        }
    }

    #[inline]
    pub(super) fn text<'a>(&'a self, of_error: impl FnOnce(&'a E) -> Text<'a>) -> Text<'a> {
        match self {
            Self::Error(error) | Self::Made(error) => of_error(error),
            Self::Panic(panic) => Text::Panic(panic.message()),
            Self::Unsatisfied(_) => Text::Unsatisfied,
        }
    }
}

/// A `Result` under any alias. Generated code goes through this trait so that another return type
/// gives one clear error.
#[diagnostic::on_unimplemented(
    message = "retried code must return a `Result`, not `{Self}`",
    label = "an `Err` is what triggers a retry",
    note = "return `Result<T, E>`; a function that returns a future must be an `async fn` or end in an `async` block",
    note = "in a retried `impl` block, mark the method `#[no_retry]`; in `retrying!`, await a future inside `async {{ .. }}`"
)]
pub trait Outcome: Sized {
    type Value;
    type Error;

    /// The success unchanged, or else the failure.
    fn judge(self) -> Result<Self, Failure<Self::Error>>;

    fn value(&self) -> Option<&Self::Value>;

    /// What the caller gets for the last failure. A panic resumes.
    fn from_failure(failure: Failure<Self::Error, impl IntoResult<Self>>) -> Self;

    /// Does all that follows an attempt when no option runs code there. Returns the caller's
    /// result, or else `None` and the wait. `owner` gives the name of a method's type.
    ///
    /// The return type is a pair and not an enum. In an enum the result and the wait would share
    /// their bytes, and a success would pay to repack its result.
    #[expect(clippy::inline_always, reason = "as a call it would be most of a success's cost")]
    #[inline(always)]
    fn settle(
        classifier: Classifier<Self::Error>,
        describer: Describer<Self::Error>,
        outcome: Self,
        step: &mut Step,
        plan: &'static Plan<'static>,
        owner: Option<fn() -> &'static str>,
    ) -> (Option<Self>, Wait) {
        match outcome.judge() {
            Ok(result) => {
                // There is no budget to refill, so the plan is needed only for a report.
                if step.has_retried() {
                    recovered(step, plan, owner);
                }
                (Some(result), Wait(Duration::ZERO))
            }
            Err(failure) => {
                let class = failure.error().and_then(classifier).unwrap_or(ErrorClass::Transient);
                match step.failed(&placed(plan, owner), class, failure.text(describer)) {
                    Ok(wait) => (None, wait),
                    Err(_) => (Some(Self::from_failure(failure)), Wait(Duration::ZERO)),
                }
            }
        }
    }
}

#[cold]
fn recovered(step: &mut Step, plan: &'static Plan<'static>, owner: Option<fn() -> &'static str>) {
    step.succeeded(&placed(plan, owner));
}

#[cold]
fn placed(plan: &'static Plan<'static>, owner: Option<fn() -> &'static str>) -> Plan<'static> {
    let place = owner.map_or(plan.reporter.place, Place::Method);
    Plan { reporter: Site { place, ..plan.reporter }, ..*plan }
}

#[diagnostic::do_not_recommend]
impl<T, E> Outcome for Result<T, E> {
    type Value = T;
    type Error = E;

    #[inline]
    fn judge(self) -> Result<Self, Failure<E>> {
        match self {
            Ok(value) => Ok(Ok(value)),
            Err(error) => Err(Failure::Error(error)),
        }
    }

    #[inline]
    fn value(&self) -> Option<&T> {
        self.as_ref().ok()
    }

    #[inline]
    fn from_failure(failure: Failure<E, impl IntoResult<Self>>) -> Self {
        match failure {
            Failure::Error(error) | Failure::Made(error) => Err(error),
            Failure::Panic(panic) => panic.resume(),
            Failure::Unsatisfied(value) => value.into_result(),
        }
    }
}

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
