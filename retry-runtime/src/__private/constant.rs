//! Checks an attribute's values in a `const` item. Each value has a call of its own, so that a
//! failure points at its token.

use crate::policy::interval::parse_interval;
use crate::policy::validate::{self, PolicyError, or_panic};
use std::time::Duration;

#[diagnostic::on_unimplemented(
    message = "the retry count must be an integer, not `{Self}`",
    label = "write a whole number, or name an integer constant"
)]
pub trait Integer: Copy {
    const SIGNED: bool;
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Integer for $integer {
            const SIGNED: bool = <$integer>::MIN != 0;
        }
    )*};
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

/// The count from a value of any integer type; `wide` is the same value as an `i128`. Only a huge
/// `u128` is changed by that cast, and it turns negative.
#[track_caller]
#[expect(clippy::cast_possible_truncation, reason = "checked against the wide value")]
pub const fn count<T: Integer>(_value: T, wide: i128) -> i64 {
    let narrow = wide as i64;
    let exact = narrow as i128 == wide && (T::SIGNED || narrow >= 0);
    assert!(exact, "{}", PolicyError::COUNT.message());
    or_panic!(validate::count(narrow));
    narrow
}

#[track_caller]
pub const fn interval(text: &str) -> Duration {
    or_panic!(parse_interval(text))
}

/// A type in which an interval can be written. A `const fn` cannot call a trait's method, so the
/// trait names a reader type, whose own `const fn` does the reading.
#[diagnostic::on_unimplemented(
    message = "an interval must be a `&str` or a `Duration`, not `{Self}`",
    label = "write an interval such as \"00:00:10\", or name a constant of one of those types"
)]
pub trait Interval {
    type Reader;
    const READER: Self::Reader;
}

// With `T::Reader` as the return type, a wrong `T` would be reported twice.
pub const fn reader<T: Interval<Reader = R> + Copy, R>(_value: T) -> R {
    T::READER
}

pub struct TextReader;

impl Interval for &str {
    type Reader = TextReader;
    const READER: TextReader = TextReader;
}

impl TextReader {
    #[track_caller]
    pub const fn read(self, text: &str) -> Duration {
        interval(text)
    }
}

pub struct DurationReader;

impl Interval for Duration {
    type Reader = DurationReader;
    const READER: DurationReader = DurationReader;
}

impl DurationReader {
    #[track_caller]
    pub const fn read(self, interval: Duration) -> Duration {
        or_panic!(validate::interval(interval))
    }
}
