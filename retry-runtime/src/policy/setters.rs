//! Setters that take any value, for a library that offers a builder of its own on top of a policy.

use super::delay::{longer, shorter};
use super::interval::LONGEST;
use super::{Curve, RetryPolicy};
use std::time::Duration;

impl RetryPolicy {
    /// Sets the first wait of an exponential backoff, and raises the maximum if that is shorter.
    /// More than 365 days becomes 365 days.
    ///
    /// Any other policy becomes an exponential backoff from its shortest wait to its longest first.
    ///
    /// ```
    /// # use {retry_runtime::RetryPolicy, std::time::Duration};
    /// let [second, minute, hour] = [1, 60, 3600].map(Duration::from_secs);
    /// let policy = RetryPolicy::exponential_backoff(5, second, minute).with_minimum_interval(hour);
    /// assert_eq!(policy, RetryPolicy::exponential_backoff(5, hour, hour));
    /// ```
    pub const fn with_minimum_interval(self, minimum_interval: Duration) -> Self {
        let minimum = shorter(minimum_interval, LONGEST);
        self.with_intervals(minimum, longer(self.curve.range().1, minimum))
    }

    /// Sets the longest wait of an exponential backoff, and lowers the minimum if that is longer.
    /// Otherwise it is like [`with_minimum_interval`](Self::with_minimum_interval).
    ///
    /// ```
    /// # use {retry_runtime::RetryPolicy, std::time::Duration};
    /// let [second, minute] = [1, 60].map(Duration::from_secs);
    /// let policy = RetryPolicy::fixed_delay(5, second).with_maximum_interval(minute);
    /// assert_eq!(policy, RetryPolicy::exponential_backoff(5, second, minute));
    /// ```
    pub const fn with_maximum_interval(self, maximum_interval: Duration) -> Self {
        let maximum = shorter(maximum_interval, LONGEST);
        self.with_intervals(shorter(self.curve.range().0, maximum), maximum)
    }

    /// [`with_max_retry_count`](Self::with_max_retry_count) for a `usize`. More than `u32::MAX`
    /// becomes `u32::MAX`.
    ///
    /// ```
    /// let policy = retry_runtime::RetryPolicy::lambda().with_max_retries(usize::MAX);
    /// assert_eq!(policy.max_retry_count(), Some(u32::MAX));
    /// ```
    #[expect(clippy::cast_possible_truncation, reason = "the range is checked")]
    pub const fn with_max_retries(mut self, retries: usize) -> Self {
        let is_too_many = retries > u32::MAX as usize;
        self.max_retry_count = Some(if is_too_many { u32::MAX } else { retries as u32 });
        self
    }

    const fn with_intervals(mut self, minimum: Duration, maximum: Duration) -> Self {
        let multiplier = match self.curve {
            Curve::Exponential { multiplier, .. } => multiplier,
            _ => None,
        };
        self.curve = Curve::Exponential { minimum, maximum, multiplier };
        self
    }
}
