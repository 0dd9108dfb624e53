//! Delay arithmetic. `random(n)` stands for a uniform draw from `0..=n`.

use crate::policy::{Curve, Jitter, RetryPolicy};
use std::time::Duration;

const LAMBDA_FIRST: Duration = Duration::from_secs(60);
const LAMBDA_LATER: Duration = Duration::from_secs(120);

/// The waits after a throttle under Lambda's policy. AWS documents the shortest and the longest,
/// but not the multiplier.
const THROTTLE_LANE: Curve = Curve::Exponential {
    minimum: Duration::from_secs(1),
    maximum: Duration::from_secs(300),
    multiplier: Some(2.0),
};

/// The randomness of real calls.
#[must_use]
pub fn random(most: u64) -> u64 {
    fastrand::u64(..=most)
}

impl RetryPolicy {
    /// The wait before retry 1, 2, ..., or `None` for 0 and past the count. A policy with
    /// randomness draws anew each time.
    ///
    /// ```
    /// # use {retry_runtime::RetryPolicy, std::time::Duration};
    /// let policy = RetryPolicy::fixed_delay(1, Duration::from_secs(10));
    /// assert_eq!(policy.delay(1), Some(Duration::from_secs(10)));
    /// assert_eq!(policy.delay(2), None);
    /// ```
    #[must_use]
    pub fn delay(&self, retry: u32) -> Option<Duration> {
        let allowed = 1..=self.max_retry_count.unwrap_or(u32::MAX);
        allowed.contains(&retry).then(|| self.retry_delay(retry, random))
    }

    pub(crate) fn retry_delay(&self, retry: u32, random: fn(u64) -> u64) -> Duration {
        self.curve.delay(retry, self.jitter, random)
    }

    pub(crate) fn throttle_delay(&self, throttle: u32, random: fn(u64) -> u64) -> Duration {
        THROTTLE_LANE.delay(throttle, self.jitter, random)
    }

    /// A server's hint with the jitter that was asked for. That goes above the hint, never below.
    #[inline]
    pub(crate) fn spread(&self, hint: Duration, random: fn(u64) -> u64) -> Duration {
        let most_added = match self.jitter {
            Some(Jitter::Full) if !hint.is_zero() => nanos(hint) / 2,
            Some(Jitter::Equal) if !hint.is_zero() => nanos(hint) / 4,
            _ => return hint,
        };
        hint.saturating_add(Duration::from_nanos(random(most_added)))
    }
}

impl Curve {
    pub(crate) fn longest(&self) -> Duration {
        self.range().1
    }

    /// The shortest wait and the longest.
    pub(super) const fn range(&self) -> (Duration, Duration) {
        match self {
            Self::Fixed(delay) => (*delay, *delay),
            Self::Exponential { minimum, maximum, .. } => (*minimum, *maximum),
            Self::Schedule(schedule) => {
                let (mut range, mut index) = ((Duration::MAX, Duration::ZERO), 0);
                while index < schedule.length {
                    let delay = Duration::from_nanos(schedule.nanos[index]);
                    range = (shorter(range.0, delay), longer(range.1, delay));
                    index += 1;
                }
                range
            }
            Self::Lambda => (LAMBDA_FIRST, LAMBDA_LATER),
        }
    }

    fn delay(&self, retry: u32, jitter: Option<Jitter>, random: fn(u64) -> u64) -> Duration {
        let nominal = match *self {
            Self::Fixed(delay) => delay,
            Self::Exponential { minimum, .. } if retry == 1 => minimum,
            Self::Exponential { minimum, maximum, multiplier } => {
                let (minimum, maximum) = (nanos(minimum), nanos(maximum));
                let uncapped = match (multiplier, jitter) {
                    (Some(multiplier), _) => geometric(minimum, multiplier, retry),
                    (None, Some(_)) => minimum + azure_step(minimum, retry),
                    (None, None) => {
                        let step = azure_step(minimum, retry);
                        minimum + step - step / 5 + random(step / 5 * 2)
                    }
                };
                Duration::from_nanos(uncapped.clamp(minimum, maximum))
            }
            Self::Schedule(schedule) => {
                let reached = schedule.delays().take(retry as usize);
                reached.last().unwrap_or_default()
            }
            Self::Lambda if retry == 1 => LAMBDA_FIRST,
            Self::Lambda => LAMBDA_LATER,
        };
        let most_removed = match jitter {
            None | Some(Jitter::None) => return nominal,
            Some(Jitter::Full) => nanos(nominal),
            Some(Jitter::Equal) => nanos(nominal) / 2,
        };
        nominal.saturating_sub(Duration::from_nanos(random(most_removed)))
    }
}

/// `2^(retry-2) * minimum`, capped at a value that is above any policy's maximum but leaves room to
/// add to it without an overflow.
fn azure_step(minimum: u64, retry: u32) -> u64 {
    let doublings = 2_u64.saturating_pow(retry - 2);
    minimum.saturating_mul(doublings).min(1 << 60)
}

#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_precision_loss,
    clippy::cast_sign_loss,
    reason = "the cast saturates, and turns the NaN of zero times infinity into zero"
)]
fn geometric(minimum: u64, multiplier: f64, retry: u32) -> u64 {
    (minimum as f64 * multiplier.powf(f64::from(retry - 1))).round() as u64
}

fn nanos(interval: Duration) -> u64 {
    u64::try_from(interval.as_nanos()).unwrap_or(u64::MAX)
}

/// `min`, which is not `const`.
pub(super) const fn shorter(one: Duration, other: Duration) -> Duration {
    one.saturating_sub(one.saturating_sub(other))
}

/// `max`, which is not `const`.
pub(super) const fn longer(one: Duration, other: Duration) -> Duration {
    one.saturating_add(other.saturating_sub(one))
}
