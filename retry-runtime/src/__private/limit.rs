//! The value of an option that is a duration. `None` is as if the option were not written.

#![expect(clippy::unnecessary_wraps, reason = "all readers have one signature")]

use super::constant::interval;
use crate::RetryPolicy;
use std::time::Duration;

/// A type in which a constant limit can be written. It works as `Interval` does.
#[diagnostic::on_unimplemented(
    message = "this option takes a `&str`, a `Duration` or an `Option<Duration>`, not `{Self}`",
    label = "write an interval such as \"30s\", or name a constant of one of those types"
)]
pub trait ConstantLimit {
    type Reader;
    const READER: Self::Reader;
}

pub const fn limit_reader<T: ConstantLimit<Reader = R> + Copy, R>(_value: T) -> R {
    T::READER
}

macro_rules! readers {
    ($($reader:ident: |$value:ident: $kind:ty| $read:expr;)*) => {$(
        pub struct $reader;

        #[diagnostic::do_not_recommend]
        impl ConstantLimit for $kind {
            type Reader = $reader;
            const READER: $reader = $reader;
        }

        impl $reader {
            #[track_caller]
            pub const fn read(self, $value: $kind) -> Option<Duration> {
                $read
            }
        }
    )*};
}

readers! {
    OfText: |text: &str| Some(interval(text));
    OfDuration: |duration: Duration| Some(duration);
    OfOption: |option: Option<Duration>| option;
}

/// A type in which a limit can be given at run time.
#[diagnostic::on_unimplemented(
    message = "this option takes a `Duration` or an `Option<Duration>`, not `{Self}`",
    label = "write an interval such as \"30s\", or an expression of one of those types"
)]
pub trait Limit {
    fn given(self) -> Option<Duration>;
}

#[diagnostic::do_not_recommend]
impl Limit for Duration {
    #[inline]
    fn given(self) -> Option<Duration> {
        Some(self)
    }
}

#[diagnostic::do_not_recommend]
impl Limit for Option<Duration> {
    #[inline]
    fn given(self) -> Option<Duration> {
        self
    }
}

#[inline]
pub const fn with_max_elapsed(policy: RetryPolicy, limit: Option<Duration>) -> RetryPolicy {
    match limit {
        Some(limit) => policy.with_max_elapsed(limit),
        None => policy,
    }
}

#[inline]
pub const fn with_max_retry_after(policy: RetryPolicy, limit: Option<Duration>) -> RetryPolicy {
    match limit {
        Some(limit) => policy.with_max_retry_after(limit),
        None => policy,
    }
}
