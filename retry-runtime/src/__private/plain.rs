//! The whole of a call whose attribute has constant values and no option that runs code.
//!
//! It takes the same steps as the longer expansion, but here rather than in every annotated
//! function, so that there is less to compile. It also takes the result by value, which lets a
//! success stay in registers.

use super::{Counts, Delay, Failure, Outcome, Site, probe};
use crate::{Classify, RetryPolicy};
use std::error::Error;
use std::fmt::{Debug, Display};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

pub struct Plan(pub Site, pub RetryPolicy);

pub enum Step<R> {
    Return(R),
    Wait(Delay),
}

/// The counts of a call that returns `R`.
pub struct Call<R>(Counts, PhantomData<fn() -> R>);

#[inline]
fn settle<T, E>(
    counts: &mut Counts,
    Plan(site, policy): &Plan,
    outcome: Result<T, E>,
    read: impl FnOnce(&E) -> Failure<'_>,
) -> Step<Result<T, E>> {
    match outcome {
        Ok(value) => {
            counts.succeeded(site);
            Step::Return(Ok(value))
        }
        Err(error) => match counts.failed(site, policy, read(&error), Duration::ZERO, None) {
            Ok(delay) => Step::Wait(delay),
            Err(_) => Step::Return(Err(error)),
        },
    }
}

/// A ladder like the probe's, with a rung for each combination of the probe's two.
macro_rules! ladder {
    ($($rung:ident [$($bounds:tt)*] => $next:ident;)*) => {$(
        pub struct $rung<R>($next<R>);

        impl<R> $rung<R> {
            const ZERO: Self = Self($next::ZERO);
        }

        impl<R> Deref for $rung<R> {
            type Target = $next<R>;

            #[inline]
            fn deref(&self) -> &$next<R> {
                &self.0
            }
        }

        impl<R> DerefMut for $rung<R> {
            #[inline]
            fn deref_mut(&mut self) -> &mut $next<R> {
                &mut self.0
            }
        }

        impl<T, E: $($bounds)*> $rung<Result<T, E>> {
            #[inline]
            pub fn retry_step(&mut self, plan: &Plan, outcome: Result<T, E>) -> Step<Result<T, E>> {
                settle(self.retry_counts(), plan, outcome, |error| {
                    Failure(probe(error).retry_class(), probe(error).retry_text())
                })
            }
        }
    )*};
}

ladder! {
    ClassDisplay [Classify + Display] => Chain;
    Chain [Error] => PointerDisplay;
    PointerDisplay [Deref<Target: Error> + Display] => OnlyDisplay;
    OnlyDisplay [Display] => ClassDebug;
    ClassDebug [Classify + Debug] => PointerDebug;
    PointerDebug [Deref<Target: Error> + Debug] => OnlyDebug;
    OnlyDebug [Debug] => OnlyClass;
    OnlyClass [Classify] => OnlyPointer;
    OnlyPointer [Deref<Target: Error>] => Nothing;
    Nothing [Sized] => Call;
}

impl<R> Call<R> {
    const ZERO: Self = Self(Counts::ZERO, PhantomData);

    #[inline]
    pub fn retry_counts(&mut self) -> &mut Counts {
        &mut self.0
    }

    /// Reached only when `R` is no `Result`, which `begin` has reported.
    pub fn retry_step(&mut self, _plan: &Plan, outcome: R) -> Step<R> {
        Step::Return(outcome)
    }
}

#[inline]
pub fn begin<R: Outcome>() -> ClassDisplay<R> {
    ClassDisplay::ZERO
}
