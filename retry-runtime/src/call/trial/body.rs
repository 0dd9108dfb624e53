//! Runs a body with the faults that a test has chosen for it.

use super::state::{Attempt, Trial};
use crate::call::panic::Panic;
use crate::scope::frame::Frame;
use crate::scope::stack;
use crate::testing::inject::{AnyError, Kind};
use crate::time::platform::{Timer, sleep_thread};
use pin_project_lite::pin_project;
use std::any::type_name;
use std::cell::Cell;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

/// An injected error on its way to become the body's result, which is an `R`. Only generated code can
/// find out how, with a probe.
pub struct InjectedError<R> {
    error: Cell<Option<AnyError>>,
    function: String,
    result: PhantomData<R>,
}

impl<R> InjectedError<Result<R, Panic>> {
    /// For a body under `catch_panics`.
    pub fn uncaught(self) -> InjectedError<R> {
        InjectedError { error: self.error, function: self.function, result: PhantomData }
    }
}

impl<T, E: 'static> InjectedError<Result<T, E>> {
    pub(crate) fn result(&self) -> Result<T, E> {
        let AnyError { value, type_name: given } = self.error.take().expect("it is asked for once");
        let Ok(error) = value.downcast() else {
            let (function, own) = (&self.function, type_name::<E>());
            panic!(
                "`Fault::error` was given a `{given}`, but the error of `{function}` is a `{own}`; give it one of that type"
            );
        };
        Err(*error)
    }
}

impl<R> InjectedError<R> {
    /// Rust can compare two types at run time only if it knows that neither holds a reference.
    pub(crate) fn refuse(&self) -> R {
        panic!(
            "`Fault::error` cannot make the result of `{}`, a `{}`, because its error type might borrow. \
             Declare the result as `Result<T, Failure>`, where `Failure` is a name or an alias without arguments, \
             or a parameter of the function with the bound `'static`. \
             `Fault::lost_reply` and `Fault::delay` work with any type",
            self.function,
            type_name::<R>()
        )
    }
}

/// The frame of the attempt that is being polled.
fn own_frame() -> Frame {
    stack::find(|frame| Some(*frame)).unwrap_or(Frame::BLANK)
}

impl Trial {
    pub fn around<F, M>(self, body: F, make_error: M) -> Tested<F, M>
    where
        F: Future,
        M: Fn(InjectedError<F::Output>) -> F::Output,
    {
        let progress =
            self.0.is_some().then(|| Progress { trial: self, attempt: None, delay: None }.into());
        Tested { body, make_error, progress }
    }

    pub fn around_blocking<R, F: FnOnce() -> R>(
        self,
        body: F,
        make_error: impl Fn(InjectedError<R>) -> R,
    ) -> impl FnOnce() -> R {
        move || {
            let Some((attempt, fault)) = self.attempt_begins(&own_frame()) else { return body() };
            match fault {
                Some(Kind::Error(error)) => return make_error(self.injected_error(error)),
                Some(Kind::Delay(length)) => sleep_thread(length),
                Some(Kind::LostReply) | None => {}
            }
            let result = body();
            self.attempt_ended(attempt, own_frame().heard);
            result
        }
    }

    fn injected_error<R>(&self, error: AnyError) -> InjectedError<R> {
        let function = self.with(|state| state.subject.as_ref().map(|it| it.title())).flatten();
        InjectedError {
            error: Some(error).into(),
            function: function.unwrap_or_default(),
            result: PhantomData,
        }
    }
}

pin_project! {
    pub struct Tested<F, M> {
        #[pin]
        body: F,
        make_error: M,
        // Set only while a test covers the call.
        progress: Option<Box<Progress>>,
    }
}

struct Progress {
    trial: Trial,
    /// Set by the first poll. An attempt that a guard refuses has none.
    attempt: Option<Attempt>,
    delay: Option<Pin<Box<Timer>>>,
}

impl<F, M> Future for Tested<F, M>
where
    F: Future,
    M: Fn(InjectedError<F::Output>) -> F::Output,
{
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let Some(progress) = this.progress else { return this.body.poll(context) };
        let Progress { trial, attempt, delay } = &mut **progress;
        let attempt = match attempt {
            // After a cut the call asks the trial why its attempt is pending, and drops it.
            Some(attempt) if trial.wait_ends(*attempt, &own_frame()) => return Poll::Pending,
            Some(attempt) => attempt,
            None => {
                let Some((begun, fault)) = trial.attempt_begins(&own_frame()) else {
                    return this.body.poll(context);
                };
                match fault {
                    Some(Kind::Error(error)) => {
                        return Poll::Ready((this.make_error)(trial.injected_error(error)));
                    }
                    Some(Kind::Delay(length)) => *delay = Some(Box::pin(Timer::after(length))),
                    Some(Kind::LostReply) | None => {}
                }
                attempt.insert(begun)
            }
        };
        delay.take_if(|timer| timer.as_mut().poll(context).is_ready());
        let polled = if delay.is_some() { Poll::Pending } else { this.body.poll(context) };
        match polled {
            Poll::Ready(_) => trial.attempt_ended(*attempt, own_frame().heard),
            Poll::Pending => trial.wait_begins(attempt, &own_frame()),
        }
        polled
    }
}
