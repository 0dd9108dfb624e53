//! What a policy is, and how one is built.

pub(crate) mod decision;
pub(crate) mod delay;
pub(crate) mod interval;
pub(crate) mod reason;
mod setters;
pub(crate) mod validate;

use interval::{LONGEST, Written};
use std::fmt;
use std::time::Duration;
use validate::{PolicyError, SCHEDULE_CAPACITY, attempt, or_panic};

/// How often to retry, and how long to wait each time.
///
/// Constructors are `const` and panic on a bad value, which in a constant is a compile error.
/// Their `try_` twins return the error.
///
/// ```
/// use retry_runtime::{RetryPolicy, retry};
/// use std::time::Duration;
///
/// const POLICY: RetryPolicy = RetryPolicy::fixed_delay(4, Duration::from_secs(10));
///
/// #[retry(POLICY)]
/// async fn load(runs: &mut u32) -> Result<(), u32> { *runs += 1; Err(*runs) }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// assert_eq!(load(&mut 0).await, Err(5));
/// # }
/// ```
#[derive(Clone, Copy, PartialEq)]
#[must_use]
pub struct RetryPolicy {
    pub(crate) curve: Curve,
    pub(crate) max_retry_count: Option<u32>,
    pub(crate) jitter: Option<Jitter>,
    pub(crate) max_elapsed: Option<Duration>,
    pub(crate) max_retry_after: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Curve {
    Fixed(Duration),
    Exponential { minimum: Duration, maximum: Duration, multiplier: Option<f64> },
    Schedule(Schedule),
    Lambda,
}

/// The delays are kept as nanoseconds, which take half the room of `Duration`s. That matters
/// because a policy may be copied into every call.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Schedule {
    nanos: [u64; SCHEDULE_CAPACITY],
    length: usize,
}

impl Schedule {
    pub(crate) fn delays(&self) -> impl Iterator<Item = Duration> {
        let nanos = self.nanos[..self.length].iter();
        nanos.map(|nanos| Duration::from_nanos(*nanos))
    }
}

/// Randomness that replaces a policy's own. `d` is the nominal delay after the cap, so no wait
/// exceeds the maximum.
///
/// ```
/// use retry_runtime::{Jitter, exponential_backoff_retry};
///
/// #[exponential_backoff_retry(1, "100ms", "10s", jitter = Jitter::Full)]
/// async fn connect() -> Result<(), ()> { Err(()) }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// let start = tokio::time::Instant::now();
/// connect().await.unwrap_err();
/// assert!(start.elapsed().as_millis() <= 100);
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Jitter {
    /// Exactly `d`.
    None,
    /// Anywhere in `0..=d`.
    Full,
    /// Anywhere in `d/2..=d`.
    Equal,
}

impl RetryPolicy {
    const fn new(curve: Curve, max_retry_count: Option<u32>) -> Self {
        Self { curve, max_retry_count, jitter: None, max_elapsed: None, max_retry_after: None }
    }

    /// Waits exactly `delay_interval` before each retry. A count of 4 allows five runs, 0 one run
    /// and -1 any number.
    ///
    /// ```
    /// # use {retry_runtime::RetryPolicy, std::time::Duration};
    /// let policy = RetryPolicy::fixed_delay(4, Duration::from_secs(10));
    /// assert_eq!(policy.delay(4), Some(Duration::from_secs(10)));
    /// ```
    ///
    /// # Panics
    ///
    /// Where [`try_fixed_delay`](Self::try_fixed_delay) returns an error.
    #[track_caller]
    pub const fn fixed_delay(max_retry_count: i64, delay_interval: Duration) -> Self {
        or_panic!(Self::try_fixed_delay(max_retry_count, delay_interval))
    }

    /// [`fixed_delay`](Self::fixed_delay) for values that may be bad.
    ///
    /// ```
    /// # use {retry_runtime::RetryPolicy, std::time::Duration};
    /// assert!(RetryPolicy::try_fixed_delay(-2, Duration::ZERO).is_err());
    /// ```
    ///
    /// # Errors
    ///
    /// The count is outside `-1..=u32::MAX`, or the interval is over 365 days.
    pub const fn try_fixed_delay(
        max_retry_count: i64,
        delay_interval: Duration,
    ) -> Result<Self, PolicyError> {
        let count = attempt!(validate::count(max_retry_count));
        let delay = attempt!(validate::interval(delay_interval));
        Ok(Self::new(Curve::Fixed(delay), count))
    }

    /// Azure's curve: about 1, 2, 3, 5, 9, 17, ... times `minimum_interval`, capped at
    /// `maximum_interval`. The part above the minimum varies by 20% either way.
    ///
    /// ```
    /// # use {retry_runtime::RetryPolicy, std::time::Duration};
    /// let (minimum, maximum) = (Duration::from_secs(4), Duration::from_secs(900));
    /// let policy = RetryPolicy::exponential_backoff(20, minimum, maximum);
    /// assert_eq!((policy.delay(1), policy.delay(20)), (Some(minimum), Some(maximum)));
    /// ```
    ///
    /// # Panics
    ///
    /// Where [`try_exponential_backoff`](Self::try_exponential_backoff) returns an error.
    #[track_caller]
    pub const fn exponential_backoff(
        max_retry_count: i64,
        minimum_interval: Duration,
        maximum_interval: Duration,
    ) -> Self {
        or_panic!(Self::try_exponential_backoff(
            max_retry_count,
            minimum_interval,
            maximum_interval
        ))
    }

    /// [`exponential_backoff`](Self::exponential_backoff) for values that may be bad.
    ///
    /// ```
    /// # use {retry_runtime::RetryPolicy, std::time::Duration};
    /// let swapped = RetryPolicy::try_exponential_backoff(5, Duration::from_secs(9), Duration::ZERO);
    /// assert!(swapped.is_err());
    /// ```
    ///
    /// # Errors
    ///
    /// The count is outside `-1..=u32::MAX`, an interval is over 365 days, or the minimum is
    /// above the maximum.
    pub const fn try_exponential_backoff(
        max_retry_count: i64,
        minimum_interval: Duration,
        maximum_interval: Duration,
    ) -> Result<Self, PolicyError> {
        let count = attempt!(validate::count(max_retry_count));
        attempt!(validate::range(minimum_interval, maximum_interval));
        let curve = Curve::Exponential {
            minimum: minimum_interval,
            maximum: maximum_interval,
            multiplier: None,
        };
        Ok(Self::new(curve, count))
    }

    /// One retry after each of `delays`. With a higher
    /// [count](Self::with_max_retry_count) the last delay repeats.
    ///
    /// ```
    /// # use {retry_runtime::RetryPolicy, std::time::Duration};
    /// let policy = RetryPolicy::schedule(&[Duration::from_secs(1), Duration::from_secs(30)]);
    /// assert_eq!(policy.max_retry_count(), Some(2));
    /// ```
    ///
    /// # Panics
    ///
    /// Where [`try_schedule`](Self::try_schedule) returns an error.
    #[track_caller]
    pub const fn schedule(delays: &[Duration]) -> Self {
        or_panic!(Self::try_schedule(delays))
    }

    /// [`schedule`](Self::schedule) for values that may be bad.
    ///
    /// ```
    /// assert!(retry_runtime::RetryPolicy::try_schedule(&[]).is_err());
    /// ```
    ///
    /// # Errors
    ///
    /// There are no delays or more than 16, or one is over 365 days.
    #[expect(clippy::cast_possible_truncation, reason = "both values are validated")]
    pub const fn try_schedule(delays: &[Duration]) -> Result<Self, PolicyError> {
        let length = attempt!(validate::schedule_length(delays.len()));
        let mut nanos = [0; SCHEDULE_CAPACITY];
        let mut index = 0;
        while index < length {
            nanos[index] = attempt!(validate::interval(delays[index])).as_nanos() as u64;
            index += 1;
        }
        let curve = Curve::Schedule(Schedule { nanos, length });
        Ok(Self::new(curve, Some(length as u32)))
    }

    /// The rules of AWS Lambda's asynchronous invocation. An error is retried after 60 s and
    /// 120 s. A [throttle](crate::ErrorClass::Throttled) uses up no retry and waits in a lane of
    /// its own, 1 s doubling to 300 s. Everything ends within 6 hours.
    ///
    /// ```
    /// # use {retry_runtime::RetryPolicy, std::time::Duration};
    /// assert_eq!(RetryPolicy::lambda().delay(2), Some(Duration::from_secs(120)));
    /// ```
    pub const fn lambda() -> Self {
        Self::new(Curve::Lambda, Some(2)).with_max_elapsed(Duration::from_secs(6 * 3600))
    }

    /// Replaces the policy's own randomness.
    ///
    /// ```
    /// # use {retry_runtime::{Jitter, RetryPolicy}, std::time::Duration};
    /// let policy = RetryPolicy::fixed_delay(1, Duration::from_secs(10)).with_jitter(Jitter::Equal);
    /// assert!(policy.delay(1) >= Some(Duration::from_secs(5)));
    /// ```
    pub const fn with_jitter(mut self, jitter: Jitter) -> Self {
        self.jitter = Some(jitter);
        self
    }

    /// Switches an exponential policy to `minimum * multiplier^(n-1)`, without randomness.
    ///
    /// ```
    /// # use {retry_runtime::RetryPolicy, std::time::Duration};
    /// let (minimum, maximum) = (Duration::from_secs(1), Duration::from_secs(60));
    /// let policy = RetryPolicy::exponential_backoff(5, minimum, maximum).with_multiplier(2.0);
    /// assert_eq!(policy.delay(4), Some(Duration::from_secs(8)));
    /// ```
    ///
    /// # Panics
    ///
    /// Where [`try_with_multiplier`](Self::try_with_multiplier) returns an error.
    #[track_caller]
    pub const fn with_multiplier(self, multiplier: f64) -> Self {
        or_panic!(self.try_with_multiplier(multiplier))
    }

    /// [`with_multiplier`](Self::with_multiplier) for a value that may be bad.
    ///
    /// ```
    /// assert!(retry_runtime::RetryPolicy::lambda().try_with_multiplier(2.0).is_err());
    /// ```
    ///
    /// # Errors
    ///
    /// The policy is not exponential, or the multiplier is below 1 or not finite.
    pub const fn try_with_multiplier(mut self, multiplier: f64) -> Result<Self, PolicyError> {
        let Curve::Exponential { multiplier: slot, .. } = &mut self.curve else {
            return Err(PolicyError::NOT_EXPONENTIAL);
        };
        *slot = Some(attempt!(validate::multiplier(multiplier)));
        Ok(self)
    }

    /// Replaces the count of retries; -1 is no limit.
    ///
    /// ```
    /// let policy = retry_runtime::RetryPolicy::lambda().with_max_retry_count(1);
    /// assert_eq!(policy.delay(2), None);
    /// ```
    ///
    /// # Panics
    ///
    /// Where [`try_with_max_retry_count`](Self::try_with_max_retry_count) returns an error.
    #[track_caller]
    pub const fn with_max_retry_count(self, max_retry_count: i64) -> Self {
        or_panic!(self.try_with_max_retry_count(max_retry_count))
    }

    /// [`with_max_retry_count`](Self::with_max_retry_count) for a value that may be bad.
    ///
    /// ```
    /// assert!(retry_runtime::RetryPolicy::lambda().try_with_max_retry_count(-2).is_err());
    /// ```
    ///
    /// # Errors
    ///
    /// The count is outside `-1..=u32::MAX`.
    pub const fn try_with_max_retry_count(
        mut self,
        max_retry_count: i64,
    ) -> Result<Self, PolicyError> {
        self.max_retry_count = attempt!(validate::count(max_retry_count));
        Ok(self)
    }

    /// Begins no wait that would end at or after this time from the call's start. More than
    /// 365 days means no limit.
    ///
    /// ```
    /// # use {retry_runtime::{ErrorClass, Retries, RetryPolicy, StopReason}, std::time::Duration};
    /// let mut retries = Retries::new(RetryPolicy::lambda().with_max_elapsed(Duration::from_secs(60)));
    /// assert_eq!(retries.failed(ErrorClass::Transient, "down").unwrap_err(), StopReason::MaxElapsed);
    /// ```
    pub const fn with_max_elapsed(mut self, max_elapsed: Duration) -> Self {
        self.max_elapsed = match validate::interval(max_elapsed) {
            Ok(limit) => Some(limit),
            Err(_) => None,
        };
        self
    }

    /// Ends the retries when a server [asks](crate::ErrorClass::RetryAfter) for a longer wait
    /// than this, or than 365 days. The default is the policy's longest delay, but at least
    /// 5 minutes; [`lambda`](Self::lambda) has none.
    ///
    /// ```
    /// # use {retry_runtime::{ErrorClass, Retries, RetryPolicy}, std::time::Duration};
    /// const PATIENT: RetryPolicy = RetryPolicy::fixed_delay(3, Duration::from_secs(1))
    ///     .with_max_retry_after(Duration::from_secs(3600));
    ///
    /// let hint = Duration::from_secs(1800);
    /// assert_eq!(Retries::new(PATIENT).failed(ErrorClass::RetryAfter(hint), "busy").unwrap().duration(), hint);
    /// ```
    pub const fn with_max_retry_after(mut self, max_retry_after: Duration) -> Self {
        self.max_retry_after = match validate::interval(max_retry_after) {
            Ok(limit) => Some(limit),
            Err(_) => Some(LONGEST),
        };
        self
    }

    /// The most retries, or `None` for no limit.
    ///
    /// ```
    /// assert_eq!(retry_runtime::RetryPolicy::lambda().max_retry_count(), Some(2));
    /// ```
    #[must_use]
    pub const fn max_retry_count(&self) -> Option<u32> {
        self.max_retry_count
    }
}

impl fmt::Display for RetryPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.curve {
            Curve::Fixed(delay) => write!(f, "fixed delay of {}", Written(delay))?,
            Curve::Exponential { minimum, maximum, multiplier } => {
                let (minimum, maximum) = (Written(minimum), Written(maximum));
                write!(f, "exponential backoff from {minimum} to {maximum}")?;
                if let Some(multiplier) = multiplier {
                    write!(f, ", multiplier {multiplier}")?;
                }
            }
            Curve::Schedule(schedule) => {
                f.write_str("schedule of")?;
                for delay in schedule.delays() {
                    write!(f, " {}", Written(delay))?;
                }
            }
            Curve::Lambda => f.write_str("Lambda's delays")?,
        }
        match self.max_retry_count {
            None => f.write_str(", unlimited retries")?,
            Some(1) => f.write_str(", 1 retry")?,
            Some(count) => write!(f, ", {count} retries")?,
        }
        if let Some(jitter) = self.jitter {
            write!(f, ", jitter {jitter:?}")?;
        }
        if let Some(limit) = self.max_elapsed {
            write!(f, ", within {}", Written(limit))?;
        }
        if let Some(limit) = self.max_retry_after {
            write!(f, ", server hints up to {}", Written(limit))?;
        }
        Ok(())
    }
}

impl fmt::Debug for RetryPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RetryPolicy({self})")
    }
}
