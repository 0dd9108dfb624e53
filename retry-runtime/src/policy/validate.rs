//! The checks that every policy meets, whether it comes from an attribute, code or a file.

use crate::policy::interval::{IntervalError, LONGEST};
use std::fmt;
use std::time::Duration;

pub(crate) const SCHEDULE_CAPACITY: usize = 16;

/// Why a [`RetryPolicy`](crate::RetryPolicy) could not be built. The message says what is allowed.
///
/// ```
/// # use {retry_runtime::RetryPolicy, std::time::Duration};
/// let error = RetryPolicy::try_fixed_delay(-2, Duration::ZERO).unwrap_err();
/// assert!(error.to_string().contains("-1 for no limit"));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PolicyError(&'static str);

impl PolicyError {
    pub(crate) const COUNT: Self =
        Self("the retry count must be a whole number from 0 to 4294967295, or -1 for no limit");
    pub(crate) const MULTIPLIER: Self =
        Self("the multiplier must be a finite number of at least 1, such as 2.0");
    pub(crate) const NOT_EXPONENTIAL: Self =
        Self("only exponential backoff has a multiplier; remove it, or use that strategy");

    pub(crate) const fn message(self) -> &'static str {
        self.0
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for PolicyError {}

/// `?` for a `const fn`.
macro_rules! attempt {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => return Err(error),
        }
    };
}

/// `unwrap` for a `const fn`, with the error's own message.
macro_rules! or_panic {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => panic!("{}", error.message()),
        }
    };
}

pub(crate) use {attempt, or_panic};

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the range is checked")]
pub(crate) const fn count(count: i64) -> Result<Option<u32>, PolicyError> {
    match count {
        -1 => Ok(None),
        0..=0xFFFF_FFFF => Ok(Some(count as u32)),
        _ => Err(PolicyError::COUNT),
    }
}

pub(crate) const fn interval(interval: Duration) -> Result<Duration, PolicyError> {
    match LONGEST.checked_sub(interval) {
        Some(_) => Ok(interval),
        None => Err(PolicyError(IntervalError::TOO_LONG.message())),
    }
}

pub(crate) const fn range(minimum: Duration, maximum: Duration) -> Result<(), PolicyError> {
    match attempt!(interval(maximum)).checked_sub(minimum) {
        Some(_) => Ok(()),
        None => Err(PolicyError(
            "the maximum interval is shorter than the minimum; swap them, or raise the maximum",
        )),
    }
}

pub(crate) const fn multiplier(multiplier: f64) -> Result<f64, PolicyError> {
    if multiplier.is_finite() && multiplier >= 1.0 {
        Ok(multiplier)
    } else {
        Err(PolicyError::MULTIPLIER)
    }
}

pub(crate) const fn schedule_length(length: usize) -> Result<usize, PolicyError> {
    match length {
        1..=SCHEDULE_CAPACITY => Ok(length),
        _ => Err(PolicyError(
            "a schedule holds 1 to 16 delays; for more retries raise the count, and the last delay repeats",
        )),
    }
}
