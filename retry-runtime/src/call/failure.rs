//! Takes an attempt's result apart, and puts the function's result together.

#![allow(clippy::result_large_err, reason = "these are inlined, and a success moves no failure")]

use super::attempt::{Cut, Refusal};
use super::backoff::Backoff;
use super::event::{RetryEvent, StopEvent, ValueEvent};
use super::verdict::{Ending, Verdict};
use crate::class::ErrorClass;
use crate::policy::decision::Retry;
use crate::policy::interval::LONGEST;
use crate::policy::reason::StopReason;
use crate::report::text::Text;
use crate::scope::held_back;
use crate::time::limits::TimedOut;
use std::convert::Infallible;
use std::time::Duration;

pub type Classifier<E> = fn(&E) -> Option<ErrorClass>;
pub type Describer<E> = fn(&E) -> Text<'_>;

/// An attempt that did not succeed. `V` holds an `Ok` only where an option can refuse one, so that
/// other calls can keep a failure across an await even if their `Ok` value is not `Send`.
pub struct Failure<E, V = Infallible> {
    cause: Cause<E, V>,
    classifier: Classifier<E>,
    describer: Describer<E>,
    pub(super) verdict: Verdict,
}

enum Cause<E, V> {
    Error(E),
    /// Unless it is a panic, generated code makes an error of it at once.
    Cut(Cut),
    /// A value that an option has refused.
    Value(V),
    /// The call will not stop before its next attempt, so it has let go of the cause, or has none.
    Dropped,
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

    fn into_result(self) -> Result<Self::Value, Self::Error>;
    fn from_result(result: Result<Self::Value, Self::Error>) -> Self;

    /// The value, or else the failure.
    #[inline]
    fn judge(self) -> Result<Self::Value, Failure<Self::Error>> {
        self.into_result().map_err(|error| Failure::new(Cause::Error(error), Ending::Failed))
    }
}

#[diagnostic::do_not_recommend]
impl<T, E> Outcome for Result<T, E> {
    type Value = T;
    type Error = E;

    #[inline]
    fn into_result(self) -> Self {
        self
    }

    #[inline]
    fn from_result(result: Self) -> Self {
        result
    }
}

impl<E> Failure<E> {
    /// `judge` for an attempt that may have been cut.
    #[inline]
    pub fn unless_cut<R, T>(
        outcome: Result<R, Cut>,
        judge: impl FnOnce(R) -> Result<T, Self>,
    ) -> Result<T, Self> {
        judge(outcome.map_err(|cut| {
            let ending = cut.ending();
            Self::new(Cause::Cut(cut), ending)
        })?)
    }

    /// Makes a failure of a value to which the option `classify_ok` gives a class, or that `until`
    /// refuses.
    #[inline]
    pub fn inspect<T>(
        judged: Result<T, Self>,
        classify: impl FnOnce(&T) -> Option<ErrorClass>,
        is_done: impl FnOnce(&T) -> bool,
    ) -> Result<T, Failure<E, Held<T>>> {
        let value = judged.map_err(|Self { cause, verdict, .. }| {
            let cause = match cause {
                Cause::Error(error) => Cause::Error(error),
                Cause::Cut(cut) => Cause::Cut(cut),
                Cause::Dropped => Cause::Dropped,
            };
            Failure::new(cause, verdict.ending)
        })?;
        let Some(class) = classify(&value) else {
            return if is_done(&value) {
                Ok(value)
            } else {
                Err(Failure::new(Cause::Value(Held(value)), Ending::Poll))
            };
        };
        let mut failure = Failure::new(Cause::Value(Held(value)), Ending::Failed);
        failure.classify(class);
        Err(failure)
    }
}

impl<E, V> Failure<E, V> {
    fn new(cause: Cause<E, V>, ending: Ending) -> Self {
        let verdict = Verdict::new(ending);
        Self { cause, classifier: |_| None, describer: |_| Text::Plain(""), verdict }
    }

    /// A success that a test has thrown away.
    pub fn lost() -> Self {
        Self::new(Cause::Dropped, Ending::Fault)
    }

    pub fn is_fault(&self) -> bool {
        self.verdict.is_fault()
    }

    /// A stand-in that shows a probe the error's type.
    pub fn sample<'a>(&self) -> &'a Result<(), E> {
        &Ok(())
    }

    /// Takes what the probe has found out.
    pub fn read(&mut self, classifier: Classifier<E>, describer: Describer<E>) {
        (self.classifier, self.describer) = (classifier, describer);
        self.verdict.class = self.error().and_then(classifier).or(self.verdict.class);
    }

    fn error(&self) -> Option<&E> {
        if let Cause::Error(error) = &self.cause { Some(error) } else { None }
    }

    fn set_error(&mut self, error: E) {
        self.verdict.class = (self.classifier)(&error);
        self.cause = Cause::Error(error);
    }

    /// What the driver works on.
    pub(super) fn parts(&mut self) -> (&mut Verdict, Text<'_>) {
        let text = match &self.cause {
            Cause::Error(error) => (self.describer)(error),
            Cause::Cut(Cut::Panic(panic)) => Text::Panic(panic.message()),
            _ if self.verdict.ending == Ending::Poll => Text::Unsatisfied,
            _ if self.verdict.is_fault() => Text::FAULT,
            _ => Text::CLASSIFIED_VALUE,
        };
        (&mut self.verdict, text)
    }

    /// Makes the error of an attempt that took too long.
    pub fn on_timeout(&mut self, make: impl FnOnce(TimedOut) -> E) {
        if let Cause::Cut(Cut::TimedOut(error, _) | Cut::Refused(Refusal::Late(error))) = self.cause
        {
            self.set_error(make(error));
        }
    }

    /// Makes the error of an attempt that the breaker refused.
    pub fn on_open(&mut self, make: impl FnOnce() -> E) {
        if let Cause::Cut(Cut::Refused(Refusal::Open)) = self.cause {
            self.set_error(make());
        }
    }

    /// The error, if its class matters.
    pub fn undecided(&self) -> Option<&E> {
        self.error().filter(|_| self.verdict.forced_stop().is_none())
    }

    pub fn classify(&mut self, class: ErrorClass) {
        self.verdict.class = Some(class);
    }

    pub fn retry_if(&mut self, is_allowed: bool) {
        self.verdict.is_allowed = Some(is_allowed);
    }

    pub fn progress(&mut self, has_progressed: bool) {
        self.verdict.has_progressed = has_progressed;
    }

    pub fn backoff<I>(&mut self, backoff: &mut Backoff<I>) {
        backoff.follow(&mut self.verdict);
    }

    /// What `next_delay` and `on_retry` are given.
    pub fn event(&self) -> RetryEvent<'_, E> {
        let Retry { delay, counts, .. } = self.verdict.retry;
        RetryEvent { error: self.error(), delay, retry_count: counts.total() }
    }

    pub fn set_delay(&mut self, delay: Duration) {
        self.verdict.retry.delay = delay.min(LONGEST);
    }

    pub fn cancel_if(&mut self, has_fired: bool) {
        *self.verdict.is_cancelled.get_or_insert(false) |= has_fired;
    }

    /// Takes the answer of `on_retry`, whose error ends the call.
    pub fn abort(&mut self, error: Option<E>) {
        self.verdict.is_aborted = Some(error.is_some());
        if let Some(error) = error {
            self.set_error(error);
        }
    }

    pub(super) fn drop_cause(&mut self) {
        self.cause = Cause::Dropped;
    }

    /// Makes the error of a call that has stopped at a value that `until` refused.
    pub fn unless_done(&mut self, make: impl FnOnce(TimedOut) -> E) {
        if let (Cause::Value(_), Ending::Poll) = (&self.cause, self.verdict.ending) {
            self.set_error(make(TimedOut::UNTIL));
        }
    }

    pub fn map_err(self, stop: StopEvent, map: impl FnOnce(E, &StopEvent) -> E) -> Self {
        let Cause::Error(error) = self.cause else { return self };
        Self { cause: Cause::Error(map(error, &stop)), ..self }
    }

    /// What the option `fallback` is given, or else the caller's result.
    pub fn for_fallback<T>(self) -> Result<(E, StopReason), Result<T, E>>
    where
        V: Holds<T>,
    {
        match (self.verdict.reason(), self) {
            (reason, Self { cause: Cause::Error(error), .. })
                if reason != StopReason::Cancelled =>
            {
                Ok((error, reason))
            }
            (_, failure) => Err(failure.into_result()),
        }
    }

    /// What the caller gets for the last failure. A panic resumes.
    #[inline]
    pub fn into_result<T>(self) -> Result<T, E>
    where
        V: Holds<T>,
    {
        match self.cause {
            Cause::Error(error) => Err(error),
            Cause::Value(held) => Ok(held.value()),
            Cause::Cut(Cut::Panic(panic)) => panic.resume(),
            Cause::Cut(_) | Cause::Dropped => unreachable!("a call ends with a result"),
        }
    }
}

/// Passes the result of `fallback` on. If that is a success, it no longer matters why the call stopped.
#[inline]
pub fn fell_back<R: Outcome>(result: R) -> R {
    R::from_result(result.into_result().inspect(|_| held_back::tell(None)))
}

/// An `Ok` value that an option has refused.
pub struct Held<T>(T);

impl<E, T> Failure<E, Held<T>> {
    /// `event`, with the value.
    pub fn value_event(&self) -> ValueEvent<'_, T, E> {
        let value = if let Cause::Value(Held(value)) = &self.cause { Some(value) } else { None };
        ValueEvent { event: self.event(), value }
    }
}

pub trait Holds<T> {
    fn value(self) -> T;
}

impl<T> Holds<T> for Infallible {
    fn value(self) -> T {
        match self {}
    }
}

impl<T> Holds<T> for Held<T> {
    fn value(self) -> T {
        self.0
    }
}
